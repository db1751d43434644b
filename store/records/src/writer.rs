//! Appending to a tree.

use std::{borrow::Cow, ops::Deref, sync::Arc};

use dsh_events::{Member, ROOT, Seq, SessionId};
use parking_lot::Mutex;

use crate::{
    Link, Reader, StoreError, keys,
    provider::{Journal, Survives},
};

#[derive(PartialEq)]
pub struct Append {
    pub member: Member,
    pub seq: Seq,
    pub record: Vec<u8>,
    /// It is given with a subagent's first event, and with no other.
    pub link: Option<Link>,
}

/// It dereferences to a reader of the root, which always sees the writer's records.
pub struct Writer {
    root: Reader,
    journal: Arc<dyn Journal>,
    /// Who had the latest event, and how often that has changed.
    order: Mutex<(Member, u64)>,
}

impl Writer {
    pub fn new(id: &SessionId, journal: Arc<dyn Journal>) -> Result<Self, StoreError> {
        let root = Reader::root(id, journal.clone(), None);
        let runs = root.runs()?;
        let order = (runs.last().map_or(ROOT, |(member, _)| *member), runs.len() as u64);
        Ok(Self { root, journal, order: order.into() })
    }

    /// Stores all the records or none. They then survive the death of this process; with `sync`,
    /// they and all before them survive a power cut too.
    pub fn append(&self, appends: &[Append], sync: bool) -> Result<(), StoreError> {
        self.write(appends, if sync { Survives::PowerCut } else { Survives::ProcessDeath })
    }

    /// Fills a staged tree quickly. Only [`Self::tidy`] makes these durable.
    pub fn load(&self, appends: &[Append]) -> Result<(), StoreError> {
        self.write(appends, Survives::Nothing)
    }

    fn write(&self, appends: &[Append], survives: Survives) -> Result<(), StoreError> {
        let mut order = self.order.lock();
        let ((mut latest, mut count), mut puts) = (*order, Vec::with_capacity(appends.len()));
        let pair = |member, seq| Cow::Owned(keys::pair(member, seq).into());
        for Append { member, seq, record, link } in appends {
            if let Some(Link { parent, start }) = link {
                puts.push((keys::link(*member), pair(*parent, *start)));
            }
            if std::mem::replace(&mut latest, *member) != *member {
                puts.push((keys::order(count), pair(*member, *seq)));
                count += 1;
            }
            puts.push((keys::event(*member, *seq).into(), record.into()));
        }
        self.journal.write(&puts, survives)?;
        *order = (latest, count);
        Ok(())
    }

    /// Leaves the tree small and quick to open.
    pub fn tidy(&self) -> Result<(), StoreError> {
        self.journal.tidy()
    }

    /// Whether a reader that it gave out is still alive, and so would keep the journal open.
    pub fn has_readers(&self) -> bool {
        Arc::strong_count(&self.journal) > 2
    }
}

impl Deref for Writer {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.root
    }
}
