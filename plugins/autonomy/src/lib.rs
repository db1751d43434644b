//! What keeps a session going unprompted, and what stops it: goals, schedules and the budget.

mod budget;
mod goal;
mod schedule;

use dsh_actors::{Plugin, Session, tool::ToolError};
use dsh_events::ToolCode;

pub fn plugins() -> Vec<Plugin> {
    vec![budget::plugin(), goal::plugin(), schedule::plugin()]
}

fn only_at_the_top(session: &Session, what: &str) -> Result<(), ToolError> {
    if session.id().is_root() {
        Ok(())
    } else {
        Err(ToolError::new(ToolCode::DELEGATED_CALLER, format!("a subagent cannot have {what}")))
    }
}

/// The most bytes in an objective or a scheduled prompt, both of which outlive every compaction.
const LONGEST_TEXT: usize = 16_384;

fn checked_text(name: &str, text: &str) -> Result<String, ToolError> {
    match text.trim() {
        "" => Err(ToolError::invalid_arguments(format!("the {name} is blank"))),
        text if text.len() > LONGEST_TEXT => Err(ToolError::invalid_arguments(format!(
            "the {name} is over {LONGEST_TEXT} bytes; put the details in a file"
        ))),
        text => Ok(text.into()),
    }
}
