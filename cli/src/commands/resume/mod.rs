//! `dsh resume`.

mod all;

use anyhow::{Result, anyhow, ensure};
use dsh_actors::id_for;
use dsh_store::StoreError;

use super::headless::RunFlags;
use crate::{args::Misuse, shell::Shell};

/// Before a message, a shorter start of an id is more likely the message's first word.
const SHORTEST_PREFIX: usize = 4;

#[derive(clap::Args)]
pub struct Resume {
    /// The session [default: this folder's newest]
    session: Option<String>,
    /// Something to tell the agent; "-" reads it from stdin
    message: Vec<String>,
    /// Pick up every --durable run that was cut off, in any folder
    #[arg(long, conflicts_with_all = ["session", "message"])]
    all: bool,
    #[command(flatten)]
    run: RunFlags,
}

impl Resume {
    pub fn run(mut self, shell: &Shell) -> Result<u8> {
        if self.all {
            let usage = "with --all each session keeps its own settings; to change them, resume it by its id";
            ensure!(self.run == RunFlags::default(), Misuse(usage.into()));
            return all::run(shell);
        }
        // No id is "-" or has a space, a slash or a letter beyond ASCII, so such an argument is the message, unless it is a name.
        let start = self.session.take_if(|given| {
            let is_foreign = |c: char| c.is_alphabetic() && !c.is_ascii();
            let is_text = given.contains(|c: char| c.is_whitespace() || c == '/' || is_foreign(c));
            given == "-" || is_text && shell.store().tree(&id_for(given)).is_err()
        });
        let message = start.into_iter().chain(self.message).reduce(|text, word| text + " " + &word);
        let tree = shell.session(self.session.as_deref()).and_then(|tree| match &self.session {
            Some(word)
                if message.is_some()
                    && word.len() < SHORTEST_PREFIX
                    && word != tree.id().as_str() =>
            {
                Err(StoreError::NoSession(word.as_str().into()).into())
            }
            _ => Ok(tree),
        });
        let tree = tree.map_err(|error| {
            match error.downcast_ref::<StoreError>() {
                Some(StoreError::NoSession(_)) => {
                    anyhow!("{error}. A message goes after the session's id or, if it has several words, in quotes")
                }
                _ => error,
            }
        })?;
        shell.warn_of_flags_left_out(&tree);
        let session = Some(tree.id().clone());
        match message.as_deref() != Some("-") && self.run.is_interactive(shell)? {
            true => self.run.open(shell, session, message),
            false => self.run.run(shell, session, message),
        }
    }
}
