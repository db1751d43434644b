//! A run's tags, its check and its score.

use dsh_events::{Check, Curve, Event, Phase, Scored, Seq, SessionEvent, Tags, TurnEndReason};
use serde::{Deserialize, Serialize};

use crate::{Projection, SessionState};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scoring {
    pub tags: Tags,
    pub check: Option<Check>,
    /// The event that set the check.
    pub since: Seq,
    /// The score of the work up to now.
    pub scored: Option<Scored>,
    pub curve: Option<Curve>,
    /// The latest work has ended, and not by a cancel.
    has_ended: bool,
}

impl Scoring {
    pub fn score(&self) -> Option<f64> {
        self.scored.as_ref()?.score
    }

    /// Whether setting this check would change anything. Setting it again runs one that gave no score.
    pub fn lacks(&self, check: &Check) -> bool {
        self.check.as_ref() != Some(check) || self.scored.is_some() && self.score().is_none()
    }
}

/// Only a full score is a pass.
pub fn is_pass(score: Option<f64>) -> bool {
    score >= Some(1.0)
}

impl Projection for Scoring {
    fn apply(&mut self, SessionEvent { seq, event, .. }: &SessionEvent) {
        match event {
            Event::Tagged(tagged) => {
                self.tags.extend(tagged.tags.clone());
                self.tags.retain(|_, value| !value.is_empty());
            }
            Event::Check(check) => {
                if self.check.replace(check.clone()).as_ref() != Some(check) {
                    self.since = *seq;
                }
                self.scored = None;
            }
            Event::Scored(scored) => self.scored = Some(scored.clone()),
            Event::Curve(curve) => self.curve = Some(curve.clone()),
            Event::TurnStart(_) => (self.scored, self.has_ended) = (None, false),
            Event::TurnEnd(end) => {
                self.scored.take_if(|scored| scored.by_check);
                self.has_ended = end.reason != TurnEndReason::Aborted;
            }
            Event::WorkflowEnd(_) => self.has_ended = true,
            Event::EndSeed(_) => (self.scored, self.curve, self.has_ended) = (None, None, false),
            _ => {}
        }
    }
}

impl SessionState {
    /// The check, if the work has ended and it has yet to be run.
    pub fn due_check(&self) -> Option<&Check> {
        let Scoring { check, scored, has_ended, .. } = &self.scoring;
        let is_due = *has_ended && scored.is_none();
        check.as_ref().filter(|_| is_due && self.is_at_rest())
    }

    /// Whether nothing more will happen in it unless someone asks.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.position.phase() == Phase::Idle && (self.stopped_short() || !self.has_work())
    }
}
