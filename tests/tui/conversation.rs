//! What the conversation shows, and what the user can do while the agent works.

use std::sync::{Mutex, mpsc};

use super::*;

const ANSWER: &str = "## Done\n\nThe **greeting** is now `hello`, and this sentence is long enough that it has to be wrapped.\n\n\
- one\n  - nested\n- two\n\n> a quote\n\n```python\nreturn \"hi\"  # why\n```\n\n\
| File | 状态 |\n|---|---|\n| a.txt | 好<br>✅ |\n\nSee [the docs](https://example.com/docs).";

#[test]
fn a_task_an_approval_steering_an_interrupt_a_resume_and_a_fork() {
    let world = World::new();
    let model = Model::playing([
        escalated("touch allowed"),
        held_command(),
        Reply::say("Half an answer ").then_hang(),
        Reply::say("The first answer."),
        Reply::say("The fork's answer."),
    ]);
    let mut screen = Screen::open(&world, &model, &[]);
    screen.send("Do the task").until_asked();
    assert!(!world.exists("allowed"));
    screen.press("y").until("│ line 42");
    assert!(world.exists("allowed"));

    screen.send("Use tabs").until("next step: Use tabs");
    world.write("go", "");
    screen.until("Half an answer");
    assert!(model.requests()[2].user_said("Use tabs"));

    screen.press(ESC).until("Interrupted").quit();
    let first = world.session();
    screen.until(&format!("dsh resume {first}"));

    let mut screen = Screen::open(&world, &model, &["resume"]);
    screen.until("› Use tabs").until("Enter to go on");
    assert_eq!(model.requests().len(), 3);
    screen.send("").until_said("The first answer.");

    screen.send("/trajectory").until("f fork").send("/bash done").until("Match 1 of");
    screen.press("f").until("y/n").press("y").until("forked").until("Enter to go on");
    screen.send("Try another way").until_said("The fork's answer.").quit();
    let request = model.requests().pop().unwrap();
    assert!(request.user_said("Try another way") && !request.user_said("Use tabs"));
    assert_eq!(world.sessions()[0]["forkedFrom"]["session"], first);
    Screen::open(&world, &model, &[]).send("/resume").until(" · fork · ");
}

#[test]
fn a_turn_shows_reasoning_calls_diffs_todos_and_markdown() {
    let world = World::new();
    world.write("a.txt", "first\nhi\nlast\n");
    let todos = json!([{"content": "Read", "status": "completed"}, {"content": "Edit", "status": "in_progress"}]);
    let model = Model::playing([
        read("a.txt").with_reasoning("I should look at the file before anything else.\nThen I will know what the greeting is."),
        Reply::call("todo_write", json!({"todos": todos})),
        Reply::call("edit", json!({"file_path": "a.txt", "old_string": "hi", "new_string": "hello"})),
        bash("seq 20; exit 3"),
        Reply::call("read", json!({})),
        Reply::say(ANSWER).with_usage(250_000, 200_000, 100),
    ]);
    let mut screen = Screen::open(&world, &model, &["Change the greeting"]);
    screen.until_said("the docs").looks_like("turn");
    assert_has(
        &screen.all(),
        &["     2 -hi\n     2 +hello", "+1 -1", "[exit code: 3]", "26% context"],
    );
    assert_ne!(screen.cell("return").fgcolor(), screen.cell("\"hi\"").fgcolor());

    screen
        .press("\x0f")
        .until("unfolded")
        .send("/greeting is.")
        .until("Then I will know what the greeting is.");
    screen.press("q").until(READY).looks_like("turn");
}

#[test]
fn a_long_answer_reaches_the_scrollback_as_it_streams_and_each_line_once() {
    let lines = |word: &str| (0..60).map(|n| format!("{word}-{n}.\n")).collect::<String>();
    let text = format!("```\n{}```\n\n{}", lines("code"), lines("1. item"));
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let model = Model::playing([Reply::say(text).then_wait(move || {
        released.lock().unwrap().recv().ok();
    })]);
    let world = World::new();
    let mut screen = Screen::open(&world, &model, &["Write a lot"]);
    assert_has(&screen.until("item-58.").all(), &["code-0.", "esc to interrupt"]);
    drop(release);
    let all = screen.until(READY).all();
    for n in 0..60 {
        assert_eq!(all.matches(&format!("code-{n}.")).count(), 1);
        assert_eq!(all.matches(&format!("{}. item-{n}.", n + 1)).count(), 1);
    }
}

#[test]
fn a_queued_message_gets_its_own_turn_and_an_interrupt_gives_it_back() {
    let world = World::new();
    let model = Model::playing([held_command(), Reply::say("First."), Reply::say("Second.")]);
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen.until("│ line 42").press("Then this\t").send("Mind that").looks_like("working");
    screen.press(ESC).until("Interrupted").until("› Mind that\n  Then this");

    let model = Model::playing([held_command(), Reply::say("First."), Reply::say("Second.")]);
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen.until("│ line 42").press("Then this\t").until("next turn: Then this");
    world.write("go", "");
    screen.until_said("Second.");
    let said: Vec<_> = model.requests().iter().map(|it| it.user_said("Then this")).collect();
    assert_eq!(said, [false, false, true]);
}

#[test]
fn subagents_are_a_live_tree_and_can_be_entered_afterwards() {
    let world = World::new();
    let delegate = |label: &str, prompt: &str| {
        Reply::call(
            "subagent",
            json!({"description": label, "prompt": prompt, "run_in_background": false}),
        )
    };
    let model = Model::start(move |request| match request.results().is_empty() {
        true if request.user_said("task:leaf") => held_command(),
        true if request.user_said("task:child") => delegate("Dig deeper", "task:leaf"),
        true => delegate("Survey", "task:child"),
        false if request.user_said("task:root") => Reply::say("All done."),
        false => Reply::say("My part is done."),
    });
    let mut screen = Screen::open(&world, &model, &["task:root"]);
    screen.until("Dig deeper · 1 call · bash").looks_like("subagents");
    world.write("go", "");
    screen.until_said("All done.").press("\x14").until("f fork").send("/subagent 1 started");
    screen.until("enter opens its session").send("").until(".1 ").until("My part is done.");
    screen.press("q").until("subagent 1 started").press("q").until(READY).quit();
}

#[test]
fn a_scripts_calls_are_shown_under_it() {
    let world = World::new();
    world.write("a.txt", "text");
    let code = "await tools.read({file_path: 'a.txt'});\nreturn 'ok'";
    let model =
        Model::playing([Reply::call("run_code", json!({"code": code, "description": "Read it"}))]);
    Screen::open(&world, &model, &["--preset", "code", "Go"])
        .until_said("done")
        .looks_like("script");
}

#[test]
fn a_run_that_was_killed_goes_on_when_it_is_resumed() {
    let world = World::new();
    let model = Model::playing([held_command(), Reply::say("Picked up.")]);
    Screen::open(&world, &model, &["Do the task"]).until("│ line 42");
    Screen::open(&world, &model, &["resume"])
        .until("› Do the task")
        .until_said("Picked up.")
        .quit();
}

#[test]
fn a_long_session_opens_at_its_tail() {
    let world = World::new();
    (0..200).for_each(|n| drop(world.write(format!("file-{n}.txt"), "text")));
    world.play(&[], (0..200).map(|n| read(&format!("file-{n}.txt"))));
    let model = Model::playing([]);
    let all = Screen::open(&world, &model, &["resume"]).until_said("file-199.txt").all();
    assert!(
        all.contains("earlier steps are in /trajectory") && !all.contains("file-0.txt"),
        "{all}"
    );
}

#[test]
fn a_failed_turn_says_why_and_enter_tries_again() {
    let world = World::new();
    let refusal = Reply::error(401, json!({"error": {"message": "bad key"}}));
    let model = Model::playing([refusal, Reply::say("It works now.")]);
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen
        .until("bad key")
        .until("/login takes another key")
        .until("Enter to go on")
        .send("")
        .until_said("It works now.");
}

#[test]
fn a_plugins_panel_and_notice_are_shown_as_text() {
    let world = World::new();
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/plugins/decisions.ts");
    world.patch(&json!([{"insert": [{"id": "decisions", "name": plugin}]}]).to_string());
    let model =
        Model::playing([Reply::call("record_decision", json!({"decision": "<b>tabs</b>"}))]);
    let mut screen = Screen::open(&world, &model, &["Decide"]);
    screen
        .until_said("done")
        .until("! decisions: <b>tabs</b>")
        .until("Decisions\n  1. <b>tabs</b>");
    screen.looks_like("panel");
}

#[test]
fn escape_stops_a_compaction_for_good_and_so_does_quitting() {
    let world = World::new();
    (0..6).for_each(|n| drop(world.write(format!("f{n}"), "lorem ipsum\n".repeat(400))));
    world.play(&[], (0..6).map(|n| read(&format!("f{n}"))));
    let model = Model::start(|request| match request.tools().is_empty() {
        true => Reply::say("Half a summary ").then_hang(),
        false => Reply::say("Nothing was lost."),
    });
    let mut screen = Screen::open(&world, &model, &["resume"]);
    screen.until_said("done").send("/compact");
    wait_until("a summary is asked for", || model.requests().len() == 1);
    screen.press(ESC).until("was interrupted").until(READY);
    screen.send("Go on").until_said("Nothing was lost.");
    assert_eq!((model.requests().len(), model.requests()[1].results().len()), (2, 6));

    screen.send("/compact");
    wait_until("it is asked for again", || model.requests().len() == 3);
    screen.quit();
    for kind in ["command/done", "compaction/end"] {
        assert_eq!(of_type(&world.events(), kind).len(), 2, "{kind}");
    }
}

#[test]
fn the_last_answer_is_copied_as_it_was_written() {
    let (world, model) = (World::new(), Model::playing([Reply::say("Run `ls`.")]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.send("/copy").until("no answer to copy").send("How?").until_said("Run ls.");
    screen.send("/copy").until("Copied").quit();
    assert_has(&String::from_utf8_lossy(&screen.bytes), &["\x1b]52;c;UnVuIGBsc2Au\x07"]);
}

#[test]
fn what_the_user_ran_comes_before_their_next_message_and_a_compaction_is_told_once() {
    let (world, model) = (World::new(), Model::playing([bash("seq 3000"), Reply::say("First.")]));
    let mut screen = Screen::open(&world, &model, &["Go"]);
    screen.until_said("First.").send("!echo ran-$((6*7))").until("ran-42");
    wait_until("it is recorded", || json!(world.events()).to_string().contains("ran-42"));
    screen.send("Explain").until_said("done");
    let told = model.requests().pop().unwrap().user_text();
    assert!(told.find("ran-42").unwrap() < told.find("Explain").unwrap());
    screen.send("/compact").until("Compacted from about").until_gone("Running /compact");
    assert_eq!(screen.all().matches("Compacted from about").count(), 1);
}

#[test]
fn attempts_show_each_try_and_then_the_winners_answer() {
    let world = World::new();
    let tries = [
        bash("touch wrong"),
        Reply::say("No luck."),
        bash("touch right"),
        Reply::say("It works now."),
    ];
    let model = Model::playing(tries);
    let mut screen = Screen::open(&world, &model, &[]);
    screen.send("/attempts 2 --parallel 1 --check 'test -e right' Make it work");
    screen.until("try 1 failed").until("It works now.").until("check passed");
    assert!(world.exists("right") && !world.exists("wrong"));
}
