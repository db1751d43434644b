//! How a turn ended, in the one form that every front end is given.

use dsh_events::{Failure, Finish, Phase, Step, TurnEndReason};
use serde::{Deserialize, Serialize};

use crate::SessionState;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TurnOutcome {
    Completed,
    /// The answer was cut off at the model's output limit.
    CutOff,
    /// The provider refused to answer.
    Refused,
    Cancelled,
    /// A budget or a guard ended the turn, for this reason.
    Blocked(String),
    Failed(Failure),
    /// The turn is open, and nothing is working on it.
    Unfinished,
}

impl SessionState {
    /// How the latest turn ended. It is `None` if the session has not moved on from `since`.
    pub fn outcome(&self, since: Option<(Step, Phase)>) -> Option<TurnOutcome> {
        if since == Some(self.place()) {
            return None;
        } else if self.position.phase() != Phase::Idle {
            return Some(TurnOutcome::Unfinished);
        }
        Some(match self.progress.turn_end.clone()? {
            TurnEndReason::Completed if self.progress.finish == Some(Finish::Refusal) => {
                TurnOutcome::Refused
            }
            TurnEndReason::Completed => TurnOutcome::Completed,
            TurnEndReason::MaxTokens => TurnOutcome::CutOff,
            TurnEndReason::Aborted => TurnOutcome::Cancelled,
            TurnEndReason::Blocked { reason } => TurnOutcome::Blocked(reason),
            TurnEndReason::Error { error } => TurnOutcome::Failed(error),
        })
    }

    /// How far its turns have come.
    pub fn place(&self) -> (Step, Phase) {
        (self.position.at(), self.position.phase())
    }

    /// Whether an agent that was woken would do anything.
    pub fn has_work(&self) -> bool {
        self.owed() != crate::Owed::Nothing || self.family.is_busy() || self.scripts.owed.is_some()
    }
}
