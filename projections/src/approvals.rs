//! What the user is being asked, and what they have allowed for the session.

use dsh_events::{Allowance, ApprovalAsked, CallId, Decision, Event, QuestionAsked, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Approvals {
    /// The approvals that have been asked for, and not decided.
    pub open: Vec<ApprovalAsked>,
    pub questions: Vec<QuestionAsked>,
    /// The approvals that were given for calls that have no result yet.
    pub allowed: Vec<ApprovalAsked>,
    pub for_session: Vec<Allowance>,
}

impl Approvals {
    /// Whether a call is waiting for the user.
    pub fn waiting(&self) -> bool {
        !self.open.is_empty() || !self.questions.is_empty()
    }

    fn close(&mut self, call: &CallId) {
        self.open.retain(|asked| asked.call_id != *call);
        self.questions.retain(|asked| asked.call_id != *call);
    }
}

impl Projection for Approvals {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            // Asking again after a crash takes the place of what was open.
            Event::ApprovalAsked(asked) => {
                self.close(&asked.call_id);
                self.open.push(asked.clone());
            }
            Event::QuestionAsked(asked) => {
                self.close(&asked.call_id);
                self.questions.push(asked.clone());
            }
            Event::ApprovalDecided(decided) => {
                let closed = self.open.extract_if(.., |asked| asked.id == decided.id);
                self.allowed.extend(closed.filter(|_| decided.outcome.allows()));
                if decided.outcome == Decision::AllowedForSession {
                    self.for_session.extend(decided.allowance.clone());
                }
            }
            Event::ScriptAnswer(answer) => {
                self.questions.retain(|it| Some(&it.call_id) != answer.question.as_ref())
            }
            // A crash may have left a question open that belonged to no call.
            Event::TurnStart(_) | Event::TurnEnd(_) => self.questions.clear(),
            // Once a call starts, any question that a hook put about it has been answered.
            Event::ToolStart(start) => self.questions.retain(|it| it.call_id != start.call_id),
            Event::ToolResult(result) => {
                if let Some(call) = &result.message.tool_call_id {
                    self.close(call);
                    self.allowed.retain(|asked| asked.call_id != *call);
                }
            }
            _ => {}
        }
    }
}
