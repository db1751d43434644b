//! The commands of `docs/debugging.md`, run as they are written.

use super::*;

#[test]
fn the_guide_finds_the_bad_step_and_ends_with_a_run_that_passes() {
    let mut world = World::new();
    world.write("price.sh", "echo 10\n");
    world.write("test.sh", "[ \"$(sh price.sh)\" = 10 ]\n");
    world.play(
        &[],
        [
            write("a.txt", "a"),
            bash("echo 'echo 11' > price.sh").with_reasoning("round it up"),
            write("b.txt", "b"),
        ],
    );
    let (model, binary) =
        (Model::playing([write("b.txt", "b")]), std::path::Path::new(env!("CARGO_BIN_EXE_dsh")));
    world.set_env("DEEPSEEK_BASE_URL", &model.url());
    world.set_env("PATH", &format!("{}:/usr/bin:/bin", binary.parent().unwrap().display()));
    let blocks = include_str!("../../docs/debugging.md").split("```sh\n").skip(1);
    let script: String = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let shown = Running::start(world.program("bash").args(["-ec", &script])).wait().ok();
    assert_has(&shown, &["first fails", "round it up", "The runs part", "no difference"]);
    assert_eq!([world.read("../retry/price.sh"), world.read("price.sh")], ["echo 10\n"; 2]);
    assert!(world.exists("../retry/b.txt") && world.exists("../good.dsh"));
}
