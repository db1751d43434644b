//! Decides what to take out of a history. It changes nothing, and asks no model.

use dsh_events::{Phase, Prune, Role, Seq, Source, Trigger};
use dsh_projections::{Entry, History, SessionState};

use crate::window::{Window, bytes};

const MOST_SUMMARY_TOKENS: u64 = 6000;
const LEAST_SUMMARY_TOKENS: u64 = 200;
const MOST_EARLIER_REQUEST_TOKENS: u64 = 8000;
const LEAST_RESULT_BYTES: usize = 256;

/// The stages go from the mildest to the harshest. Each is planned on what the one before has left.
#[derive(Clone, Copy)]
pub enum Stage {
    OldSteps,
    NewestResults,
    Everything,
}

pub const STAGES: [Stage; 3] = [Stage::OldSteps, Stage::NewestResults, Stage::Everything];

pub enum Move {
    Prune(Prune),
    Summarise(Cut),
}

pub struct Cut {
    /// The last message to replace.
    pub through: Seq,
    /// These messages stay verbatim. They are in the history's order.
    pub kept: Vec<Seq>,
    pub summary_tokens: u64,
}

pub struct Plan<'a> {
    state: &'a SessionState,
    history: &'a History,
    window: Window,
    trigger: Trigger,
    /// No compaction can take out these tokens.
    fixed: u64,
    /// The threshold leaves this many tokens for the rest.
    room: u64,
    /// The place after the latest summary.
    fresh: usize,
}

fn sum(entries: &[Entry]) -> u64 {
    entries.iter().map(|entry| entry.tokens).sum()
}

/// Returns the place after the latest summary. A later summary must reach past it, to take its
/// place.
pub fn after_summary(state: &SessionState) -> usize {
    let summary = state.compactions.summary.and_then(|seq| state.history.place_of(seq));
    summary.map_or(0, |place| place + 1)
}

impl<'a> Plan<'a> {
    pub fn new(state: &'a SessionState, window: Window, trigger: Trigger) -> Self {
        let (history, fresh) = (&state.history, after_summary(state));
        let mut plan = Self { state, history, window, trigger, fixed: 0, room: 0, fresh };
        let stays = |place: &usize| plan.must_stay(*place) || history.is_standing(*place);
        let staying = (0..history.len()).filter(stays).map(|place| history[place].tokens);
        plan.fixed = state.preamble.tokens() + staying.sum::<u64>();
        plan.room = window.threshold().saturating_sub(plan.fixed).max(window.threshold() / 6);
        plan
    }

    pub fn has_work(&self) -> bool {
        STAGES.into_iter().any(|stage| self.at(stage).is_some())
    }

    pub fn at(&self, stage: Stage) -> Option<Move> {
        match stage {
            Stage::OldSteps => self.old_steps(),
            Stage::NewestResults => self.newest_results().map(Move::Prune),
            Stage::Everything => {
                self.allowance()?;
                self.cut(self.history.len(), self.room / 4).map(Move::Summarise)
            }
        }
    }

    fn old_steps(&self) -> Option<Move> {
        let tail = self.tail();
        if matches!(self.trigger, Trigger::User | Trigger::Model) {
            // Between turns the model has seen it all, so even a lone step can go.
            let all = (self.state.position.phase() == Phase::Idle).then_some(self.history.len());
            let has_answer = |end: &usize| self.answers().any(|place| place < *end);
            let end = tail.into_iter().chain(all).find(has_answer)?;
            return self.cut(end, 0).map(Move::Summarise);
        }
        let tail = tail?;
        let prune =
            Prune { through: self.history[tail - 1].seq, keep_bytes: self.window.result_bytes() };
        let saved = self.saved_by(prune);
        // Each change loses the provider's cache, so pruning alone has to buy many steps.
        if saved > 0 && self.state.tokens() - saved <= self.fixed + self.room / 2 {
            return Some(Move::Prune(prune));
        }
        self.cut(tail, self.room / 4).map(Move::Summarise)
    }

    fn answers(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.history.len()).filter(|place| self.history[*place].message.role == Role::Assistant)
    }

    /// Where the steps that stay verbatim start: the newest, and as many more as their share holds.
    fn tail(&self) -> Option<usize> {
        let share = self.room.min(self.history.tokens()) as f64 * self.window.config.retain_ratio;
        let mut starts = self.answers().rev().filter(|place| *place > self.fresh);
        let mut tail = starts.next()?;
        let mut size = sum(&self.history[tail..]);
        for start in starts {
            size += sum(&self.history[start..tail]);
            if size as f64 > share {
                break;
            }
            tail = start;
        }
        Some(tail)
    }

    /// Says how much the replaceable part of the request may take, if the request is too long even
    /// now.
    fn allowance(&self) -> Option<u64> {
        let (size, brim) = (self.state.tokens(), self.window.brim());
        let free = brim.saturating_sub(self.fixed);
        // The estimate errs high, so until a server has refused, the newest step always gets some room.
        let free =
            if self.trigger == Trigger::Overflow { free } else { free.max(self.window.size / 6) };
        (!self.window.holds(size) && size > self.fixed + free).then_some(free)
    }

    fn newest_results(&self) -> Option<Prune> {
        let target = self.fixed + self.allowance()? / 2;
        let (size, through) = (self.state.tokens(), self.history.last()?.seq);
        let halved = |bytes: &usize| {
            (*bytes > LEAST_RESULT_BYTES).then(|| (bytes / 2).max(LEAST_RESULT_BYTES))
        };
        let sizes =
            std::iter::successors(Some(bytes(target - self.fixed).max(LEAST_RESULT_BYTES)), halved);
        let mut tried = None;
        for keep_bytes in sizes {
            let prune = Prune { through, keep_bytes };
            let saved = self.saved_by(prune);
            tried = (saved > 0).then_some(prune);
            if size - saved <= target {
                break;
            }
        }
        tried
    }

    fn saved_by(&self, prune: Prune) -> u64 {
        let mut pruned = self.history.clone();
        pruned.prune(prune);
        self.history.tokens().saturating_sub(pruned.tokens())
    }

    /// Replaces all before the place `end`, if that takes out more than `least` that is not a summary.
    fn cut(&self, end: usize, least: u64) -> Option<Cut> {
        let mut spare = (self.room / 10).min(MOST_EARLIER_REQUEST_TOKENS);
        let (mut kept, mut gone, mut summary) = (Vec::new(), 0, 0);
        for (place, entry) in self.history[..end].iter().enumerate().rev() {
            if self.must_stay(place) {
                kept.push(entry.seq);
            } else if entry.message.source == Source::User && entry.tokens <= spare {
                spare -= entry.tokens;
                kept.push(entry.seq);
            } else if place + 1 == self.fresh {
                summary = entry.tokens;
            } else {
                gone += entry.tokens;
            }
        }
        kept.reverse();
        let most = (self.room / 5).min(MOST_SUMMARY_TOKENS);
        let summary_tokens = most.min(summary + 500 + gone / 2).max(LEAST_SUMMARY_TOKENS);
        // A summary made for a larger window is itself worth shortening.
        gone += summary.saturating_sub(2 * summary_tokens);
        let through = self.history[..end].last()?.seq;
        (gone > least).then_some(Cut { through, kept, summary_tokens })
    }

    /// The current request, the context that it brought in, and the context told for this very step.
    /// Other standing context goes: whoever still stands by it tells it again.
    fn must_stay(&self, place: usize) -> bool {
        let (Entry { seq, message, .. }, known) = (&self.history[place], &self.state.compactions);
        let request = known.request.as_ref();
        match message.source {
            Source::Context { .. } => {
                let came_with_request = request.is_some_and(|step| step.contains(seq));
                self.history.is_standing(place) && (came_with_request || *seq > known.step_start)
            }
            Source::User => request.is_some_and(|step| seq >= step.end()),
            _ => known.opener == Some(*seq),
        }
    }
}
