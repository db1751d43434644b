//! What a whole tree has come to: its labels, its figures, and why it ended.

use dsh_events::{FailureCode, Millis, Tags};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Amount, BUDGET_SPENT, SessionState, Spend, TurnOutcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum End {
    Completed,
    /// The answer was cut off at the model's output limit.
    CutOff,
    /// The model or its provider would not answer.
    Refused,
    Cancelled,
    Budget,
    /// A hook or another guard ended the turn.
    Blocked,
    /// The server did not accept the key or the request.
    Rejected,
    /// The server could not be reached, or failed.
    Unavailable,
    /// A fault of the configuration, of a workflow or of the harness.
    Error,
    /// Its process ended first.
    Killed,
    NoTryPassed,
}

/// What a fork copied is no part of its figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase", default)]
pub struct Tally {
    pub tags: Tags,
    pub score: Option<f64>,
    /// How many answers models gave.
    pub steps: u64,
    /// The input tokens that were not cached.
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// In US dollars. None if any part of it is unknown.
    pub cost: Option<f64>,
    /// The time that was spent inside turns.
    pub time_ms: Millis,
    /// None while it goes on, and before it has done anything.
    pub end: Option<End>,
}

impl End {
    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::CutOff => "cut-off",
            Self::Refused => "refused",
            Self::Cancelled => "cancelled",
            Self::Budget => "budget",
            Self::Blocked => "blocked",
            Self::Rejected => "rejected",
            Self::Unavailable => "unavailable",
            Self::Error => "error",
            Self::Killed => "killed",
            Self::NoTryPassed => "no-try-passed",
        }
    }

    fn of(state: &SessionState) -> Option<Self> {
        use FailureCode::*;
        if !state.is_at_rest() || state.due_check().is_some() {
            return None;
        } else if let Some(workflow) = &state.scripts.ended {
            return Some(if workflow.failed { Self::Error } else { Self::Completed });
        }
        Some(match state.outcome(None)? {
            TurnOutcome::Unfinished => return None,
            _ if state.attempts.is_lost => Self::NoTryPassed,
            TurnOutcome::Completed => Self::Completed,
            TurnOutcome::CutOff => Self::CutOff,
            TurnOutcome::Refused => Self::Refused,
            TurnOutcome::Cancelled => Self::Cancelled,
            TurnOutcome::Blocked(reason) if reason.starts_with(BUDGET_SPENT) => Self::Budget,
            TurnOutcome::Blocked(_) => Self::Blocked,
            TurnOutcome::Failed(failure) => match failure.code {
                Budget => Self::Budget,
                Auth | Quota | ContextWindowExceeded | InvalidRequest => Self::Rejected,
                RateLimit | Server | Timeout | Transport | Unreachable | EmptyResponse => {
                    Self::Unavailable
                }
                Config | PluginStopped | Internal => Self::Error,
            },
        })
    }
}

impl Tally {
    pub fn of(state: &SessionState) -> Self {
        let spend @ Spend { usage, .. } = state.tree_spend();
        Self {
            tags: state.scoring.tags.clone(),
            score: state.scoring.score(),
            steps: state.spent().steps,
            input_tokens: usage.input_tokens,
            cache_read_tokens: usage.cache_read_tokens,
            cache_write_tokens: usage.cache_write_tokens,
            output_tokens: usage.output_tokens,
            cost: spend.cost(),
            time_ms: state.worked.total.saturating_sub(state.worked.inherited),
            end: End::of(state),
        }
    }

    /// Whether it has each of these tags, with that value.
    pub fn has(&self, tags: &[(String, String)]) -> bool {
        tags.iter().all(|(key, value)| self.tags.get(key).map_or("", String::as_str) == value)
    }
}

impl SessionState {
    /// Of a root: as [`crate::UsageTotals::tree`], with the subagents and tries that have not settled.
    pub fn tree_spend(&self) -> Spend {
        let (settled, charged) = (self.usage.subagents, self.account.below);
        let tokens = |spend: Spend| Amount::from(spend.usage).tokens;
        let is_unsettled = !self.family.running.is_empty() || self.attempts.under_way().is_some();
        let below =
            if is_unsettled && tokens(charged) > tokens(settled) { charged } else { settled };
        [self.usage.session, below].into_iter().sum()
    }
}
