//! What is put to the person at an editor: approvals, plans and questions.

use super::*;

#[test]
fn a_command_runs_only_if_the_editor_allows_it() {
    let world = World::new();
    let touch = ["refused", "allowed", "cancelled"].map(|file| (file, escalating(&world, file)));
    let model =
        tasked(move |name| touch.iter().filter(|it| it.0 == name).map(|it| it.1.clone()).collect());
    let seen = editor(
        &world,
        &model,
        "return connect(async (it) => {
            const session = await it.start(), ends = [await it.prompt(session, 'T:refused')];
            person.choose = () => 'allow-once';
            ends.push(await it.prompt(session, 'T:allowed'));
            person.choose = () => it.cancel(session);
            return [...ends, await it.prompt(session, 'T:cancelled')];
        })",
    );
    assert_eq!(seen["result"], json!(["end_turn", "end_turn", "cancelled"]));
    let made = ["refused", "allowed", "cancelled"].map(|file| world.user.join(file).exists());
    assert_eq!(made, [false, true, false]);
    let outcomes: Vec<_> = of_type(&world.events(), "approval/decided")
        .iter()
        .map(|it| it["data"]["outcome"].clone())
        .collect();
    assert_eq!(outcomes, ["rejected", "allowed-once", "cancelled"]);
    let first = &seen["asked"][0];
    assert_eq!(first["toolCall"]["toolCallId"], updates(&seen, "tool_call")[0]["toolCallId"]);
    assert_has(
        &first.to_string(),
        &["outside the sandbox", "it is needed", "allow_always", "reject_once"],
    );
}

#[test]
fn a_subagents_request_goes_to_its_roots_editor() {
    let world = World::new();
    let touch = escalating(&world, "allowed");
    let model = tasked(move |name| match name {
        "root" => vec![Reply::call("subagent", json!({"description": "Kid", "prompt": "T:kid"}))],
        _ => vec![touch.clone()],
    });
    let code = "person.choose = () => 'allow-once'; await connect(async (it) => it.prompt(await it.start(), 'T:root'))";
    let seen = editor(&world, &model, code);
    assert_has(seen["asked"][0]["toolCall"]["title"].as_str().unwrap(), &["[Kid] touch"]);
    assert!(world.user.join("allowed").exists());
}

#[test]
fn an_approved_plan_ends_plan_mode_and_a_question_is_a_form_or_buttons() {
    let question =
        json!({"id": "q", "question": "Which?", "options": [{"label": "Red"}, {"label": "Blue"}]});
    let model = tasked(move |_| {
        vec![
            Reply::call("ask_user_question", json!({"questions": [question]})),
            Reply::call("exit_plan_mode", json!({"plan": "# Paint it\n\nAll over."})),
        ]
    });
    for (abilities, answer) in [("{}", "Red"), ("{ elicitation: { form: {} } }", "dark please")] {
        let code = format!(
            "person.abilities = {abilities};
            person.choose = ({{ options }}) => options[0].optionId;
            person.fill = () => ({{ choice: 'Blue', typed: 'dark please' }});
            await connect(async (it) => {{
                const session = await it.start();
                await it.request('session/set_mode', {{ sessionId: session.sessionId, modeId: 'plan' }});
                await it.prompt(session, 'T:plan');
            }})"
        );
        let seen = editor(&World::new(), &model, &code);
        assert_has(
            &model.requests().last().unwrap().results().concat(),
            &[answer, "approved the plan"],
        );
        assert_has(&seen["asked"][1].to_string(), &["# Paint it", "switch_mode"]);
        assert_eq!(
            updates(&seen, "current_mode_update").last().unwrap()["currentModeId"],
            "workspace-write"
        );
    }
}

#[test]
fn a_call_that_waited_when_the_editor_quit_yields_to_the_next_prompt_and_can_be_made_again() {
    let world = World::new();
    let model = Model::playing([escalating(&world, "first"), escalating(&world, "later")]);
    let code = "await connect((it) => new Promise(async (quit) => {
        person.choose = () => new Promise(() => quit());
        it.prompt(await it.start(), 'Go').catch(() => {});
    }))";
    editor(&world, &model, code);
    assert!(of_type(&world.events(), "tool/result").is_empty());
    let code = "person.choose = () => 'allow-once';
    await connect(async (it) => {
        const [session] = (await it.request('session/list', { cwd })).sessions;
        await it.request('session/load', { ...session, mcpServers: [] });
        await it.prompt(session, 'Go on');
    })";
    editor(&world, &model, code);
    assert_has(&model.requests()[1].results()[0], &["was not run"]);
    assert!(world.user.join("later").exists() && !world.user.join("first").exists());
}
