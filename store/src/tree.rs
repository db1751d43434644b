//! The folder of each session tree: `journals/ID/`, as `docs/storage.md` describes it.
//!
//! Only `db/` holds facts. The summaries, which together are the session index, and the checkpoints can be rebuilt.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    ops::Deref,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use dsh_events::{Member, ROOT, SessionId};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Holder, Reader, Writer,
    error::{At, StoreError},
    files::{self, Keep},
    lock::{self, Lock},
    mark::Mark,
    options::{options, up_to_the_fault},
    paths_in, salvage,
};

/// The version of a tree's files and keys. Records and payloads have versions of their own.
pub const FORMAT: u32 = 1;

pub const DB_FOLDER: &str = "db";
pub const STAGED: &str = ".staged-";
const FORMAT_FILE: &str = "format";
pub const LOCK: &str = "lock";
const SUMMARY: &str = "summary.json";

fn checkpoint_name(member: Member) -> String {
    if member == ROOT { "checkpoint".into() } else { format!("checkpoint.{member}") }
}

/// The journals of one home. Making one touches nothing on disk.
#[derive(Clone)]
pub struct Store {
    pub(crate) journals: PathBuf,
}

impl Store {
    pub fn new(home: &Path) -> Self {
        Self { journals: home.join("journals") }
    }

    /// Every tree, in no order.
    pub fn trees(&self) -> Result<Vec<Tree>, StoreError> {
        let entries = match fs::read_dir(&self.journals) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => {
                entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).at(&self.journals)?
            }
        };
        let folders =
            entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
        Ok(folders
            .filter_map(|entry| {
                self.place(&entry.file_name().to_str().filter(|name| !name.contains('.'))?.into())
                    .ok()
            })
            .collect())
    }

    pub fn tree(&self, id: &SessionId) -> Result<Tree, StoreError> {
        Some(self.place(id)?)
            .filter(|tree| tree.folder.is_dir())
            .ok_or_else(|| StoreError::NoSession(id.clone()))
    }

    pub fn create(&self, id: &SessionId) -> Result<Claim, StoreError> {
        self.claim_new(self.place(id)?)
    }

    /// A new tree that no listing shows until [`Claim::publish`], so a crash never leaves half of it.
    pub fn stage(&self, id: &SessionId) -> Result<Claim, StoreError> {
        self.claim_new(Tree {
            folder: self.journals.join(format!("{STAGED}{id}")),
            ..self.place(id)?
        })
    }

    fn claim_new(&self, tree: Tree) -> Result<Claim, StoreError> {
        files::create_private(&self.journals)?;
        fs::create_dir(&tree.folder).at(&tree.folder)?;
        tree.claim()
    }

    fn place(&self, id: &SessionId) -> Result<Tree, StoreError> {
        let (root, member) = id.split();
        let name = root.as_str();
        if !(1..=128).contains(&name.len())
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            return Err(StoreError::BadId(id.to_string()));
        }
        Ok(Tree { id: root.relative(member), folder: self.journals.join(name) })
    }
}

/// What anyone may do with a tree, whether or not it has a writer. Its id is that of the session
/// that it was asked for by, which is the one that [`Self::read`] reads.
#[derive(Clone)]
pub struct Tree {
    id: SessionId,
    pub(crate) folder: PathBuf,
}

impl Tree {
    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// Where this session's messages are written out for hooks, so that they go when the tree does.
    pub fn transcript(&self) -> PathBuf {
        self.folder.join(format!("transcript.{}.jsonl", self.id.split().1))
    }

    pub fn holder(&self) -> Holder {
        lock::holder(&self.folder.join(LOCK))
    }

    /// False if it is being created, or its creator died before the first event.
    pub fn has_records(&self) -> bool {
        let mut files = fs::read_dir(self.folder.join(DB_FOLDER)).into_iter().flatten().flatten();
        self.was_synced()
            || files.any(|file| {
                file.path()
                    .extension()
                    .is_some_and(|extension| extension == "log" || extension == "sst")
                    && file.metadata().is_ok_and(|file| file.len() > 0)
            })
    }

    /// Whether anything beside the database shows that it has held an event.
    pub fn was_synced(&self) -> bool {
        Mark::read(&self.folder).is_some() || self.folder.join(SUMMARY).exists()
    }

    /// Differs once a file of the database has been written, added or removed, or its format is newer.
    pub fn stamp(&self) -> u64 {
        let stamp_of = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            let is_inert = name == "LOCK" || name == "IDENTITY" || name.starts_with("OPTIONS");
            let facts = if is_inert { None } else { file.metadata().ok() }?;
            let facts = format!("{name} {} {} {}", facts.len(), facts.mtime(), facts.mtime_nsec());
            blake3::hash(facts.as_bytes()).as_bytes().first_chunk().copied().map(u64::from_le_bytes)
        };
        let files = fs::read_dir(self.folder.join(DB_FOLDER)).into_iter().flatten().flatten();
        // It is stored in JSON, where not every reader keeps more than 53 bits of a number.
        (files.filter_map(stamp_of).fold(0, u64::wrapping_add) >> 11)
            ^ u64::from(self.check_format().is_err())
    }

    /// Sees the records that exist now. It writes nothing, and does not disturb a writer.
    pub fn read(&self) -> Result<Reader, StoreError> {
        self.read_beside(|| self.holder() == Holder::Live)
    }

    fn read_beside(&self, live_writer: impl Fn() -> bool) -> Result<Reader, StoreError> {
        self.check_format()?;
        if !self.has_records() {
            return Err(StoreError::NoSession(self.id.clone()));
        }
        match salvage::open(&self.id, &self.folder, live_writer) {
            // It was removed just now.
            Err(_) if !self.folder.exists() => Err(StoreError::NoSession(self.id.clone())),
            root => root?.relative(self.id.split().1),
        }
    }

    /// Without the file, which is not synced, the format is the first.
    pub(crate) fn check_format(&self) -> Result<(), StoreError> {
        let stated = fs::read_to_string(self.folder.join(FORMAT_FILE)).unwrap_or_default();
        match stated.trim().parse() {
            Ok(format) if format > FORMAT => Err(StoreError::Newer { id: self.id.clone(), format }),
            _ => Ok(()),
        }
    }

    pub fn summary<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(SUMMARY)).ok()?).ok()
    }

    pub fn checkpoint(&self, member: Member) -> Option<Vec<u8>> {
        zstd::decode_all(&fs::read(self.folder.join(checkpoint_name(member))).ok()?[..]).ok()
    }

    pub fn claim(self) -> Result<Claim, StoreError> {
        self.check_format()?;
        Ok(Claim { lock: Lock::take(&self.folder.join(LOCK), &self.id)?, tree: self })
    }
}

/// The sole right to change a tree. Dropping it without [`Self::release`] marks the tree as crashed.
pub struct Claim {
    tree: Tree,
    lock: Lock,
}

impl Claim {
    pub fn create_journal(&self) -> Result<Writer, StoreError> {
        fs::write(self.folder.join(FORMAT_FILE), format!("{FORMAT}\n")).at(&self.folder)?;
        let mut options = options();
        options.iter_mut().for_each(|options| options.create_if_missing(true));
        let writer = Writer::open(&self.id, &self.folder, options)?;
        self.folder.ancestors().take(2).try_for_each(files::sync_folder)?;
        Ok(writer)
    }

    pub fn open_journal(&self) -> Result<Writer, StoreError> {
        Writer::open(&self.id, &self.folder, options())
    }

    /// Goes on from the last sound record. First it keeps the files aside, and says where.
    pub fn open_journal_past_loss(&self) -> Result<(Writer, PathBuf), StoreError> {
        let mut named = tempfile::Builder::new();
        let aside = named.prefix("aside-").tempdir_in(&self.folder).at(&self.folder)?;
        for file in paths_in(&self.folder.join(DB_FOLDER)).iter().filter(|file| file.is_file()) {
            let kept = aside.path().join(file.file_name().unwrap_or_default());
            // RocksDB never adds to a file of an earlier run, so a link is as good as a copy.
            fs::hard_link(file, &kept).or_else(|_| fs::copy(file, &kept).map(drop)).at(&kept)?;
        }
        [aside.path(), &self.folder].into_iter().try_for_each(files::sync_folder)?;
        let aside = aside.keep();
        Ok((Writer::open(&self.id, &self.folder, up_to_the_fault())?, aside))
    }

    /// As [`Tree::read`], before the journal is opened.
    pub fn read(&self) -> Result<Reader, StoreError> {
        self.read_beside(|| false)
    }

    pub fn write_summary(&self, summary: &impl Serialize) -> Result<(), StoreError> {
        let json = serde_json::to_vec(summary).map_err(io::Error::from).at(&self.folder)?;
        files::replace(&self.folder, SUMMARY, &json, Keep::Disposable)
    }

    pub fn write_checkpoint(&self, member: Member, content: &[u8]) -> Result<(), StoreError> {
        let compress = || {
            let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
            encoder.include_checksum(true)?;
            encoder.write_all(content)?;
            encoder.finish()
        };
        files::replace(
            &self.folder,
            &checkpoint_name(member),
            &compress().at(&self.folder)?,
            Keep::Disposable,
        )
    }

    /// For a fork that has all the events that the parent's root's checkpoint stands for.
    pub fn inherit_checkpoint(&self, parent: &Tree) -> Result<(), StoreError> {
        let name = checkpoint_name(ROOT);
        let content = fs::read(parent.folder.join(&name)).at(&parent.folder)?;
        files::replace(&self.folder, &name, &content, Keep::Disposable)
    }

    /// Call it once the writer is dropped and the summary is up to date.
    pub fn release(self) {
        self.lock.release_in_order();
    }

    /// For a staged tree: it is to be published under this id.
    pub fn renamed(mut self, id: &SessionId) -> Self {
        self.tree.id = id.clone();
        self
    }

    /// Releases a staged tree, and gives it its real name.
    pub fn publish(self) -> Result<(), StoreError> {
        let folder = self.folder.with_file_name(self.id.as_str());
        fs::rename(&self.folder, &folder).at(&folder)?;
        self.release();
        folder.parent().map_or(Ok(()), files::sync_folder)
    }

    /// Deletes the tree.
    pub fn discard(self) -> Result<(), StoreError> {
        fs::remove_dir_all(&self.folder).at(&self.folder)
    }
}

impl Deref for Claim {
    type Target = Tree;

    fn deref(&self) -> &Tree {
        &self.tree
    }
}
