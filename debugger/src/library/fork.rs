//! Forks a session: its journal, and what the fork is to know of its files.

use std::{path::Path, sync::OnceLock, thread};

use anyhow::{Context, Result, ensure};
use dsh_actors::{SessionOptions, seams::Forked};
use dsh_events::{
    DirectoryChange, Event, InboxSplice, Message, Queue, Record, Seq, Source, UndoPoint,
};
use dsh_projections::SessionState;
use dsh_snapshots::{ForkSurvey, Timeline, finish_copy};
use dsh_store::Reader;

use super::Home;
use crate::Misuse;

pub struct ForkPoint<'a> {
    pub home: &'a Home,
    pub parent: &'a Reader,
    /// It is asked for only once the journal is copied, so it can be read meanwhile.
    pub timeline: &'a dyn Fn() -> &'a Timeline,
    pub at: Seq,
    /// The user's messages that were waiting at that event are taken out of the fork's inbox.
    pub drops_prompts: bool,
    /// A rewind that makes the fork says here how to undo it.
    pub undo: Option<UndoPoint>,
}

impl Home {
    pub fn fork(
        &self,
        parent: &Reader,
        at: Seq,
        options: SessionOptions,
        into: Option<&Path>,
    ) -> Result<Forked> {
        let (timeline, read) = (&OnceLock::new(), || Timeline::read(parent, &self.archive));
        thread::scope(|scope| {
            scope.spawn(|| timeline.get_or_init(read));
            let timeline = &|| timeline.get_or_init(read);
            ForkPoint { home: self, parent, timeline, at, drops_prompts: false, undo: None }
                .fork(options, into)
        })
    }
}

impl ForkPoint<'_> {
    pub fn fork(&self, options: SessionOptions, into: Option<&Path>) -> Result<Forked> {
        let (mut survey, at) = (ForkSurvey::default(), self.at);
        let id =
            dsh_journal::fork(&self.home.store, self.parent, at, self.undo.clone(), |state| {
                self.set_up(state, options, into, &mut survey)
            })?;
        into.inspect(|into| finish_copy(into));
        let loss = self
            .parent
            .loss()
            .map(|loss| format!("the fork is whole, but its parent is not: {loss}"));
        let changed = survey.listing().map(|listing| {
            format!("these files have changed since event {at}; the model is told:\n{listing}")
        });
        Ok(Forked { id, notes: loss.into_iter().chain(survey.notes).chain(changed).collect() })
    }

    fn set_up(
        &self,
        state: &SessionState,
        mut options: SessionOptions,
        into: Option<&Path>,
        survey: &mut ForkSurvey,
    ) -> Result<Vec<Event>> {
        let (&Self { home, timeline, at, .. }, old) = (self, &state.settings.workspace);
        let timeline = timeline();
        let archive = &home.on(&timeline.machine)?.archive;
        ensure!(
            options.machine.as_ref().is_none_or(|machine| *machine == timeline.machine),
            Misuse("a fork starts on its parent's machine; give --remote and --cwd to \"dsh resume\" to move it".into())
        );
        options.machine = timeline.workspace.as_ref().map(|_| timeline.machine.clone());
        options.cwd = options.cwd.map(|cwd| archive.find_folder(cwd)).transpose()?;
        // A bad option is found before a folder is made.
        let changes = options.changes(state)?;
        ensure!(
            state.family.parent.is_none() || !changes.iter().any(|it| matches!(it, Event::Permission(_))),
            Misuse("a subagent has its parent's permission; give that option to \"dsh resume\" instead".into())
        );
        // Without a folder of its own, the fork of another home's run has its files there too.
        let is_unplaced = into.is_none() && options.cwd.is_none() && home.store.bucket().is_some();
        let away = is_unplaced.then(|| home.away(self.parent)).transpose()?.flatten();
        // The session may have left the event's folder since, and that may be someone else's by now.
        options.cwd = options.cwd.or_else(|| timeline.workspace.clone());
        let mut notes = Vec::new();
        if let Some(into) = into {
            let workspace;
            (workspace, notes) =
                archive.copy_at(timeline, at, timeline.folder_of(&state.settings), into)?;
            options.cwd = Some(workspace);
        }
        let moved = options.cwd.as_deref().filter(|new| new != old);
        let time = Record::decode(&self.parent.get(at)?.context("the event is missing")?)?.time;
        let secrets = dsh_access::secrets(&home.launch);
        if away.is_none() {
            *survey = ForkSurvey::take(
                archive,
                timeline,
                (state, at, time),
                moved.unwrap_or(old),
                &secrets,
            );
        }
        survey.notes.extend(notes);

        let mut events = options.changes(state)?;
        let below = state.settings.cwd.strip_prefix(old).ok().filter(|it| *it != Path::new(""));
        let cwd = moved
            .zip(below)
            .map(|(new, below)| new.join(below))
            .filter(|cwd| archive.find_folder(cwd.clone()).is_ok());
        events.extend(cwd.map(|cwd| Event::WorkingDirectory(DirectoryChange { cwd })));
        events.append(&mut survey.events);
        events.extend(away.filter(|_| state.family.parent.is_none()).map(Event::Arrival));
        events.extend(survey.message(moved).map(|message| for_next_step(state, message)));
        if self.drops_prompts {
            events.extend(
                [Queue::NextTurn, Queue::NextStep]
                    .into_iter()
                    .flat_map(|it| withdrawals(state, it)),
            );
        }
        Ok(events)
    }
}

/// Makes the event that queues a message for the next step of a session that is not running.
pub fn for_next_step(state: &SessionState, message: Message) -> Event {
    let (target, inserted) = (Queue::NextStep, vec![message.into()]);
    let start = state.inbox.queue(target).len();
    Event::InboxSplice(InboxSplice { target, start, removed_count: 0, inserted })
}

/// Makes the events that take the user's messages out of a queue, the last message first.
fn withdrawals(state: &SessionState, target: Queue) -> impl Iterator<Item = Event> {
    let waiting = state.inbox.queue(target).iter().enumerate().rev();
    waiting.filter(|(_, message)| message.source == Source::User).map(move |(start, _)| {
        Event::InboxSplice(InboxSplice { target, start, removed_count: 1, inserted: Vec::new() })
    })
}
