//! Servers that refuse a part of an ordinary request, and say which.

use super::*;
use crate::support::model::Kind;

fn complaint(status: u16, message: &str, param: Option<&str>) -> Reply {
    Reply::error(status, json!({"error": {"message": message, "param": param}}))
}

struct Case {
    model: &'static str,
    dialect: Dialect,
    effort: &'static str,
    refuses: fn(&Request) -> bool,
    with: Reply,
    /// What must still hold of the request that goes through.
    keeps: fn(&Request) -> bool,
}

#[test]
fn a_run_goes_on_without_what_its_server_refuses_by_name() {
    let cases = [
        Case {
            model: "openai/gpt-6-luna",
            dialect: Dialect::OpenAi,
            effort: "high",
            refuses: |it| it.json["reasoning"].get("summary").is_some(),
            with: complaint(400, "Verify your organization first", Some("reasoning.summary")),
            keeps: |it| it.json["reasoning"]["effort"] == "high",
        },
        Case {
            model: "ollama/m",
            dialect: Dialect::Ollama,
            effort: "high",
            refuses: |it| it.json.get("reasoning_effort").is_some(),
            with: complaint(400, "\"m\" does not support thinking", None),
            keeps: |it| !it.tools().is_empty(),
        },
        Case {
            model: "openrouter/a/b",
            dialect: Dialect::OpenRouter,
            effort: "off",
            refuses: |it| it.json["reasoning"]["effort"] == "none",
            with: complaint(400, "Reasoning is mandatory for this endpoint", None),
            keeps: |it| it.json["reasoning"]["effort"] == "minimal",
        },
        Case {
            model: "openrouter/a/b",
            dialect: Dialect::OpenRouter,
            effort: "low",
            refuses: |it| !it.texts(Kind::Image).is_empty(),
            with: complaint(404, "No endpoints found that support image input", None),
            keeps: |it| it.results().len() == 1,
        },
        Case {
            model: "openrouter/a/b",
            dialect: Dialect::OpenRouter,
            effort: "low",
            refuses: |it| it.output_limit().is_none_or(|limit| limit > 9590),
            with: complaint(
                402,
                "You requested up to 65536 tokens, but can only afford 9590.",
                None,
            ),
            keeps: |it| it.output_limit() > Some(4000),
        },
        Case {
            model: "groq/openai/gpt-oss-20b",
            dialect: Dialect::Groq,
            effort: "low",
            refuses: |it| it.tokens() + it.output_limit().unwrap() > 8000,
            with: complaint(
                413,
                "Request too large on tokens per minute (TPM): Limit 8000, Requested 20000",
                None,
            ),
            keeps: |it| it.output_limit() > Some(1000),
        },
        Case {
            model: "groq/x",
            dialect: Dialect::Groq,
            effort: "low",
            refuses: |it| it.output_limit() > Some(8192),
            with: complaint(400, "`max_completion_tokens` must be at most `8192`", None),
            keeps: |it| it.output_limit() == Some(8192),
        },
        Case {
            model: "anthropic/claude-opus-5-5",
            dialect: Dialect::Anthropic,
            effort: "low",
            refuses: |it| it.json["tools"][0]["eager_input_streaming"] == true,
            with: complaint(400, "tools.0.custom.eager_input_streaming: Extra inputs", None),
            keeps: |it| it.tools().contains(&"bash".into()),
        },
        Case {
            model: "zai/glm-5.4",
            dialect: Dialect::Zai,
            effort: "high",
            refuses: |it| it.json.get("tool_stream").is_some(),
            with: complaint(422, "Unknown name \"tool_stream\"", None),
            keeps: |it| it.json["thinking"].is_object(),
        },
    ];
    check_each(&cases, |case| {
        let mut world = World::new();
        let (refuses, with, look) = (case.refuses, case.with.clone(), look_at_picture(&world));
        let model =
            Model::start(move |request| match (refuses(request), request.results().len()) {
                (true, _) => with.clone(),
                (_, 0) => look.clone(),
                _ => Reply::say("done"),
            });
        let model = model.speaking(case.dialect);
        point(&mut world, case.model.split('/').next().unwrap(), &model);
        let run = world.dsh(&["headless", "--model", case.model, "--effort", case.effort, "Hi"]);
        assert_has(&run.stderr, &["asking again"]);
        assert_eq!(run.ok(), "done\n");
        let requests = model.requests();
        assert!(requests.len() == 3 && (case.keeps)(&requests[2]), "{}", case.model);
        world.dsh(&["replay", "--verify"]).ok();
        world.dsh(&["replay", "--rerun"]).ok();
    });
}

#[test]
fn a_field_of_the_users_own_is_never_dropped_and_a_concession_is_tried_once() {
    let mut world = impatient(&providers("groq: {body: {temperature: 0.5}}"));
    let refusal = |name| complaint(400, "Unsupported parameter", Some(name));
    let model = Model::playing(["temperature", "stream_options", "stream_options"].map(refusal));
    let model = model.speaking(Dialect::Groq);
    point(&mut world, "groq", &model);
    let run = || world.dsh(&["headless", "--model", "groq/x", "Hi"]);
    run().fails(1, &["(param temperature)"]);
    run().fails(1, &["(param stream_options)"]);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_filters_stop_and_a_policy_error_are_final() {
    let mut world = impatient("");
    let stop = json!({"choices": [{"delta": {"content": "It"}, "finish_reason": "content_filter: RECITATION"}]});
    let gemini =
        Model::playing([Reply::raw(format!("data: {stop}\n\n"))]).speaking(Dialect::Gemini);
    let failed = json!({"type": "response.failed", "response": {"error": {"code": "bio_policy", "message": "No"}}});
    let openai =
        Model::playing([Reply::raw(format!("data: {failed}\n\n"))]).speaking(Dialect::OpenAi);
    point(&mut world, "gemini", &gemini);
    point(&mut world, "openai", &openai);
    assert_has(&world.dsh(&["headless", "--model", "gemini/x", "Hi"]).stderr, &["declined"]);
    world.dsh(&["headless", "--model", "openai/x", "Hi"]).fails(1, &["rejected the request"]);
    assert_eq!(openai.requests().len(), 1);
}

#[test]
fn reasoning_that_is_sealed_only_at_the_end_of_a_response_is_kept() {
    let mut world = World::new();
    let open = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let text = json!({"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": "Hi"}]});
    let mut sealed = open.clone();
    sealed["encrypted_content"] = "SEALED".into();
    let events = [
        json!({"type": "response.output_item.done", "item": open}),
        json!({"type": "response.output_item.done", "item": text}),
        json!({"type": "response.completed", "response": {"output": [sealed, text]}}),
    ];
    let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let model = Model::playing([Reply::raw(stream)]).speaking(Dialect::Azure);
    point(&mut world, "azure", &model);
    world.dsh(&["headless", "--model", "azure/x", "Hi"]).ok();
    let events = world.events();
    let state =
        &of_type(&events, "assistant/message")[0]["data"]["message"]["source"]["replayState"];
    assert_eq!(state["blocks"][0]["encrypted_content"], "SEALED");
}
