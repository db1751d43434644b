//! A tree's one account, folded from its root session.

use std::ops::Add;

use dsh_events::{Event, Limits, SessionEvent, Summary, Usage};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Projection, SessionState, Spend, duration};

/// How the reason starts for which a budget ends a turn.
pub const BUDGET_SPENT: &str = "the budget is spent";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub limits: Limits,
    /// All that was spent but the root's own tokens and cost, which are in its usage.
    charged: Amount,
    /// The tokens and the cost in `charged`, with each kind of token apart.
    pub(crate) below: Spend,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Amount {
    pub steps: u64,
    pub tokens: u64,
    pub cost: f64,
    pub time_ms: u64,
}

impl From<Usage> for Amount {
    fn from(usage: Usage) -> Self {
        let tokens = usage.prompt_tokens().saturating_add(usage.output_tokens);
        Self { tokens, cost: usage.cost.unwrap_or_default(), ..Self::default() }
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            steps: self.steps.saturating_add(more.steps),
            tokens: self.tokens.saturating_add(more.tokens),
            cost: self.cost + more.cost,
            time_ms: self.time_ms.saturating_add(more.time_ms),
        }
    }
}

impl Amount {
    /// In words for the user, the first of the limits that this amount reaches.
    pub fn reaches(self, limits: &Limits) -> Option<String> {
        let time = |ms: u64| duration(ms.try_into().unwrap_or(i64::MAX));
        let (flag, spent, limit) = match *limits {
            Limits { max_steps: Some(most), .. } if self.steps >= most => {
                ("steps", format!("{} steps", self.steps), most.to_string())
            }
            Limits { max_tokens: Some(most), .. } if self.tokens >= most => {
                ("tokens", format!("{} tokens", self.tokens), most.to_string())
            }
            Limits { max_cost: Some(most), .. } if self.cost >= most => {
                ("cost", format!("${:.4}", self.cost), format!("${most}"))
            }
            Limits { max_time_ms: Some(most), .. } if self.time_ms >= most => {
                ("time", time(self.time_ms), time(most))
            }
            _ => return None,
        };
        Some(format!(
            "{BUDGET_SPENT}: {spent} used, and the limit is {limit}. To go on, resume with a higher --max-{flag}"
        ))
    }
}

impl Projection for Account {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            // A fork keeps the limits, and starts from nothing.
            Event::EndSeed(_) => (self.charged, self.below) = Default::default(),
            Event::BudgetLimits(limits) => self.limits = limits.or(self.limits),
            Event::AssistantMessage(_) | Event::Summary(Summary { by_model: true, .. }) => {
                self.charged.steps = self.charged.steps.saturating_add(1)
            }
            Event::ScriptAnswer(answer) if answer.is_by_model() => {
                self.charged.steps = self.charged.steps.saturating_add(1)
            }
            Event::BudgetCharge(charge) => {
                self.below += charge.usage.map(Spend::from).unwrap_or_default();
                let used = Amount::from(charge.usage.unwrap_or_default());
                self.charged =
                    self.charged + Amount { steps: charge.steps, time_ms: charge.time_ms, ..used };
            }
            _ => {}
        }
    }
}

impl SessionState {
    /// What the whole tree has spent, if this is the state of its root.
    pub fn spent(&self) -> Amount {
        self.account.charged + self.usage.session.usage.into()
    }
}
