//! OpenTelemetry export, decoded by the project's own Python classes.

use std::net::TcpListener;

use crate::support::*;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

struct Collector(Running);

impl Collector {
    fn start(world: &mut World, refusals: &[&str]) -> Self {
        let python = peers::python(&["opentelemetry-proto==1.46.2"]).join("bin/python");
        let mut command = world.program(python);
        let running =
            Running::start(command.args(["-c", include_str!("collector.py")]).args(refusals));
        wait_until("the collector listens", || running.stdout().contains('\n'));
        world.set_env(ENDPOINT, &format!("http://127.0.0.1:{}", running.stdout().trim()));
        // Long enough for a loaded machine.
        world.patch("- {id: telemetry, config: {exitWaitMs: 4000}}");
        Self(running)
    }

    fn spans(&self) -> Vec<Value> {
        self.0.stdout().lines().skip(1).flat_map(serde_json::from_str).collect()
    }

    /// Each span as the names from its root down to it.
    fn paths(&self) -> Vec<String> {
        let spans = self.spans();
        let path = |span: &Value| {
            let up = |it: &&Value| spans.iter().find(|above| above["id"] == it["parent"]);
            let line: Vec<_> = std::iter::successors(Some(span), up).collect();
            assert!(
                line.iter().all(|it| it["trace"] == span["trace"])
                    && line[line.len() - 1]["parent"] == ""
            );
            line.iter().rev().map(|it| it["name"].as_str().unwrap()).collect::<Vec<_>>().join(" > ")
        };
        spans.iter().map(path).collect()
    }
}

const TURN: &str = "invoke_agent dsh";
const CHAT: &str = "invoke_agent dsh > chat deepseek-flash";

#[test]
fn each_turn_is_a_trace_with_model_and_tool_spans_and_no_text() {
    let mut world = World::new();
    let collector = Collector::start(&mut world, &[]);
    world.set_env("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20made-up-collector-key");
    world.set_env("OTEL_RESOURCE_ATTRIBUTES", "team=a%C3%B1o");
    let model = Model::playing([
        Reply::error(429, "private complaint").with_header("retry-after", "0"),
        bash("echo private output; env").with_reasoning("private thought").with_usage(100, 60, 7),
        Reply::calls([("read", json!({"file_path": "private-file"})), ("private_tool", json!({}))]),
        Reply::say("private answer"),
        Reply::say("private answer"),
    ]);
    world.run(&model, &["headless", "private task"]).ok();
    world.run(&model, &["resume", &world.session(), "private again"]).ok();
    let [bash, read, unknown] =
        ["bash", "read", "unknown"].map(|it| format!("{TURN} > execute_tool {it}"));
    assert_eq!(
        collector.paths(),
        [CHAT, CHAT, &bash, CHAT, &read, &unknown, CHAT, TURN, CHAT, TURN]
    );
    assert!(!collector.0.stdout().contains("private"));
    assert!(!model.requests()[2].results()[0].contains("made-up-collector-key"));

    let spans = collector.spans();
    assert!(
        spans[7]["trace"] != spans[9]["trace"] && spans[7]["trace"].as_str().unwrap().len() == 32
    );
    let expected = [
        (
            0,
            json!({"error.type": "RATE_LIMIT", "status": [2, ""], "http.response.status_code": 429}),
        ),
        (
            1,
            json!({
                "kind": 3,
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": "deepseek",
                "gen_ai.conversation.id": world.session(),
                "gen_ai.usage.cache_read.input_tokens": 60,
                "gen_ai.usage.output_tokens": 7,
                "gen_ai.response.finish_reasons": ["tool_call"],
                "service.name": "dsh",
                "team": "año",
                "authorization": "Bearer made-up-collector-key",
            }),
        ),
        (2, json!({"kind": 1, "gen_ai.tool.name": "bash", "status": [0, ""]})),
        (4, json!({"error.type": "FS_NOT_FOUND"})),
        (7, json!({"dsh.turn.end": "completed"})),
    ];
    for (place, fields) in expected {
        fields
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, it)| assert_eq!(&spans[place][name], it, "{name}"));
    }
    let events = world.events();
    let nanos = |kind| of_type(&events, kind)[0]["time"].as_u64().unwrap() * 1_000_000;
    assert!(spans[7]["start"] == nanos("turn/start") && spans[7]["end"] == nanos("turn/end"));
    assert!(spans[2]["start"] == nanos("tool/call") && spans[2]["end"] == nanos("tool/result"));
}

#[test]
fn text_is_sent_when_it_is_asked_for_but_never_a_key() {
    let mut world = World::new();
    let collector = Collector::start(&mut world, &[]);
    world.set_env("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true");
    world.write("notes", format!("the key is {API_KEY}"));
    world.play(&[], [read("notes"), Reply::say("Año.")]);
    let spans = collector.spans();
    let parsed = |place: usize, name: &str| {
        serde_json::from_str::<Value>(spans[place][name].as_str().unwrap()).unwrap()
    };
    let task = json!({"role": "user", "parts": [{"type": "text", "content": "Do the task"}]});
    assert!(parsed(0, "gen_ai.input.messages").as_array().unwrap().contains(&task));
    assert_eq!(parsed(1, "gen_ai.tool.call.arguments"), json!({"file_path": "notes"}));
    assert_eq!(parsed(2, "gen_ai.input.messages")[0]["parts"][0]["type"], "tool_call_response");
    assert_eq!(parsed(2, "gen_ai.output.messages")[0]["parts"][0]["content"], "Año.");
    assert!(collector.0.stdout().contains("the key is") && !collector.0.stdout().contains(API_KEY));
}

#[test]
fn subagents_and_scripts_nest_under_the_call_that_started_them() {
    let mut world = World::new();
    let collector = Collector::start(&mut world, &[]);
    let code = "await tools.subagent({description: 'One', prompt: 'Child'})";
    let replies =
        [Reply::call("run_code", json!({"code": code})), Reply::say("One."), Reply::say("Two.")];
    world.play(&["--preset", "code"], replies);
    let deepest = format!(
        "{TURN} > execute_tool run_code > execute_tool subagent > invoke_agent subagent > chat deepseek-flash"
    );
    let paths = collector.paths();
    assert!(paths.contains(&deepest) && paths.len() == 7, "{paths:#?}");
}

#[test]
fn a_turn_keeps_its_trace_across_a_crash_and_a_busy_collector_is_tried_again() {
    let mut world = World::new();
    let collector = Collector::start(&mut world, &["503"]);
    let model = Model::playing([bash("true"), Reply::say("Half").then_hang(), Reply::say("Done.")]);
    let running = world.start(&model, &["headless", "Work"]);
    model.wait_for_requests(2);
    wait_until("the first spans arrive", || collector.spans().len() == 2);
    running.kill();
    world.run(&model, &["resume"]).ok();
    assert_eq!(collector.paths(), [CHAT, &format!("{TURN} > execute_tool bash"), CHAT, CHAT, TURN]);
    assert_eq!(collector.spans()[2]["error.type"], "interrupted");
}

#[test]
fn a_collector_that_never_answers_holds_up_no_step() {
    let mut world = World::new();
    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    world.set_env(ENDPOINT, &format!("http://{}", deaf.local_addr().unwrap()));
    // The first answer waits until an export is under way, which then stays so.
    let held = std::sync::Mutex::new(Vec::new());
    let waiting = bash("true").then_wait(move || held.lock().unwrap().push(deaf.accept().unwrap()));
    let model = Model::playing([bash("true"), waiting, bash("true"), Reply::say("Done.")]);
    let ended = world.run(&model, &["headless", "Work"]);
    ended.fails(0, &["some traces did not reach"]);
    assert_eq!((&*ended.stdout, ended.stderr.matches("did not reach").count()), ("Done.\n", 1));
}

#[test]
fn each_switch_turns_it_off() {
    let switches = [
        ("DSH_TELEMETRY_DISABLED", "1"),
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        (ENDPOINT, ""),
    ];
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    collector.set_nonblocking(true).unwrap();
    for (name, value) in switches {
        let mut world = World::new();
        world.set_env(ENDPOINT, &format!("http://{}", collector.local_addr().unwrap()));
        world.set_env(name, value);
        world.play(&[], [Reply::say("Done.")]);
        assert!(collector.accept().is_err(), "{name}");
    }
}
