//! After a crash a script comes back to where it was: no finished call is repeated, and none is lost.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use rustix::process::Signal;

use super::*;
use crate::storage::crash::run_until_sync;

fn until_sync(world: &World, model: &Model, args: &[&str], sync: u64) -> Ended {
    let log = world.root.path().join("syncs");
    run_until_sync(world.command(args).env("DEEPSEEK_BASE_URL", model.url()), &log, sync)
}

#[test]
fn code_that_is_killed_at_any_sync_has_each_effect_at_most_once_and_finishes() {
    const SOURCE: &str = r#"const count = (name) => tools.bash({command: `echo ${name} >> effects`, description: "Count"})
            .then(() => name, (error) => error.code);
        const [a] = await Promise.all([count("a"), tools.read({file_path: "note"})]);
        await tools.edit({file_path: "note", old_string: "x", new_string: "xy"});
        return [a, await count("b")].join(" ");"#;
    let mut recovered = 0;
    for sync in 1.. {
        let world = coding("");
        world.write("note", "x");
        world.write("effects", "");
        let model =
            Model::start(|request| request.results().pop().map_or(code(SOURCE), Reply::say));
        if until_sync(&world, &model, &["headless", "Go"], sync).code == 0 {
            break;
        }
        if model.requests().is_empty() {
            continue;
        }
        let (said, effects) = (world.run(&model, &["resume"]).ok(), world.read("effects"));
        assert_eq!(
            (said.split_whitespace().count(), &*world.read("note")),
            (2, "xy"),
            "{sync}: {said}"
        );
        for (name, told) in ["a", "b"].into_iter().zip(said.split_whitespace()) {
            let times = effects.matches(name).count();
            let is_right =
                (told, times) == (name, 1) || (told == "TOOL_OUTCOME_UNKNOWN" && times <= 1);
            assert!(is_right, "at sync {sync}, {name} ran {times} times and gave {told}");
        }
        recovered += 1;
    }
    assert!(recovered >= 8, "only {recovered} syncs were seen");
}

#[test]
fn code_goes_on_with_its_old_results_time_and_randomness_and_reruns_no_command() {
    let world = coding("");
    world.write("note", "old\n");
    let model = Model::playing([code(
        r#"const run = (command) => tools.bash({command, description: "Run"});
        const note = await tools.read({file_path: "note"});
        const drawn = `${Math.random()}-${Date.now()}-${+new Date()}`;
        await run(`echo ${drawn} >> drawn; echo new > note`);
        const cut = await run("echo x >> began; sleep 60").catch((error) => error.code);
        await run("echo x >> after");
        return [drawn, note.includes("old"), cut].join(" ");"#,
    )]);
    let running = world.start(&model, &["headless", "Go"]);
    wait_until("the command has begun", || world.exists("began") && world.read("began") == "x\n");
    running.kill();
    world.run(&model, &["resume"]).ok();
    let expected = format!("{} true TOOL_OUTCOME_UNKNOWN", world.read("drawn").trim());
    assert_eq!(model.requests().pop().unwrap().results(), [expected]);
    assert_eq!((&*world.read("began"), &*world.read("after")), ("x\n", "x\n"));
}

#[test]
fn an_interrupted_workflow_takes_up_the_same_agents() {
    let world = with_workflow("log('once'); return [await agent('task:a'), await agent('task:b')]");
    let is_resumed = Arc::new(AtomicBool::new(false));
    let seen = is_resumed.clone();
    let model = Model::start(move |request| match task(request) {
        name if name == "b" && !seen.load(Ordering::SeqCst) => Reply::say("never").then_hang(),
        name => Reply::say(name),
    });
    let running = world.start(&model, &RUN);
    model.wait_for_requests(2);
    running.signal(Signal::INT);
    assert_eq!(running.wait().code, 130);
    is_resumed.store(true, Ordering::SeqCst);
    assert_eq!(world.run(&model, &["resume"]).ok(), "[\"a\",\"b\"]\n");
    let events = world.events();
    let count = |kind| of_type(&events, kind).len();
    assert_eq!(
        (count("subagent/started"), count("script/note"), model.requests().len()),
        (2, 1, 3)
    );
}

/// What each second agent is asked depends on the order of the first ones' answers, on the clock
/// and on chance, so a run that strayed from the recorded one would not return what was asked.
const TWO_HUNDRED: &str = "let place = 0;
    return pipeline([...Array(100).keys()], (item) => agent(`task:${item}`), async (answer) => {
        const name = `${answer}/${place++}/${Date.now()}/${Math.random()}`;
        log(name);
        return [name, await agent(`task:${name}`)];
    })";

#[test]
fn two_hundred_agents_finish_once_each_however_often_the_run_is_killed() {
    let (world, model) = (with_workflow(TWO_HUNDRED), echoing());
    let mut rng = fastrand::Rng::with_seed(7);
    // At each kill: how many requests there had been, and the answers that were recorded.
    let mut kills = Vec::new();
    while model.requests().len() < 170 {
        let running = world.start(&model, if kills.is_empty() { &RUN } else { &["resume"] });
        model.wait_for_requests(model.requests().len() + rng.usize(15..30));
        running.kill();
        // And again, at a sync early in its recovery.
        until_sync(&world, &model, &["resume"], rng.u64(1..20));
        let events = world.events();
        let answers = of_type(&events, "subagent/settled").into_iter();
        let answers: HashSet<_> =
            answers.map(|it| it["data"]["text"].as_str().unwrap().to_owned()).collect();
        kills.push((model.requests().len(), answers));
    }
    let pairs: Vec<(String, String)> =
        serde_json::from_str(&world.run(&model, &["resume"]).ok()).unwrap();

    assert_eq!(pairs.len(), 100);
    for (item, (name, answer)) in pairs.iter().enumerate() {
        assert!(
            name.starts_with(&format!("did-{item}/")) && *answer == format!("did-{name}"),
            "{name}: {answer}"
        );
    }
    let asked: Vec<_> = model.requests().iter().map(task).collect();
    assert_eq!(asked.iter().collect::<HashSet<_>>().len(), 200);
    assert!(kills.len() >= 3 && !kills.last().unwrap().1.is_empty());
    for (before, finished) in &kills {
        let again = asked[*before..].iter().find(|name| finished.contains(&format!("did-{name}")));
        assert_eq!(again, None, "a finished agent was asked again");
    }
    let events = world.events();
    let counts = ["subagent/started", "subagent/settled", "script/reply", "script/note"];
    assert_eq!(counts.map(|kind| of_type(&events, kind).len()), [200, 200, 200, 100]);
}
