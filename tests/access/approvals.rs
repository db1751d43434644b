//! Asking for a wider permission, with and without a user at the terminal.

use std::{os::unix::fs::symlink, sync::mpsc};

use super::{terminal::Terminal, *};

#[test]
fn with_nobody_to_ask_the_answer_is_no_and_stderr_names_the_flag() {
    for (mode, wanted, flag) in [
        ("workspace-write", "network", "--allow-network"),
        ("workspace-write", FULL, "--permission danger-full-access"),
        ("read-only", "workspace-write", "--permission workspace-write"),
    ] {
        let (world, model) = (World::new(), Model::playing([asking(wanted, "touch ran")]));
        world.run(&model, &["headless", "--permission", mode, "Go"]).fails(0, &[flag, "touch ran"]);
        assert!(!world.exists("ran"));
        assert_eq!(outcomes(&world), ["unavailable"]);

        world.play(&flag.split(' ').collect::<Vec<_>>(), [asking(wanted, "touch ran")]);
        assert!(world.exists("ran") && outcomes(&world).is_empty(), "{flag}");
    }
}

#[test]
fn a_file_that_may_be_written_anyway_does_not_ask() {
    let world = World::new();
    world.play(&[], [writing(FULL, "inside.txt")]);
    assert_eq!(world.read("inside.txt"), "new\n");
    assert!(outcomes(&world).is_empty());
}

#[test]
fn yes_widens_one_call_and_no_runs_nothing() {
    let world = World::new();
    let model = Model::playing([
        asking(FULL, "echo once >> ~/outside"),
        bash("echo unasked >> ~/outside"),
        asking(FULL, "echo once >> ~/outside"),
    ]);
    let mut terminal = Terminal::start(&world, &model, &TASK);
    terminal.allow("");
    terminal.allow("y");
    terminal.allow("use the workspace instead");
    assert_eq!(terminal.finish(), Some(0));
    assert_eq!(world.read(world.user.join("outside")), "once\n");
    assert_eq!(outcomes(&world), ["allowed-once", "rejected"]);
    assert!(last_results(&model)[2].contains("use the workspace instead"));
}

#[test]
fn the_whole_command_and_its_folder_are_shown_and_cannot_act_on_the_terminal() {
    let (world, long) = (World::new(), "x".repeat(5000));
    let command = format!("echo {long}\nrm hidden \x1b[2K\recho\u{202e}\u{200b} harmless");
    let arguments = json!({
        "command": command, "description": "Run it", "workdir": world.user,
        "sandbox_permissions": FULL, "justification": "trust\x1b[8m\nme",
    });
    let model = Model::playing([Reply::call("bash", arguments)]);
    let mut terminal = Terminal::start(&world, &model, &TASK);
    terminal.until("bash asks for full access");
    let shown = terminal.allow("n");
    assert!(shown.contains(&long) && shown.contains(&format!("In {}:", world.user.display())));
    assert!(shown.contains(r"rm hidden \u{1b}[2K\recho\u{202e}\u{200b} harmless"), "{shown}");
    assert!(!shown.contains('\x1b'));
    assert_eq!(terminal.finish(), Some(0));
}

#[test]
fn keys_typed_ahead_do_not_answer() {
    let (world, (typed, wait)) = (World::new(), mpsc::channel());
    let wait = std::sync::Mutex::new(wait);
    let reply = asking(FULL, "touch ran").then_wait(move || wait.lock().unwrap().recv().unwrap());
    let model = Model::playing([reply]);
    let mut terminal = Terminal::start(&world, &model, &TASK);
    terminal.press("y\ryes");
    terminal.until("yes");
    typed.send(()).unwrap();
    terminal.allow("");
    terminal.allow("n");
    assert_eq!(terminal.finish(), Some(0));
    assert!(!world.exists("ran"));
}

#[test]
fn control_c_cancels_a_request_and_control_d_refuses_it() {
    for (key, code, outcome) in [("\x03", 130, "cancelled"), ("\x04", 0, "unavailable")] {
        let (world, model) = (World::new(), Model::playing([asking(FULL, "touch ran")]));
        let mut terminal = Terminal::start(&world, &model, &TASK);
        terminal.until("Allow? ");
        terminal.press(key);
        assert_eq!(terminal.finish(), Some(code));
        assert_eq!(outcomes(&world), [outcome]);
        assert!(!world.exists("ran"));
    }
}

#[test]
fn a_request_that_was_open_at_a_crash_is_asked_again() {
    let (world, model) = (World::new(), Model::playing([asking(FULL, "echo once >> ~/outside")]));
    let mut terminal = Terminal::start(&world, &model, &TASK);
    terminal.until("Allow? ");
    wait_until("the session is listed as waiting", || world.sessions()[0]["status"] == "waiting");
    drop(terminal);
    assert!(of_type(&world.events(), "tool/call").is_empty());

    let mut terminal = Terminal::start(&world, &model, &RESUME);
    assert!(terminal.allow("y").contains("echo once"));
    assert_eq!(terminal.finish(), Some(0));
    assert_eq!(world.read(world.user.join("outside")), "once\n");
}

#[test]
fn an_allowed_write_that_a_crash_cut_short_is_finished_without_asking() {
    let (world, model) = (World::new(), Model::playing([writing(FULL, "~/notes")]));
    let fault = "{faults: [{at: tools/post-execute, passes: [1], action: kill}]}";
    world.patch(&format!("- insert: [{{id: crash, name: fault-injection, config: {fault}}}]"));
    let mut terminal = Terminal::start(&world, &model, &TASK);
    terminal.allow("y");
    assert_eq!(terminal.finish(), None);
    world.patch("[]");
    world.run(&model, &["resume"]).ok();
    assert_eq!(world.read(world.user.join("notes")), "new\n");
    assert!(of_type(&world.events(), "tool/result")[0]["data"]["error"].is_null());
}

#[test]
fn a_link_is_shown_resolved_and_may_not_change_after_the_question() {
    let (world, model) = (World::new(), Model::playing([writing(FULL, "link")]));
    symlink(world.user.join("shown"), world.workspace.join("link")).unwrap();
    let mut terminal = Terminal::start(&world, &model, &TASK);
    assert!(terminal.until("Allow? ").contains(&format!("{}/shown", world.user.display())));
    std::fs::remove_file(world.workspace.join("link")).unwrap();
    symlink(world.user.join("other"), world.workspace.join("link")).unwrap();
    terminal.press("y\r");
    assert_eq!(terminal.finish(), Some(0));
    assert!(!world.exists(world.user.join("other")) && !world.exists(world.user.join("shown")));
}

#[test]
fn without_the_approval_row_no_call_is_widened() {
    let world = World::new();
    world.patch("- {id: approval, disabled: true}\n- {id: tool-ask-user, disabled: true}");
    world.play(&[], [asking(FULL, "touch ~/outside")]);
    assert!(!world.exists(world.user.join("outside")));
}
