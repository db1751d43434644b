//! The original's Python SDK, unchanged, with our binary.

use super::*;

fn worker() -> Model {
    tasked(|name| match name {
        "write" => vec![Reply::call("write", json!({"file_path": "a.txt", "content": "hi\n"}))],
        "delegate" => {
            let task =
                json!({"description": "Kid", "prompt": "T:write", "run_in_background": false});
            vec![Reply::call("subagent", task)]
        }
        "later" => {
            vec![Reply::call("subagent", json!({"description": "Kid", "prompt": "T:write"}))]
        }
        "hang" => vec![Reply::say("Half an answer ").then_hang()],
        "fail" => vec![Reply::error(402, json!({"error": {"message": "Insufficient Balance"}}))],
        _ => vec![],
    })
}

#[test]
fn a_script_runs_turns_and_resumes_them_in_another_process() {
    let (world, model) = (World::new(), worker());
    world.write("sub/keep", "");
    let facts = python(
        &world,
        &model,
        r#"
with ours(max_tokens=777, reasoning_effort="low") as harness:
    session = harness.start_session("ticket #7/é.1")
    moved = session.set_working_directory("sub")
    run = session.run([{"type": "text", "text": "T:write"}, IMAGE])
    failed = session.run("T:fail")
    wrong = [failure(lambda: session.set_working_directory("keep")), failure(lambda: session.run(" "))]
with ours() as harness:
    session = harness.resume_session("ticket #7/é.1")
    wrong += [failure(lambda: harness.resume_session(name)) for name in (session.id, "absent")]
    again = session.run("/plan is only text here")
    cwd = session.get_working_directory()
wrong += [failure(ours(**it).start) for it in ({"provider": "nobody"}, {"max_tokens": 0})]
report(
    ends=[[it.final_response, it.finish_reason] for it in (run, failed, again)],
    types=[it["type"] for it in run.events], folders=[moved, cwd], wrong=wrong,
)"#,
    );
    assert_eq!(facts["ends"][0], json!(["write done", "completed"]));
    assert_eq!(facts["ends"][1], json!(["", "error"]));
    assert_eq!(world.read("sub/a.txt"), "hi\n");
    assert_eq!(facts["folders"], json!([world.workspace.join("sub"), world.workspace.join("sub")]));
    assert_has(
        &facts["types"].to_string(),
        &["turn/start", "tool/call", "tool/result", "turn/end"],
    );
    let wrong = ["not a folder", "empty", "open already", "dsh import", "nobody", "maxTokens"];
    (0..).zip(wrong).for_each(|(n, word)| assert_has(facts["wrong"][n].as_str().unwrap(), &[word]));
    let requests = model.requests();
    let (first, last) = (&requests[0], requests.last().unwrap());
    assert_eq!(
        (first.output_limit(), &first.json["output_config"]["effort"]),
        (Some(777), &json!("low"))
    );
    assert_eq!(first.texts(Kind::Image).len(), 1);
    assert!(last.user_said("T:write") && last.user_said("/plan is only text here"));
}

#[test]
fn a_run_has_its_subagents_events_between_their_start_and_their_end() {
    let (world, model) = (World::new(), worker());
    let facts = python(
        &world,
        &model,
        r#"
with ours(max_tokens=777) as harness:
    run = harness.run("T:delegate", session_id="root")
    harness.run("T:later", session_id="other")
    call(harness, "session/wait", sessionId="other")
    waited = call(harness, "session/replay", sessionId="other")["events"]
def brief(it):
    what = it.payload.get("event", {}).get("type") or it.payload.get("status", "")
    return f"{it.method} {it.payload.get('sessionId', '')} {what}".split()
ends = ("turn/end", "idle", "ok", "subagent.started")
report(
    order=[" ".join(brief(it)) for it in run.notifications if brief(it)[-1] in ends],
    finished=next(it.payload for it in run.notifications if it.method == "subagent.finished"),
    waited=[it["type"] for it in waited],
)"#,
    );
    let order = [
        "subagent.started",
        "session.event root.1 turn/end",
        "session.status root.1 idle",
        "subagent.finished ok",
        "session.event root turn/end",
        "session.status root idle",
    ];
    assert_eq!(facts["order"], json!(order));
    let finished = json!({
        "provider": "spawn", "agentId": "root.1", "parentSessionId": "root", "childSessionId": "root.1",
        "status": "ok", "stopReason": "completed", "lastAssistantMessage": [{"type": "text", "text": "write done"}],
    });
    assert_eq!(facts["finished"], finished);
    assert_has(&facts["waited"].to_string(), &["subagent/settled"]);
    assert!(model.requests().iter().all(|request| request.output_limit() == Some(777)));
}

#[test]
fn threads_that_share_a_runtime_each_get_their_own_answers() {
    let model = worker();
    let facts = python(
        &World::new(),
        &model,
        r#"
from concurrent.futures import ThreadPoolExecutor
with ours(profile="sdk-minimal") as harness, ThreadPoolExecutor(4) as pool:
    def talk(n):
        return all(harness.run(f"T:{n}-{turn}", session_id=f"s{n}").final_response == f"{n}-{turn} done" for turn in range(10))
    report(right=list(pool.map(talk, range(4))))"#,
    );
    assert_eq!(facts["right"], json!([true, true, true, true]));
    assert_eq!(model.requests()[0].tools().len(), 2, "the profile is the minimal one");
}

#[test]
fn a_script_can_cancel_fork_replay_and_close() {
    let (world, model) = (World::new(), worker());
    let facts = python(
        &world,
        &model,
        r#"
with ours() as harness:
    session = harness.start_session("root")
    first = session.run("T:one")
    def stop(it):
        if it.payload.get("event", {}).get("type") == "assistant/chunk":
            call(harness, "session/cancel", sessionId="root")
    cancelled = session.run("T:hang", on_notification=stop)
    replayed = call(harness, "session/replay", sessionId="root", **{"from": first.events[0]["seq"]})
    fork = call(harness, "session/fork", sessionId="root", at="turn:1")["sessionId"]
    call(harness, "session/close", sessionId="root")
    with ours() as other:
        other.resume_session("root")
    answer = harness.resume_session(fork).run("T:two").final_response
report(reason=cancelled.finish_reason, same=replayed["events"] == first.events + cancelled.events, answer=answer)"#,
    );
    assert_eq!(facts, json!({"reason": "aborted", "same": true, "answer": "two done"}));
    let last = model.requests().pop().unwrap();
    assert!(last.user_said("T:one") && !last.user_said("T:hang"));
}

#[test]
fn approvals_are_refused_until_the_script_asks_for_them() {
    let world = World::new();
    let touch =
        ["unasked", "allowed", "refused", "garbled"].map(|file| (file, escalating(&world, file)));
    let model =
        tasked(move |name| touch.iter().filter(|it| it.0 == name).map(|it| it.1.clone()).collect());
    python(
        &world,
        &model,
        r#"
import threading
with ours() as harness:
    session = harness.start_session()
    session.run("T:unasked")
    call(harness, "approvals/subscribe")
    def answer():
        for it in ({"outcome": "allowed-once"}, {"outcome": "rejected", "message": "Try later"}, {"outcome": "yes"}):
            request = harness.client.next_request()
            assert request.method == "approval/request" and request.payload["sessionId"] == session.id
            harness.client.respond(request.id, it)
    threading.Thread(target=answer).start()
    for name in ("allowed", "refused", "garbled"):
        session.run(f"T:{name}")
report()"#,
    );
    let made =
        ["unasked", "allowed", "refused", "garbled"].map(|file| world.user.join(file).exists());
    assert_eq!(made, [false, true, false, false]);
    assert_has(&model.requests().pop().unwrap().results()[2], &["Try later"]);
}

#[test]
fn a_question_that_was_open_at_shutdown_is_asked_again_when_the_turn_is_continued() {
    let question = json!({"questions": [{"id": "q", "question": "Which?"}]});
    let model = tasked(move |_| vec![Reply::call("ask_user_question", question.clone())]);
    python(
        &World::new(),
        &model,
        r#"
with ours() as harness:
    call(harness, "approvals/subscribe")
    harness.client.session_prompt("root", [{"type": "text", "text": "T:ask"}])
    harness.client.next_request()
with ours() as harness:
    call(harness, "approvals/subscribe")
    harness.resume_session("root")
    call(harness, "session/continue", sessionId="root")
    request = harness.client.next_request()
    harness.client.respond(request.id, {"answers": [{"id": "q", "selected": [], "custom": "The red one"}]})
    call(harness, "session/wait", sessionId="root")
report()"#,
    );
    assert_has(&model.requests()[1].results()[0], &["The red one"]);
}
