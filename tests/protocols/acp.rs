//! An editor's sessions: prompts and their updates, loading, settings, commands and cancelling.

use super::*;

fn fixer() -> Model {
    tasked(|name| match name {
        "fix" => vec![
            Reply::call(
                "todo_write",
                json!({"todos": [{"content": "Mend it", "status": "in_progress"}]}),
            )
            .with_text("I will look. "),
            read("a.txt"),
            Reply::call(
                "edit",
                json!({"file_path": "a.txt", "old_string": "two", "new_string": "2"}),
            ),
            bash("echo '```'; exit 3"),
            read("missing.txt"),
        ],
        "hang" => vec![Reply::say("Half an answer ").then_hang()],
        "fail" => vec![Reply::error(402, json!({"error": {"message": "Insufficient Balance"}}))],
        "delegate" => {
            vec![Reply::call("subagent", json!({"description": "Scout", "prompt": "T:kid"}))]
        }
        "kid" => vec![bash("echo from the kid")],
        _ => vec![],
    })
}

/// Each tool call as an editor ends up showing it.
fn cards(seen: &Value) -> Vec<Value> {
    let mut cards: Vec<_> = updates(seen, "tool_call").into_iter().cloned().collect();
    for update in updates(seen, "tool_call_update") {
        let card =
            cards.iter_mut().find(|card| card["toolCallId"] == update["toolCallId"]).unwrap();
        card.as_object_mut().unwrap().extend(update.as_object().unwrap().clone());
    }
    cards.iter_mut().for_each(|card| card["sessionUpdate"] = Value::Null);
    cards
}

#[test]
fn a_prompt_streams_text_thought_plan_and_calls_and_a_load_shows_them_again() {
    let (world, model) = (World::new(), fixer());
    let file = world.write("a.txt", "one\ntwo\nthree\n");
    let live = editor(
        &world,
        &model,
        "return connect(async (it) => it.prompt(await it.start(), 'T:fix'))",
    );
    assert_eq!((&live["result"], &*world.read("a.txt")), (&json!("end_turn"), "one\n2\nthree\n"));
    assert_eq!(said(&live, "agent_message_chunk"), "I will look. fix done");
    assert_has(&said(&live, "agent_thought_chunk"), &[THOUGHT]);
    assert_eq!(updates(&live, "plan")[0]["entries"][0]["status"], "in_progress");
    assert_eq!(updates(&live, "usage_update")[0]["size"], 1_000_000);
    assert_eq!(updates(&live, "session_info_update")[0]["title"], "T:fix");
    let [_, look, edit, command, missing] = &cards(&live)[..] else { panic!("{live:#}") };
    assert_eq!((&look["kind"], &look["locations"][0]["path"]), (&json!("read"), &json!(file)));
    let diff = json!({"type": "diff", "path": file, "oldText": "one\ntwo\nthree\n", "newText": "one\n2\nthree\n"});
    assert_eq!((&edit["status"], &edit["content"]), (&json!("completed"), &json!([diff])));
    assert_has(
        command["content"][0]["content"]["text"].as_str().unwrap(),
        &["````\n```\n", "exit code: 3"],
    );
    assert_eq!(missing["status"], "failed");

    let loaded = editor(
        &world,
        &model,
        "return connect(async (it) => {
            await it.start();
            const { sessions } = await it.request('session/list', { cwd });
            await it.request('session/load', { ...sessions[0], mcpServers: [] });
            return [sessions, await it.prompt(sessions[0], 'T:more')];
        })",
    );
    assert_eq!(loaded["result"][0].as_array().unwrap().len(), 1, "a blank session is not listed");
    assert_eq!(said(&loaded, "user_message_chunk"), "T:fix");
    assert_eq!(said(&loaded, "agent_message_chunk"), "I will look. fix donemore done");
    let shown = |seen| {
        Vec::from_iter(
            cards(seen).iter().map(|it| json!([it["title"], it["status"], it["content"]])),
        )
    };
    assert_eq!(shown(&loaded), shown(&live));
    assert!(model.requests().last().unwrap().user_said("T:fix"));
}

#[test]
fn a_cancel_ends_the_prompt_and_a_failure_is_its_error() {
    let (world, model) = (World::new(), fixer());
    let seen = editor(
        &world,
        &model,
        "return connect(async (it) => {
            const session = await it.start();
            const hanging = it.prompt(session, 'T:hang');
            await until('Half');
            await it.cancel(session);
            const first = await hanging;
            const atOnce = it.prompt(session, 'T:hang again');
            await it.cancel(session);
            return [first, await atOnce, await failure(it.prompt(session, 'T:fail')), await it.prompt(session, 'T:more')];
        })",
    );
    let ends = &seen["result"];
    assert_eq!([&ends[0], &ends[1], &ends[3]], ["cancelled", "cancelled", "end_turn"]);
    assert_has(ends[2].as_str().unwrap(), &["-32603", "Insufficient Balance"]);
}

#[test]
fn modes_models_and_commands_change_the_session_and_the_editor_is_told() {
    let (world, model) = (World::new(), fixer());
    let seen = editor(
        &world,
        &model,
        "return connect(async (it) => {
            const session = await it.start(), { sessionId } = session;
            const choose = (configId, value) => it.request('session/set_config_option', { sessionId, configId, value });
            await until('available_commands_update');
            await it.request('session/set_mode', { sessionId, modeId: 'read-only' });
            await choose('model', 'deepseek/deepseek-v4-pro');
            await choose('preset', 'minimal');
            const { configOptions } = await choose('effort', 'max');
            const wrong = await Promise.all([choose('model', 'nobody/x'), choose('mode', 'wild'), choose('effort', 'x')].map(failure));
            await it.prompt(session, 'T:more');
            await it.prompt(session, '/plan');
            return { first: session.modes.currentModeId, now: configOptions.map((it) => it.currentValue), wrong };
        })",
    );
    assert_eq!(seen["result"]["first"], "workspace-write");
    assert_eq!(
        seen["result"]["now"],
        json!(["read-only", "deepseek/deepseek-v4-pro", "max", "minimal"])
    );
    assert_eq!(
        seen["result"]["wrong"].to_string().matches("-32602").count(),
        3,
        "{}",
        seen["result"]
    );
    let [request] = &model.requests()[..] else { panic!("a command is not sent to the model") };
    assert_eq!(
        [&request.json["model"], &request.json["output_config"]["effort"]],
        ["deepseek-v4-pro", "max"]
    );
    assert!(!request.tools().contains(&"grep".into()));
    assert_has(&updates(&seen, "available_commands_update")[0].to_string(), &["compact", "plan"]);
    assert_eq!(updates(&seen, "current_mode_update").last().unwrap()["currentModeId"], "plan");
    assert_has(&said(&seen, "agent_message_chunk"), &["Plan mode is on"]);
}

#[test]
fn links_attachments_and_images_reach_the_model() {
    let (world, model) = (World::new(), fixer());
    world.write("my nötes.txt", "saved on disk\n");
    let seen = editor(
        &world,
        &model,
        "return connect(async (it) => {
            const session = await it.start();
            await it.prompt(session, 'T:more',
                { type: 'resource_link', name: 'notes', uri: encodeURI(`file://${cwd}/my nötes.txt`) },
                { type: 'resource', resource: { uri: 'file:///buffer.rs', text: 'not saved yet' } },
                { type: 'image', mimeType: 'image/png', data: png });
            return Promise.all([
                it.prompt(session, 'x', { type: 'audio', mimeType: 'audio/wav', data: '' }),
                it.prompt(session, 'x', { type: 'image', mimeType: 'image/png', data: 'AAAA' }),
                it.prompt(session, ' '),
                it.request('session/new', { cwd: 'relative', mcpServers: [] }),
                it.request('session/new', { cwd: `${cwd}/missing`, mcpServers: [] }),
            ].map(failure));
        })",
    );
    let [request] = &model.requests()[..] else { panic!("{seen:#}") };
    assert_has(&request.user_text(), &["saved on disk", "not saved yet"]);
    assert_eq!(request.texts(Kind::Image).len(), 1);
    assert_eq!(seen["result"].to_string().matches("-32602").count(), 5, "{}", seen["result"]);
}

#[test]
fn a_prompt_waits_for_its_subagents_and_shows_their_calls() {
    let (world, model) = (World::new(), fixer());
    let seen = editor(
        &world,
        &model,
        "return connect(async (it) => it.prompt(await it.start(), 'T:delegate'))",
    );
    let cards = cards(&seen);
    assert!(cards.iter().all(|card| card["status"] == "completed"), "{cards:#?}");
    assert_has(&json!(cards).to_string(), &["[Scout] echo from the kid", "kid done"]);
    assert!(!said(&seen, "agent_message_chunk").contains("kid done"));
}

#[test]
fn a_closed_session_is_free_for_others_and_can_be_resumed_or_deleted() {
    let (world, model) = (World::new(), fixer());
    let seen = editor(
        &world,
        &model,
        "return connect(async (it) => {
            const { sessionId } = await it.start(), again = { sessionId, cwd, mcpServers: [] };
            await it.prompt(again, 'T:one');
            const held = await connect((other) => failure(other.request('session/resume', again)));
            await it.request('session/close', { sessionId });
            const closed = await failure(it.prompt(again, 'T:lost'));
            await connect(async (other) => {
                await other.request('session/resume', again);
                await other.prompt(again, 'T:two');
                await other.request('session/delete', { sessionId });
            });
            return [held, closed];
        })",
    );
    assert_has(&seen["result"].to_string(), &["is open in process", "-32002"]);
    assert_eq!(said(&seen, "agent_message_chunk"), "one donetwo done");
    assert!(model.requests()[1].user_said("T:one") && world.sessions().is_empty());
}

#[test]
fn a_running_commands_output_is_shown_and_a_turn_outlives_an_editor_that_quits() {
    let world = World::new();
    let model = tasked(|_| vec![bash("printf %s%s ear ly; sleep 600")]);
    let code = "await connect(async (it) => {
        it.prompt(await it.start(), 'T:slow').catch(() => {});
        await until('early');
    })";
    editor(&world, &model, code);
    assert_eq!(world.sessions()[0]["status"], "interrupted");
    assert_eq!(world.run(&model, &["resume"]).ok(), "slow done\n");
}
