//! `run_code`: types, declarations, and inner calls on their way through the pipeline.

use rustix::process::Signal;

use super::*;

#[test]
fn code_reads_edits_and_runs_and_the_model_sees_only_its_output() {
    let world = coding("");
    world.write("a.txt", "apple\n");
    world.write("b.txt", "unseen pear\n");
    let model = Model::playing([code(
        r#"const texts: string[] = await Promise.all(["a.txt", "b.txt"].map((file_path) => tools.read({file_path})));
        await tools.edit({file_path: "a.txt", old_string: "apple", new_string: "plum"});
        console.log("read", texts.length, {pear: texts[1].includes("pear")});
        return (await tools.bash({command: "cat a.txt", description: "Show"})).trim();"#,
    )]);
    world.run(&model, &["headless", "Go"]).ok();
    let last = model.requests().pop().unwrap();
    assert_eq!(last.results(), ["read 2 {\"pear\":true}\nplum"]);
    assert!(!String::from_utf8_lossy(&last.body).contains("unseen pear"));
    assert_eq!(world.read("a.txt"), "plum\n");
    assert_has(
        &world.dsh(&["replay"]).ok(),
        &["↳ read", "↳ edit done", "+plum", "↳ bash", "run_code done"],
    );
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn types_are_erased_and_what_looks_like_them_is_kept() {
    let source = r#"interface Point { x: number; é?: string }
        type Pair<T> = [T, T];
        declare const nothing: number;
        abstract class Base<T> implements Point { abstract size(): number; public readonly x: number = 1; y?: T; }
        class Box extends Base<string> { override size(): number { return 2 } }
        function first<T>(pair: Pair<T>, extra?: number): T;
        function first<T>(pair: Pair<T>, extra?: number): T { return pair[0]! }
        const make = (x: number): {
            x: number
        } => ({x} satisfies Point);
        const isText = (it: unknown): it is string => typeof it === "string";
        let late!: number; late = <number>3;
        const seen = new Map<string, Array<number>>([["k", [4] as const as any]]);
        try { throw 1 } catch (error: unknown) {}
        return [new Box().x, new Box().size(), first<number>([late, 0]), seen.get("k")![0], make(5).x,
            isText("a: b as c") ? `${6 as number}: as` : 0, 1 < 2, !late];"#;
    let said = results(
        &coding(""),
        &[
            source,
            "namespace N { export const a = 1 }",
            "let a: number = 1;\nlet b = ;",
            "let a: number;\na.b.c",
        ],
    );
    assert_eq!(said[0], r#"[1,2,3,4,5,"6: as",true,false]"#);
    // The code is the body of a function, where TypeScript allows no namespace.
    assert_has(&said[1], &["SyntaxError", "code:1"]);
    assert_has(&said[2], &["SyntaxError", "code:2"]);
    assert_has(&said[3], &["TypeError", "code:2"]);
}

#[test]
fn it_is_off_by_default_and_can_be_the_only_tool() {
    let offered = |world: World| {
        let model = Model::playing([read("a"), code("return Object.keys(tools).includes('read')")]);
        world.run(&model, &["headless", "Go"]).ok();
        model.requests().pop().unwrap()
    };
    let usual = offered(World::new()).tools();
    assert!(usual.contains(&"workflow".into()) && !usual.contains(&"run_code".into()));
    let only = offered(coding("- {id: tool-run-code, config: {only: true}}"));
    assert_eq!(only.tools(), ["run_code"]);
    assert_has(&only.user_text(), &["declare const tools", "read(args: {", "file_path: string"]);
    assert_eq!(only.user_text().matches("declare const tools").count(), 1);
    assert_has(&only.results()[0], &["there is no tool"]);
    assert_eq!(only.results()[1], "true");
}

#[test]
fn inner_calls_meet_the_sandbox_and_the_approvals() {
    let world = coding("");
    let source = r#"const codeOf = (call) => call.then(() => "ran", (error) => error.code);
        return Promise.all([
            tools.write({file_path: "a", content: "x"}),
            tools.bash({command: "touch b", description: "Touch", sandbox_permissions: "workspace-write", justification: "To touch"}),
            tools.read({path: 1}), tools.nonesuch({}), tools.run_code({code: "1"}),
        ].map(codeOf))"#;
    let said = world.play(&["--permission", "read-only"], [code(source)]);
    assert_has(
        &said[0],
        &["SANDBOX_DENIED", r#""INVALID_ARGUMENTS","UNKNOWN_TOOL","UNKNOWN_TOOL""#],
    );
    assert!(!said[0].contains("ran") && !world.exists("a") && !world.exists("b"));
    assert_eq!(of_type(&world.events(), "approval/asked").len(), 1);
}

#[test]
fn code_in_a_subagent_has_only_the_subagent_s_tools() {
    let world = coding("");
    let child = json!({"description": "Try", "prompt": "Try it", "tools": ["run_code", "read"]});
    let model = Model::playing([
        Reply::call("subagent", child),
        code("await tools.write({file_path: 'a', content: 'x'})"),
    ]);
    world.run(&model, &["headless", "Go"]).ok();
    assert_has(
        &model.requests()[2].results()[0],
        &["there is no tool \"write\"", "The tools are: read."],
    );
    assert!(!world.exists("a"));
}

#[test]
fn a_forgotten_await_loses_neither_a_call_nor_its_failure() {
    let world = coding("");
    let said = results(
        &world,
        &[
            "async function main() { await tools.write({file_path: 'a', content: 'x'}); console.log('wrote') } main()",
            "console.log('before'); tools.read({file_path: 'missing'})",
            "await new Promise(() => {})",
            "return '😀'.slice(0, 1)",
        ],
    );
    assert_eq!((&*said[0], &*world.read("a")), ("wrote", "x"));
    assert_has(&said[1], &["Error", "missing", "before"]);
    assert_has(&said[2], &["nothing will settle"]);
    assert_eq!(said[3], "\u{fffd}");
}

#[test]
fn a_cancel_answers_the_inner_call_and_the_session_goes_on() {
    let world = coding("");
    let model = Model::playing([code(
        "await tools.bash({command: 'touch began; sleep 60', description: 'Wait'})",
    )]);
    let running = world.start(&model, &["headless", "Go"]);
    world.wait_for_file("began");
    running.signal(Signal::INT);
    assert_eq!(running.wait().code, 130);
    assert_eq!(world.run(&model, &["resume"]).ok().trim(), "done");
    let events = world.events();
    let codes: Vec<_> =
        of_type(&events, "tool/result").iter().map(|it| &it["data"]["error"]["code"]).collect();
    assert_eq!(codes, ["ABORTED", "ABORTED"]);
}

#[test]
fn code_can_give_a_subagent_tools_that_only_code_is_offered() {
    let source = "return tools.subagent({description: 'Look', prompt: 'Look', tools: ['read']})";
    let (world, model) = (World::new(), Model::playing([code(source)]));
    world.run(&model, &["headless", "--preset", "code", "Go"]).ok();
    assert_eq!(model.requests()[1].tools(), ["read"]);
}
