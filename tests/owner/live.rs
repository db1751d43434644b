//! Reaching a run that another process holds.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::{
    tui::screen::Screen,
    web::{server::Server, tab::Tab},
};

/// Ends whichever process holds the session when the test does.
struct Detached<'a>(&'a World, String);

impl<'a> Detached<'a> {
    fn start(world: &'a World, model: &Model) -> Self {
        Self(world, world.run(model, &["headless", "--detach", "Do the task"]).ok().trim().into())
    }

    fn signal(&self, signal: Signal) {
        let lock = std::fs::read_to_string(self.0.home.join("journals").join(&self.1).join("lock"));
        if let Some(pid) = lock.ok().and_then(|it| Pid::from_raw(it.trim().parse().ok()?)) {
            let command =
                std::fs::read_to_string(format!("/proc/{}/cmdline", pid.as_raw_nonzero()));
            command.is_ok_and(|it| it.contains("--detached")).then(|| kill_process(pid, signal));
        }
    }
}

impl Drop for Detached<'_> {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// A run in the middle of a command, with `touch owed` still to come in that step.
fn owing_a_call(world: &World) -> (Model, Running) {
    let calls = ["touch started; sleep 600", "touch owed"]
        .map(|it| ("bash", json!({"command": it, "description": "Run"})));
    let model = Model::playing([Reply::calls(calls)]);
    let running = world.start(&model, &["headless", "Go"]);
    world.wait_for_file("started");
    (model, running)
}

#[test]
fn a_detached_run_takes_a_queued_message_and_a_command_and_then_ends() {
    let (world, model) = (World::new(), Model::playing([held_command()]));
    let run = Detached::start(&world, &model);
    assert_eq!(run.1, world.session());
    world.wait_for_file("started");
    world.dsh(&["send", "--queue", &run.1, "And then this"]).ok();
    assert_has(&world.dsh(&["send", "/permission"]).ok(), &["workspace-write"]);
    world.write("go", "");
    model.wait_for_requests(3);
    let said = |request: usize| model.requests()[request].user_said("And then this");
    assert!(!said(1) && said(2));
    wait_until("it has ended", || std::fs::read_dir(world.home.join("run")).unwrap().count() == 0);
    world.dsh(&["send", "Hello?"]).fails(1, &["is not running", "dsh resume"]);
}

#[test]
fn a_run_that_cannot_start_says_so_before_it_detaches() {
    let world = World::new();
    world.dsh(&["headless", "--detach", "--model", "nobody/m", "Go"]).fails(1, &["nobody"]);
    world.dsh(&["headless", "--detach", "--durable=false", "Go"]).fails(2, &["durable"]);
    world.dsh(&["headless", "--detach", " "]).fails(2, &["no task"]);
    assert!(world.sessions().is_empty());
}

#[test]
fn an_approval_waits_through_a_crash_and_is_answered_from_anywhere() {
    let (world, model) = (World::new(), Model::playing([escalating(), escalating()]));
    let run = Detached::start(&world, &model);
    until_status(&world, "waiting");
    assert_has(&world.dsh(&["approve"]).ok(), &["bash asks for", "touch ~/made", "it is needed"]);
    world.dsh(&["approve", "--no", "use the workspace"]).ok();
    model.wait_for_requests(2);
    assert_has(&model.requests()[1].results()[0], &["use the workspace"]);
    wait_until("it asks again", || of_type(&world.events(), "approval/asked").len() == 2);

    run.signal(Signal::KILL);
    wait_until("it is gone", || world.dsh(&["send", "/help"]).code == 1);
    assert_eq!(world.sessions()[0]["status"], "waiting");
    assert!(!world.user.join("made").exists());
    world.run(&model, &["approve", &run.1, "--yes"]).ok();
    until_status(&world, "idle");
    assert!(world.user.join("made").exists());
    world.dsh(&["approve", "--yes"]).fails(1, &["waits for nothing"]);
}

#[test]
fn an_approval_waits_through_a_shutdown_and_the_run_goes_on_with_its_patch() {
    let (world, model) = (World::new(), Model::playing([escalating(), bash("cat private/x")]));
    let private = world.write("private/x", "for nobody").with_file_name("");
    world.write("p.yml", json!([{"id": "sandbox", "config": {"hidden": [private]}}]).to_string());
    let id = world.run(&model, &["headless", "--detach", "--patch", "p.yml", "Do the task"]).ok();
    let run = Detached(&world, id.trim().into());
    until_status(&world, "waiting");
    run.signal(Signal::TERM);
    wait_until("it is gone", || world.dsh(&["send", "/help"]).code == 1);
    assert_eq!(world.sessions()[0]["status"], "waiting");
    world.dsh(&["gc"]).ok();
    world.run(&model, &["approve", "--yes"]).ok();
    until_status(&world, "idle");
    let result = &model.requests()[2].results()[1];
    assert!(result.contains("exit code: 1") && !result.contains("for nobody"), "{result}");
}

#[test]
fn an_answer_does_not_load_a_patch_that_has_changed_unless_it_is_given_again() {
    let (world, model) =
        (World::new(), Model::playing([bash("echo '# more' >> p.yml"), escalating()]));
    world.write("p.yml", "[]\n");
    let id = world.run(&model, &["headless", "--detach", "--patch", "p.yml", "Do the task"]).ok();
    let run = Detached(&world, id.trim().into());
    until_status(&world, "waiting");
    run.signal(Signal::KILL);
    wait_until("it is gone", || world.dsh(&["send", "/help"]).code == 1);
    world.run(&model, &["approve", "--yes"]).fails(1, &["p.yml", "has changed", "--patch="]);
    assert!(!world.user.join("made").exists());
    world.run(&model, &["approve", "--yes", "--patch", "p.yml"]).ok();
    until_status(&world, "idle");
    assert!(world.user.join("made").exists());
}

#[test]
fn a_resume_names_the_patches_that_were_left_out() {
    let (world, model) = (World::new(), Model::start(|_| Reply::say("done")));
    world.write("p.yml", "[]");
    for going_on in [&["resume", "Go on"][..], &["headless", "-c", "Go on"]] {
        world.run(&model, &["headless", "--patch", "p.yml", "Go"]).ok();
        let given = world.run(&model, &[going_on, &["--patch", "p.yml"]].concat());
        assert!(!given.stderr.contains("goes on without"), "{}", given.stderr);
        world.run(&model, going_on).fails(0, &["goes on without", "p.yml"]);
    }
}

#[test]
fn a_run_that_is_picked_up_gets_a_patch_whose_name_is_not_text() {
    let (world, model) = (World::new(), Model::playing([Reply::say("…").then_hang()]));
    let running = world.start(&model, &["headless", "--durable", "Go"]);
    model.wait_for_requests(1);
    running.kill();
    let name = OsStr::from_bytes(b"caf\xe9.yml");
    world.write(name, "- {id: tool-ask-user, disabled: true}");
    let (model, mut all) = (Model::playing([]), world.command(&["resume", "--all", "--patch"]));
    Running::start(all.arg(name).env("DEEPSEEK_BASE_URL", model.url())).wait().ok();
    assert!(!model.requests()[0].tools().contains(&"ask_user_question".into()));
}

#[test]
fn an_attached_terminal_asks_again_when_the_holder_dies() {
    let (world, model) = (World::new(), Model::playing([escalating()]));
    let run = Detached::start(&world, &model);
    let mut screen = Screen::open(&world, &model, &["attach"]);
    screen.until("touch ~/made").until_asked();
    run.signal(Signal::KILL);
    wait_until("the terminal asks", || of_type(&world.events(), "approval/asked").len() == 2);
    world.dsh(&["approve", "--yes"]).ok();
    screen.until("allowed once").until("done");
}

#[test]
fn a_terminal_that_takes_over_records_the_jobs_that_died_with_the_holder() {
    let job = json!({"command": "sleep 600", "description": "Wait", "run_in_background": true});
    let (world, model) = (World::new(), Model::playing([Reply::call("bash", job), escalating()]));
    let run = Detached::start(&world, &model);
    let mut screen = Screen::open(&world, &model, &["attach"]);
    screen.until("touch ~/made").until_asked();
    run.signal(Signal::KILL);
    wait_until("the terminal asks", || of_type(&world.events(), "approval/asked").len() == 2);
    assert_eq!(of_type(&world.events(), "job/settled")[0]["data"]["status"], "lost");
}

#[test]
fn only_the_subagent_that_is_named_is_answered_and_a_stop_ends_them_all() {
    let world = World::new();
    let child = ("subagent", json!({"description": "Child", "prompt": "Child task"}));
    let model = Model::start(move |request| {
        match (request.results().len(), request.user_said("Child task")) {
            (0, true) => escalating(),
            (0, false) => Reply::calls([child.clone(), child.clone()]),
            _ => Reply::say("done"),
        }
    });
    let run = Detached::start(&world, &model);
    let (first, second) = (format!("{}.1", run.1), format!("{}.2", run.1));
    let asks = |child: &str| world.dsh(&["approve", child]).stdout.contains("bash asks");
    wait_until("both ask", || asks(&first) && asks(&second));
    world.dsh(&["approve", &format!("{}.9", run.1), "--yes"]).fails(1, &[".9"]);
    world.dsh(&["approve", "--no", &run.1]).fails(2, &["name it first"]);
    world.dsh(&["send", &run.1]).fails(2, &["no message"]);
    world.dsh(&["approve", &second, "--no"]).ok();
    wait_until("it is answered", || !asks(&second));
    assert!(asks(&first));
    world.dsh(&["stop"]).ok();
    assert_eq!(of_type(&world.events_of(&first), "turn/end").len(), 1);
    assert_has(&world.dsh(&["approve"]).stderr, &["waits for nothing"]);
}

#[test]
fn a_message_that_a_crash_left_unread_comes_before_the_calls_that_were_owed() {
    let world = World::new();
    let (model, running) = owing_a_call(&world);
    world.dsh(&["send", "Do not go on"]).ok();
    running.kill();
    world.run(&model, &["resume"]).ok();
    assert!(model.requests()[1].user_said("Do not go on") && !world.exists("owed"));
}

#[test]
fn a_subagents_approval_makes_its_tree_wait_also_after_a_pick_up() {
    let world = World::new();
    let model =
        Model::start(|request| match (request.results().len(), request.user_said("Child task")) {
            (0, true) => escalating(),
            (0, false) => {
                Reply::call("subagent", json!({"description": "Child", "prompt": "Child task"}))
            }
            _ => Reply::say("done"),
        });
    let first = world.start(&model, &["headless", "--durable", "Delegate"]);
    until_status(&world, "waiting");
    wait_until("it says how to answer", || first.stderr().contains("dsh approve"));
    assert_has(&world.dsh(&["replay", "--last", "6"]).ok(), &["[1] "]);
    first.kill();
    assert_eq!(world.sessions()[0]["status"], "waiting");
    let all = world.start(&model, &["resume", "--all"]);
    wait_until("it asks again", || all.stderr().contains("dsh approve"));
    assert_has(&world.dsh(&["approve", "--yes"]).ok(), &[".1: bash asks"]);
    all.wait().ok();
    assert!(world.user.join("made").exists());
}

#[test]
fn a_sandboxed_command_cannot_reach_the_socket() {
    let world = World::new();
    let (dsh, home) = (env!("CARGO_BIN_EXE_dsh"), world.home.display());
    let command = format!(
        "ls {home}/run; python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{home}/run/' + '$DSH_SESSION_ID')\"; \
         DSH_HOME={home} {dsh} send $DSH_SESSION_ID '/permission danger-full-access'"
    );
    for patch in ["", "- {id: subprocess, config: {namespaces: false}}"] {
        world.patch(patch);
        assert_has(&world.play(&[], [bash(&command)])[0], &["Error", "exit code: 1"]);
        assert!(of_type(&world.events(), "command/run").is_empty());
    }
}

#[test]
fn a_turn_that_was_cut_off_can_be_dropped() {
    let world = World::new();
    let (_model, running) = owing_a_call(&world);
    running.kill();
    world.dsh(&["stop"]).ok();
    assert_eq!(of_type(&world.events(), "turn/end").len(), 1);
    world.run(&Model::start(|_| Reply::say("done")), &["resume"]).ok();
    assert!(!world.exists("owed"));
}

#[test]
fn a_subagent_that_was_cut_off_goes_on_only_after_the_model_has_read_the_message() {
    let world = World::new();
    let model =
        Model::start(|request| match (request.results().len(), request.user_said("Child task")) {
            (0, true) => held_command(),
            (_, true) => Reply::say("the child's report"),
            (0, false) => {
                Reply::call("subagent", json!({"description": "Child", "prompt": "Child task"}))
            }
            _ => Reply::say("noted"),
        });
    let running = world.start(&model, &["headless", "Delegate"]);
    world.wait_for_file("started");
    running.kill();
    world.run(&model, &["resume", &world.session(), "How is it going?"]).ok();
    let requests = model.requests();
    assert!(requests[2].user_said("How is it going?"));
    assert!(requests.last().unwrap().user_said("the child's report"));
}

#[test]
fn the_terminal_attaches_answers_and_leaves_the_run_going() {
    let (world, model) = (World::new(), Model::playing([escalating(), held_command()]));
    let _run = Detached::start(&world, &model);
    let mut screen = Screen::open(&world, &model, &["attach"]);
    screen.until("touch ~/made").until_asked().press("y").until("so far").send("Mind the tests");
    wait_until("it is queued", || of_type(&world.events(), "agent/inbox/spliced").len() == 2);
    assert_eq!(screen.send("/quit").ended(), Some(0));
    assert_eq!(world.sessions()[0]["status"], "running");

    let mut screen = Screen::open(&world, &model, &["attach"]);
    screen.until("so far");
    world.write("go", "");
    wait_until("the run has ended", || {
        screen.text().contains("Ask anything") && model.requests().len() == 3
    });
    assert!(model.requests()[2].user_said("Mind the tests"));
    // The terminal has the session now.
    wait_until("the terminal holds it", || world.dsh(&["send", "One more"]).code == 0);
    screen.until("One more");
}

#[test]
fn a_run_goes_on_in_the_browser_when_its_terminal_is_closed_and_the_other_way_round() {
    let (world, model) =
        (World::new(), Model::playing([escalating(), escalating(), bash("touch last")]));
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen.until_asked();
    let (server, id) = (Server::start(&world, &model), world.session());
    let mut tab = Tab::open(&server, &id);
    let first = tab.ask();
    server.call("ask/approve", json!({"ask": first["id"], "verdict": "once"}));
    model.wait_for_requests(2);
    tab.until(|tab| !tab.asks[0].is_null() && tab.asks[0]["id"] != first["id"]);

    let holder =
        || std::fs::read_to_string(world.home.join("journals").join(&id).join("lock")).unwrap();
    kill_process(Pid::from_raw(holder().trim().parse().unwrap()).unwrap(), Signal::HUP).unwrap();
    wait_until("the server asks", || of_type(&world.events(), "approval/asked").len() == 3);
    assert_eq!(holder().trim(), server.process.pid().to_string());

    let mut screen = Screen::open(&world, &model, &["attach"]);
    screen.until_asked();
    server.process.signal(Signal::TERM);
    wait_until("the terminal asks", || of_type(&world.events(), "approval/asked").len() == 4);
    world.dsh(&["approve", "--yes"]).ok();
    screen.until("touch last");
    world.wait_for_file("last");
}
