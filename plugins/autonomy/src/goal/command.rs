//! The command `/goal`, by which a person sets, shows and changes the goal.

use anyhow::Result;
use dsh_actors::seams::{CommandCall, CommandOutput};

use super::{Change, describe};

pub fn run(CommandCall { session, args }: &CommandCall) -> Result<CommandOutput> {
    crate::only_at_the_top(session, "a goal")?;
    let (change, prompt) = match (args.as_str(), args.split_once(char::is_whitespace)) {
        ("", _) => return Ok(CommandOutput::text(session.read(|state| describe(&state.goal)))),
        ("pause", _) => (Change::Pause, None),
        ("clear", _) => (Change::Clear, None),
        ("resume", _) => (Change::Resume, Some("Go on with the goal.".into())),
        // With no goal to edit, the word is just how the objective begins.
        (_, Some(("edit", objective))) if session.read(|state| state.goal.goal.is_some()) => {
            (Change::Edit { objective: Some(objective.into()), rounds: None }, None)
        }
        _ => (Change::Create { objective: args.clone(), rounds: None }, Some(args.clone())),
    };
    let text = change.apply(session, None)?;
    Ok(CommandOutput { text: if prompt.is_some() { String::new() } else { text }, prompt })
}
