//! The handles on a home's session trees, whichever provider keeps them.

use std::{
    io::{self, Write},
    ops::Deref,
    path::PathBuf,
    sync::Arc,
};

use dsh_events::{BlobId, Member, ROOT, SessionId};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    At, Reader, StoreError, Writer,
    provider::{ClaimProvider, Note, StoreProvider, TreeProvider},
    replica::{Bucket, Replica},
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Holder {
    /// The last writer closed the tree, so its notes are up to date.
    #[default]
    Nobody,
    Live,
    /// The last writer did not close it.
    Dead,
}

/// The journals of one home. Making one touches nothing.
#[derive(Clone)]
pub struct Store(Arc<dyn StoreProvider>);

/// The root's id, which a provider may use as the name of a file.
fn root_of(id: &SessionId) -> Result<SessionId, StoreError> {
    let root = id.split().0;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let is_fit = (1..=128).contains(&root.as_str().len()) && root.as_str().bytes().all(is_plain);
    is_fit.then_some(root).ok_or_else(|| StoreError::BadId(id.to_string()))
}

impl Store {
    pub fn new(provider: impl StoreProvider + 'static) -> Self {
        Self(Arc::new(provider))
    }

    /// Lets another provider build on this store's.
    pub fn provider(&self) -> &dyn StoreProvider {
        &*self.0
    }

    pub fn bucket(&self) -> Option<&dyn Bucket> {
        self.0.bucket()
    }

    /// The trees that are on this machine, as they are there.
    pub fn at_home(&self) -> Self {
        self.bucket().map_or_else(|| self.clone(), Bucket::home)
    }

    /// Every tree, in no order.
    pub fn trees(&self) -> Result<Vec<Tree>, StoreError> {
        let named = self.0.trees()?.into_iter().filter(|(id, _)| root_of(id).is_ok());
        Ok(named.map(|(id, provider)| Tree { id, provider }).collect())
    }

    pub fn tree(&self, id: &SessionId) -> Result<Tree, StoreError> {
        let provider =
            self.0.tree(&root_of(id)?).ok_or_else(|| StoreError::NoSession(id.clone()))?;
        Ok(Tree { id: id.relative(id.split().1), provider })
    }

    pub fn create(&self, id: &SessionId) -> Result<Claim, StoreError> {
        Tree { id: id.clone(), provider: self.0.create(&root_of(id)?, false)? }.claim()
    }

    /// A new tree that no listing shows until [`Claim::publish`], so a crash never leaves half of it.
    pub fn stage(&self, id: &SessionId) -> Result<Claim, StoreError> {
        Tree { id: id.clone(), provider: self.0.create(&root_of(id)?, true)? }.claim()
    }

    /// Whether a tree is being made that no listing shows yet.
    pub fn is_staging(&self) -> bool {
        self.0.is_staging()
    }

    /// The files that crashes have left behind.
    pub fn leftovers(&self) -> Result<Vec<PathBuf>, StoreError> {
        self.0.leftovers()
    }

    /// Once this returns the content is durable, so an event may name it.
    pub fn put_blob(&self, content: &[u8]) -> Result<BlobId, StoreError> {
        self.0.put_blob(content)
    }

    pub fn blob(&self, id: &BlobId) -> Result<Vec<u8>, StoreError> {
        self.0.blob(id)
    }
}

/// A root session with its subagents. Its id is that of the session that it was asked for by,
/// which is the one that [`Self::read`] reads.
#[derive(Clone)]
pub struct Tree {
    id: SessionId,
    provider: Arc<dyn TreeProvider>,
}

impl Tree {
    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// Where this session's messages are written out for hooks, so that they go when the tree does.
    pub fn transcript(&self) -> Option<PathBuf> {
        Some(self.provider.folder()?.join(format!("transcript.{}.jsonl", self.id.split().1)))
    }

    pub fn holder(&self) -> Holder {
        self.provider.holder()
    }

    /// False if it is being created, or its creator died before the first event.
    pub fn has_records(&self) -> bool {
        self.provider.has_records()
    }

    /// Whether anything beside its records shows that it has held an event.
    pub fn was_synced(&self) -> bool {
        self.provider.was_synced()
    }

    /// Differs once its records have changed.
    pub fn stamp(&self) -> u64 {
        self.provider.stamp()
    }

    /// Sees the records that exist now. It writes nothing, and does not disturb a writer.
    pub fn read(&self) -> Result<Reader, StoreError> {
        self.read_beside(&|| self.holder() == Holder::Live)
    }

    fn read_beside(&self, has_writer: &dyn Fn() -> bool) -> Result<Reader, StoreError> {
        let (records, loss) = self.provider.read(has_writer)?;
        Reader::root(&self.id, records, loss).relative(self.id.split().1)
    }

    pub fn summary<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.provider.note(Note::Summary)?).ok()
    }

    /// See [`TreeProvider::published`].
    pub fn published<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.provider.published()?).ok()
    }

    /// The address of the bucket that it is kept in too.
    pub fn kept_in(&self) -> Option<String> {
        self.provider.kept_in()
    }

    pub fn checkpoint(&self, member: Member) -> Option<Vec<u8>> {
        zstd::decode_all(&*self.provider.note(Note::Checkpoint(member))?).ok()
    }

    pub fn claim(self) -> Result<Claim, StoreError> {
        Ok(Claim { right: self.provider.claim()?, tree: self })
    }

    /// Fails if a process holds it. Returns how many bytes that frees.
    pub fn remove(self) -> Result<u64, StoreError> {
        self.provider.remove()
    }
}

/// The sole right to change a tree. Dropping it without [`Self::release`] marks the tree as crashed.
pub struct Claim {
    tree: Tree,
    right: Box<dyn ClaimProvider>,
}

impl Claim {
    /// Call it before any event is added. If it fails, the tree is released.
    pub fn take_over(self) -> Result<Self, StoreError> {
        match self.right.take_over() {
            Ok(()) => Ok(self),
            Err(error) => {
                self.release();
                Err(error)
            }
        }
    }

    pub fn replica(&self) -> Option<Arc<dyn Replica>> {
        self.right.replica()
    }

    pub fn create_journal(&self) -> Result<Writer, StoreError> {
        Writer::new(&self.id, self.right.create_journal()?)
    }

    pub fn open_journal(&self) -> Result<Writer, StoreError> {
        Writer::new(&self.id, self.right.open_journal()?)
    }

    /// Goes on from the last sound record. First it keeps the files aside, and says where.
    pub fn open_journal_past_loss(&self) -> Result<(Writer, PathBuf), StoreError> {
        let (journal, aside) = self.right.open_journal_past_loss()?;
        Ok((Writer::new(&self.id, journal)?, aside))
    }

    /// As [`Tree::read`], before the journal is opened.
    pub fn read(&self) -> Result<Reader, StoreError> {
        self.read_beside(&|| false)
    }

    pub fn write_summary(&self, summary: &impl Serialize) -> Result<(), StoreError> {
        let json = serde_json::to_vec(summary).map_err(io::Error::from).at("a summary".as_ref())?;
        self.right.write_note(Note::Summary, &json)
    }

    pub fn write_checkpoint(&self, member: Member, content: &[u8]) -> Result<(), StoreError> {
        let compress = || {
            let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
            encoder.include_checksum(true)?;
            encoder.write_all(content)?;
            encoder.finish()
        };
        self.right.write_note(Note::Checkpoint(member), &compress().at("a checkpoint".as_ref())?)
    }

    /// Copies the checkpoint of the parent's root. The fork must have all the events that it stands for.
    pub fn inherit_checkpoint(&self, parent: &Tree) -> Result<(), StoreError> {
        let note = Note::Checkpoint(ROOT);
        parent.provider.note(note).map_or(Ok(()), |content| self.right.write_note(note, &content))
    }

    /// Call it once the writer is dropped and the summary is up to date.
    pub fn release(self) {
        self.right.release();
    }

    /// Releases a staged tree, and gives it this id.
    pub fn publish(self, id: &SessionId) -> Result<(), StoreError> {
        self.right.publish(&root_of(id)?)
    }

    /// Deletes the tree.
    pub fn discard(self) -> Result<(), StoreError> {
        self.right.discard()
    }
}

impl Deref for Claim {
    type Target = Tree;

    fn deref(&self) -> &Tree {
        &self.tree
    }
}
