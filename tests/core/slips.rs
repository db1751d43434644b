//! A model's slips: the wrong form of a call is either understood or refused, and never half done.

use super::*;

#[test]
fn the_names_and_forms_of_other_harnesses_do_what_was_meant() {
    let world = World::new();
    world.write("out/precious", "");
    world.write("pkg/out/junk", "");
    world.write("a.txt", "one\ntwo\nthree\n");
    let todos = json!([{"content": "Tidy", "status": "in-progress", "activeForm": "Tidying"}]);
    let results = world.play(
        &[],
        [
            Reply::call("bash", json!({"command": "rm -r out", "cwd": "pkg"})),
            Reply::call("read_file", json!({"path": "a.txt", "offset": "2", "limit": 1.0})),
            Reply::call("Edit", json!({"filePath": "a.txt", "oldText": "two", "newText": "2"})),
            Reply::call("shell", json!({"command": ["bash", "-lc", "echo hi"], "workdir": ""})),
            Reply::call(
                "bash",
                json!({"cmd": "sleep 600", "timeout": 0.2, "sandbox_permissions": ""}),
            ),
            Reply::call(
                "bash",
                json!({"command": "true", "timeout": "9000", "background": "False"}),
            ),
            Reply::call("TodoWrite", json!({"todos": todos.to_string()})),
            Reply::call_with_text(
                "read",
                &json!(r#"{"file_path": "a.txt", "limit": null}"#).to_string(),
            ),
        ],
    );
    assert!(world.exists("out/precious") && !world.exists("pkg/out"));
    assert!(results[1].starts_with("2: two\n(Lines 2-2"), "{}", results[1]);
    assert_eq!(world.read("a.txt"), "one\n2\nthree\n");
    assert_has(&results[3], &["hi"]);
    assert_has(&results[4], &["timed out after 200ms"]);
    assert_eq!(results[7], "1: one\n2: 2\n3: three");

    // Hooks and guards get the call that is recorded as started.
    let events = world.events();
    let started = |n: usize| {
        let call = &of_type(&events, "tool/call")[n]["data"];
        (call["name"].clone(), call["arguments"].as_str().unwrap().parse::<Value>().unwrap())
    };
    let edit = json!({"file_path": "a.txt", "old_string": "two", "new_string": "2"});
    assert_eq!(started(2), (json!("edit"), edit));
    assert_eq!(
        started(5).1,
        json!({"command": "true", "timeoutMs": 9000, "run_in_background": false})
    );
    assert_eq!(of_type(&events, "todo/write")[0]["data"]["todos"][0]["status"], "in_progress");
}

#[test]
fn a_call_that_could_mean_something_else_is_refused_whole_with_the_right_form() {
    let world = World::new();
    let touch =
        |field: &str, value| Reply::call("bash", json!({"command": "touch ran", field: value}));
    let todos = json!({"todos": [{"content": "a", "status": "pending", "due": "today"}]});
    let cases = [
        (touch("dry_run", json!(true)), "there is no field dry_run"),
        (touch("cmd", json!("true")), "command is given twice"),
        (touch("timeoutMs", json!("soon")), "timeoutMs must be a number, not \"soon\""),
        (touch("sandbox_permissions", json!("all")), "must be \"network\" or"),
        (Reply::call_with_text("bash", r#"{"command": "true", "command": "touch ran"}"#), "twice"),
        (
            Reply::call("write", json!({"file_path": "ran", "content": "", "append": true})),
            "no field append",
        ),
        (Reply::call("read", json!({"file_path": "a", "offset": 1.5})), "must be an integer"),
        (Reply::call("job_list", json!({"status": "running"})), "no field status"),
        (Reply::call("todo_write", todos), "no field todos[0].due"),
    ];
    let results = world.play(&[], cases.iter().map(|case| case.0.clone()));
    for (n, (_, fault)) in cases.iter().enumerate() {
        assert_has(&results[n], &[fault, "nothing was done"]);
    }
    assert_has(&results[0], &["bash takes {command: a string, description?: a string,"]);
    assert!(!world.exists("ran") && of_type(&world.events(), "tool/call").is_empty());
}

#[test]
fn a_call_written_as_text_is_asked_for_again_and_never_enters_the_history() {
    let texts = [
        "<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"bash\">MARK</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
        "I will look.\n<tool_call>\n{\"name\": \"read\", \"arguments\": \"MARK\"}\n</tool_call>\nOne moment.",
        "Now: <function=bash><parameter=command>MARK</parameter></function>",
        "[TOOL_CALLS]bash[ARGS]{\"command\": \"MARK\"}",
        "```json\n{\"name\": \"bash\", \"arguments\": {\"command\": \"MARK\"}}\n```",
    ];
    check_each(&texts, |text| {
        let (world, model) = (World::new(), Model::playing([Reply::say(*text), bash("touch ran")]));
        assert_eq!(world.run(&model, &["headless", "Go"]).ok(), "done\n");
        let last = model.requests().pop().unwrap();
        assert!(world.exists("ran") && last.user_said("wrote a tool call as text"));
        assert!(!last.json["messages"].to_string().contains("MARK"));
        world.dsh(&["replay", "--verify"]).ok();
        world.dsh(&["replay", "--rerun"]).ok();
    });
}

#[test]
fn a_model_that_only_writes_calls_as_text_fails_the_run() {
    let (world, model) =
        (World::new(), Model::start(|_| Reply::say("<tool_call>bash</tool_call>")));
    world.patch("- {id: llm-retry, config: {initialDelayMs: 1}}");
    let ended = world.run(&model, &["headless", "Go"]);
    assert_eq!(ended.stdout.trim(), "");
    ended.fails(1, &["wrote a tool call as text"]);
    let told = model.requests().pop().unwrap().user_text();
    assert_eq!(told.matches("wrote a tool call as text").count(), 1);
}

#[test]
fn an_answer_may_speak_of_such_markup() {
    let answers = [
        "Qwen wraps a call in <tool_call> tags.",
        "The parser now takes this:\n```xml\n<tool_call>\n{}\n</tool_call>\n```",
        "It starts at `<tool_call>`, in <b>bold</b>",
        r#"{"name": "Ada", "parameters": {"age": 36}}"#,
    ];
    check_each(&answers, |answer| {
        let model = Model::playing([Reply::say(*answer)]);
        assert_eq!(World::new().run(&model, &["headless", "Explain"]).ok().trim(), *answer);
    });
}
