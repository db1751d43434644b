//! `dsh rewind`: previews, asks, saves the files as they are, restores them, and forks.

use std::io::{IsTerminal, Write, stderr, stdin};

use anyhow::{Result, ensure};
use dsh_actors::SessionOptions;
use dsh_events::{Author, ChangeKind, Event, Seq};
use dsh_journal::Amendment;
use dsh_projections::printable;
use dsh_snapshots::{Archive, Rewind as Plan, Timeline, changes};

use super::fork::ForkPoint;
use crate::{args::EventRef, shell::Shell, warn};

/// How many of the agent's own changes the preview names. It names all of anyone else's.
const PREVIEWED: usize = 100;

#[derive(clap::Args)]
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
        let (tree, archive) = (shell.session(self.session.as_deref())?, shell.archive()?);
        // Held throughout, so that the agent cannot be at work while its files are changed.
        let mut session = Amendment::open(tree.clone())?;
        let timeline = Timeline::read(&session.reader, &archive);
        let restored = self.restore(shell, &archive, &timeline, &mut session);
        session.close()?;
        let (at, parent) = (restored?, tree.read()?);
        let point =
            ForkPoint { shell, archive: &archive, parent: &parent, timeline: &timeline, at };
        point.fork(SessionOptions::default(), None).map(|()| 0)
    }

    /// Returns the event that the files are now as of.
    fn restore(
        &self,
        shell: &Shell,
        archive: &Archive,
        timeline: &Timeline,
        session: &mut Amendment,
    ) -> Result<Seq> {
        let (id, to) = (session.reader.id().clone(), self.to.locate(&session.reader)?);
        let secrets = dsh_access::secrets(&shell.launch);
        let Some(mut plan) = Plan::plan(archive, timeline, (&id, &session.state), to, &secrets)?
        else {
            warn(&format!("session {id} has no snapshot, so only the conversation goes back"));
            return Ok(to);
        };
        if self.keep_others {
            plan.spare_others();
        }
        let count = preview(&plan, to, &session.state.settings.workspace.to_string_lossy())?;
        if count == 0 {
            return Ok(to);
        }
        ensure!(
            self.yes || confirm()?,
            "nothing was changed; answer y, or give --yes, to go ahead"
        );
        let undo = plan.saved_at.unwrap_or(session.state.position.next_seq());
        if plan.saved_at.is_none() {
            session.append(Event::Snapshot(Box::new(plan.save())))?;
        }
        warn(&format!(
            "the files as they were just now are saved. To undo: dsh rewind {id} --to {undo}"
        ));
        let failures = plan.apply(archive)?;
        ensure!(
            failures.is_empty(),
            "some files were not restored; put that right and run this again:\n  {}",
            failures.join("\n  ")
        );
        Ok(to)
    }
}

/// Returns how many paths would change.
fn preview(plan: &Plan, to: Seq, workspace: &str) -> Result<usize> {
    let due: Vec<_> = changes(&plan.differences).filter(|it| it.is_restorable()).collect();
    let mut text = match due.len() {
        0 => format!("No file in {workspace} has to change to be as it was at event {to}.\n"),
        _ => format!("Going back to event {to} in {workspace} will:\n"),
    };
    let (own, others): (Vec<_>, Vec<_>) =
        due.iter().partition(|it| plan.author(it) == Author::Agent);
    let line = |it: &&&dsh_snapshots::Difference| {
        let action = match it.kind() {
            ChangeKind::Added => "bring back",
            ChangeKind::Modified => "revert",
            ChangeKind::Deleted => "delete",
        };
        let (name, author) = (it.name().replace('\n', "␊"), plan.author(it));
        match author {
            Author::Agent => format!("  {action:10} {name}\n"),
            _ => format!("! {action:10} {name}  (changed {author})\n"),
        }
    };
    text.extend(own.iter().take(PREVIEWED).map(line));
    if own.len() > PREVIEWED {
        text += &format!("  and undo {} more of the agent's changes\n", own.len() - PREVIEWED);
    }
    text.extend(others.iter().map(line));
    if !others.is_empty() {
        text +=
            "Lines marked ! may not be the agent's work; --keep-others leaves those files alone.\n";
    }
    text.extend(plan.notes.iter().map(|note| format!("Note: {note}.\n")));
    stderr().write_all(printable(&text).as_bytes())?;
    Ok(due.len())
}

fn confirm() -> Result<bool> {
    write!(stderr(), "Go ahead? [y/N] {}", if stdin().is_terminal() { "" } else { "\n" })?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&&*answer.trim().to_lowercase()))
}
