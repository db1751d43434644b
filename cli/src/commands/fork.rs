//! `dsh fork`.

use std::{
    io::{IsTerminal, Write, stderr, stdout},
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_actors::seams::Forked;
use dsh_events::{Seq, SessionId};

use crate::{
    args::{AgentFlags, EVENT_HELP, EventRef},
    shell::Shell,
    warn,
};

#[derive(clap::Args)]
#[command(after_help = EVENT_HELP)]
pub struct Fork {
    /// The session [default: this folder's newest]
    session: Option<String>,
    /// The last event to keep, which may be in the middle of a step
    #[arg(long, value_name = "EVENT")]
    at: EventRef,
    /// Give the fork this new or empty folder, with the files as they were
    #[arg(long, value_name = "DIR", conflicts_with = "cwd")]
    into: Option<PathBuf>,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Fork {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let parent = shell.session(self.session.as_deref())?.read()?;
        let (at, into) = (self.at.locate(&parent)?, self.into.as_deref());
        let forked = shell.home()?.fork(&parent, at, self.agent.options(shell)?, into)?;
        announce(&forked, parent.id(), at, into)
    }
}

/// Prints the new id, and tells the user what the fork will find.
pub fn announce(
    Forked { id, notes }: &Forked,
    parent: &SessionId,
    at: Seq,
    into: Option<&Path>,
) -> Result<u8> {
    writeln!(stdout(), "{id}")?;
    notes.iter().for_each(|note| warn(note));
    if stderr().is_terminal() {
        let place = into.map(|into| format!(", into {}", into.display())).unwrap_or_default();
        warn(&format!(
            "forked from {parent} at event {at}{place}. Continue it with: dsh resume {id} [MESSAGE]"
        ));
    }
    Ok(0)
}
