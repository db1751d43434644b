//! A plugin as the agent's loop. It chooses each move; the moves keep the journal valid.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_actors::{
    Next, Waterfall,
    hooks::{AgentLoop, LoopInput},
    tool::{Output, ToolError},
};
use dsh_events::{Phase, ToolCode, TurnEndReason};
use dsh_projections::{Owed, SessionState};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{hooks::blame, tool::result_text};
use crate::{instance::Instance, link::parse, visit::Visit};

type Ending = Result<Option<TurnEndReason>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Move {
    Owed(()),
    Perform(()),
    RunCall(()),
    AnswerCall(String, bool),
}

struct Driver {
    input: LoopInput,
    /// It is held for each move, so that two cannot overlap.
    turn: tokio::sync::Mutex<()>,
    /// This is set by the move after which the turn cannot go on.
    ending: Mutex<Option<Ending>>,
}

pub fn add(instance: &Arc<Instance>, handler: u32) {
    let own = instance.clone();
    instance.scope.around(AgentLoop, move |input, next| drive(own.clone(), handler, input, next));
}

async fn drive(
    instance: Arc<Instance>,
    handler: u32,
    input: LoopInput,
    next: Next<AgentLoop>,
) -> Ending {
    let session = input.session.clone();
    if !instance.serves(session.id()) {
        return next.run(input).await;
    }
    let driver = &Driver { input, turn: Default::default(), ending: Mutex::default() };
    let extra =
        move |name: &str, args: &Value| (name == "move").then(|| driver.make(args.clone()).boxed());
    let mut visit = Visit::new(&instance, Some(&session));
    visit.occasion = Some(handler.into());
    let said = visit.run_with(handler, Value::Null, &extra).await;
    if let Some(ending) = driver.ending.lock().take() {
        return ending;
    }
    match said.map_err(|error| blame(error, &instance, AgentLoop::NAME))? {
        _ if session.read(|state| state.position.phase()) == Phase::Idle => Ok(None),
        Value::String(reason) => Ok(Some(TurnEndReason::Blocked { reason })),
        _ => bail!("the loop of the plugin {} returned in the middle of a turn", instance.name()),
    }
}

impl Driver {
    async fn make(&self, wanted: Value) -> Result<Value> {
        let _turn = self.turn.lock().await;
        ensure!(self.ending.lock().is_none(), "the turn has ended");
        let session = &self.input.session;
        let owed = match (parse(wanted)?, session.read(SessionState::owed)) {
            (Move::Owed(()), owed) => return Ok(show(&owed)),
            (Move::Perform(()), owed) => owed,
            (Move::RunCall(()), Owed::Calls(at, calls)) => {
                Owed::Calls(at, calls.into_iter().take(1).collect())
            }
            (Move::AnswerCall(text, is_error), Owed::Calls(_, calls)) => {
                let (open, text) =
                    (calls.first().context("no call is open")?, result_text(&text, session));
                let outcome = match is_error {
                    true => Err(ToolError::new(ToolCode::PLUGIN_DENIED, text)),
                    false => Ok(Output::text(text)),
                };
                session.record_result(open.call.id.clone(), outcome)?;
                return Ok(Value::Null);
            }
            _ => bail!("no call is open"),
        };
        match (self.input.perform)(owed).await {
            Ok(None) => Ok(Value::Null),
            ending => {
                *self.ending.lock() = Some(ending);
                Err(anyhow!("the turn has ended"))
            }
        }
    }
}

fn show(owed: &Owed) -> Value {
    match owed {
        Owed::Nothing => Value::Null,
        Owed::StartTurn(turn) => json!({"kind": "start-turn", "turn": turn}),
        Owed::StartStep(at) => json!({"kind": "start-step", "turn": at.turn, "step": at.step}),
        Owed::Request(at) => json!({"kind": "request", "turn": at.turn, "step": at.step}),
        Owed::Calls(at, calls) => {
            let calls: Vec<_> = calls.iter().map(|open| &open.call).collect();
            json!({"kind": "calls", "turn": at.turn, "step": at.step, "calls": calls})
        }
        Owed::EndStep(at) => json!({"kind": "end-step", "turn": at.turn, "step": at.step}),
        Owed::EndTurn(end) => json!({"kind": "end-turn", "turn": end.turn}),
    }
}
