//! The files that the agent has changed in its latest turn, by whatever means and in whichever subagent.

use dsh_events::{
    Author, ChangeKind, ChangedFile, ChangedFiles, Event, Occasion, Queue, SessionEvent, Snapshot,
    Source,
};
use serde::{Deserialize, Serialize};

use crate::Projection;

/// The sender of what a parent tells its child.
pub const PARENT: &str = "parent";
/// How many files a list names.
const NAMED: usize = 100;

/// A subagent's list covers its latest task, however many turns that has taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnChanges {
    /// The files are in the order of their paths.
    files: Vec<ChangedFile>,
    /// There were more than a list names.
    more: bool,
    is_subagent: bool,
}

impl TurnChanges {
    /// What this event says that the agent or its subagents changed.
    pub fn in_event(event: &Event) -> ChangedFiles {
        match event {
            Event::Snapshot(snapshot) => own_changes(snapshot),
            Event::SubagentSettled(settled) => settled.files.clone(),
            _ => ChangedFiles::default(),
        }
    }

    pub fn listed(&self) -> ChangedFiles {
        ChangedFiles { files: self.files.clone(), more: self.more }
    }

    fn add(&mut self, file: ChangedFile) {
        use ChangeKind::*;
        match self.files.binary_search_by(|known| known.path.cmp(&file.path)) {
            Ok(place) => match (self.files[place].kind, file.kind) {
                (Added, Deleted) => drop(self.files.remove(place)),
                (Added, _) => {}
                (_, Deleted) => self.files[place].kind = Deleted,
                _ => self.files[place].kind = Modified,
            },
            Err(_) if self.files.len() == NAMED => self.more = true,
            Err(place) => self.files.insert(place, file),
        }
    }
}

fn own_changes(snapshot: &Snapshot) -> ChangedFiles {
    if matches!(snapshot.occasion, Occasion::Rewind { .. } | Occasion::Fork) {
        return ChangedFiles::default();
    }
    // What may be anyone's counts if it happened during a call. Between calls it is more likely the user's.
    let is_calls =
        matches!(snapshot.occasion, Occasion::AfterCall { .. } | Occasion::AfterCutOff { .. });
    let counts = |by| by == Author::Agent || by == Author::Unknown && is_calls;
    // A change that has a source is told by the session that made it.
    let mut own = (snapshot.changes.iter())
        .filter(|it| it.source.is_none() && counts(it.by.unwrap_or(snapshot.by)))
        .map(|it| ChangedFile { path: it.path.clone(), kind: it.kind });
    let files = own.by_ref().take(NAMED).collect();
    let more = own.next().is_some() || snapshot.unlisted > 0 && counts(snapshot.by);
    ChangedFiles { files, more }
}

impl Projection for TurnChanges {
    fn apply(&mut self, SessionEvent { event, .. }: &SessionEvent) {
        let is_task =
            |source: &Source| matches!(source, Source::Plugin { plugin } if plugin == PARENT);
        match event {
            Event::TurnStart(_) if !self.is_subagent => *self = Self::default(),
            Event::InboxSplice(splice)
                if splice.target == Queue::NextTurn
                    && splice.inserted.iter().any(|it| is_task(&it.source)) =>
            {
                *self = Self { is_subagent: true, ..Self::default() }
            }
            _ => {
                let ChangedFiles { files, more } = Self::in_event(event);
                files.into_iter().for_each(|file| self.add(file));
                self.more |= more;
            }
        }
    }
}
