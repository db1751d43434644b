//! A stored session, as front ends read it.

use std::{ops::Range, sync::Arc};

use anyhow::{Result, anyhow};
use dsh_actors::seams::{FileDiff, Prompt, SentRequest, Stored, StoredSession, WorkDiff};
use dsh_events::{Member, Record, Seq, SessionEvent, SessionId, Snapshot};
use dsh_projections::SessionState;
use dsh_snapshots::changes;
use dsh_store::{Holder, Reader, Tree};

use super::{Home, file_diff, request};
use crate::EventRef;

pub struct Volume {
    pub home: Arc<Home>,
    pub tree: Tree,
    pub reader: Reader,
}

impl StoredSession for Volume {
    fn id(&self) -> &SessionId {
        self.reader.id()
    }

    fn start(&self) -> Seq {
        self.reader.start()
    }

    fn end(&self) -> Result<Seq> {
        self.reader.catch_up()?;
        Ok(self.reader.end()?)
    }

    fn is_held(&self) -> bool {
        self.tree.holder() == Holder::Live
    }

    fn scan(
        &self,
        range: Range<Seq>,
        wanted: &dyn Fn(&str) -> bool,
        visit: &mut dyn FnMut(SessionEvent) -> Result<()>,
    ) -> Result<()> {
        self.reader.scan(range, |seq, record| {
            let unreadable =
                |error| anyhow!("cannot read event {seq} of session {}: {error}", self.id());
            let record = Record::decode(record).map_err(unreadable)?;
            if wanted(record.kind) { visit(record.parse().map_err(unreadable)?) } else { Ok(()) }
        })
    }

    fn state(&self, end: Seq) -> Result<SessionState> {
        dsh_journal::load_before(&self.tree, &self.reader, end)
    }

    fn locate(&self, event: &str) -> Result<Seq> {
        event.parse::<EventRef>().map_err(|error| anyhow!(error))?.locate(&self.reader)
    }

    fn relative(&self, member: Member) -> Result<Stored> {
        self.reader.catch_up()?;
        let (home, tree) = (self.home.clone(), self.tree.clone());
        Ok(Stored(Arc::new(Self { home, tree, reader: self.reader.relative(member)? })))
    }

    fn last_member(&self) -> Result<Member> {
        Ok(self.reader.last_member()?)
    }

    fn request(&self, event: Seq) -> Result<SentRequest> {
        request::sent(&self.tree, &self.reader, &self.home.store, event)
    }

    fn diffs(&self, snapshot: &Snapshot, most: usize) -> Result<Vec<FileDiff>> {
        if snapshot.changes.is_empty() {
            return Ok(Vec::new());
        }
        let archive = &self.home.archive;
        let differences = archive.between(snapshot.parent.as_ref(), snapshot.tree.as_ref())?;
        Ok(changes(&differences).take(most).map(|it| file_diff(archive, snapshot, it)).collect())
    }

    fn changes(&self, turn: Option<u32>) -> Result<WorkDiff> {
        self.reader.catch_up()?;
        self.home.work(&self.tree, &self.reader, turn)?.diff()
    }

    fn prompts(&self) -> Result<Vec<Prompt>> {
        self.reader.catch_up()?;
        crate::prompts(&self.reader)
    }
}
