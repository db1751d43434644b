//! The ways in which a goal can change, whoever asks.

use dsh_actors::{Session, tool::ToolError};
use dsh_events::{CallId, Event, Goal, GoalChange, GoalPhase, ToolCode};
use dsh_projections::SessionState;

use crate::checked_text;

const DEFAULT_ROUNDS: u32 = 256;

pub enum Change {
    Create { objective: String, rounds: Option<u32> },
    Edit { objective: Option<String>, rounds: Option<u32> },
    Pause,
    Resume,
    Complete,
    Block(String),
    Clear,
}

impl Change {
    /// Returns the goal as it then is, in words.
    pub fn apply(self, session: &Session, call_id: Option<CallId>) -> Result<String, ToolError> {
        let goal = session.read(|state| self.outcome(state))?;
        session.append(Event::GoalChange(GoalChange { goal, call_id }))?;
        super::withdraw_stale_round(session)?;
        Ok(session.read(|state| super::describe(&state.goal)))
    }

    fn outcome(self, state: &SessionState) -> Result<Option<Goal>, ToolError> {
        let refuse = |why: &str| Err(ToolError::new(ToolCode::GOAL_STATE, why));
        let open = state.goal.goal.clone().filter(|goal| goal.phase != GoalPhase::Complete);
        let next = open.map(|goal| Goal { revision: goal.revision + 1, ..goal });
        Ok(Some(match (self, next) {
            (Self::Clear, _) => return Ok(None),
            (Self::Create { .. }, Some(_)) => {
                return refuse("there is a goal already; edit, complete or clear that one");
            }
            (Self::Create { objective, rounds }, None) => Goal {
                id: format!("goal-{}", state.position.next_seq()).into(),
                revision: 1,
                objective: checked_text("objective", &objective)?,
                phase: GoalPhase::Active,
                blocked_reason: None,
                max_goal_rounds: rounds.unwrap_or(DEFAULT_ROUNDS),
            },
            (_, None) => return refuse("there is no open goal"),
            (Self::Edit { objective, rounds }, Some(goal)) => Goal {
                objective: checked_text(
                    "objective",
                    objective.as_ref().unwrap_or(&goal.objective),
                )?,
                max_goal_rounds: rounds.unwrap_or(goal.max_goal_rounds),
                ..goal
            },
            (Self::Pause, Some(goal)) => Goal { phase: GoalPhase::Paused, ..goal },
            (Self::Resume, Some(goal)) => {
                let (used, most) = (state.goal.rounds_started, goal.max_goal_rounds);
                let max_goal_rounds = if used < most {
                    most
                } else {
                    used.saturating_add(most.clamp(1, DEFAULT_ROUNDS))
                };
                Goal { phase: GoalPhase::Active, blocked_reason: None, max_goal_rounds, ..goal }
            }
            (Self::Complete, Some(goal)) => {
                Goal { phase: GoalPhase::Complete, blocked_reason: None, ..goal }
            }
            (Self::Block(reason), Some(goal)) => Goal {
                phase: GoalPhase::Blocked,
                blocked_reason: Some(checked_text("blocked_reason", &reason)?),
                ..goal
            },
        }))
    }
}
