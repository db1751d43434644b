//! `dsh resume`.

use anyhow::Result;

use super::headless::RunFlags;
use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Resume {
    /// The session [default: this folder's newest]
    session: Option<String>,
    /// Something to tell the agent; "-" reads it from stdin
    message: Option<String>,
    #[command(flatten)]
    run: RunFlags,
}

impl Resume {
    pub fn run(mut self, shell: &Shell) -> Result<u8> {
        // No id is "-" or has a space or a slash in it, so such a lone argument is the message.
        if self.message.is_none() {
            self.message = self.session.take_if(|given| {
                given == "-" || given.contains(|c: char| c.is_whitespace() || c == '/')
            });
        }
        let tree = shell.session(self.session.as_deref())?;
        self.run.run(shell, Some(tree.id().clone()), self.message)
    }
}
