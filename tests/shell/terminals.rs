//! `terminal_*`, on a real PTY.

use super::*;

const ROW: &str = "tool-terminal";
const ID: &str = "terminal-1";

fn open() -> Reply {
    Reply::call("terminal_open", json!({"type": "shell", "name": "main"}))
}

fn send(text: &str) -> Reply {
    Reply::call("terminal_send", json!({"sessionId": ID, "text": text}))
}

fn send_in_background(text: &str) -> Reply {
    Reply::call("terminal_send", json!({"sessionId": ID, "text": text, "run_in_background": true}))
}

fn signal(name: &str) -> Reply {
    Reply::call("terminal_signal", json!({"sessionId": ID, "signal": name}))
}

#[test]
fn terminals_and_lsp_are_offered_only_on_request() {
    let model = Model::playing([]);
    World::new().run(&model, &["headless", "Do the task"]).ok();
    let tools = model.requests()[0].tools();
    assert!(tools.iter().any(|tool| tool == "job_output"));
    assert!(!tools.iter().any(|tool| tool.starts_with("terminal_") || tool == "lsp"));
}

#[test]
fn a_send_returns_at_the_prompt_after_its_last_line() {
    let world = world_with(ROW, "{}");
    world.write("fixture", API_KEY);
    let replies = [
        open(),
        send("stty size </dev/tty; X=5"),
        send("echo a$X\nsleep 0.3; echo b$X!x; false"),
        send("cat fixture"),
        send(&"x".repeat(4096)),
        send("exit 3"),
    ];
    let results = world.play(&[], replies);
    assert_eq!(results[0], "Opened sessionId terminal-1.\n$ \n[wait: stdin_read]");
    assert_eq!(results[1], "stty size </dev/tty; X=5\n40 160\n$ \n[wait: stdin_read]");
    assert_has(&results[2], &["a5\n", "b5!x\n$ \n[exit code: 1]\n[wait: stdin_read]"]);
    assert_has(&results[3], &["[secret removed by dsh]$ "]);
    assert_has(&results[4], &["nothing was sent", "4095"]);
    assert_has(&results[5], &["[wait: session_exit]"]);
    assert_eq!(settlements(&world), ["failed"]);
}

#[test]
fn a_program_that_asks_can_be_answered_and_one_that_never_rests_is_left_running() {
    let world = world_with(ROW, "{idleMs: 1500, timeoutMs: 3000}");
    let replies = [
        open(),
        send("read -sp 'Your password: ' word; echo got-${#word}"),
        send("hunter2"),
        send("while echo more; do sleep 0.05; done"),
    ];
    let results = world.play(&[], replies);
    assert_has(&results[1], &["\nYour password: \n[wait: inferred_idle]"]);
    assert_eq!(results[2], "got-7\n$ \n[wait: stdin_read]");
    assert_has(&results[3], &["more\nmore\n", "[wait: timeout]"]);
}

#[test]
fn signals_reach_the_foreground_and_closing_ends_the_whole_tree() {
    let world = world_with(ROW, "{}");
    let replies = [
        open(),
        signal("SIGKILL"),
        send(&format!("setsid {} & {}", holder("a"), awaiting("a.held"))),
        send_in_background(&holder("b")),
        bash(&awaiting("b.held")),
        signal("SIGKILL"),
        Reply::call("job_output", json!({"job_id": "pty-send-1", "wait": true})),
        probe("a"),
        probe("b"),
        Reply::call("terminal_list", json!({})),
        Reply::call("terminal_close", json!({"sessionId": ID})),
        probe("a"),
        send("true"),
    ];
    let results = world.play(&[], replies);
    assert_has(&results[1], &["Error", "terminal_close"]);
    assert_has(&results[6], &["[status: failed, exit code 137]"]);
    assert_eq!(
        results[7..12],
        ["held\n", "free\n", "terminal-1 [running] main", "Closed terminal-1.", "free\n"]
    );
    assert_has(&results[12], &["no terminal terminal-1 is open"]);
}

#[test]
fn scrollback_is_paged_from_the_newest_line() {
    let page = json!({"sessionId": ID, "offset": 2, "count": 3});
    let replies = [open(), send("seq 20000"), Reply::call("terminal_read", page)];
    let results = world_with(ROW, "{}").play(&[], replies);
    assert_has(&results[1], &["[output truncated", "\n20000\n$ "]);
    assert_eq!(results[2], "19997\n19998\n19999\n[19997 older lines, from offset 5]");
}

#[test]
fn a_terminal_that_died_with_the_process_is_reported_lost() {
    let world = world_with(ROW, "{}");
    world.play(&[], [open()]);
    let model = Model::playing([send("true"), open()]);
    world.run(&model, &["resume", &world.session(), "Go on"]).ok();
    let requests = model.requests();
    assert!(requests[0].user_said("terminal-1 (main) is lost"));
    assert_has(&requests[2].results()[1], &["no terminal terminal-1 is open"]);
    assert_has(&requests[2].results()[2], &["terminal-2"]);
}
