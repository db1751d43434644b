//! `create_goal`, `get_goal` and `update_goal`.

use dsh_actors::tool::{Invocation, Outcome, Output, Tool, ToolError};
use dsh_events::{Effects, GoalId, ToolCode};
use dsh_projections::GoalState;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Change, describe};

/// A model gives up too easily on a first try.
const ROUNDS_BEFORE_BLOCKED: u32 = 3;

pub struct CreateGoal;
pub struct GetGoal;
pub struct UpdateGoal;

/// For long work that the user wants carried on unattended: you get a new round after each turn until you complete the goal.
#[derive(Deserialize, JsonSchema)]
pub struct CreateArgs {
    objective: String,
    /// Default 256
    max_goal_rounds: Option<u32>,
}

/// Show the goal, its revision and its rounds.
#[derive(Deserialize, JsonSchema)]
pub struct GetArgs {}

/// Change the goal. edit, pause and resume only when the user asks; blocked needs a reason.
#[derive(Deserialize, JsonSchema)]
pub struct UpdateArgs {
    goal_id: GoalId,
    revision: u32,
    action: Action,
    objective: Option<String>,
    max_goal_rounds: Option<u32>,
    blocked_reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Edit,
    Pause,
    Resume,
    Complete,
    Blocked,
}

impl Tool for CreateGoal {
    type Args = CreateArgs;
    const NAME: &str = "create_goal";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: CreateArgs, call: &Invocation) -> Outcome {
        change_once(call, |state| {
            require_request(state)?;
            Ok(Change::Create { objective: args.objective, rounds: args.max_goal_rounds })
        })
    }
}

impl Tool for GetGoal {
    type Args = GetArgs;
    const NAME: &str = "get_goal";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, _: GetArgs, call: &Invocation) -> Outcome {
        Ok(Output::text(call.session.read(|state| describe(&state.goal))))
    }
}

impl Tool for UpdateGoal {
    type Args = UpdateArgs;
    const NAME: &str = "update_goal";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: UpdateArgs, call: &Invocation) -> Outcome {
        let output = change_once(call, |state| {
            if state
                .goal
                .as_ref()
                .is_none_or(|goal| goal.id != args.goal_id || goal.revision != args.revision)
            {
                return Err(ToolError::new(
                    "GOAL_STALE",
                    format!("that is not the goal as it now is. {}", describe(state)),
                ));
            }
            match args.action {
                Action::Edit => require_request(state).map(|()| Change::Edit {
                    objective: args.objective,
                    rounds: args.max_goal_rounds,
                }),
                Action::Pause => require_request(state).map(|()| Change::Pause),
                Action::Resume => require_request(state).map(|()| Change::Resume),
                Action::Complete => Ok(Change::Complete),
                Action::Blocked
                    if !state.on_request && state.rounds_started < ROUNDS_BEFORE_BLOCKED =>
                {
                    Err(ToolError::new(
                        ToolCode::GOAL_STATE,
                        format!(
                            "try other ways first: a goal can be blocked from round {ROUNDS_BEFORE_BLOCKED} on"
                        ),
                    ))
                }
                Action::Blocked => Ok(Change::Block(args.blocked_reason.unwrap_or_default())),
            }
        })?;
        if let Some(reason) =
            call.session.read(|state| state.goal.goal.as_ref()?.blocked_reason.clone())
        {
            call.session.notify(format!("the goal is blocked: {reason}"))?;
        }
        Ok(output)
    }
}

/// A call that made its change before a crash only reports it.
fn change_once(
    call: &Invocation,
    decide: impl FnOnce(&GoalState) -> Result<Change, ToolError>,
) -> Outcome {
    crate::only_at_the_top(&call.session, "a goal")?;
    let state = call.session.read(|state| state.goal.clone());
    if state.changed_by.as_ref() == Some(&call.call_id) {
        return Ok(Output::text(describe(&state)));
    }
    decide(&state)?.apply(&call.session, Some(call.call_id.clone())).map(Output::text)
}

/// An agent must not give itself more work, or more rounds.
fn require_request(state: &GoalState) -> Result<(), ToolError> {
    if state.on_request {
        Ok(())
    } else {
        Err(ToolError::new(
            "GOAL_NEEDS_USER",
            "only a request from the user allows this, and this turn is not one",
        ))
    }
}
