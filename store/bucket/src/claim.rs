//! The right to change a tree in this home, which becomes a hold on the bucket's once events are to be added.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use dsh_events::SessionId;
use dsh_records::{
    Append, Link, StoreError, keys,
    provider::{ClaimProvider, Journal, Note, Put, Records, Survives, Visit},
    replica::Replica,
};

use crate::{Result, copy::Copy, hold::Hold};

/// How long a process that is ending waits for a bucket that is down.
const LAST_WAIT: Duration = Duration::from_secs(2);

pub struct Claim {
    copy: Copy,
    right: Box<dyn ClaimProvider>,
    held: Held,
}

/// The hold, once it is won. Dropping it ends the hold's threads.
#[derive(Default)]
struct Held(OnceLock<Arc<Hold>>);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.get().inspect(|hold| hold.end(Err(StoreError::Fenced)));
    }
}

impl Claim {
    pub fn take(copy: Copy) -> Result<Box<Self>> {
        let _no_reader = copy.lock()?;
        Ok(Box::new(Self { right: copy.tree.claim()?, copy, held: Held::default() }))
    }

    fn replicated(&self, journal: Arc<dyn Journal>) -> Arc<dyn Journal> {
        match self.held.0.get() {
            Some(hold) => Arc::new(Replicated { journal, hold: hold.clone() }),
            None => journal,
        }
    }

    fn let_go(self) -> Result<()> {
        let sent = self.held.0.get().map_or(Ok(()), |hold| hold.release(LAST_WAIT));
        drop(self.held);
        self.right.release();
        sent
    }
}

impl ClaimProvider for Claim {
    fn take_over(&self) -> Result<()> {
        let hold = Hold::win(&self.copy, &*self.right)?;
        self.held.0.get_or_init(|| hold);
        Ok(())
    }

    fn replica(&self) -> Option<Arc<dyn Replica>> {
        self.held.0.get().map(|hold| hold.clone() as _)
    }

    fn create_journal(&self) -> Result<Arc<dyn Journal>> {
        Ok(self.replicated(self.right.create_journal()?))
    }

    fn open_journal(&self) -> Result<Arc<dyn Journal>> {
        Ok(self.replicated(self.right.open_journal()?))
    }

    fn open_journal_past_loss(&self) -> Result<(Arc<dyn Journal>, PathBuf)> {
        let (journal, aside) = self.right.open_journal_past_loss()?;
        Ok((self.replicated(journal), aside))
    }

    fn write_note(&self, note: Note, content: &[u8]) -> Result<()> {
        self.held.0.get().filter(|_| note == Note::Summary).inspect(|hold| hold.publish(content));
        self.right.write_note(note, content)
    }

    fn release(self: Box<Self>) {
        let (hold, id) = (self.held.0.get().cloned(), self.copy.id.clone());
        let attendant = hold.as_ref().and_then(|hold| hold.attendant.get());
        match (self.let_go(), attendant) {
            (Ok(()) | Err(StoreError::Fenced), _) | (_, None) => {}
            (Err(error), Some(attendant)) => (attendant.warn)(format!(
                "{error}. The last events of session {id} may be in this home only, until it is resumed here"
            )),
        }
    }

    /// A fork or an import is whole in the home before any of it is sent.
    fn publish(self: Box<Self>, id: &SessionId) -> Result<()> {
        let site = self.copy.site;
        self.right.publish(id)?;
        let claim = Self::take(Copy::find_or_make(&site, id)?)?;
        let taken = claim.take_over();
        if let Some((hold, summary)) = claim.held.0.get().zip(claim.copy.tree.note(Note::Summary)) {
            hold.publish(&summary);
        }
        taken.and(claim.let_go()).map_err(|error| StoreError::Io {
            path: format!("the store for session {id}, which is in this home only"),
            detail: error.to_string(),
        })
    }

    fn discard(self: Box<Self>) -> Result<()> {
        self.right.discard()
    }
}

/// A journal whose records are sent on.
struct Replicated {
    journal: Arc<dyn Journal>,
    hold: Arc<Hold>,
}

impl Journal for Replicated {
    fn write(&self, puts: &[Put], survives: Survives) -> Result<()> {
        self.hold.check()?;
        self.journal.write(puts, survives)?;
        let (mut records, mut link) = (Vec::new(), None);
        for (key, value) in puts {
            if let Some((member, seq)) = keys::event_in(key) {
                records.push(Append { member, seq, record: value.to_vec(), link: link.take() });
            } else if key.starts_with(&[keys::LINK]) {
                link = keys::unpair(value).map(|(parent, start)| Link { parent, start });
            }
        }
        self.hold.send(records);
        Ok(())
    }

    fn tidy(&self) -> Result<()> {
        self.journal.tidy()
    }
}

impl Records for Replicated {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.journal.get(key)
    }

    fn key_at_or_before(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.journal.key_at_or_before(key)
    }

    fn scan(&self, from: &[u8], visit: Visit) -> Result<()> {
        self.journal.scan(from, visit)
    }

    fn catch_up(&self) -> Result<()> {
        Ok(())
    }

    fn salvaged(&self) -> Option<Arc<dyn Records>> {
        self.journal.salvaged()
    }
}
