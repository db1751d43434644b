//! What programs send becomes the child's trajectory, and no stream does harm.

use super::*;

#[test]
fn each_real_programs_recorded_exchange_gives_its_answer_trajectory_and_tokens() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/external");
    for name in ["claude-code", "codex", "acp"] {
        let mut world = World::new();
        world.set_env("OPENAI_API_KEY", "sk-made-up-for-the-child");
        let replay = world.write("replay.py", include_str!("replay.py"));
        let recording = std::fs::read(format!("{folder}/recorded/{name}.jsonl")).unwrap();
        let command = json!(["python3", replay, world.write("recording", recording)]);
        let config = json!({"name": "real", "command": command, "keys": ["OPENAI_API_KEY"]});
        enable(&world, &format!("subagent-{name}"), config);

        let said = told(&world, "subagent_real", &[]);
        assert_eq!(said, "Subagent 1 completed.\n\nIt printed: ran wrote", "{name}");
        assert_eq!(results(&world).concat().trim(), "ran wrote", "{name}");
        let shown = world.dsh(&["replay", &child_id(&world)]).ok();
        assert_has(&shown, &["Running it.", "It printed: ran wrote", "turn 1 completed"]);
        let events = world.events();
        let usage = &of_type(&events, "subagent/settled")[0]["data"]["usage"];
        assert!(usage["inputTokens"] == 200 && usage["outputTokens"] == 20, "{name}: {usage}");
        assert_eq!(usage["cost"].as_f64() > Some(0.0), name == "claude-code", "{usage}");
        world.dsh(&["replay", "--verify"]).ok();
    }
}

#[test]
fn the_tools_are_dormant_until_their_rows_are_turned_on() {
    let world = World::new();
    let offered = || {
        let model = Model::playing([Reply::say("done")]);
        world.run(&model, &RUN).ok();
        let tools = model.requests()[0].tools();
        [CLAUDE, "subagent_codex", "subagent_acp"].map(|name| tools.contains(&name.into()))
    };
    assert_eq!(offered(), [false; 3]);
    enable(&world, "subagent-codex", json!({}));
    assert_eq!(offered(), [false, true, false]);
}

#[test]
fn a_preset_turns_a_program_on_for_its_sessions_alone() {
    let world = World::new();
    let config = json!({"command": ["sh", "-c", format!("{ANSWER}\nanswer fine")]});
    world.patch(&json!([{"id": "preset-claude-code", "config": config}]).to_string());
    world.write(world.home.join("presets/own.yml"), "rows: [preset-codex]");
    assert_has(&told(&world, CLAUDE, &["--preset", "external"]), &["completed", "fine"]);
    assert_has(&told(&world, CLAUDE, &["--preset", "own"]), &["no tool", "subagent_codex"]);
    assert_has(&told(&world, CLAUDE, &[]), &["no tool"]);
}

#[test]
fn overlapping_calls_keep_their_own_results_among_lines_that_make_no_sense() {
    let result = |id: &str| {
        let block =
            json!({"type": "tool_result", "tool_use_id": id, "content": format!("of {id}")});
        json!({"type": "user", "message": {"content": [block]}})
    };
    let odd = [json!([1]), json!({"type": "assistant", "message": 7}), json!({"type": "new"})];
    let calls = ["a", "never", "c"].map(tool_use).into_iter().chain(odd);
    let lines = printing(calls.chain(["c", "unknown", "a"].map(result)));
    let world = claude(&format!("printf 'Banner\\n\\377{{\\n\\n'\n{lines}answer fine"), json!({}));
    assert_has(&told(&world, CLAUDE, &[]), &["completed", "fine"]);
    assert_eq!(results(&world), ["of a", "[no result was recorded]", "of c"]);
}

#[test]
fn a_huge_or_endless_stream_is_stopped_at_its_limit() {
    let calls = format!("yes '{}'", tool_use("again"));
    for (script, most, said) in [
        ("cat /dev/zero", 64 << 20, "a line of more than"),
        ("yes", 100_000, "maxOutputBytes"),
        (&*calls, 20_000, "maxOutputBytes"),
    ] {
        let world = claude(script, json!({"maxOutputBytes": most}));
        let result = told(&world, CLAUDE, &[]);
        assert_has(&result, &["failed", said]);
        assert!(result.len() < 3000, "{}", result.len());
    }
}

#[test]
fn a_long_answer_is_cut_and_a_full_stderr_blocks_nothing() {
    let script = "head -c 1000000 /dev/zero >&2; answer \"start $(seq -s ' ' 100000) end\"";
    let result = told(&claude(script, json!({})), CLAUDE, &[]);
    assert_has(&result, &["completed", "start 1 2", "cut", "100000 end"]);
    assert!(result.len() < 65_000, "{}", result.len());
}

#[test]
fn codex_answers_with_its_marked_message_and_its_questions_are_refused() {
    let item = |thread: &str, phase: Value, text: &str| {
        let item = json!({"type": "agentMessage", "phase": phase, "text": text});
        json!({"method": "item/completed", "params": {"threadId": thread, "item": item}})
    };
    let opening = (1..=4).map(|id| json!({"id": id, "result": {"thread": {"id": "t"}}}));
    let asking =
        printing(opening.chain([json!({"id": "q", "method": "item/tool/requestUserInput"})]));
    let ending = printing([
        item("t", "final_answer".into(), "the answer"),
        item("t", Value::Null, "an afterthought"),
        item("other", "final_answer".into(), "another thread's"),
        json!({"method": "turn/completed", "params": {"threadId": "t", "turn": {"status": "completed"}}}),
    ]);
    let script = format!("{asking}grep -m1 '\"q\"' > reply\n{ending}");
    let world = world_with("subagent-codex", &script, json!({}));
    assert_eq!(told(&world, "subagent_codex", &[]), "Subagent 1 completed.\n\nthe answer");
    assert_has(&world.read("reply"), &["-32601"]);
}

#[test]
fn a_prompt_arrives_as_text_whatever_it_looks_like() {
    let world = claude("cat > prompt; answer fine", json!({}));
    let prompt = format!("/clear --help $(id) é\n{}", "long ".repeat(40_000));
    let call = Reply::call(CLAUDE, json!({"description": "Odd", "prompt": prompt}));
    world.play(&["--allow-network"], [call, Reply::say("done")]);
    assert!(world.read("prompt") == format!("Task: {prompt}"));
}

#[test]
fn a_row_without_a_command_or_with_a_bad_name_is_reported() {
    let world = World::new();
    for (config, said) in [
        (json!({}), "\"command\""),
        (json!({"name": "my agent", "command": ["sh"]}), "letters, digits"),
        (json!({"name": "fork", "command": ["sh"]}), "another \"name\""),
    ] {
        enable(&world, "subagent-acp", config);
        assert_has(&world.run(&Model::playing([Reply::say("done")]), &RUN).stderr, &[said]);
    }
}
