//! The row `scoring`: it runs a session's check when the work ends, and the tries of `--attempts`.
//!
//! Both are owed by the journal and done around the loop, so every front end and every resume has them.

mod attempts;
mod branch;
mod check;
mod command;
mod forks;
mod moved;
mod own_files;
mod steps;
mod winner;

use std::time::Duration;

use anyhow::Result;
pub use command::plan;
use dsh_actors::{
    Context, Desk, Next, Plugin, Timeout,
    hooks::{AgentCancel, AgentLoop, LoopInput},
};
use dsh_events::{Event, Scored, TurnEndReason};
pub use forks::Forks;
pub(crate) use forks::{Verdict, hindrance};
use schemars::JsonSchema;
use serde::Deserialize;
pub(crate) use steps::{RunStep, steps_from};

pub const PLUGIN: &str = "scoring";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Config {
    /// A check that runs for longer is ended, and scores 0.
    check_timeout_ms: Timeout,
}

impl Default for Config {
    fn default() -> Self {
        Self { check_timeout_ms: Timeout::millis(30 * 60 * 1000) }
    }
}

pub fn plugin() -> Plugin {
    Desk::needed_by(Plugin::new(PLUGIN, start))
}

#[derive(Clone)]
struct Scorer {
    forks: Forks,
    timeout: Duration,
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let scorer = Scorer { forks: Forks::new(cx)?, timeout: config.check_timeout_ms.into() };
    cx.register(command::slash(scorer.forks.clone()));
    let own = scorer.clone();
    cx.around(AgentLoop, move |input, next| own.clone().around_loop(input, next));
    cx.on(AgentCancel, move |session| {
        let scorer = scorer.clone();
        async move {
            if session.read(|state| state.due_check().is_some()) {
                let note = "the check was cancelled".into();
                session.append(Event::Scored(Scored { score: None, by_check: true, note }))?;
            }
            scorer.pause_tries(&session).await
        }
    });
    Ok(())
}

impl Scorer {
    async fn around_loop(
        self,
        input: LoopInput,
        next: Next<AgentLoop>,
    ) -> Result<Option<TurnEndReason>> {
        let session = input.session.clone();
        let (mut ended, mut won) = (None, None);
        if session.read(attempts::are_due) {
            // The future is boxed, so that a run without tries does not carry their state.
            won = Box::pin(self.see_tries_through(&session)).await?;
        }
        if won.is_some() || !session.read(attempts::have_stopped_the_turn) {
            ended = next.run(input).await?;
        }
        let has_check = session.read(|state| state.scoring.check.is_some());
        if has_check && let Some(reason) = ended.take() {
            session.end_turn_early(reason)?;
        }
        let due = session.read(|state| match state.due_check() {
            Some(check) => Some((check.clone(), state.scoring.since)),
            // The tries' own check is the session's for that turn alone.
            None => won
                .filter(|won| !has_check && won.turn == state.position.at().turn)
                .map(|won| (won.check, won.since)),
        });
        if let Some((check, since)) = due {
            let scored = Box::pin(self.score(&session, &check, since)).await?;
            session.append(Event::Scored(scored))?;
        }
        Ok(ended)
    }
}
