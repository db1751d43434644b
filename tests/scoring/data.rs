//! `dsh export --format atif` and `--format messages`. `scripts/check-harbor` gives both to their real readers.

use super::*;

fn examples(world: &World, args: &[&str]) -> Vec<Value> {
    let lines = world.dsh(&[&["export", "--format", "messages"], args].concat()).ok();
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn an_example_is_the_last_request_of_its_context_and_the_answer_to_it() {
    let world = World::new();
    let model = Model::playing([bash("echo one"), bash("false"), Reply::say("word ".repeat(900))])
        .speaking(model::Dialect::Vllm);
    let run = |args: &[&str]| {
        Running::start(world.command(args).env("VLLM_BASE_URL", format!("{}/v1", model.url())))
            .wait()
            .ok()
    };
    run(&["headless", "--model", "vllm/scripted", "Go"]);
    run(&["resume", "Go on"]);
    let before = model.requests().pop().unwrap();
    run(&["resume", "/compact"]);
    run(&["resume", "Once more"]);

    let lines = examples(&world, &[]);
    assert_eq!(lines.len(), 2);
    for (line, request) in lines.iter().zip([before, model.requests().pop().unwrap()]) {
        let mut messages = line["messages"].as_array().unwrap().clone();
        assert_eq!(messages.pop().unwrap(), json!({"role": "assistant", "content": "done"}));
        messages.iter_mut().for_each(|it| drop(it.as_object_mut().unwrap().shift_remove("weight")));
        assert_eq!(
            [&Value::from(messages), &line["tools"]],
            [&request.json["messages"], &request.json["tools"]]
        );
    }
}

#[test]
fn many_runs_are_filtered_by_tag_and_score_and_no_answer_is_learnt_twice() {
    let mut world = World::new();
    let mut ids = Vec::new();
    for (tag, word) in [("arm=a", "right"), ("arm=a", "wrong"), ("arm=b", "right")] {
        let answer = bash(&format!("echo {word} > answer; echo later-a-secret-value"))
            .with_reasoning("Thinking");
        world.play(&["--tag", tag, "--check", CHECK], [answer]);
        ids.push(world.session());
    }
    let fork = world.dsh(&["fork", "--at", "turn:1"]).ok().trim().to_owned();
    let sessions = |args: &[&str]| {
        Vec::from_iter(examples(&world, args).iter().map(|it| it["session"].clone()))
    };
    assert_eq!(sessions(&["--all"]), ids);
    assert_eq!(sessions(&["--min-score", "1"]), [&*ids[0], &ids[2]]);
    assert_eq!(sessions(&["--min-score", "1", "--tag", "arm=a"]), [&*ids[0]]);
    world.dsh(&["export", "--format", "messages", "--tag", "arm=c"]).fails(1, &["no run"]);
    world.dsh(&["export", "--format", "atif", "--all"]).fails(2, &["only --format messages"]);

    world.run(&Model::playing([]), &["resume", &fork, "More"]).ok();
    let example = examples(&world, &[&fork]).remove(0);
    let answers: Vec<_> = example["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["role"] == "assistant")
        .collect();
    assert_eq!(
        Value::from_iter(answers.iter().map(|it| it["weight"].clone())),
        json!([0, 0, null])
    );
    assert_eq!(answers[0]["reasoning_content"], "Thinking");

    world.dsh(&["score", &fork, "1", "--tag", "later-a-secret-value=1"]).ok();
    world.set_env("SHOP_API_KEY", "later-a-secret-value");
    for format in ["messages", "atif"] {
        let export =
            |flags: &[&str]| world.dsh(&[&["export", "--format", format], flags].concat()).ok();
        assert!(
            !export(&[]).contains("later-a-secret")
                && export(&["--with-secrets"]).contains("later-a-secret")
        );
    }
}

#[test]
fn a_trajectory_nests_subagents_and_marks_what_a_fork_copied() {
    let world = World::new();
    let model = Model::start(|request| {
        let reply = match (
            request.texts(Kind::User).iter().any(|it| it.contains("Child's")),
            step_of(request),
        ) {
            (false, 0) => {
                Reply::call("subagent", json!({"description": "Help", "prompt": "Child's task"}))
            }
            (true, 0) => Reply::call_with_text("bash", "not json"),
            _ => Reply::say("done"),
        };
        reply.with_usage(100, 40, 7)
    });
    world.run(&model, &["headless", "--tag", "a=b", "Go"]).ok();
    let whole = json_of(&world, &["export", "--format", "atif"]);
    let answers = |of: &Value| {
        Vec::from_iter(
            of["steps"].as_array().unwrap().iter().filter(|it| it["source"] == "agent").cloned(),
        )
    };
    let (call, child) = (&answers(&whole)[0], &whole["subagent_trajectories"][0]);
    let result = &call["observation"]["results"][0];
    assert_eq!(result["source_call_id"], call["tool_calls"][0]["tool_call_id"]);
    assert_eq!(result["subagent_trajectory_ref"][0]["trajectory_id"], child["trajectory_id"]);
    assert_eq!(answers(child)[0]["tool_calls"][0]["extra"]["raw_arguments"], "not json");
    assert_eq!(
        [
            &whole["final_metrics"]["total_prompt_tokens"],
            &child["final_metrics"]["total_prompt_tokens"]
        ],
        [400, 200]
    );
    assert_eq!(whole["extra"]["tags"], json!({"a": "b"}));

    world.dsh(&["fork", "--at", "turn:1"]).ok();
    world.run(&model, &["resume", "Go on"]).ok();
    let fork = json_of(&world, &["export", "--format", "atif"]);
    let copied =
        |of: &Value| Value::from_iter(answers(of).iter().map(|it| it["is_copied_context"].clone()));
    assert_eq!(
        [copied(&fork), copied(&fork["subagent_trajectories"][0])],
        [json!([true, true, null]), json!([true, true])]
    );
    assert_eq!(fork["final_metrics"]["total_prompt_tokens"], 100);
}
