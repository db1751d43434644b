//! How far the tries at a task have come.

use dsh_events::{AttemptsEnd, AttemptsPlan, Event, Seq, SessionEvent, TryOutcome, TryStarted};
use serde::{Deserialize, Serialize};

use crate::Projection;

/// The state of the latest plan. A fork has no plan, so a try does its task itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts {
    pub plan: Option<AttemptsPlan>,
    /// The event that the tries are forks of, once they have begun.
    pub at: Option<Seq>,
    pub tries: Vec<Try>,
    pub end: Option<AttemptsEnd>,
    /// The latest turn was theirs, and every try failed.
    pub is_lost: bool,
    /// The latest turn was theirs, and a try's changes were taken.
    pub is_won: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Try {
    pub started: TryStarted,
    pub outcome: Option<TryOutcome>,
}

impl Attempts {
    /// The plan, from its first try to its end.
    pub fn under_way(&self) -> Option<&AttemptsPlan> {
        self.plan.as_ref().filter(|_| self.at.is_some() && self.end.is_none())
    }

    pub fn with_outcome(&self, outcome: Option<TryOutcome>) -> impl Iterator<Item = &TryStarted> {
        self.tries.iter().filter(move |it| it.outcome == outcome).map(|it| &it.started)
    }

    pub fn winner(&self) -> Option<&TryStarted> {
        self.with_outcome(Some(TryOutcome::Passed)).next()
    }

    /// A failed try that no later one has followed up.
    pub fn unfollowed(&self) -> Option<&TryStarted> {
        let is_followed = |number| self.tries.iter().any(|it| it.started.after == Some(number));
        self.with_outcome(Some(TryOutcome::Failed)).find(|it| !is_followed(it.number))
    }
}

impl Projection for Attempts {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::AttemptsPlan(plan) => {
                *self = Self { plan: Some(plan.clone()), ..Self::default() }
            }
            Event::EndSeed(_) => *self = Self::default(),
            Event::TurnStart(_) => (self.is_lost, self.is_won) = (false, false),
            Event::AttemptsStart(start) => self.at = Some(start.at),
            Event::TryStarted(started) => {
                self.tries.push(Try { started: started.clone(), outcome: None })
            }
            Event::TryEnded(ended) => {
                let own = self.tries.iter_mut().filter(|it| it.started.number == ended.number);
                own.for_each(|it| it.outcome = Some(ended.outcome));
            }
            Event::AttemptsEnd(end) => {
                self.is_lost = end.winner.is_none() && !end.abandoned;
                self.is_won = end.winner.is_some();
                self.end = Some(end.clone());
            }
            _ => {}
        }
    }
}
