//! The persistent variant of `bash`.

use super::*;

const ROW: &str = "tool-bash-persistent";

#[test]
fn the_directory_variables_and_functions_carry_over_whatever_a_command_does() {
    let world = world_with(ROW, "{}");
    let commands = [
        "mkdir sub; cd sub; X=\"it's\"; greet() { echo \"$X $1\"; }",
        "cat; read line; echo error >&2; printf 'no newline'; (exit 3)",
        "echo 'never closed",
        "cat <<'END'\n$X !! \\\nEND",
        "sleep 300 & seq 100000",
        "exec >/dev/null",
        "greet ${PWD##*/} >&2",
    ];
    let results = world.play(&[], commands.map(bash));
    assert_eq!(results[..2], ["(no output)", "error\nno newline\n[exit code: 3]"]);
    assert_has(&results[2], &["unexpected EOF", "[exit code: 2]"]);
    assert_eq!(results[3], "$X !! \\\n");
    assert_has(&results[4], &["1\n2\n", "[output truncated; full output:", "\n100000\n"]);
    assert_eq!(results[5..], ["(no output)", "it's sub\n"]);
}

#[test]
fn an_exit_or_a_timeout_discards_the_shell_and_its_tree() {
    let world = world_with(ROW, "{timeoutMs: 1500}");
    let replies = [
        bash("X=1; echo bye; exit 7"),
        bash(&format!("echo \"<$X>\"; X=2; setsid {} & wait", holder("a"))),
        bash("echo \"<$X>\""),
        probe("a"),
    ];
    let results = world.play(&[], replies);
    assert_has(&results[0], &["bye\n", "the shell has ended", "[exit code: 7]"]);
    assert_has(&results[1], &["<>\n[timed out after 1500ms]"]);
    assert_has(&results[2], &["<>\n[this ran in a new shell"]);
    assert_eq!(results[3], "free\n");
}

#[test]
fn the_model_is_told_that_its_shell_did_not_survive_the_process() {
    let world = world_with(ROW, "{}");
    world.play(&[], [bash("X=1")]);
    let model = Model::playing([bash("echo \"<$X>\"")]);
    world.run(&model, &["resume", &world.session(), "Go on"]).ok();
    let requests = model.requests();
    assert!(requests[0].user_said("shell-1 (the persistent shell) is lost"));
    assert_eq!(requests[1].results()[1], "<>\n");
}
