//! A whole tree, read into memory.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::Result;
use dsh_events::{Event, Member, SessionEvent};
use dsh_store::Reader;

use crate::sharing::trust;

pub struct Run {
    /// The events are in the order of their appends. Chunks are left out, and an import's changes
    /// are undone.
    pub events: Vec<(Member, SessionEvent)>,
}

impl Run {
    pub fn read(reader: &Reader) -> Result<Self> {
        let mut events = Vec::new();
        for (member, run) in reader.runs()? {
            dsh_journal::scan(&reader.relative(member)?, run, |mut event, _| {
                if !matches!(event.event, Event::AssistantChunks(_)) {
                    event.event = trust::as_recorded(event.event);
                    events.push((member, event));
                }
                Ok(())
            })?;
        }
        Ok(Self { events })
    }

    pub fn of(&self, member: Member) -> impl Iterator<Item = &SessionEvent> {
        self.events.iter().filter(move |(own, _)| *own == member).map(|(_, event)| event)
    }

    pub fn members(&self) -> BTreeSet<Member> {
        self.events.iter().map(|(member, _)| *member).collect()
    }

    /// Every folder that one of its sessions has had as its workspace.
    pub fn workspaces(&self) -> impl Iterator<Item = (Member, PathBuf)> {
        self.events.iter().filter_map(|(member, event)| match &event.event {
            Event::SessionStart(start) => Some((*member, start.cwd.clone())),
            Event::WorkspaceMove(moved) => Some((*member, moved.cwd.clone())),
            _ => None,
        })
    }
}
