//! Workflows, from the model and from a file.

use super::*;

#[test]
fn the_model_s_workflow_gives_it_only_what_the_script_returns() {
    let script = "phase('Work'); log('items:', args.items.length);
        return pipeline(args.items, (item) => agent(`task:${item}`), (answer, item, index) => {
            if (item == 'odd') throw new Error('too odd');
            return answer && `${index}:${answer}`;
        })";
    let model =
        Model::start(move |request| match (task(request).as_str(), request.results().len()) {
            ("root", 0) => Reply::call(
                "workflow",
                json!({"script": script, "args": {"items": ["a", "broken", "odd", "b"]}}),
            ),
            ("root", _) => Reply::say(request.results().remove(0)),
            ("broken", _) => Reply::error(400, r#"{"error": {"message": "not today"}}"#),
            (name, _) => Reply::say(format!("did-{name}")),
        });
    let world = World::new();
    let said = world.run(&model, &["headless", "task:root"]).ok();
    assert_has(
        &said,
        &[r#"["0:did-a",null,null,"3:did-b"]"#, "too odd", "gave null: 1", "not today"],
    );
    assert_has(
        &world.dsh(&["replay"]).ok(),
        &["phase", "Work", "items: 4", "subagent 4 completed"],
    );
}

#[test]
fn the_research_example_reports_only_claims_that_were_verified() {
    let model = Model::start(|request| {
        let asked = |words| request.user_text().contains(words);
        let claim = |claim| json!({"claim": claim, "source": "notes.md"});
        Reply::say(match () {
            _ if asked("Plan research") => json!({"angles": ["colour", "taste"]}).to_string(),
            _ if asked("evidence on: colour") => {
                json!({"claims": [claim("Plums are purple"), claim("Plums glow")]}).to_string()
            }
            _ if asked("evidence on: taste") => {
                json!({"claims": [claim("Plums are sweet")]}).to_string()
            }
            _ if asked("Verify this") => {
                json!({"supported": !asked("glow"), "reason": "I looked"}).to_string()
            }
            _ => format!("Report on {}", request.user_text()),
        })
    });
    let (world, example) =
        (World::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/research.js"));
    let report =
        world.run(&model, &["headless", "--workflow", example, "What are plums like?"]).ok();
    assert_has(&report, &["Report on", "What are plums like?", "purple", "sweet"]);
    assert!(!report.contains("glow"));
    assert_eq!(model.requests().len(), 7);
    assert_has(
        &world.dsh(&["replay"]).ok(),
        &["workflow research.js", "Verify", "2 of 3 claims hold", "workflow completed"],
    );
}

#[test]
fn a_file_needs_no_model_and_works_as_people_save_it() {
    let world = World::new();
    world.write(
        "my flöw.ts",
        "\u{feff}const n: number = args.n;\r\nlog('é');\r\nreturn {twice: n * 2} // end",
    );
    let run = ["headless", "--workflow", "my flöw.ts", "--args", r#"{"n": 21}"#];
    assert_eq!(world.dsh(&run).ok(), "{\"twice\":42}\n");
    assert_eq!(world.dsh(&["resume"]).ok(), "{\"twice\":42}\n");
    assert_has(
        &world.dsh(&[&run[..], &["--json"]].concat()).ok(),
        &[r#"{"type":"log","text":"é"}"#, "final"],
    );

    let model = Model::playing([]);
    assert_eq!(world.run(&model, &["resume", "What was it?"]).ok().trim(), "done");
    assert!(model.requests()[0].user_text().contains("{\"twice\":42}"));
}

#[test]
fn mistakes_in_a_file_are_named() {
    for (source, words) in [
        ("  ", &["flow.js", "empty"][..]),
        ("\nlet a = ;", &["SyntaxError", "flow.js:2"]),
        ("\n\nthrow new Error('no luck')", &["no luck", "flow.js:3"]),
        ("await parallel([1])", &["takes functions"]),
        ("try { await agent('task:a', {shema: {}}) } catch {}", &["shema", "schema"]),
    ] {
        with_workflow(source).dsh(&RUN).fails(1, words);
    }
    World::new().dsh(&RUN).fails(1, &["cannot read the workflow flow.js"]);
    with_workflow(&" ".repeat(2 << 20)).dsh(&RUN).fails(1, &["is over"]);
}

#[test]
fn a_script_that_fails_stops_its_agents() {
    let world =
        with_workflow("agent('task:slow'); await agent('task:quick'); throw new Error('enough')");
    let model = Model::start(|request| match task(request).as_str() {
        "slow" => Reply::say("never").then_hang(),
        _ => Reply::say("quick"),
    });
    world.run(&model, &RUN).fails(1, &["enough"]);
    assert_has(&world.dsh(&["replay"]).ok(), &["subagent 1 stopped"]);
}

#[test]
fn a_file_that_meets_a_limit_goes_on_once_it_is_raised() {
    let world = with_workflow(
        "let all = ''; for (const name of ['a', 'broken', 'c']) all += await agent(`task:${name}`); return all",
    );
    let model = echoing();
    world.patch("- {id: subagents, config: {maxPerTree: 2}}");
    world.run(&model, &RUN).fails(1, &["held up", "dsh resume"]);
    world.patch("[]");
    let ended = world.run(&model, &["resume"]);
    assert_has(&ended.stderr, &["gave null: 1", "not today"]);
    assert_eq!((&*ended.ok(), model.requests().len()), ("did-anulldid-c\n", 3));
}

#[test]
fn a_file_whose_budget_is_spent_loses_no_agent() {
    let world = with_workflow(
        "return (await parallel([...'abcd'].map((name) => () => agent(`task:${name}`)))).join()",
    );
    let model = echoing();
    let tight = [&RUN[..], &["--max-steps", "2"]].concat();
    world.run(&model, &tight).fails(1, &["held up", "--max-steps"]);
    world.run(&model, &["resume"]).fails(1, &["held up"]);
    let said = world.run(&model, &["resume", "--max-steps", "10"]).ok();
    assert_eq!((&*said, model.requests().len()), ("did-a,did-b,did-c,did-d\n", 4));
}

#[test]
fn a_file_whose_key_is_refused_goes_on_once_it_is_accepted() {
    let world = with_workflow("return await agent('task:a') + await agent('task:b')");
    let refusing = Model::start(|request| match task(request).as_str() {
        "a" => Reply::say("first-"),
        _ => Reply::error(401, r#"{"error": {"message": "wrong key"}}"#),
    });
    world.run(&refusing, &RUN).fails(1, &["held up", "wrong key"]);
    assert_eq!(world.run(&echoing(), &["resume"]).ok(), "first-did-b\n");
}
