//! The row `tool-run-code`: the model writes a program that calls its tools, and reads only its output.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{
    Context, Plugin, Scope, Session,
    hooks::AgentRequest,
    seams::{CodeRuntime, HostCall, PreparedCall, Program, Tools},
    tool::{Invocation, Outcome, Tool, ToolError},
};
use dsh_events::*;
use futures_util::FutureExt;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    declarations::declare,
    durable::{Host, Lane, Origin, Run, Work, diverged, inner_call_id},
};

/// The row of this plugin that serves the sessions whose preset names it. Any other serves the rest.
const PRESET_ROW: &str = "preset-code";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Config {
    /// Offer the model no other tool.
    only: bool,
}

pub fn plugin() -> Plugin {
    Plugin::new("tool-run-code", start).injects::<CodeRuntime>().injects::<Tools>()
}

fn start(Config { only }: Config, cx: &Context) -> Result<()> {
    let offer = Arc::new(Offer { only, latest: Mutex::default() });
    let is_presets = **cx.scope.name() == *PRESET_ROW;
    cx.around(AgentRequest, move |input, next| {
        let (offer, session) = (offer.clone(), input.session.clone());
        let is_chosen =
            session.read(|it| it.settings.preset.rows.iter().any(|row| row == PRESET_ROW));
        async move {
            let header = next.run(input).await?;
            if is_chosen == is_presets { offer.make(&session, header) } else { Ok(header) }
        }
    });
    cx.tool(RunCode { runtime: cx.inject()?, tools: cx.inject()?, scope: cx.scope.clone() })
}

struct Offer {
    only: bool,
    /// The tools that were last declared, and their declarations.
    latest: Mutex<(Vec<ToolSpec>, String)>,
}

impl Offer {
    /// Code may call just what the model would have been offered.
    fn make(&self, session: &Session, mut header: RequestHeader) -> Result<RequestHeader> {
        let (own, others): (Vec<_>, Vec<_>) =
            header.tools.iter().cloned().partition(|tool| tool.name == RunCode::NAME);
        if own.is_empty() {
            return Ok(header);
        }
        let names: Vec<_> = others.iter().map(|tool| tool.name.clone()).collect();
        if session.read(|state| *state.scripts.tools != *names) {
            session.append(Event::ScriptTools(ScriptTools { names }))?;
        }
        let mut latest = self.latest.lock();
        if latest.0 != others || latest.1.is_empty() {
            latest.1 = declare(&others, self.only);
            latest.0 = others;
        }
        session.tell_context("tool-declarations", latest.1.clone())?;
        if self.only {
            header.tools = own.into();
        }
        Ok(header)
    }
}

struct RunCode {
    runtime: CodeRuntime,
    tools: Tools,
    scope: Scope,
}

/// Run the body of an async TypeScript function that calls `await tools.NAME(args)`. A call gives the tool's text, or throws an Error with a `code`. You see only what it returns or passes to console.log. No imports, timers or other I/O, and no state between runs.
#[derive(Deserialize, JsonSchema)]
struct Args {
    code: String,
}

impl Tool for RunCode {
    type Args = Args;
    const NAME: &str = "run_code";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let Origin { run, seed, time } = Origin::of(call).await?;
        let program = Program {
            name: "code".into(),
            source: args.code,
            typescript: true,
            prelude: include_str!("run_code.js").into(),
            input: call.session.read(|state| state.scripts.tools.to_vec()).into(),
            seed,
            time,
            imports: Default::default(),
        };
        let host = InnerCalls { tool: self, outer: call, run };
        let run = Run { runtime: &self.runtime, session: &call.session, run, host };
        run.to_end(program).await.for_model()
    }
}

struct InnerCalls<'a> {
    tool: &'a RunCode,
    outer: &'a Invocation,
    run: Seq,
}

impl Host for InnerCalls<'_> {
    async fn prepare(&self, HostCall { number, name, args }: HostCall) -> Result<Work, ToolError> {
        let (session, id) = (self.outer.session.clone(), inner_call_id(self.run, number));
        let recorded = || session.read(|state| state.position.call(&id).cloned());
        if recorded().is_none() {
            let call = ToolCall { id: id.clone(), name: name.clone(), arguments: args.to_string() };
            session
                .append(Event::InnerCall(InnerCall { within: self.outer.call_id.clone(), call }))?;
        }
        let open = recorded().filter(|open| open.call.name == name).ok_or_else(diverged)?;
        self.tool.scope.settled().await;
        let (lane, outcome) = match self.tool.tools.prepare(session.clone(), open).await {
            Ok(PreparedCall { delegates: true, run, .. }) => (Lane::Delegating, run),
            Ok(PreparedCall { parallel: true, run, .. }) => (Lane::Reading, run),
            Ok(PreparedCall { run, .. }) => (Lane::Alone, run),
            Err(refusal) => (Lane::Reading, std::future::ready(Err(refusal)).boxed()),
        };
        let scope = self.tool.scope.clone();
        let run = async move {
            let outcome = outcome.await;
            if outcome.as_ref().is_err_and(|error| error.code == ToolCode::PLUGIN_STOPPED) {
                // If the process is ending, this never returns, and the call stays open for a resume.
                scope.settled().await;
            }
            Ok(session.record_result(id, outcome)?)
        };
        Ok(Work { lane, run: run.boxed() })
    }
}
