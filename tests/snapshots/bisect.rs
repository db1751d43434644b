//! `dsh bisect`.

use super::*;

fn answer(world: &World, command: &[&str]) -> Value {
    serde_json::from_str(&world.dsh(&[&["bisect", "--json", "--"], command].concat()).ok()).unwrap()
}

fn result(world: &World, place: usize) -> Value {
    of_type(&world.events(), "tool/result")[place]["seq"].clone()
}

fn counting(to: usize) -> impl Iterator<Item = Reply> {
    (1..=to).map(|n| bash(&format!("echo {n} > count")).with_reasoning(format!("Counting to {n}.")))
}

#[test]
fn it_names_the_step_in_few_tries_and_its_fork_command_gives_the_files_just_before() {
    let world = World::new();
    world.write("count", "0");
    world.write(".gitignore", "deps/\nmany/\nbuilt\n");
    world.write("deps/limit", "11");
    (0..2100).for_each(|n| drop(world.write(format!("many/{n}"), "")));
    world.write("built", "the user's");
    world.write(
        "test.sh",
        "echo x | tee built > many/7; echo broken; [ -e many/7 -a $(cat count) -lt $(cat deps/limit) ]",
    );
    world.play(&[], counting(16));
    let last = contents(&world.workspace);

    assert_eq!(answer(&world, &["sh", "test.sh"])["seq"], result(&world, 10));
    let ended = world.dsh(&["bisect", "--", "sh test.sh"]);
    assert_has(&ended.stdout, &["There it says:\n  broken"]);
    assert_eq!(ended.stderr.matches("trying event").count(), 6, "{}", ended.stderr);
    assert!(ended.stdout.contains("Counting to 11.") && ended.stdout.contains("+11"), "{ended:?}");
    assert_eq!(contents(&world.workspace), last);

    let fork: Vec<_> = ended.stdout.lines().last().unwrap().split_whitespace().skip(1).collect();
    world.dsh(&fork).ok();
    assert_eq!(world.read(Path::new(fork[5]).join("count")), "10\n");
}

#[test]
fn it_copes_with_a_test_that_the_session_wrote_and_with_states_that_cannot_be_tested() {
    let world = plain_world();
    let test = write("test.sh", "n=$(cat count); [ $n = 2 ] && exit 125; [ ${n:-0} -lt 4 ]");
    world.play(&[], [test].into_iter().chain(counting(5)));
    assert_eq!(answer(&world, &["sh", "test.sh"])["seq"], result(&world, 4));
    let command =
        "[ -e count ] || exit 0; [ $(cat count) = 2 ] && exit 125; [ $(cat count) -lt 3 ]";
    world.dsh(&["bisect", "--", command]).fails(0, &["it may instead be"]);
}

#[test]
fn it_says_when_there_is_nothing_to_find() {
    let world = World::new();
    world.play(&[], [bash("true")]);
    world.dsh(&["bisect", "--", "false"]).fails(1, &["no snapshot"]);
    world.play(&[], counting(2));
    world.dsh(&["bisect", "--", "true"]).fails(1, &["does not fail"]);
    world.dsh(&["bisect", "--", "no-such-program"]).fails(1, &["every snapshot", "not found"]);
    world.dsh(&["bisect"]).fails(2, &["COMMAND"]);
}

#[test]
fn an_old_build_is_left_out_and_only_what_the_user_names_is_shared() {
    let world = World::new();
    world.write(".gitignore", "dist/\ndata/\n");
    world.write("count", "0");
    world.write("dist/count", "3");
    fs::create_dir(world.workspace.join("data")).unwrap();
    fs::File::create(world.workspace.join("data/huge")).unwrap().set_len(5 << 30).unwrap();
    world.play(&[], counting(3));
    let build = "[ -e dist ] || { mkdir dist; cp count dist; }; [ $(cat dist/count) -lt 2 ]";
    assert_eq!(answer(&world, &[build])["seq"], result(&world, 1));

    let command = "touch data/mark && [ $(cat count) -lt 2 ]";
    world.dsh(&["bisect", "--", command]).ok();
    assert!(!world.exists("data/mark"));
    for patch in ["[]", "- {id: subprocess, config: {namespaces: false}}"] {
        world.patch(patch);
        world.dsh(&["bisect", "--link", "data/", "--", command]).ok();
        fs::remove_file(world.workspace.join("data/mark")).unwrap();
    }
    world.dsh(&["bisect", "--", command]).fails(1, &["data is too large", "--link"]);
    assert!(!world.exists("data/mark"));
    for path in ["..", ".", "absent"] {
        world.dsh(&["bisect", "--link", path, "--", command]).fails(1, &["names nothing inside"]);
    }
}
