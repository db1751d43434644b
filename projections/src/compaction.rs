//! What a compaction has to know: whether one is owed, what has gone wrong, and what must stay.

use std::ops::RangeInclusive;

use dsh_events::{CompactionStart, Event, FailureCode, Seq, SessionEvent, Source};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compactions {
    pub owed: Option<CompactionStart>,
    /// The latest `compaction/summary`.
    pub summary: Option<Seq>,
    /// No answer or result up to this event is in the history.
    pub replaced_through: Seq,
    /// The size of the latest request that was too long for this model in this turn.
    pub refused_tokens: Option<u64>,
    /// How many of this step's requests were too long.
    pub refusals: u32,
    /// How many summary requests in a row have failed for a reason that may be their own.
    pub failures: u32,
    pub failed_in_step: bool,
    pub step_start: Seq,
    /// The user's current request with the context that it brought in: from the start of its step to itself.
    pub request: Option<RangeInclusive<Seq>>,
    /// The message that opened the latest turn, whoever sent it.
    pub opener: Option<Seq>,
    turn_has_request: bool,
}

/// Whether a summary request may fail like this while ordinary requests succeed.
pub fn may_spare_other_requests(code: FailureCode) -> bool {
    use FailureCode::*;
    matches!(code, Server | Timeout | Transport | EmptyResponse | InvalidRequest)
}

impl Compactions {
    /// What stays true for a subagent that shares the history.
    pub(crate) fn inherited(self) -> Self {
        Self { summary: self.summary, replaced_through: self.replaced_through, ..Self::default() }
    }
}

impl Projection for Compactions {
    fn apply(&mut self, SessionEvent { seq, event, .. }: &SessionEvent) {
        match event {
            Event::TurnStart(_) => {
                (self.opener, self.turn_has_request, self.refused_tokens) = (None, false, None)
            }
            Event::ModelSelection(_) => (self.refused_tokens, self.failures) = (None, 0),
            Event::StepStart(_) => {
                (self.step_start, self.refusals, self.failed_in_step) = (*seq, 0, false)
            }
            Event::UserMessage(message) if !matches!(message.source, Source::Context { .. }) => {
                self.opener.get_or_insert(*seq);
                if message.source == Source::User && !self.turn_has_request {
                    (self.request, self.turn_has_request) = (Some(self.step_start..=*seq), true);
                }
            }
            Event::CompactionStart(start) => {
                self.refusals += u32::from(start.refused_tokens.is_some());
                self.refused_tokens = start.refused_tokens.or(self.refused_tokens);
                self.owed = Some(start.clone());
            }
            Event::SummaryFailure(failed) => {
                self.failures += u32::from(may_spare_other_requests(failed.failure.code));
                self.failed_in_step = true;
            }
            Event::Summary(summary) => {
                (self.summary, self.replaced_through) = (Some(*seq), summary.through);
                (self.failures, self.failed_in_step) = (0, false);
            }
            Event::CompactionEnd(_) => self.owed = None,
            _ => {}
        }
    }
}
