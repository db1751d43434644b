//! `dsh rewind` and `dsh undo`: each shows what would change, and asks.

use std::io::{Write, stderr};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::seams::{RewindChange, RewindPreview};
use dsh_debugger::{Destination, compare::brief, prompts};
use dsh_events::{Author, SessionId};
use dsh_projections::printable;
use dsh_store::Tree;

use super::{ask::choose, fork::announce};
use crate::{
    args::{EVENT_HELP, EventRef},
    shell::Shell,
    warn,
};

/// How many of the agent's own changes the preview names. It names all of anyone else's.
const PREVIEWED: usize = 100;
const PROMPT_CHARS: usize = 200;

#[derive(clap::Args)]
#[command(after_help = EVENT_HELP)]
pub struct Rewind {
    /// The session [default: this folder's newest]
    session: Option<String>,
    /// The event whose files to go back to
    #[arg(long, value_name = "EVENT")]
    to: EventRef,
    /// Leave alone what someone other than the agent may have changed
    #[arg(long)]
    keep_others: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub struct Undo {
    /// The session [default: this folder's newest]
    session: Option<String>,
    /// Also take back what someone other than the agent may have changed
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
struct Consent {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Leave git's branches, HEAD and index where they are
    #[arg(long)]
    keep_branches: bool,
    /// With --yes: go ahead even if another session is at work in the folder
    #[arg(long, requires = "yes")]
    force: bool,
}

impl Rewind {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let tree = shell.session(self.session.as_deref())?;
        let destination = Destination::at(self.to.locate(&tree.read()?)?, self.keep_others);
        self.consent.go_back(shell, &tree, destination)
    }
}

impl Undo {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let tree = shell.session(self.session.as_deref())?;
        let none = || format!("session {} has no turn of yours to take back", tree.id());
        let prompt = prompts(&tree.read()?)?.pop().with_context(none)?;
        writeln!(stderr(), "Taking back \"{}\".", brief(&prompt.text, PROMPT_CHARS))?;
        let destination =
            Destination { drops_prompts: true, ..Destination::at(prompt.before, !self.all) };
        self.consent.go_back(shell, &tree, destination)
    }
}

impl Consent {
    fn go_back(&self, shell: &Shell, tree: &Tree, destination: Destination) -> Result<u8> {
        let destination = Destination { keep_branches: self.keep_branches, ..destination };
        let ask = |preview: &RewindPreview| {
            stderr().write_all(printable(&describe(preview, tree.id(), destination)).as_bytes())?;
            let offers_all = destination.drops_prompts && preview.spared > 0;
            if preview.changes.is_empty() && (self.yes || !offers_all) {
                return Ok(());
            }
            ensure!(
                !self.yes || self.force || preview.at_work.is_empty(),
                "nothing was changed, since another session is at work in the folder; wait for it, or add --force"
            );
            match if self.yes {
                Some('y')
            } else {
                choose(if offers_all { "[y/a/N]" } else { "[y/N]" })?
            } {
                Some('y') => Ok(()),
                Some('a') if offers_all => bail!(WantsAll),
                _ => bail!("nothing was changed; answer y, or give --yes, to go ahead"),
            }
        };
        match shell.home()?.rewind(tree, destination, ask, warn) {
            Err(error) if error.is::<WantsAll>() => {
                self.go_back(shell, tree, Destination { keep_others: false, ..destination })
            }
            forked => announce(&forked?, tree.id(), destination.to, None),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the plan is to hold other people's changes too")]
struct WantsAll;

fn describe(preview: &RewindPreview, id: &SessionId, destination: Destination) -> String {
    let (RewindPreview { workspace, changes, notes, .. }, to) = (preview, destination.to);
    let workspace = workspace.display();
    let mut text = match changes.len() {
        0 if notes.is_empty() => format!(
            "No file in {workspace} has to change to be as it was at event {to} of session {id}.\n"
        ),
        0 => format!("Going back to event {to} of session {id} changes no file in {workspace}.\n"),
        _ => format!("Going back to event {to} of session {id} in {workspace} will:\n"),
    };
    let (own, others): (Vec<_>, Vec<_>) = changes.iter().partition(|it| it.author == Author::Agent);
    let line = |change: &RewindChange| {
        let (name, action) = (change.path.replace('\n', "␊"), change.action);
        let mark = if change.author == Author::Agent { ' ' } else { '!' };
        let remark = change.remark().map(|remark| format!("  ({remark})")).unwrap_or_default();
        format!("{mark} {action:10} {name}{remark}\n")
    };
    text.extend(own.iter().copied().take(PREVIEWED).map(line));
    if own.len() > PREVIEWED {
        text += &format!("  and undo {} more of the agent's changes\n", own.len() - PREVIEWED);
    }
    text.extend(others.iter().copied().map(line));
    if !others.is_empty() {
        let option = if destination.drops_prompts { "leaving out --all" } else { "--keep-others" };
        text +=
            &format!("Lines marked ! may not be the agent's work; {option} leaves those alone.\n");
    }
    if changes.iter().any(|change| change.action == RewindChange::MOVE_BACK) {
        text += "The commits stay in git's reflog; --keep-branches moves nothing in git.\n";
    }
    text.extend(notes.iter().map(|note| format!("Note: {note}.\n")));
    if destination.drops_prompts && preview.spared > 0 {
        // Without the id, it would go on to the fork, and take back the turn before.
        text += &format!("To take those back too, answer a, or run: dsh undo {id} --all\n");
    }
    text
}
