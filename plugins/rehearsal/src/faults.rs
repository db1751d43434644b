//! The row `fault-injection`: panics, kills the process or unloads a row, at chosen points of a run.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context as _, Result};
use dsh_actors::{
    Context, Kernel, Plugin, Scope, Session,
    hooks::*,
    new_id,
    seams::{Commands, Delivery},
    tool::Invocation,
};
use dsh_events::{Event, Json, Message, PluginEvent};
use futures_util::StreamExt;
use parking_lot::Mutex;
use rustix::process::{Signal, getpid, kill_process};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(default)]
    faults: Vec<Fault>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fault {
    at: Point,
    /// Which of this process's passes through that point, counting from 1.
    passes: Vec<u32>,
    action: Action,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
enum Point {
    #[serde(rename = "agent/pre-step")]
    PreStep,
    /// As the agent reads a batch of chunks, so a panic here is the agent's own.
    #[serde(rename = "llm/stream")]
    Stream,
    #[serde(rename = "tools/pre-execute")]
    PreExecute,
    #[serde(rename = "tools/execute")]
    Execute,
    #[serde(rename = "tools/post-execute")]
    PostExecute,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Panic,
    /// SIGKILL.
    Kill,
    Unload(String),
    /// Has this row restart, as if it had panicked.
    Restart(String),
    /// Appends `fault-injection/plugins`, with the state of every row.
    RecordPlugins,
    /// Runs a slash command, as if the user had typed it just then.
    Type(String),
}

/// The counts are kept across the plugin's restarts, or a panic on the first pass would never end.
type Passes = Arc<Mutex<HashMap<Point, u32>>>;

struct Injector {
    faults: Vec<Fault>,
    passes: Passes,
    kernel: Kernel,
    scope: Scope,
}

pub fn plugin() -> Plugin {
    let passes = Passes::default();
    Plugin::new("fault-injection", move |config: Config, cx: &Context| {
        let injector = Injector {
            faults: config.faults,
            passes: passes.clone(),
            kernel: cx.kernel.clone(),
            scope: cx.scope.clone(),
        };
        hook_all(cx, Arc::new(injector));
        Ok(())
    })
}

fn hook_all(scope: &Scope, injector: Arc<Injector>) {
    hook(scope, &injector, PreStep, Point::PreStep, |input: &StepInput| &input.session);
    hook(scope, &injector, PreExecute, Point::PreExecute, |call: &Invocation| &call.session);
    hook(scope, &injector, Execute, Point::Execute, |call: &Invocation| &call.session);
    hook(scope, &injector, PostExecute, Point::PostExecute, |(call, _)| &call.session);
    scope.around(LlmStream, move |call, next| {
        let injector = injector.clone();
        async move {
            Ok(next
                .run(call)
                .await?
                .inspect(move |_| drop(injector.pass(Point::Stream, None)))
                .boxed())
        }
    });
}

fn hook<W: dsh_actors::Waterfall>(
    scope: &Scope,
    injector: &Arc<Injector>,
    waterfall: W,
    point: Point,
    session: fn(&W::Input) -> &Session,
) {
    let injector = injector.clone();
    scope.around(waterfall, move |input, next| {
        let injector = injector.clone();
        async move {
            let session = session(&input).clone();
            for typed in injector.pass(point, Some(&session))? {
                let commands =
                    injector.scope.lookup::<Commands>().context("there are no commands")?;
                let message = Message { id: new_id().into(), ..Message::user(typed) };
                commands.run(session.clone(), message, Delivery::Steer).await?;
            }
            injector.scope.settled().await;
            next.run(input).await
        }
    });
}

impl Injector {
    /// Returns the commands to type.
    fn pass(&self, point: Point, session: Option<&Session>) -> Result<Vec<String>> {
        let mut typed = Vec::new();
        let pass = *self.passes.lock().entry(point).and_modify(|pass| *pass += 1).or_insert(1);
        for fault in
            self.faults.iter().filter(|fault| fault.at == point && fault.passes.contains(&pass))
        {
            match &fault.action {
                Action::Panic => panic!("injected on pass {pass}"),
                Action::Kill => kill_process(getpid(), Signal::KILL)?,
                Action::Unload(row) => self.kernel.unload(row),
                Action::Restart(row) => self.kernel.restart(row),
                Action::Type(command) => typed.push(command.clone()),
                Action::RecordPlugins => {
                    let event = PluginEvent {
                        kind: "fault-injection/plugins".into(),
                        data: Json::new(&json!({"rows": self.kernel.status()}))?,
                    };
                    session.map(|session| session.append(Event::Plugin(event))).transpose()?;
                }
            }
        }
        Ok(typed)
    }
}
