//! A three-level tree goes on from wherever it was cut, and every result arrives once.

use rustix::process::Signal;

use super::*;
use crate::storage::crash::{cut_power, run_until_sync, sync_log};

/// Below the root are `f` in the foreground and `b` in the background, and so on for three levels.
/// Each leaf appends its name to a file. A parent has one more word with its foreground child.
fn three_levels() -> Model {
    Model::start(|request| {
        let name = task(request).replace("root", "");
        let (front, back) = (format!("{name}f"), format!("{name}b"));
        match (name.len(), acts(request)) {
            (3, 0) => bash(&format!("echo {name} >> log")),
            (2, 0) => Reply::calls([child(&front)]),
            (0 | 1, 0) => Reply::calls([child(&front), background(&back)]),
            (0, 2) => {
                let result = &request.results()[0];
                let number = result.split_whitespace().nth(1).unwrap();
                Reply::call("send_message", json!({"agent_id": number, "message": "encore"}))
            }
            _ if request.user_said("encore") => Reply::say("answer-again."),
            _ => Reply::say(format!("answer-{name}.")),
        }
    })
}

const LEAVES: [&str; 4] = ["bbf", "bff", "fbf", "fff"];

#[track_caller]
fn check_each_result_arrived_once(world: &World, root: &str, case: &str) {
    let replay = world.dsh(&["replay", root]).ok();
    let members: Vec<_> =
        replay.split_whitespace().filter(|it| it.starts_with(&format!("{root}."))).collect();
    assert_eq!(
        (members.len(), replay.matches(" completed · ").count()),
        (10, 10),
        "{case}\n{replay}"
    );
    let mut heard = String::new();
    for session in members.into_iter().chain([root]) {
        for event in world.events_of(session) {
            if event["type"] == "user/message" || event["type"] == "tool/result" {
                heard += &event.to_string();
            }
        }
    }
    let answers = ["f", "b", "ff", "fb", "bf", "bb", "again"].into_iter().chain(LEAVES);
    for text in answers.map(|name| format!("answer-{name}.")).chain(["encore".into()]) {
        assert_eq!(heard.matches(&text).count(), 1, "{text} {case}\n{replay}");
    }
    world.dsh(&["replay", root, "--verify"]).ok();
}

fn logged(world: &World) -> Vec<String> {
    let mut lines: Vec<_> = world.read("log").lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn a_tree_that_is_killed_again_and_again_repeats_no_command_and_loses_no_result() {
    for (point, pass) in
        [("agent/pre-step", 5), ("tools/pre-execute", 3), ("tools/post-execute", 3)]
    {
        let (world, model) = (World::new(), three_levels());
        world.patch(&format!(
            "- {{id: fault-injection, disabled: false, config: {{faults: [{{at: {point}, passes: [{pass}], action: kill}}]}}}}"
        ));
        assert_eq!(world.run(&model, &RUN).code, 137);
        assert_eq!(world.sessions()[0]["status"], "interrupted");
        for _ in 0..4 {
            assert!([0, 137].contains(&world.run(&model, &["resume"]).code));
        }
        world.patch("");
        world.run(&model, &["resume"]).ok();
        check_each_result_arrived_once(&world, &world.session(), point);
        check_no_command_ran_twice(&world);
    }
}

/// A fork cuts the tree's journal as a crash would, at an event of our choice.
#[test]
fn a_tree_cut_between_any_two_steps_of_a_handover_goes_on() {
    let (world, model) = (World::new(), three_levels());
    world.run(&model, &RUN).ok();
    let root = world.session();
    assert_eq!(logged(&world), LEAVES);
    check_each_result_arrived_once(&world, &root, "uncut");
    for session in [root.clone(), format!("{root}.1")] {
        let events = world.events_of(&session);
        let is_handover = |event: &&Value| {
            let kind = event["type"].as_str().unwrap();
            event["seq"].as_u64() > Some(1)
                && (kind.starts_with("subagent/") || kind.contains("inbox"))
        };
        for event in events.iter().filter(is_handover) {
            let fork = world.dsh(&["fork", &session, "--at", &event["seq"].to_string()]).ok();
            world.run(&model, &["resume", fork.trim()]).ok();
            check_each_result_arrived_once(&world, fork.trim(), &format!("{session} {event}"));
        }
    }
}

#[test]
fn a_restart_of_the_row_or_the_loop_loses_no_child() {
    for row in ["subagents", "agent-loop"] {
        let world = World::new();
        world.patch(&format!(
            "- {{id: fault-injection, disabled: false, config: {{faults: [{{at: agent/pre-step, passes: [3], action: {{restart: {row}}}}}]}}}}"
        ));
        let model = delegating([child("a"), background("b")], answering);
        world.run(&model, &RUN).ok();
        let last = last_of(&model, "root");
        assert_eq!([told(&last, "answer-a"), told(&last, "answer-b")], [1, 1], "{row}");
    }
}

#[test]
fn an_interrupted_child_goes_on_from_its_step_and_its_result_arrives_once() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        for call in [child("a"), background("a")] {
            let (world, hung) = (World::new(), Flag::default());
            let own = hung.clone();
            let model = delegating([call], move |name, request| match acts(request) {
                step @ 0..2 => bash(&format!("echo {step} >> log")),
                _ if own.is_raised() => answering(name, request),
                _ => {
                    own.raise();
                    Reply::say("…").then_hang()
                }
            });
            let run = world.start(&model, &RUN);
            hung.wait();
            run.signal(signal);
            run.wait();
            assert_eq!(world.sessions()[0]["status"], "interrupted");
            let only_child = format!("{}.1", world.session());
            world.run(&model, &["resume", &only_child, "a message"]).fails(2, &["is a subagent"]);
            world.run(&model, &["resume", &only_child]).ok();
            assert_eq!(world.read("log"), "0\n1\n");
            assert_eq!(told(&last_of(&model, "root"), "answer-a"), 1, "{signal:?}");
            assert_eq!(of_type(&world.events(), "subagent/started").len(), 1);
        }
    }
}

#[test]
fn a_tree_that_is_killed_from_outside_at_every_few_requests_finishes() {
    for stride in [1, 2, 3] {
        let (world, model) = (World::new(), three_levels());
        let mut args = &RUN[..];
        // No run of the tree gets by with fewer.
        while model.requests().len() + stride <= 22 {
            let (enough, run) = (model.requests().len() + stride, world.start(&model, args));
            model.wait_for_requests(enough);
            run.kill();
            args = &["resume"];
        }
        world.run(&model, &["resume"]).ok();
        check_each_result_arrived_once(&world, &world.session(), &format!("stride {stride}"));
        check_no_command_ran_twice(&world);
    }
}

#[test]
fn a_tree_finishes_after_a_kill_at_a_sync_and_a_power_cut() {
    let (mut rng, mut cuts) = (fastrand::Rng::with_seed(1), 0);
    for sync in (1..).step_by(3) {
        let (mut world, model) = (World::new(), three_levels());
        world.set_env("DEEPSEEK_BASE_URL", &model.url());
        if run_until_sync(&mut world.command(&RUN), &sync_log(&world), sync).code == 0 {
            break;
        }
        // With no request sent, the session may not exist yet.
        if !model.requests().is_empty() {
            cut_power(&world, &mut rng);
            world.dsh(&["resume"]).ok();
            check_each_result_arrived_once(&world, &world.session(), &format!("sync {sync}"));
            check_no_command_ran_twice(&world);
            cuts += 1;
        }
    }
    assert!(cuts >= 5, "only {cuts} runs were cut");
}

/// One that was started and cut off may not have run at all.
fn check_no_command_ran_twice(world: &World) {
    assert!(!world.exists("log") || logged(world).windows(2).all(|pair| pair[0] != pair[1]));
}
