//! Nothing that one session or one reader does holds up the process, or wears it out.

use std::process::Stdio;

use dsh::events::{ROOT, Seq};
use rustix::process::{Pid, Signal, kill_process};

use super::{front_ends::Peer, *};

fn open_files(pid: u32) -> usize {
    std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

#[test]
fn a_reader_that_has_stalled_holds_up_neither_the_run_nor_a_signal() {
    let (world, model) = (World::new(), Model::start(|_| bash("seq 4000")));
    let mut command = world.command(&["headless", "--json", "Work"]);
    let mut child =
        command.env("DEEPSEEK_BASE_URL", model.url()).stdout(Stdio::piped()).spawn().unwrap();
    // Far more than a pipe holds.
    model.wait_for_requests(20);
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    wait_until("dsh exits", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(143));
}

#[test]
fn many_open_sessions_fit_a_low_soft_limit_and_commands_keep_that_limit() {
    let world = World::new();
    let model =
        Model::start(|request| match request.user_said("Limit") && request.results().is_empty() {
            true => bash("ulimit -Sn"),
            false => Reply::say("done"),
        });
    let mut command = world.program("prlimit");
    command.args(["--nofile=320:640", env!("CARGO_BIN_EXE_dsh"), "sdk"]);
    let mut peer = Peer::from(command.env("DEEPSEEK_BASE_URL", model.url())).initialized(&world);
    for (session, text) in
        (0..200).map(|n| (format!("s{n}"), "Go")).chain([("s100".into(), "Limit")])
    {
        let said =
            peer.prompt(&session, text) + &peer.ask("session/wait", json!({"sessionId": session}));
        assert!(!said.contains("\"error\""), "{said}");
    }
    assert_eq!(model.requests().last().unwrap().results()[0].trim(), "320");
    assert!(open_files(peer.0.id()) < 200 + 32 * 7 + 64);
    drop(peer);
    assert_has(&world.dsh(&["doctor"]).ok(), &["200 read to the end"]);
}

#[test]
fn a_journals_files_do_not_grow_in_number_with_its_length() {
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(7));
    let claim = dsh_store::on_disk(&world.home).create(&"long".into()).unwrap();
    let writer = claim.create_journal().unwrap();
    for seq in (0..60).map(Seq::new) {
        let record = std::iter::repeat_with(|| random.u8(..)).take(70_000).collect();
        writer
            .append(&[dsh_store::Append { member: ROOT, seq, record, link: None }], false)
            .unwrap();
        writer.tidy().unwrap();
    }
    let files = || dsh_store::paths_in(&world.home.join("journals/long/db"));
    wait_until("tables are merged", || {
        files().iter().filter(|it| it.extension() == Some("sst".as_ref())).count() <= 8
    });
}

#[test]
fn a_row_that_crashes_each_request_obeys_the_retry_limit() {
    let (world, model) = (World::new(), Model::start(|_| Reply::say("done")));
    let faults =
        json!([{"at": "llm/stream", "passes": (1..50).collect::<Vec<_>>(), "action": "panic"}]);
    let rows = json!([{"id": "fault-injection", "disabled": false, "config": {"faults": faults}},
                      {"id": "llm-retry", "config": {"maxRetries": 1, "initialDelayMs": 1}}]);
    world.patch(&rows.to_string());
    assert_eq!(world.run(&model, &["headless", "--durable", "Go"]).code, 1);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_workflow_runs_once_through_a_change_of_settings() {
    let world = World::new();
    world.write("w.js", "const out = []; for (const n of [1, 2, 3]) out.push(await agent(`job-${n}`)); return out.join(' ')");
    let model =
        Model::start(|request| match request.user_said("job-1") && request.results().is_empty() {
            true => held_command(),
            false => Reply::say("ok"),
        });
    let running = world.start(&model, &["headless", "--workflow", "w.js"]);
    world.wait_for_file("started");
    world.dsh(&["config", "model", "deepseek/deepseek-v4-pro"]).ok();
    wait_until("the run has seen the change", || world.dsh(&["send", "/help"]).code == 0);
    world.write("go", "");
    assert_eq!(running.wait().ok(), "ok ok ok\n");
    assert_eq!(of_type(&world.events(), "script/reply").len(), 3);
}

#[test]
fn a_fault_of_the_machine_holds_a_workflow_up_and_does_not_end_it() {
    let (world, model) = (World::new(), Model::start(|_| Reply::say("ok")));
    let mut random = fastrand::Rng::with_seed(7);
    world.write(
        "data",
        std::iter::repeat_with(|| random.u8(..)).take(3_000_000).collect::<Vec<_>>(),
    );
    world
        .write("w.js", "return await agent('one') + (await agent('two', {isolated: true})).answer");
    let mut limited = world.program("sh");
    limited.args([
        "-c",
        "trap '' XFSZ; exec prlimit --fsize=1000000 \"$0\" headless --workflow w.js",
        env!("CARGO_BIN_EXE_dsh"),
    ]);
    Running::start(limited.env("DEEPSEEK_BASE_URL", model.url())).wait().fails(1, &["held up"]);
    assert_eq!(world.run(&model, &["resume"]).ok(), "okok\n");
}

#[test]
fn a_providers_refusal_is_a_failure() {
    let stop =
        r#"{"choices":[{"index":0,"delta":{"content":"No."},"finish_reason":"content_filter"}]}"#;
    let model = Model::start(move |_| Reply::raw(format!("data: {stop}\n\ndata: [DONE]\n\n")));
    let world = World::new();
    world.patch(
        &json!([{"id": "llm-pi-ai", "config": {"providers": {"p": {"baseURL": model.url(), "apiKeyEnv": "DEEPSEEK_API_KEY"}}}}])
            .to_string(),
    );
    world.dsh(&["headless", "--model", "p/m", "Go"]).fails(1, &["refused"]);
}
