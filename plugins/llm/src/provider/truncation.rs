//! Catches a server that takes too long a prompt without a word, as Ollama does by dropping its start.

use std::collections::HashMap;

use dsh_actors::seams::Journal;
use dsh_events::{Failure, FailureCode, SessionId};
use dsh_projections::{Digest, Preamble};
use parking_lot::Mutex;

use super::{Provider, Route};

/// No server cuts a prompt that is estimated at fewer tokens.
const SMALLEST_WINDOW: u64 = 4096;

pub struct Prompt<'a> {
    pub session: SessionId,
    pub preamble: &'a Preamble,
    /// A generous estimate of its size, in tokens.
    pub estimate: u64,
}

/// What the server counted in each session's latest prompt.
#[derive(Default)]
pub struct Gauges(Mutex<HashMap<SessionId, Gauge>>);

#[derive(Clone, Copy, Default)]
struct Gauge {
    preamble: Digest,
    estimate: u64,
    counted: u64,
    warned: bool,
}

impl Gauges {
    /// The prompt's size, by the server's count of the prompt that it extends where there is one.
    fn size(&self, prompt: &Prompt) -> u64 {
        let last = self.0.lock().get(&prompt.session).copied();
        let last = last.filter(|last| last.preamble == prompt.preamble.digest());
        let grown = last.and_then(|last| {
            Some(last.counted.saturating_add(prompt.estimate.checked_sub(last.estimate)?))
        });
        // Some versions count only what they had not cached, so a low count is believed only so far.
        grown.map_or(prompt.estimate, |tokens| tokens.max(prompt.estimate / 4 * 3))
    }

    /// Returns whether this is the session's first suspicious count.
    fn record(&self, prompt: &Prompt, counted: u64, suspicious: bool) -> bool {
        let mut gauges = self.0.lock();
        let gauge = gauges.entry(prompt.session.clone()).or_default();
        let first = suspicious && !gauge.warned;
        let (preamble, warned) = (prompt.preamble.digest(), gauge.warned || suspicious);
        *gauge = Gauge { preamble, estimate: prompt.estimate, counted, warned };
        first
    }
}

fn overflow(why: String) -> Result<(), Failure> {
    Err(Failure::new(FailureCode::ContextWindowExceeded, why))
}

impl Provider {
    pub fn check_before(&self, route: &Route, prompt: &Prompt) -> Result<(), Failure> {
        let window = prompt.preamble.header().config.context_window;
        let window = window.filter(|_| route.is_ollama());
        match window.map(|window| (self.gauges.size(prompt), window)) {
            Some((size, window)) if size > window => overflow(format!(
                "it has up to {size} tokens and the window {window}, so Ollama would drop its start"
            )),
            _ => Ok(()),
        }
    }

    pub async fn check_after(
        &self,
        route: &Route,
        prompt: &Prompt<'_>,
        counted: u64,
    ) -> Result<(), Failure> {
        let (window, estimate) = (prompt.preamble.header().config.context_window, prompt.estimate);
        if route.settings.habits.silent_overflow && window.is_some_and(|window| counted > window) {
            return overflow(format!("it has {counted} tokens"));
        }
        // A server that keeps its window to itself may well cut a prompt too.
        let may_truncate = route.is_ollama() || window.is_none();
        let too_few = estimate > SMALLEST_WINDOW && (1..estimate * 2 / 5).contains(&counted);
        let at_the_brim = window.is_some_and(|window| counted > window / 10 * 9);
        if may_truncate
            && self.gauges.record(prompt, counted, too_few || at_the_brim)
            && let Some(journal) = self.scope.lookup::<Journal>()
            && let Ok(session) = journal.open(prompt.session.clone()).await
        {
            let general = "raise the server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH)";
            let (name, advice) =
                (&self.name, route.settings.advice.window.as_deref().unwrap_or(general));
            let warning = format!(
                "{name} read {counted} tokens of a prompt estimated at {estimate}, so it may have \
                 dropped the start of the conversation; {advice}"
            );
            // The answer stands even if the warning cannot be recorded; its own record fails next.
            session.notify(warning).ok();
        }
        Ok(())
    }
}
