//! Terminals of all kinds, and giving them back.

use rustix::process::{Pid, Signal, kill_process};

use super::*;

const HOSTILE: &str = "before \x1b]0;title\x07\x1b[2J\u{9b}31m after";

#[test]
fn without_a_terminal_a_task_runs_headless() {
    let (world, model) = (World::new(), Model::playing([]));
    assert_eq!(world.run(&model, &["Do the task"]).ok(), "done\n");
    world.dsh(&[]).fails(2, &["there is no task"]);
    world.dsh(&["replay", "--interactive"]).fails(2, &["needs a terminal"]);
    let mut dumb = dsh(&world, &model, &["Do the task"]);
    dumb.env("TERM", "dumb");
    assert_eq!(Screen::start(dumb, 80, 24).until("done").ended(), Some(0));
}

#[test]
fn a_signal_restores_the_terminal_and_leaves_the_turn_to_be_resumed() {
    let (world, model) = (World::new(), Model::playing([Reply::say("Half ").then_hang()]));
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen.until("Half").press("\x14").until("f fork");
    kill_process(Pid::from_child(&screen.child), Signal::TERM).unwrap();
    assert_eq!(screen.ended(), Some(143));
    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
}

#[test]
fn a_closed_terminal_leaves_an_approval_to_be_asked_again() {
    let (world, model) = (World::new(), Model::playing([escalated("touch allowed")]));
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    kill_process(Pid::from_child(&screen.until_asked().child), Signal::HUP).unwrap();
    assert_eq!(screen.ended(), Some(129));
    Screen::open(&world, &model, &["resume"]).until_asked().press("y").until_said("done");
    assert!(world.exists("allowed"));
}

#[test]
fn a_start_that_fails_leaves_only_its_error() {
    let (world, model) = (World::new(), Model::playing([]));
    world.patch("- {id: [");
    let mut screen = Screen::open(&world, &model, &[]);
    assert_eq!(screen.ended(), Some(1));
    assert!(screen.all().starts_with("dsh: ") && !screen.all().contains('─'));
}

#[test]
fn an_edit_to_the_configuration_wakes_an_idle_interface() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.until("workspace-write");
    let descriptors = format!("/proc/{}/fd", screen.child.id());
    wait_until("it sleeps on its files", || {
        let mut targets =
            std::fs::read_dir(&descriptors).unwrap().flat_map(|it| it?.path().read_link());
        targets.any(|target| target.as_os_str() == "anon_inode:inotify")
    });
    world.dsh(&["config", "permission", "read-only"]).ok();
    screen.until("· read-only");
    world.patch("- {id: [");
    screen.until("! the configuration stays as it was").quit();
}

#[test]
fn suspending_gives_the_shell_a_usable_terminal_and_fg_brings_the_draft_back() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut shell = world.program("bash");
    let script = format!("set -m; {}; echo stopped; read; fg", env!("CARGO_BIN_EXE_dsh"));
    shell.args(["-c", &script]).env("DEEPSEEK_BASE_URL", model.url());
    let mut screen = Screen::start(shell, 80, 24);
    screen.press("a draft").until("› a draft").press("\x1a").until("stopped").assert_restored();
    screen
        .until_gone("a draft")
        .type_to_another("\n")
        .until("› a draft")
        .send("")
        .until_said("done")
        .quit();
}

#[test]
fn a_panic_in_a_plugin_is_told_in_the_scrollback_and_the_session_goes_on() {
    let (world, model) = (World::new(), Model::playing([bash("true"), Reply::say("Survived.")]));
    world.patch("[{id: fault-injection, disabled: false, config: {faults: [{at: tools/execute, passes: [1], action: panic}]}}]");
    Screen::open(&world, &model, &["Do the task"])
        .until("! panicked at")
        .until_said("Survived.")
        .quit();
}

#[test]
fn no_text_acts_on_the_terminal_and_no_color_is_kept() {
    let mut world = World::new();
    world.set_env("NO_COLOR", "1");
    let answer = format!("{HOSTILE}\n\n```sh\necho '{HOSTILE}'\n```\n\n&#27;[2J end");
    let model = Model::playing([read(HOSTILE).with_reasoning(HOSTILE), Reply::say(answer)]);
    let mut screen = Screen::open(&world, &model, &[HOSTILE]);
    screen.until_said("[2J end").press("\x14").until("f fork").press("q").until(READY).quit();
    let bytes = String::from_utf8_lossy(&screen.bytes);
    assert!(!["\x1b]", "\x1b[2J", "\u{9b}"].iter().any(|code| bytes.contains(code)));
    let styles = bytes.split("\x1b[").filter_map(|code| {
        let end = code.find(|c: char| !c.is_ascii_digit() && c != ';')?;
        code[end..].starts_with('m').then(|| &code[..end])
    });
    assert!(styles.flat_map(|style| style.split(';')).all(|code| code.len() == 1));
    // Nor is anything asked of it.
    assert!(!["\x1b[6n", "\x1b[c", "\x1b[?u"].iter().any(|code| bytes.contains(code)));
}

#[test]
fn a_narrow_window_wraps_and_a_resize_leaves_one_editor() {
    let world = World::new();
    let answer = "这是一个很长的中文句子，它没有空格，但是仍然需要正确地换行。🙂 Then words.\n\n| Name | Kind | Size | Owner |\n|-|-|-|-|\n| alphabet | documents | large | somebody |";
    let model = Model::playing([Reply::say(answer)]);
    let mut screen = Screen::start(dsh(&world, &model, &["Go"]), 30, 24);
    screen.until_said("somebody").looks_like("narrow").resize(100, 24);
    screen.until(&"─".repeat(100));
    assert_eq!(screen.all().matches(READY).count(), 1);
    assert_has(&screen.all(), &["somebody"]);
}

#[test]
fn any_keys_at_any_size_leave_it_running() {
    let world = World::new();
    let model = Model::start(|_| Reply::say("> - **好**\n\n|a|b|\n|-|-|\n|c|d|\n\n```\nx\n```"));
    let mut screen = Screen::open(&world, &model, &["Go"]);
    screen.until_said("c │ d");
    let keys = [
        "a",
        "好",
        "🙂",
        " ",
        "\n",
        "\r",
        "\t",
        "\x7f",
        "\x15",
        "\x17",
        "\x1f",
        "\x01",
        "\x0f",
        "\x12",
        "\x14",
        "@",
        "q",
        "[",
        "r",
        "e",
        ":",
        "?",
        ESC,
        UP,
        DOWN,
        "\x1b[D",
        "\x1b[Z",
        "\x1b[200~a\tb\rc\x1b[201~",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..40 {
        screen.resize(random.u16(2..50), random.u16(2..14));
        (0..15).for_each(|_| _ = screen.press(random.choice(keys).unwrap()));
    }
    screen.resize(80, 24);
    wait_until("it quits", || screen.type_to_another("\x03").child.try_wait().unwrap().is_some());
    assert_eq!(screen.ended(), Some(0));
}

fn at_the_first_call(world: &World, action: &str) {
    let fault = json!({"at": "tools/execute", "passes": [1], "action": {action: "tui"}});
    let row = json!({"id": "fault-injection", "disabled": false, "config": {"faults": [fault]}});
    world.patch(&json!([row]).to_string());
}

#[test]
fn an_interface_that_restarts_takes_its_turn_up_and_sends_no_task_again() {
    let world = World::new();
    let model = Model::playing([bash("true"), escalated("touch allowed")]);
    at_the_first_call(&world, "restart");
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen.until("\nsession ").until_asked().press("y").until_said("done").quit();
    assert!(world.exists("allowed"));
    assert_eq!(model.requests().pop().unwrap().user_text().matches("Do the task").count(), 1);
}

#[test]
fn an_interface_that_is_taken_away_restores_the_terminal_and_says_why() {
    let (world, model) = (World::new(), Model::playing([bash("true")]));
    at_the_first_call(&world, "unload");
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    assert_eq!(screen.ended(), Some(1));
    assert_has(&screen.all(), &["dsh: tui "]);
}

#[test]
fn resizing_a_pane_of_tmux_leaves_one_editor() {
    let (world, model) = (World::new(), Model::playing([]));
    let socket = world.root.path().join("tmux");
    let tmux = |args: &[&str]| {
        let mut command = world.program("tmux");
        command.env("DEEPSEEK_BASE_URL", model.url()).env("TERM", "xterm-256color");
        let output = command.args(["-u", "-f", "/dev/null", "-S"]).arg(&socket).args(args).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let shown = || tmux(&["capture-pane", "-p", "-J", "-S", "-100"]);
    tmux(&["new", "-d", "-x", "120", "-y", "30", env!("CARGO_BIN_EXE_dsh")]);
    wait_until("it has started", || shown().contains("workspace-write"));
    let mut draft = String::from("DRAFT");
    tmux(&["send-keys", "-l", &draft]);
    for width in ["59", "120", "35", "120", "30", "100"] {
        tmux(&["resize-window", "-x", width, "-y", "30"]);
        tmux(&["send-keys", "-l", "."]);
        draft.push('.');
        wait_until("it has drawn at that width", || shown().contains(&draft));
    }
    let all = shown();
    tmux(&["kill-server"]);
    assert_eq!((all.matches("DRAFT").count(), all.matches("─\n").count()), (1, 2), "{all}");
}
