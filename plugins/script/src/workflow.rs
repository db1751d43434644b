//! The row `tool-workflow`: scripts that direct many subagents, written by the model or by a person.

use anyhow::{Result, bail};
use dsh_actors::{
    Context, NoConfig, Plugin, Session,
    hooks::AgentWake,
    seams::{Assignment, CodeRuntime, HostCall, Program, Subagents},
    tool::{Invocation, Outcome, Tool, ToolError},
};
use dsh_events::*;
use dsh_projections::glimpse;
use futures_util::{FutureExt, future::join_all};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::durable::{Ending, Host, Lane, Origin, Run, Work, fit_for_model, value_text};

/// The failures that are the script's own. Any other leaves a person's workflow to be resumed.
const MISTAKES: &[ToolCode] =
    &[ToolCode::SCRIPT_FAILED, ToolCode::SCRIPT_DIVERGED, ToolCode::INVALID_ARGUMENTS];

pub fn plugin() -> Plugin {
    Plugin::new("tool-workflow", start).injects::<CodeRuntime>().injects::<Subagents>()
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    let workflow = Workflow { runtime: cx.inject()?, subagents: cx.inject()? };
    cx.tool(workflow.clone())?;
    // The agent waits for it and a cancel drops it, just as if it were a call.
    cx.on(AgentWake, move |session| workflow.clone().run_owed(session));
    Ok(())
}

#[derive(Clone)]
struct Workflow {
    runtime: CodeRuntime,
    subagents: Subagents,
}

/// Direct many subagents with the body of an async JavaScript function; you get what it returns. Globals: agent(prompt, {schema, label, model}?) gives the answer, null on failure; parallel(thunks); pipeline(items, ...stages), stage(previous, item, index); phase(title); log(text); args. No other I/O.
#[derive(Deserialize, JsonSchema)]
struct Args {
    script: String,
    args: Option<Map<String, Value>>,
}

impl Tool for Workflow {
    type Args = Args;
    const NAME: &str = "workflow";
    const EFFECTS: Effects = Effects::Recoverable;
    const DELEGATES: bool = true;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let (origin, input) = (Origin::of(call).await?, args.args.unwrap_or_default().into());
        let run = origin.run;
        let ending = self.to_end(&call.session, origin, "script".into(), args.script, input).await;
        self.halt_agents(&call.session, run).await;
        ending.for_model()
    }
}

fn key_prefix(run: Seq) -> String {
    format!("script-{run}-")
}

impl Workflow {
    async fn to_end(
        &self,
        session: &Session,
        origin: Origin,
        name: String,
        source: String,
        input: Value,
    ) -> Ending {
        let Origin { run, seed, time } = origin;
        let (typescript, prelude) = (name.ends_with(".ts"), include_str!("workflow.js").into());
        let imports = Default::default();
        let program = Program { name, source, typescript, prelude, input, seed, time, imports };
        let host = Agents { subagents: &self.subagents, session, run };
        Run { runtime: &self.runtime, session, run, host }.to_end(program).await
    }

    /// Stops the agents that a script which failed has left running.
    async fn halt_agents(&self, session: &Session, run: Seq) {
        let prefix = key_prefix(run);
        let running: Vec<Member> = session.read(|state| {
            let own = state.family.keys.iter().filter(|(key, _)| key.starts_with(&prefix));
            own.map(|(_, member)| *member).filter(|it| state.family.running.contains(it)).collect()
        });
        join_all(running.into_iter().map(|member| self.subagents.stop(session.clone(), member)))
            .await;
    }

    async fn run_owed(self, session: Session) -> Result<()> {
        let Some(run) = session.read(|state| state.scripts.owed) else { return Ok(()) };
        session.sync().await?;
        let Some(SessionEvent { time, event: Event::WorkflowStart(start), .. }) =
            session.events(run..run + 1).await?.pop()
        else {
            bail!("event {run} does not start a workflow");
        };
        let WorkflowStart { name, source, args, seed } = *start;
        let ending =
            self.to_end(&session, Origin { run, seed, time }, name.clone(), source, args).await;
        let end = match ending.result {
            Ok(value) => WorkflowEnd { failed: false, text: value_text(&value) },
            Err(error) if !MISTAKES.contains(&error.code) => {
                return Ok(session
                    .notify(format!("the workflow {name} is held up: {error}"))
                    .map(drop)?);
            }
            Err(error) => {
                self.halt_agents(&session, run).await;
                WorkflowEnd { failed: true, text: format!("the workflow {name} failed: {error}") }
            }
        };
        if let Some(first) = ending.failures.first() {
            let count = ending.failures.len();
            session
                .notify(format!("agents that failed and gave null: {count}. The first: {first}"))?;
        }
        if let Some(first) = ending.printed.lines().next() {
            session.notify(format!(
                "{first}; \"dsh replay\" shows each item that threw and gave null"
            ))?;
        }
        // The model is told too, in case the user goes on to talk about it.
        let told =
            format!("The user ran the workflow {name}. Its result:\n{}", fit_for_model(&end.text));
        let told =
            Message { id: format!("workflow-{run}").into(), ..Message::plugin(Self::NAME, told) };
        if !session.read(|state| state.inbox.has_accepted(&told.id)) {
            session.enqueue(Queue::NextStep, told)?;
        }
        session.append(Event::WorkflowEnd(end))?;
        Ok(())
    }
}

struct Agents<'a> {
    subagents: &'a Subagents,
    session: &'a Session,
    run: Seq,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AgentOptions {
    prompt: String,
    label: Option<String>,
    /// Goes in front of the label.
    phase: Option<String>,
    schema: Option<Value>,
    provider: Option<String>,
    model: Option<String>,
    agent: Option<String>,
    persona: Option<String>,
    tools: Option<Vec<String>>,
    isolated: Option<bool>,
}

impl AgentOptions {
    fn assignment(self, key: String) -> Result<Assignment, ToolError> {
        let model = match (self.provider, self.model) {
            (Some(provider), Some(model)) => Some(format!("{provider}/{model}")),
            (Some(_), None) => return Err(misuse("a provider needs a model")),
            (None, model) => model,
        };
        let label = self.label.unwrap_or_else(|| glimpse(&self.prompt, 60));
        Ok(Assignment {
            key,
            label: self.phase.map_or(String::new(), |phase| phase + ": ") + &label,
            prompt: self.prompt,
            agent: self.agent,
            model,
            persona: self.persona,
            tools: ToolFilter { allow: self.tools, deny: Vec::new() },
            schema: self.schema,
            isolated: self.isolated.unwrap_or_default(),
            ..Assignment::default()
        })
    }
}

fn misuse(what: impl std::fmt::Display) -> ToolError {
    ToolError::new(ToolCode::SCRIPT_FAILED, format!("agent(): {what}"))
}

impl Host for Agents<'_> {
    async fn prepare(&self, HostCall { number, args, .. }: HostCall) -> Result<Work, ToolError> {
        let (session, run) = (self.session.clone(), self.run);
        let options: AgentOptions = serde_json::from_value(args).map_err(misuse)?;
        let task = options.assignment(format!("{}{number}", key_prefix(run)))?;
        let isolated = task.isolated;
        let child = self.subagents.start(session.clone(), task).await?;
        let settled = self.subagents.wait(session.clone(), child);
        let run = async move {
            let (_, SubagentSettled { status, text, value, changes, .. }) = settled.await?;
            let (value, failure) = match status {
                SubagentStatus::Completed => {
                    let answer =
                        value.and_then(|value| value.parse().ok()).unwrap_or(Value::from(text));
                    let has_copy = isolated || changes.is_some();
                    (
                        if has_copy {
                            json!({"answer": answer, "changes": changes})
                        } else {
                            answer
                        },
                        None,
                    )
                }
                SubagentStatus::Paused => {
                    let why = if text.is_empty() { "it was cancelled".into() } else { text };
                    return Err(ToolError::new(ToolCode::ABORTED, why));
                }
                _ => (
                    Value::Null,
                    Some(format!("subagent {child} {status}: {}", glimpse(&text, 400))),
                ),
            };
            Ok(session.append(Event::ScriptReply(ScriptReply { run, number, value, failure }))?)
        };
        Ok(Work { lane: Lane::Delegating, run: run.boxed() })
    }
}
