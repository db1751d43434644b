//! Logs that the original's 0.1 releases write here and now, imported.

use super::{import::resume, *};

const COMPACTION: &str = "config: {thresholdRatio: 0.026, retainTokens: 200}";

/// Release 0.1.1 has no profiles, and takes a whole list of rows.
fn rows() -> String {
    let plain = "sdk-jsonrpc-server llm-deepseek session-checkpoint-policy session-projection subprocess-local \
        bash-local fs-local tool-fs token-meter compaction-tool-result-pruner subagent \
        subagent-spawn-in-process subagent-fork-in-process";
    let configured = [
        ("agent-spine-demo", "config: {workspaceContext: {maxBytes: 65536}}"),
        (
            "session-persistence-jsonl",
            "config: {root: !!js \"process.env.DSH_HOME + '/sessions'\"}",
        ),
        ("compaction-basic", COMPACTION),
        ("tool-subagent", "config: {provider: spawn, toolName: subagent}"),
        ("tool-subagent", "config: {provider: fork, toolName: subagent_fork}"),
    ];
    let all = plain.split_whitespace().map(|name| (name, "")).chain(configured).enumerate();
    all.map(|(id, (name, more))| {
        format!("- {{id: r{id}, name: '@deepseek-ai/dsh-{name}', {more}}}\n")
    })
    .collect()
}

/// What each side said, however a protocol divides it into blocks. The reasoning of 0.1 is not sent back.
fn spoken(request: &Request) -> Vec<(Kind, String)> {
    let items =
        request.items.iter().filter(|it| !matches!(it.kind, Kind::System | Kind::Reasoning));
    let items: Vec<_> = items.collect();
    let runs = items.chunk_by(|a, b| a.kind == b.kind);
    runs.map(|run| (run[0].kind, run.iter().map(|it| it.text.as_str()).collect())).collect()
}

fn check(release: &str, option: &str, file: &str) {
    let world = World::new();
    let model = tasked(|name| {
        let task = json!({"description": "A kid", "prompt": "T:kid", "run_in_background": false});
        match name {
            "read" => vec![read("a.txt").with_text("I will read it first."), read("absent")],
            "delegate" => {
                vec![Reply::call("subagent", task.clone()), Reply::call("subagent_fork", task)]
            }
            _ => vec![],
        }
    });
    world.write("a.txt", format!("{}\n", " line of text".repeat(8)).repeat(300));
    world.write("rows.yml", file);
    let code = format!(
        "import os; from deepseek_harness import DeepSeekHarness
with DeepSeekHarness(model='deepseek-flash', {option}) as harness:
    for task in ('T:read', 'T:delegate', 'T:long' + ' word' * 20000, 'T:after', 'T:last'):
        assert harness.run(task, session_id='old').finish_reason == 'completed'"
    );
    let sdk = peers::python(&[&format!("deepseek-harness-sdk=={release}")]);
    let mut python = world.program(sdk.join("bin/python"));
    python.args(["-c", &code]).env("DEEPSEEK_BASE_URL", model.url());
    Running::start(python.env("DSH_TELEMETRY_DISABLED", "1")).wait().ok();
    let theirs = model.requests().pop().unwrap();

    assert_eq!(world.dsh(&["import"]).ok(), "old\n");
    world.dsh(&["import"]).fails(0, &["imported before: 1"]);
    let events = world.events_of("old");
    for kind in ["compaction/rewrite", "compaction/summary", "system/message", "assistant/chunk"] {
        assert!(!of_type(&events, kind).is_empty(), "the sample lacks {kind}");
    }
    assert_has(
        &world.dsh(&["replay", "old"]).ok(),
        &["T:read", THOUGHT.trim(), "line of text", "last done"],
    );
    // The second subagent began with its parent's first turn.
    let twin = world.events_of("old.2");
    let place = |kind: &str| twin.iter().position(|it| it["type"] == kind).unwrap();
    assert!(place("turn/end") < place("subagent/descriptor"));
    assert_has(&world.dsh(&["replay", "old.1"]).ok(), &["T:kid", "kid done"]);

    let ours = resume(&world, &model, &["old", "T:next"]);
    assert!(spoken(&ours).starts_with(&spoken(&theirs)), "{:.3000?}", spoken(&ours));
    assert_eq!(model.refusals(), [] as [String; 0]);
}

#[test]
fn a_log_of_release_0_1_1_resumes_with_the_history_that_it_sent() {
    check("0.1.1rc1", "cordis=os.path.abspath('rows.yml')", &rows());
}

#[test]
fn a_log_of_release_0_1_5_resumes_with_the_history_that_it_sent() {
    let patch = format!("{PLAIN_REQUESTS}- {{id: compaction-basic, {COMPACTION}}}");
    check("0.1.5rc1", "patches=('rows.yml',), initialize_timeout_seconds=60", &patch);
}
