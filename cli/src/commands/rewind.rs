//! `dsh rewind`: shows what would change, and asks.

use std::io::{Write, stderr};

use anyhow::{Result, ensure};
use dsh_actors::seams::{RewindChange, RewindPreview};
use dsh_events::{Author, Seq, SessionId};
use dsh_projections::printable;

use super::{ask::confirm, fork::announce};
use crate::{
    args::{EVENT_HELP, EventRef},
    library::Destination,
    shell::Shell,
    warn,
};

/// How many of the agent's own changes the preview names. It names all of anyone else's.
const PREVIEWED: usize = 100;

#[derive(clap::Args)]
#[command(after_help = EVENT_HELP)]
pub struct Rewind {
    /// The session [default: this folder's newest]
    session: Option<String>,
    /// The event whose files to go back to
    #[arg(long, value_name = "EVENT")]
    to: EventRef,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Leave alone the files that someone other than the agent may have changed
    #[arg(long)]
    keep_others: bool,
}

impl Rewind {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let tree = shell.session(self.session.as_deref())?;
        let to = self.to.locate(&tree.read()?)?;
        let ask = |preview: &RewindPreview| {
            stderr().write_all(printable(&describe(preview, tree.id(), to)).as_bytes())?;
            ensure!(
                preview.changes.is_empty() || self.yes || confirm()?,
                "nothing was changed; answer y, or give --yes, to go ahead"
            );
            Ok(())
        };
        let destination = Destination { to, keep_others: self.keep_others };
        announce(&shell.home()?.rewind(&tree, destination, ask, warn)?, tree.id(), to, None)
    }
}

fn describe(
    RewindPreview { workspace, changes, notes, .. }: &RewindPreview,
    id: &SessionId,
    to: Seq,
) -> String {
    let workspace = workspace.display();
    let mut text = match changes.len() {
        0 => format!(
            "No file in {workspace} has to change to be as it was at event {to} of session {id}.\n"
        ),
        _ => format!("Going back to event {to} of session {id} in {workspace} will:\n"),
    };
    let (own, others): (Vec<_>, Vec<_>) = changes.iter().partition(|it| it.author == Author::Agent);
    let line = |RewindChange { path, action, author }: &RewindChange| {
        let name = path.replace('\n', "␊");
        match author {
            Author::Agent => format!("  {action:10} {name}\n"),
            _ => format!("! {action:10} {name}  (changed {author})\n"),
        }
    };
    text.extend(own.iter().copied().take(PREVIEWED).map(line));
    if own.len() > PREVIEWED {
        text += &format!("  and undo {} more of the agent's changes\n", own.len() - PREVIEWED);
    }
    text.extend(others.iter().copied().map(line));
    if !others.is_empty() {
        text +=
            "Lines marked ! may not be the agent's work; --keep-others leaves those files alone.\n";
    }
    text.extend(notes.iter().map(|note| format!("Note: {note}.\n")));
    text
}
