//! What the loop must do next. A new turn, a resume, a restarted actor and a fork all ask this.

use dsh_events::{
    Event, Finish, OpenCall, Phase, Queue, SessionEvent, Step, TurnEnd, TurnEndReason,
};
use serde::{Deserialize, Serialize};

use crate::{Projection, SessionState};

#[derive(Clone, Debug, PartialEq)]
pub enum Owed {
    Nothing,
    StartTurn(u32),
    StartStep(Step),
    /// Ask the model, for the first time or again.
    Request(Step),
    /// Get a result for each of these calls, in this order.
    Calls(Step, Vec<OpenCall>),
    EndStep(Step),
    EndTurn(TurnEnd),
}

/// How the latest answer and the latest turn ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Why the latest step's answer ended, once there is one.
    pub finish: Option<Finish>,
    /// Whether that answer made no calls, and nothing has been said since.
    concluded: bool,
    /// Why the latest turn ended, once it has.
    pub turn_end: Option<TurnEndReason>,
    /// The text of the latest turn's latest answer that had any.
    pub answer: String,
    /// How many answers in a row, up to the latest, hit the output limit or held only reasoning.
    pub unfinished: u32,
    cut_mid_text: bool,
}

impl Projection for Progress {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::TurnStart(_) => *self = Self::default(),
            Event::StepStart(_) => (self.finish, self.concluded) = (None, false),
            Event::UserMessage(_) => self.concluded = false,
            Event::AssistantMessage(answer) => {
                (self.finish, self.concluded) =
                    (Some(answer.finish), answer.message.calls().next().is_none());
                let text = answer.message.text();
                let silent = text.trim().is_empty();
                // An answer that was cut off goes on in the next one.
                match (self.cut_mid_text, silent) {
                    (true, _) => self.answer += &text,
                    (false, false) => self.answer = text,
                    (false, true) => {}
                }
                let cut = answer.finish == Finish::MaxTokens;
                self.cut_mid_text = cut && (self.cut_mid_text || !silent);
                let mute = silent && answer.finish == Finish::Stop && self.concluded;
                self.unfinished = if cut || mute { self.unfinished + 1 } else { 0 };
            }
            Event::AttemptsEnd(end) if !end.abandoned => {
                (self.concluded, self.answer) = (true, end.text.clone())
            }
            Event::TurnEnd(end) => self.turn_end = Some(end.reason.clone()),
            _ => {}
        }
    }
}

impl SessionState {
    pub fn owed(&self) -> Owed {
        let at @ Step { turn, step } = self.position.at();
        let waiting = |queue| !self.inbox.queue(queue).is_empty();
        let calls = self.position.open_calls();
        match self.position.phase() {
            Phase::Idle if waiting(Queue::NextTurn) => Owed::StartTurn(turn + 1),
            Phase::Idle => Owed::Nothing,
            Phase::BetweenSteps if self.progress.concluded && !waiting(Queue::NextStep) => {
                let cut_off = self.progress.finish == Some(Finish::MaxTokens);
                let reason =
                    if cut_off { TurnEndReason::MaxTokens } else { TurnEndReason::Completed };
                Owed::EndTurn(TurnEnd { turn, reason })
            }
            Phase::BetweenSteps => Owed::StartStep(Step { turn, step: step + 1 }),
            Phase::Asking => Owed::Request(at),
            Phase::Answered if calls.is_empty() => Owed::EndStep(at),
            Phase::Answered => Owed::Calls(at, calls.iter().cloned().collect()),
        }
    }

    /// Whether the latest turn was ended, by a cancel or a failure, before the model had finished.
    pub fn stopped_short(&self) -> bool {
        self.progress.turn_end.is_some() && !self.progress.concluded
    }
}
