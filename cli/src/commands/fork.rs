//! `dsh fork`.

use std::io::{IsTerminal, Write, stderr, stdout};

use anyhow::Result;

use crate::{
    args::{AgentFlags, EventRef},
    shell::Shell,
};

#[derive(clap::Args)]
pub struct Fork {
    /// The session [default: this folder's newest]
    session: Option<String>,
    /// The last event to keep, which may be in the middle of a step
    #[arg(long, value_name = "EVENT")]
    at: EventRef,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Fork {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let parent = shell.session(self.session.as_deref())?.read()?;
        let (at, options) = (self.at.locate(&parent)?, self.agent.options()?);
        let id = dsh_journal::fork(&shell.store(), &parent, at, |state| options.changes(state))?;
        writeln!(stdout(), "{id}")?;
        if stderr().is_terminal() {
            writeln!(
                stderr(),
                "Forked from {} at event {at}. Continue it with: dsh resume {id} [MESSAGE]",
                parent.id()
            )?;
        }
        Ok(0)
    }
}
