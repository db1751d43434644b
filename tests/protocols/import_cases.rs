//! One more run of the original, and what becomes of its logs when they grow, break or lie.

use std::{fs, path::Path, sync::LazyLock};

use super::{
    import::{assert_extends, files, history, resume},
    *,
};

pub struct Sample {
    pub root: Vec<Value>,
    pub kid: Vec<Value>,
    /// Its path in the home, and its bytes.
    pub image: (PathBuf, Vec<u8>),
    sent: Vec<Request>,
}

pub static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let model = tasked(|name| {
        let (tool, input) = match name {
            "fork" => ("subagent_fork", json!({"description": "A kid", "prompt": "T:kid"})),
            "touch" => ("bash", json!({"command": "touch ran", "description": "Touch it"})),
            "goal" => ("create_goal", json!({"objective": "Win it", "max_goal_rounds": 3})),
            _ => return vec![],
        };
        vec![Reply::call(tool, input)]
    });
    let world = World::new();
    let few = "- {id: llm-deepseek, config: {maxImagesPerRequest: 3, imageOffloadCountQuantum: 1}}";
    world.write("few.yml", [PLAIN_REQUESTS, few].concat());
    let code = r#"
def look(name, count):
    return [{"type": "text", "text": name}, *[IMAGE] * count]
with DeepSeekHarness(model="deepseek-flash", patches=("few.yml",), initialize_timeout_seconds=60) as harness:
    for task in (look("T:a", 3), look("T:b", 1), look("T:c", 1), "T:fork", "T:touch", "T:goal"):
        harness.run(task, session_id="old")
        call(harness, "session/wait", sessionId="old")
report()"#;
    python(&world, &model, code);
    let all = files(&world.home);
    let log = |is_root: bool| -> Vec<Value> {
        let is_it = |path: &Path| {
            path.ends_with("session.v4.jsonl.zstd")
                && path.parent().unwrap().ends_with("old") == is_root
        };
        let text = zstd::decode_all(&all.iter().find(|it| is_it(it.0)).unwrap().1[..]).unwrap();
        serde_json::Deserializer::from_slice(&text).into_iter().map(Result::unwrap).collect()
    };
    let objects = world.home.join("attachments/v1/objects");
    let (path, bytes) = all.iter().find(|(path, _)| path.starts_with(&objects)).unwrap();
    let image = (path.strip_prefix(&world.home).unwrap().into(), bytes.clone());
    // Up to the goal's first round.
    let root = through(&log(true), "turn/end", "goal/change");
    Sample { root, kid: log(false), image, sent: model.requests() }
});

/// The log up to the first event of a kind that comes after some text.
fn through(log: &[Value], kind: &str, after: &str) -> Vec<Value> {
    let start = log.iter().position(|line| line.to_string().contains(after)).unwrap();
    log[..=start + log[start..].iter().position(|line| line["type"] == kind).unwrap()].to_vec()
}

fn change(log: &[Value], kind: &str, how: impl FnMut(&mut Value)) -> Vec<Value> {
    let mut log = log.to_vec();
    log.iter_mut().filter(|line| line["type"] == kind).for_each(how);
    log
}

/// Puts a log, as one of this world's workspace, in a folder of its home.
fn place(world: &World, folder: &str, log: &[Value]) {
    let log = change(log, "session", |header| header["cwd"] = json!(world.workspace));
    let text: String = log.iter().map(|line| format!("{line}\n")).collect();
    world.write(world.home.join(folder).join("session.v4.jsonl"), text);
    world.write(world.home.join(&SAMPLE.image.0), &SAMPLE.image.1);
}

const ROOT: &str = "sessions/p/old";
const KID: &str = "sessions/p/kid";

fn imported(log: &[Value]) -> World {
    let world = World::new();
    place(&world, ROOT, log);
    assert_eq!(world.dsh(&["import"]).ok(), "old\n");
    world
}

/// Each program has its own words for an image that it leaves out.
fn without_notes(mut request: Request) -> Request {
    let is_note = |text: &str| text.starts_with("[image omitted") || text.starts_with("[An image");
    request.items.iter_mut().filter(|it| is_note(&it.text)).for_each(|it| it.text = "[]".into());
    request
}

fn first_request(task: &str) -> Request {
    SAMPLE.sent.iter().find(|it| it.user_said(task)).unwrap().clone()
}

#[test]
fn only_the_images_that_the_original_took_out_are_out() {
    assert_eq!(of_type(&SAMPLE.root, "image/offload").len(), 2);
    let ours = resume(&imported(&SAMPLE.root), &Model::playing([]), &["old", "go"]);
    assert_eq!(ours.texts(Kind::Image).len(), 3);
    assert_extends(&without_notes(ours), &history(&without_notes(first_request("T:goal"))));
}

#[test]
fn a_goal_waits_until_it_is_resumed() {
    let (world, model) = (imported(&SAMPLE.root), Model::playing([]));
    resume(&world, &model, &["old", "go"]);
    assert_eq!(model.requests().len(), 1);
    world.run(&model, &["resume", "old", "/goal resume"]);
    assert_has(&model.requests()[1].user_text(), &["Win it"]);
}

#[test]
fn a_forked_root_names_its_parent_and_has_what_it_inherited() {
    // Only the original's web pages fork a root. Its log is a forked subagent's, but for the header.
    let fork = change(&SAMPLE.kid, "session", |header| {
        (header["id"], header["origin"]) = (json!("fork"), Value::Null);
    });
    let world = World::new();
    place(&world, ROOT, &SAMPLE.root);
    place(&world, KID, &fork);
    assert_eq!(world.dsh(&["import"]).ok(), "fork\nold\n");
    assert_has(&world.dsh(&["sessions"]).ok(), &["fork of old"]);
    let ours = resume(&world, &Model::playing([]), &["fork", "go"]);
    assert_extends(&without_notes(ours), &history(&without_notes(first_request("T:kid"))));
}

#[test]
fn a_log_that_has_grown_brings_its_session_up_to_date_unless_something_would_be_lost() {
    let start = through(&SAMPLE.root, "turn/end", "T:b");
    let world = imported(&start);
    let fork = world.dsh(&["fork", "old", "--at", "turn:1"]).ok();
    place(&world, "elsewhere/old", &through(&SAMPLE.root, "turn/end", "T:c"));
    let foreign = world.dsh(&["import", world.home.join("elsewhere").to_str().unwrap()]).ok();
    assert!(foreign.starts_with("old-"));

    place(&world, ROOT, &SAMPLE.root);
    place(&world, KID, &SAMPLE.kid);
    assert_eq!(world.dsh(&["import"]).ok(), "old\n");
    assert_has(&world.dsh(&["replay", "old"]).ok(), &["T:a", "T:goal", "subagent 1"]);
    assert!(resume(&world, &Model::playing([]), &[fork.trim(), "go"]).user_said("T:a"));

    // It was deleted and made again, so what was imported is the only copy.
    let anew = change(&start, "turn/start", |line| line["time"] = json!(1));
    place(&world, ROOT, &anew);
    fs::remove_dir_all(world.home.join(KID)).unwrap();
    assert!(world.dsh(&["import"]).ok().starts_with("old-"));
    assert_has(&world.dsh(&["replay", "old"]).ok(), &["T:goal"]);
}

#[test]
fn a_log_in_the_home_can_narrow_the_permission_and_never_widen_it() {
    for (modes, expected) in [
        (["danger-full-access"; 2], json!([])),
        (["read-only", "workspace-write"], json!([])),
        (["danger-full-access", "read-only"], json!([{"mode": "read-only"}])),
    ] {
        let mode = |n: usize| json!({"mode": modes[n], "network": true});
        let log = change(&SAMPLE.root, "sandbox/mode", |line| line["data"] = mode(0));
        let log = change(&log, "approval/policy", |line| {
            (line["type"], line["data"]) = (json!("sandbox/mode"), mode(1));
        });
        let events = imported(&log).events_of("old");
        let granted = of_type(&events, "sandbox/mode").into_iter().map(|it| it["data"].clone());
        assert_eq!(Value::from_iter(granted), expected);
    }
}

#[test]
fn a_subagents_log_from_elsewhere_is_not_believed_for_naming_a_session_of_the_home() {
    let world = World::new();
    place(&world, ROOT, &SAMPLE.root);
    place(&world, "downloads/kid", &SAMPLE.kid);
    assert_has(&world.dsh(&["import", world.home.to_str().unwrap()]).stderr, &["--cwd DIR"]);
    assert_has(&world.events_of("old.1")[0].to_string(), &["/dev/null/imported"]);
}

#[test]
fn a_call_that_has_no_result_is_never_run() {
    for (last, told) in [("assistant/message", "never run"), ("tool/call", "cut off")] {
        let world = imported(&through(&SAMPLE.root, last, "T:touch"));
        let request = resume(&world, &Model::playing([]), &["old"]);
        assert_has(request.results().last().unwrap(), &[told]);
        assert!(!world.exists("ran"));
    }
}

#[test]
fn made_up_ids_times_costs_and_images_do_no_harm() {
    let log = change(&SAMPLE.root, "session", |header| header["id"] = json!("--durable"));
    let log = change(&log, "turn/start", |line| line["time"] = json!(i64::MIN));
    let log = change(&log, "turn/end", |line| line["time"] = json!(i64::MAX));
    let log = change(&log, "assistant/message", |it| it["data"]["usage"]["cost"] = json!(-1e9));
    let world = World::new();
    place(&world, ROOT, &log);
    world.write(world.home.join(&SAMPLE.image.0), "not the image");
    let ended = world.dsh(&["import"]);
    assert_has(&ended.stderr, &["is damaged"]);
    assert_eq!(ended.ok(), "_--durable\n");
    assert_has(&world.dsh(&["replay", "_--durable"]).ok(), &["cost unknown"]);
    world.dsh(&["export", "_--durable", "-o", "again.dsh"]).ok();
    world.dsh(&["import", "again.dsh"]).ok();
    let request = resume(&world, &Model::playing([]), &["_--durable", "go"]);
    assert!(request.texts(Kind::Image).is_empty());
}

#[test]
fn a_damaged_subagent_leaves_nothing_half_made_and_the_earlier_import_as_it_was() {
    let world = imported(&through(&SAMPLE.root, "turn/end", "T:b"));
    place(&world, ROOT, &SAMPLE.root);
    place(&world, KID, &change(&SAMPLE.kid, "step/start", |it| it["type"] = json!("turn/start")));
    let before = files(&world.home);
    world.dsh(&["import"]).fails(1, &["its subagent", "turns do not overlap"]);
    assert!(files(&world.home) == before);
}
