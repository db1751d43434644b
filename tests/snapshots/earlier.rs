//! The snapshots that 0.1.0 stored, whose contents are all named by BLAKE3.

use super::*;

#[test]
fn they_restore_and_a_file_that_is_still_the_same_is_no_change() {
    let mut world = plain_world();
    let archive = repository().join("tests/storage/golden/version-1.dsh");
    let imported = world.dsh(&["import", archive.to_str().unwrap()]).ok();
    let fork = world.dsh(&["fork", imported.trim(), "--at", "turn:1", "--into", "../copy"]);
    assert!(!fork.stderr.contains("have changed"), "{fork:?}");
    world.workspace.set_file_name("copy");
    assert_eq!([world.read("link"), world.read("src/changed")], ["same\n", "new\n"]);
    assert_has(&world.dsh(&["changes"]).ok(), &["-old\n+new\n", "deleted file mode"]);

    let model = Model::playing([bash("echo newer > src/changed")]);
    world.run(&model, &["resume", "Go on", "--model", "deepseek/deepseek-flash"]).ok();
    assert_eq!(recorded_changes(&world)[3..], ["agent modified src/changed"]);
    let told = rewind(&world, &world.session(), "0");
    assert!(
        !told.contains("same") && !told.contains("link") && !told.contains("someone"),
        "{told}"
    );
    assert_eq!([world.read("gone"), world.read("src/changed")], ["gone\n", "old\n"]);
    assert!(!world.exists("added"));
}
