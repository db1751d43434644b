//! The language that plugins are written in, and what the examples leave out of the API.

use rustix::process::Signal;

use super::*;
use crate::access::terminal::Terminal;

#[test]
fn a_real_typescript_module_works_however_it_was_saved_and_errors_name_its_lines() {
    let source = r#"import type { Plugin } from "dsh";
        import { type Dsh, Context } from "dsh";
        export interface Sized<T = number> { size(): T }
        export type Pair<T> = [T, T];
        export type { Plugin }; interface Local {} export { Local, later }; namespace Kinds { export type A = 1; export const one = 1 }
        enum Level { Low, High = 5, Higher, /* both */ Both = Low | High, "a b" = "é", default = Level.Higher + 1, }
        export const enum Empty {}
        declare const unused: unique symbol;
        abstract class Shape<T> implements Sized {
            static count?: number = 0;
            #secret: string = "s";
            constructor(protected readonly side: number, public tag?: T) {}
            abstract size(): number;
            get secret(): string { return this.#secret }
        }
        class Square extends Shape<string> {
            constructor(private factor = 2) {
                super(3, "t")
                Shape.count!++
            }
            override size(this: Square, extra?: number): number { return this.side * this.factor + (extra ?? 0) }
        }
        export function pick(a: string): string;
        export function pick<T>(a: T): T { return a }
        const later = await Promise.resolve(<const>["x"]);
        export default {
            name: "typed",
            setup(dsh: Dsh) {
                const square = new Square();
                dsh.tool({ name: "show", description: "Show", run: () =>
                    [Level.Higher, Level[5], Level["a b"], Level.default, Empty, square.size(1), square.tag, square.secret, pick<number>(Kinds.one), later] });
                dsh.tool({ name: "fail", description: "Fail", run(): never { throw new RangeError("too far") } });
            },
        } satisfies Plugin;"#;
    let world = running(&format!("\u{feff}{}", source.replace('\n', "\r\n")));
    let results = world.play(&[], [call("show"), call("fail")]);
    assert_eq!(results[0], r#"[6,"Both","é",7,{},7,"t","s",1,["x"]]"#);
    assert_has(&results[1], &["RangeError: too far", "plugin.ts:32"]);
}

#[test]
fn every_point_can_be_hooked() {
    let setup = r#"
        const heard = new Set();
        for (const point of ["agent/wake", "subagent/start", "subagent/stop"]) dsh.hook(point, () => void heard.add(point));
        dsh.hook("agent/turn-stopping", async (ctx) => {
            if (!ctx.session.subagent && !heard.has("stopping")) await ctx.send([...heard].sort().join(" "));
            if (!ctx.session.subagent) heard.add("stopping");
        });
        dsh.hook("agent/pre-step", async ({ messages }, next, ctx) => {
            await ctx.tell("weather", "It rains.");
            if (messages.some((it) => it.text === "Stop")) return { block: "it was told to" };
            if (ctx.session.step === 1) return next({ add: "Added." });
        });
        dsh.hook("agent/request", async (_, next) => ({ tools: (await next()).tools.filter((it) => it !== "grep"), maxTokens: 777 }));
        dsh.hook("agent/request-error", ({ failure, retries }) => (failure.status === 401 && !retries ? { retryInMs: 1 } : undefined));
        dsh.hook("llm/stream", async function* (_, next) {
            for await (const chunk of next()) yield chunk.type === "text-delta" ? { ...chunk, text: chunk.text.toUpperCase() } : chunk;
        });
        dsh.hook("llm/stream", () => {});
        dsh.hook("tools/execute", (call) => (call.name === "read" ? { text: "cached" } : undefined));"#;
    let world = running(&module("conversation: true", setup));
    let delegate = json!({"description": "Help", "prompt": "Help out", "run_in_background": false});
    let model = Model::playing([
        Reply::error(401, "once"),
        read("absent"),
        Reply::call("subagent", delegate),
    ]);
    assert_eq!(world.run(&model, &TASK).ok().trim(), "DONE");
    let last = model.requests().pop().unwrap();
    assert_has(
        &last.user_text(),
        &["It rains.", "Added.", "agent/wake subagent/start subagent/stop"],
    );
    assert_eq!((&*last.results()[0], last.output_limit()), ("cached", Some(777)));
    assert!(last.tools().contains(&"glob".into()) && !last.tools().contains(&"grep".into()));
    world.run(&model, &["headless", "Stop"]).fails(1, &["it was told to"]);
}

#[test]
fn each_session_is_closed_once_and_a_hook_that_fails_holds_up_no_other() {
    let setup = r#"
        dsh.hook("session/close", () => { throw new Error("oops") });
        dsh.hook("session/close", (ctx) => ctx.exec(["sh", "-c", "echo closed >> log"]));
        dsh.command({ name: "plugins", run() {} });"#;
    let source = module("commands: ['sh']", setup);
    let world = running(&source);
    let said = world.run(&Model::playing([]), &TASK).stderr;
    assert_has(&said, &["its hook on session/close failed", "/plugins is hidden"]);
    assert_eq!(world.read("log"), "closed\n");

    let model = Model::playing([Reply::say("hm").then_hang()]);
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    model.wait_for_requests(1);
    server.call("session/delete", json!({"session": "a"}));
    assert_eq!(world.read("log").lines().count(), 2);
    server.process.signal(Signal::TERM);
    server.process.wait();

    world.patch("[]");
    let creator = ["--preset", "creator", "--permission", "danger-full-access"];
    world.play(&creator, [Reply::call("plugin_load", json!({"source": source}))]);
    assert_eq!(world.read("log").lines().count(), 3);
}

#[test]
fn a_provider_makes_calls_is_priced_and_is_retried_by_its_errors_code() {
    let setup = r#"let asked = 0;
        dsh.provider({ name: "own", models: [{ id: "m", price: { input: 1, output: 2 } }], async stream({ tools }, ctx) {
            if (!asked++) throw Object.assign(new Error("busy"), { code: "SERVER" });
            const last = (await ctx.messages()).at(-1);
            if (last.role === "tool") return [`It said ${last.text.trim()}`, { usage: { inputTokens: 1e6, outputTokens: 1e6 } }];
            return [{ reasoning: "Hm" }, { call: { name: "bash", args: { command: "echo hi", description: "Say hi" } } }];
        } });"#;
    let world = running(&module("conversation: true", setup));
    assert_eq!(world.dsh(&["headless", "--model", "own/m", "Go"]).ok().trim(), "It said hi");
    let events = world.events();
    assert_eq!(of_type(&events, "llm/retry").len(), 1);
    assert_eq!(of_type(&events, "assistant/message")[1]["data"]["usage"]["cost"], 3.0);
}

#[test]
fn a_tool_asks_the_user_and_waits_on_timers() {
    let run = "async (_, ctx) => (await new Promise((done) => setTimeout(done, 5)), ctx.ask('Which?', ['Red', 'Blue']))";
    let (world, model) =
        (running(&module("", &tool("choose", run))), Model::playing([call("choose")]));
    let mut terminal = Terminal::start(&world, &model, &TASK);
    assert_has(&terminal.until("Answer: "), &["Plugin demo", "Which?"]);
    terminal.press("2\r");
    assert_eq!(terminal.finish(), Some(0));
    assert_eq!(model.requests()[1].results(), ["Blue"]);
}

#[test]
fn a_faulty_plugin_is_left_out_with_its_file_and_line() {
    let cases = [
        ("export default {\n  name: 'a',,\n};".into(), "plugin.ts:2"),
        (String::new(), "default export is { name"),
        ("import fs from 'node:fs'; fs.x;".into(), "need nothing of Node"),
        ("await fetch('http://127.0.0.1:0')".into(), "do that in setup()"),
        ("export default { name: 'turn', setup() {} }".into(), "dsh's own events"),
        (module("host: []", ""), "unknown field `host`"),
        (module("read: ['../x']", ""), "without \"..\""),
        (module("", "null.x"), "plugin.ts:3"),
        (module("", "dsh.hook('agent/nap', () => {})"), "there is no point"),
        (module("", "dsh.show('header', () => '')"), "interface: true"),
        (module("", "dsh.wire(() => {})"), "conversation: true"),
        (module("interface: true", "dsh.complete('a', () => [])"), "sign is one of"),
        (module("", "dsh.loop(() => {})"), "conversation: true"),
        (module("", "dsh.on('user/message', () => {})"), "conversation: true"),
        (module("", &tool("bash", "() => 1")), "the row tool-bash has a tool bash"),
        (module("", &tool("a b", "() => 1")), "should be up to 64 letters"),
        (module("", &tool("mcp__db__query", "() => 1")), "an MCP server's tool"),
        (module("", "dsh.command({ name: 'Up', run() {} })"), "could not be typed"),
        ("/".repeat(3 << 20), "2 MB at most"),
    ];
    let (world, mut rows) = (World::new(), Vec::new());
    for (place, (source, _)) in cases.iter().enumerate() {
        let file = world.write(format!("{place}/plugin.ts"), source);
        rows.push(json!({"id": format!("case-{place}"), "name": file}));
    }
    world.patch(&json!([{"insert": rows}]).to_string());
    let listed = install::list(&world);
    for (place, (_, expected)) in cases.iter().enumerate() {
        let row = install::row(&listed["rows"], &format!("case-{place}"));
        assert_eq!(row["state"], "failed", "{row}");
        assert_has(row["error"].as_str().unwrap(), &[expected]);
    }
}

#[test]
fn a_command_answers_at_its_exit_though_a_child_of_it_holds_the_output() {
    let run = "async (_: any, ctx: any) => (await ctx.exec(['sh', '-c', 'sleep 600 & echo up'], { timeoutMs: 20000 })).stdout";
    let world = running(&module("commands: ['sh']", &tool("start", run)));
    assert_eq!(world.play(&[], [call("start"), Reply::say("Done.")]), ["up\n"]);
}

#[test]
fn the_cut_in_a_long_result_leaves_no_part_of_a_key() {
    let run = "async (_: any, ctx: any) => (await ctx.key('DEEPSEEK_API_KEY')).repeat(4000)";
    let hook = format!(
        "dsh.hook('tools/post-execute', async (input: any, _: any, ctx: any) => ({{ text: await ({run})(input, ctx) }}));"
    );
    for setup in [tool("tell", run), tool("tell", "() => ''") + &hook] {
        let world = running(&module("keys: ['DEEPSEEK_API_KEY'], conversation: true", &setup));
        let result = world.play(&[], [call("tell"), Reply::say("Done.")]).remove(0);
        assert_has(&result, &["is left out"]);
        assert!(!result.contains("sk-") && !result.contains("def"));
    }
}
