//! The diffs in `dsh replay`.

use super::*;

fn eventful_world() -> World {
    let world = World::new();
    world.write("src/a", "one\n");
    let steps = [
        bash("echo two >> src/a; echo other > b").with_reasoning("It needs a second line."),
        bash("chmod +x b").with_reasoning("Now something else."),
        edit("src/a", "one", "uno").with_reasoning("In Spanish."),
        bash("rm src/a"),
    ];
    world.play(&[], steps);
    world
}

#[test]
fn each_steps_changes_are_shown_once() {
    let shown = eventful_world().dsh(&["replay"]).ok();
    for part in ["modified src/a", "+two", "added b", "+other", "+uno", "deleted src/a", "became 7"]
    {
        assert_eq!(shown.matches(part).count(), 1, "{part}: {shown}");
    }
}

#[test]
fn a_files_history_has_its_steps_with_their_reasoning_and_no_others() {
    let world = eventful_world();
    let mut command = world.command(&["replay", &world.session(), "--file", "./a"]);
    let shown = Running::start(command.current_dir(world.workspace.join("src"))).wait().ok();
    let parts =
        ["step 1", "a second line", "+two", "step 3", "In Spanish", "+uno", "step 4", "-uno"];
    assert!(parts.map(|part| shown.find(part).expect(&shown)).is_sorted(), "{shown}");
    assert!(!shown.contains("something else") && !shown.contains("+other"), "{shown}");
    world.dsh(&["replay", "--file", "never"]).fails(0, &["no snapshot", "never"]);
    world.dsh(&["replay", "--file", "../away"]).fails(1, &["not in the workspace"]);
}

#[test]
fn no_diff_shows_a_key_or_an_escape_even_to_someone_who_lacks_the_key() {
    let mut world = World::new();
    world.write("settings", format!("key = {API_KEY}\n"));
    let command =
        r#"cp settings copy; printf 'red\033[31m\n' | tee -a settings > "$(printf 'x\033[2J')""#;
    world.play(&[], [bash(command)]);
    world.set_env("DEEPSEEK_API_KEY", "");
    for args in
        ["replay", "replay --json", "replay --file settings", "rewind --to 0", "fork --at 0"]
    {
        let Ended { stdout, stderr, .. } = world.dsh(&args.split(' ').collect::<Vec<_>>());
        let shown = stdout + &stderr;
        assert!(shown.contains("settings"), "{args}: {shown}");
        assert!(!shown.contains(API_KEY) && !shown.contains('\x1b'), "{args}: {shown}");
    }
}
