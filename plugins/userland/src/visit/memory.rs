//! How a handler that runs again after a crash is given the answers that it had, and how long it may take.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result};
use dsh_actors::new_id;
use dsh_events::{Event, Phase, Step};
use dsh_projections::Scripts;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::Visit;

/// How often this run of the handler has asked for each thing.
#[derive(Default)]
pub struct Asked(Mutex<HashMap<String, u32>>);

impl Visit {
    /// Names a request by its step, its handler's occasion, its content, and how often it has been made.
    pub(super) fn key_for(&self, request: &Value) -> Result<String> {
        let (Step { turn, step }, phase) =
            self.session()?.read(|state| (state.position.at(), state.position.phase()));
        // A resume wakes the agent in the middle of the turn that it was first woken for.
        let (mark, turn, step) = match self.is_waking {
            true => (Scripts::WHOLE_TURN, turn + u32::from(phase == Phase::Idle), 0),
            false => ("", turn, step),
        };
        let occasion = self.occasion.clone().unwrap_or_else(|| new_id().into());
        let whole = json!([self.instance.name(), occasion, turn, step, request]);
        let hash = blake3::hash(whole.to_string().as_bytes()).to_hex();
        let mut asked = self.asked.0.lock();
        let count = asked.entry(hash.to_string()).or_default();
        *count += 1;
        Ok(format!("{mark}{}-{count}", &hash[..20]))
    }

    /// The event that answered this key or this call.
    pub(super) async fn recall(&self, key: &str) -> Result<Option<Event>> {
        let session = self.session()?;
        let Some(seq) = session.read(|state| state.scripts.answers.get(key).copied()) else {
            return Ok(None);
        };
        let stored = session.events(seq..seq + 1).await?.pop();
        Ok(Some(stored.context("an answer is missing from the journal")?.event))
    }

    pub(super) async fn recall_answer(&self, key: &str) -> Result<Option<Value>> {
        Ok(match self.recall(key).await? {
            Some(Event::ScriptAnswer(answer)) => Some(answer.value),
            _ => None,
        })
    }
}

/// A handler's time, which stands still while it waits for the user, a model, an agent or a tool.
#[derive(Default)]
pub struct Clock(watch::Sender<usize>);

pub struct Pause<'a>(&'a Clock);

impl Clock {
    pub fn pause(&self) -> Pause<'_> {
        self.0.send_modify(|waits| *waits += 1);
        Pause(self)
    }

    pub async fn run_down(&self, mut left: Duration) {
        let mut waits = self.0.subscribe();
        loop {
            waits.wait_for(|waits| *waits == 0).await.ok();
            let since = Instant::now();
            if timeout(left, waits.wait_for(|waits| *waits > 0)).await.is_err() {
                return;
            }
            left = left.saturating_sub(since.elapsed());
        }
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|waits| *waits -= 1);
    }
}
