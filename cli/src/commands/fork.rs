//! `dsh fork`.

use std::{
    io::{IsTerminal, Write, stderr, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::SessionOptions;
use dsh_events::{DirectoryChange, Event, InboxSplice, Queue, Record, Seq, SessionId};
use dsh_projections::SessionState;
use dsh_snapshots::{Archive, ForkSurvey, Timeline};
use dsh_store::Reader;

use crate::{
    args::{AgentFlags, EventRef, Usage},
    shell::Shell,
    warn,
};

#[derive(clap::Args)]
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
        let (parent, archive) = (shell.session(self.session.as_deref())?.read()?, shell.archive()?);
        let (at, timeline) = (self.at.locate(&parent)?, Timeline::read(&parent, &archive));
        let point =
            ForkPoint { shell, archive: &archive, parent: &parent, timeline: &timeline, at };
        point.fork(self.agent.options(shell)?, self.into.as_deref()).map(|()| 0)
    }
}

pub struct ForkPoint<'a> {
    pub shell: &'a Shell,
    pub archive: &'a Archive,
    pub parent: &'a Reader,
    pub timeline: &'a Timeline,
    pub at: Seq,
}

impl ForkPoint<'_> {
    /// Prints the new id, and tells the user what the fork will find.
    pub fn fork(&self, options: SessionOptions, into: Option<&Path>) -> Result<()> {
        let mut survey = ForkSurvey::default();
        let id = dsh_journal::fork(&self.shell.store(), self.parent, self.at, |state| {
            self.set_up(state, options, into, &mut survey)
        })?;
        writeln!(stdout(), "{id}")?;
        if let Some(loss) = self.parent.loss() {
            warn(&format!("the fork is whole, but its parent is not: {loss}"));
        }
        survey.notes.iter().for_each(|note| warn(note));
        if let Some(listing) = survey.listing() {
            let at = self.at;
            warn(&format!(
                "these files have changed since event {at}; the model is told:\n{listing}"
            ));
        }
        self.explain(&id, into);
        Ok(())
    }

    fn set_up(
        &self,
        state: &SessionState,
        mut options: SessionOptions,
        into: Option<&Path>,
        survey: &mut ForkSurvey,
    ) -> Result<Vec<Event>> {
        let (&Self { archive, timeline, at, .. }, old) = (self, &state.settings.workspace);
        // A bad option is found before a folder is made.
        let changes = options.changes(state)?;
        ensure!(
            state.family.parent.is_none() || !changes.iter().any(|it| matches!(it, Event::Permission(_))),
            Usage("a subagent has its parent's permission; give that option to \"dsh resume\" instead".into())
        );
        // The session may have left the event's folder since, and that may be someone else's by now.
        options.cwd = options.cwd.or_else(|| timeline.workspace.clone());
        let mut notes = Vec::new();
        if let Some(into) = into {
            let workspace;
            (workspace, notes) = archive.copy_at(timeline, at, old, into)?;
            options.cwd = Some(workspace);
        }
        let moved = options.cwd.as_deref().filter(|new| new != old);
        let time = Record::decode(&self.parent.get(at)?.context("the event is missing")?)?.time;
        let secrets = dsh_access::secrets(&self.shell.launch);
        *survey =
            ForkSurvey::take(archive, timeline, (state, at, time), moved.unwrap_or(old), &secrets);
        survey.notes.extend(notes);

        let mut events = options.changes(state)?;
        let below = state.settings.cwd.strip_prefix(old).ok().filter(|it| *it != Path::new(""));
        let cwd = moved.zip(below).map(|(new, below)| new.join(below)).filter(|cwd| cwd.is_dir());
        events.extend(cwd.map(|cwd| Event::WorkingDirectory(DirectoryChange { cwd })));
        events.append(&mut survey.events);
        events.extend(survey.message(moved).map(|message| {
            Event::InboxSplice(InboxSplice {
                target: Queue::NextStep,
                start: state.inbox.queue(Queue::NextStep).len(),
                removed_count: 0,
                inserted: vec![message.into()],
            })
        }));
        Ok(events)
    }

    fn explain(&self, id: &SessionId, into: Option<&Path>) {
        if stderr().is_terminal() {
            let place = into.map(|into| format!(", into {}", into.display())).unwrap_or_default();
            let (parent, at) = (self.parent.id(), self.at);
            warn(&format!(
                "forked from {parent} at event {at}{place}. Continue it with: dsh resume {id} [MESSAGE]"
            ));
        }
    }
}
