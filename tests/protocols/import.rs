//! Logs that the original writes here and now, imported.

use std::{collections::BTreeMap, fs, path::Path};

use super::*;
use crate::support::model::Item;

fn worker() -> Model {
    tasked(|name| {
        let delegate =
            |tool, task| Reply::call(tool, json!({"description": "A kid", "prompt": task}));
        match name {
            "read" => vec![
                Reply::calls(
                    ["a.txt", "b.txt", "absent"].map(|it| ("read", json!({"file_path": it}))),
                )
                .with_text("Reading."),
                Reply::call(
                    "todo_write",
                    json!({"todos": [{"content": "Go on", "status": "pending"}]}),
                ),
            ],
            "delegate" => vec![delegate("subagent", "T:kid"), delegate("subagent_fork", "T:kid2")],
            "kid" => vec![read("absent")],
            "nudge" => {
                vec![Reply::call("send_message", json!({"agent_id": "2", "message": "T:kid3"}))]
            }
            _ => vec![],
        }
    })
}

/// Every file under a folder, with its content.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|it| {
            if it.is_dir() { files(&it) } else { [(it.clone(), fs::read(it).unwrap())].into() }
        })
        .collect()
}

/// Less the caption that the original makes up for an image each time that it sends one.
pub fn history(request: &Request) -> Vec<Item> {
    request.items.iter().filter(|item| !item.text.starts_with("Image sha256:")).cloned().collect()
}

/// We add our own context after what the original sent.
#[track_caller]
pub fn assert_extends(ours: &Request, theirs: &[Item]) {
    let ours = history(ours);
    theirs.iter().zip(&ours).for_each(|(theirs, ours)| assert_eq!(ours, theirs));
    assert!(ours.len() >= theirs.len());
}

pub fn resume(world: &World, model: &Model, args: &[&str]) -> Request {
    let before = model.requests().len();
    world.run(model, &[&["resume"], args].concat()).ok();
    model.requests().swap_remove(before)
}

#[test]
fn an_imported_session_replays_forks_and_resumes_with_the_originals_history() {
    let (world, model) = (World::new(), worker());
    for file in ["a.txt", "b.txt"] {
        world.write(file, format!("{file}{}\n", " line of text".repeat(8)).repeat(300));
    }
    world.write("AGENTS.md", "Be brief.\n");
    let soon = "- {id: compaction-basic, config: {thresholdRatio: 0.026, retainTokens: 200}}";
    world.write("soon.yml", [PLAIN_REQUESTS, soon].concat());
    world.write("plain.yml", PLAIN_REQUESTS);
    python(
        &world,
        &model,
        r#"
with DeepSeekHarness(model="deepseek-flash", patches=("soon.yml",), initialize_timeout_seconds=60) as harness:
    look = [{"type": "text", "text": "T:look"}, IMAGE]
    for task in (look, "T:read", "T:delegate", "T:long" + " word" * 20000, "T:after", "T:last"):
        harness.run(task, session_id="old")
        call(harness, "session/wait", sessionId="old")
report()"#,
    );
    let sent = model.requests();
    let is_roots = |it: &&Request| !it.user_said("Your parent agent") && !it.user_said(SUMMARISE);
    let logs = files(&world.home.join("sessions"));

    assert_eq!(world.dsh(&["import"]).ok(), "old\n");
    assert_eq!(files(&world.home.join("sessions")), logs);
    let journals = files(&world.home.join("journals"));
    let kids_log = logs
        .keys()
        .find(|it| it.extension().unwrap() == "zstd" && !it.parent().unwrap().ends_with("old"));
    for path in [&world.home, kids_log.unwrap()] {
        let again = world.dsh(&["import", path.to_str().unwrap()]);
        assert_has(&again.stderr, &["imported: 0; imported before: 1"]);
        assert_eq!(again.ok(), "old\n");
    }
    assert_eq!(files(&world.home.join("journals")), journals);

    let events = world.events_of("old");
    for kind in ["compaction/rewrite", "compaction/summary", "todo/write", "subagent/settled"] {
        assert!(!of_type(&events, kind).is_empty(), "the sample lacks {kind}");
    }
    assert_has(
        &world.dsh(&["replay", "old"]).ok(),
        &["T:read", THOUGHT.trim(), "a.txt", "kid done"],
    );
    assert_has(&world.dsh(&["replay", "old.1"]).ok(), &["T:kid", "absent"]);
    assert_has(&world.dsh(&["replay", "old", "--verify"]).ok(), &["session old.2"]);
    assert_eq!(world.sessions()[0]["status"], "idle");

    // Forked just before any of its answers, it sends what the original sent for that answer.
    let (answers, requests) = (of_type(&events, "assistant/message"), sent.iter().filter(is_roots));
    assert_eq!(answers.len(), requests.clone().count());
    let done = Model::playing([]);
    for (answer, theirs) in answers.iter().zip(requests) {
        let at = (answer["seq"].as_u64().unwrap() - 2).to_string();
        let fork = world.dsh(&["fork", "old", "--at", &at]).ok();
        let before = done.requests().len();
        world.run(&done, &["resume", fork.trim()]).ok();
        let ours = done.requests().split_off(before).into_iter().find(|it| is_roots(&it));
        assert_extends(&ours.unwrap(), &history(theirs));
    }

    let ours = resume(&world, &model, &["old", "T:nudge"]);
    let woken = model.requests().into_iter().find(|it| it.user_said("T:kid3")).unwrap();
    assert_extends(&woken, &history(sent.iter().find(|it| it.user_said("T:kid2")).unwrap()));
    let code = "with DeepSeekHarness(model='deepseek-flash', patches=('plain.yml',), initialize_timeout_seconds=60) as it:
    report(answer=it.resume_session('old').run('T:probe').final_response)";
    assert_eq!(python(&world, &model, code)["answer"], "probe done");
    let theirs = history(&model.requests().pop().unwrap());
    assert_extends(&ours, theirs.split(|item| item.text == "T:probe").next().unwrap());

    // The log has grown, and what was done here since must stay.
    let grown = world.dsh(&["import"]).ok();
    assert!(grown.starts_with("old-") && world.dsh(&["import"]).ok() == grown);
    assert_has(&world.dsh(&["replay", "old"]).ok(), &["T:nudge"]);

    let log = logs.iter().find(|(path, _)| path.ends_with("old/session.v4.jsonl.zstd")).unwrap().1;
    spoiled_copies(&String::from_utf8(zstd::decode_all(&log[..]).unwrap()).unwrap(), log);
}

/// One run of the original is the sample for all of these.
fn spoiled_copies(log: &str, packed: &[u8]) {
    let import = |content: &[u8]| {
        let world = World::new();
        world.write("in/x/session.v4.jsonl", content);
        (world.dsh(&["import", "in"]), world)
    };
    for (from, to, words) in [
        ("\"version\":4", "\"version\":5", &["version 5", "only up to version 4"][..]),
        ("\"seq\":9,", "\"seq\":9", &["damaged after 9 events"]),
        ("\"seq\":9,", "\"seq\":99,", &["damaged after 9 events"]),
        (
            "\"type\":\"step/start\"",
            "\"type\":\"turn/start\"",
            &["turn/start", "turns do not overlap"],
        ),
        ("{", "", &["header"]),
    ] {
        let (ended, world) = import(log.replacen(from, to, 1).as_bytes());
        ended.fails(1, words);
        assert_eq!(world.dsh(&["sessions", "--all", "--json"]).ok().trim(), "[]");
    }

    // From elsewhere, saved by an editor, with half a character, and claiming a wide permission.
    let wide =
        log.replace("workspace-write", "danger-full-access").replace("T:last", "T:last \\ud83d");
    let (ended, world) = import(format!("\u{feff}{}", wide.replace('\n', "\r\n")).as_bytes());
    assert_has(&ended.stderr, &["--cwd DIR", "is not beside its log"]);
    assert_eq!(ended.ok(), "old\n");
    assert!(of_type(&world.events_of("old"), "sandbox/mode").is_empty());
    let model = Model::playing([]);
    world.run(&model, &["resume", "old", "go"]).fails(1, &["--cwd"]);
    assert!(resume(&world, &model, &["old", "go", "--cwd", "."]).user_said("T:last \u{fffd}"));

    // Wherever a crash cut it, it imports, and a strict server accepts what it then sends.
    let mut random = fastrand::Rng::with_seed(11);
    for content in [packed, log.as_bytes()].repeat(2) {
        let (ended, world) = import(&content[..random.usize(content.len() / 8..content.len())]);
        assert_eq!(ended.ok(), "old\n");
        world.run(&model, &["resume", "old", "go", "--cwd", "."]).ok();
    }
}
