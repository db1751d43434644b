//! Reads the stored snapshots of a home: what is at a path, how two differ, and what one needs.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use blake3::Hash;
use dsh_actors::remote::{Remote, Workspace};
use dsh_events::{BlobId, ChangeKind, Snapshot};
use dsh_store::BlobStore;
use parking_lot::Mutex;

use crate::{
    Config,
    tree::{self, Entry, Gap, IGNORED, Listing},
};

/// No path that the system accepts has more parts.
pub(crate) const DEEPEST: usize = 2048;

pub struct Archive {
    pub(crate) blobs: BlobStore,
    pub(crate) home: PathBuf,
    pub(crate) config: Config,
    /// Where workspaces are, if not on this machine.
    pub(crate) remote: Option<Remote>,
    /// Trees that were put together from several snapshots, and are stored nowhere.
    grafted: Mutex<HashMap<Hash, Listing>>,
}

/// One path that two snapshots disagree on. `None` means that it did not exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// Relative to the workspace.
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Difference {
    pub fn kind(&self) -> ChangeKind {
        match (self.before, self.after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }

    /// The path as text, with a slash after a folder's.
    pub fn name(&self) -> String {
        let is_folder = matches!(self.after.or(self.before), Some(Entry::Folder { .. }));
        format!("{}{}", self.path.display(), if is_folder { "/" } else { "" })
    }
}

/// The differences that are worth telling: not those of ignored files, nor a folder that only
/// came or went with what is in it.
pub fn changes(differences: &[Difference]) -> impl Iterator<Item = &Difference> {
    differences.iter().enumerate().filter_map(|(place, it)| {
        let holds_next =
            || differences.get(place + 1).is_some_and(|d| d.path.starts_with(&it.path));
        let implied = it.kind() != ChangeKind::Modified && holds_next();
        (!implied && ![it.before, it.after].contains(&Some(IGNORED))).then_some(it)
    })
}

pub(crate) fn hash_of(id: Option<&BlobId>) -> Result<Option<Hash>> {
    Ok(id.map(BlobStore::hash).transpose()?)
}

impl Archive {
    pub fn new(home: &Path, config: Config) -> Self {
        let (blobs, grafted) = (BlobStore::new(home), Mutex::default());
        Self { blobs, home: home.into(), config, remote: None, grafted }
    }

    /// The same snapshots, for scanning and writing the folders of another machine, or of this one.
    pub fn reaching(&self, remote: Option<Remote>) -> Self {
        let (blobs, grafted) = (self.blobs.clone(), Mutex::default());
        Self { blobs, home: self.home.clone(), config: self.config, remote, grafted }
    }

    /// The canonical path of a folder on the machine that this reaches.
    pub fn find_folder(&self, given: PathBuf) -> Result<PathBuf> {
        match &self.remote {
            Some(remote) => Ok(remote.ask_blocking(&Workspace(given))?.0),
            None => Workspace(given).find(),
        }
    }

    pub fn content(&self, blob: &Hash) -> Result<Vec<u8>> {
        Ok(self.blobs.read(blob)?)
    }

    pub(crate) fn listing(&self, tree: &Hash) -> Result<Listing> {
        let grafted = self.grafted.lock().get(tree).cloned();
        grafted.map_or_else(|| tree::decode(&self.content(tree)?), Ok)
    }

    /// As [`Self::content`], also for a tree that is stored nowhere.
    pub(crate) fn encoded(&self, blob: &Hash) -> Result<Vec<u8>> {
        let grafted = self.grafted.lock().get(blob).cloned();
        grafted.map_or_else(|| self.content(blob), |listing| tree::encode_listing(&listing))
    }

    pub(crate) fn holds(&self, tree: &Hash) -> bool {
        self.listing(tree).is_ok()
    }

    /// Each folder comes before what is in it. Without `before`, all of `after` is new.
    pub fn compare(&self, before: Option<Hash>, after: Hash) -> Result<Vec<Difference>> {
        let folder = |tree| Entry::Folder { tree, mode: 0 };
        let mut found = Vec::new();
        self.descend(Path::new(""), before.map(folder), Some(folder(after)), &mut found)?;
        Ok(found)
    }

    /// As [`Self::compare`], for the trees that events name. If either is missing, nothing is known.
    pub fn between(
        &self,
        before: Option<&BlobId>,
        after: Option<&BlobId>,
    ) -> Result<Vec<Difference>> {
        match (hash_of(before)?, hash_of(after)?) {
            (before @ Some(_), Some(after)) => self.compare(before, after),
            _ => Ok(Vec::new()),
        }
    }

    fn descend(
        &self,
        folder: &Path,
        before: Option<Entry>,
        after: Option<Entry>,
        found: &mut Vec<Difference>,
    ) -> Result<()> {
        ensure!(folder.iter().count() < DEEPEST, "a snapshot's folders are nested too deeply");
        // What is in a folder that was not looked into is unknown, not absent.
        let open = |entry| match entry {
            Some(Entry::Folder { tree, .. }) => anyhow::Ok((self.listing(&tree)?, None)),
            Some(Entry::Uncaptured(Gap::Ignored | Gap::Unreadable)) => Ok((Listing::new(), entry)),
            _ => Ok((Listing::new(), None)),
        };
        let ((old, old_rest), (new, new_rest)) = (open(before)?, open(after)?);
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let before = old.get(name).copied().or(old_rest);
            let after = new.get(name).copied().or(new_rest);
            if before == after {
                continue;
            }
            let path = folder.join(name);
            let modes = [before, after].map(|entry| match entry {
                Some(Entry::Folder { mode, .. }) => Some(mode),
                _ => None,
            });
            if modes[0].is_none() || modes[0] != modes[1] {
                found.push(Difference { path: path.clone(), before, after });
            }
            if modes != [None, None] {
                self.descend(&path, before, after, found)?;
            }
        }
        Ok(())
    }

    /// `tree`, with what it ignores on the way to `path` filled in from `later`.
    pub(crate) fn graft(&self, tree: Hash, later: Hash, path: &Path) -> Result<Hash> {
        let mut parts = path.iter();
        let Some(name) = parts.next() else { return Ok(tree) };
        let mut listing = self.listing(&tree)?;
        let entry = match (listing.get(name), self.listing(&later)?.get(name)) {
            (Some(&IGNORED), Some(known)) => *known,
            (Some(&Entry::Folder { tree, mode }), Some(&Entry::Folder { tree: later, .. })) => {
                Entry::Folder { tree: self.graft(tree, later, parts.as_path())?, mode }
            }
            _ => return Ok(tree),
        };
        listing.insert(name.into(), entry);
        let hash = blake3::hash(&tree::encode_listing(&listing)?);
        self.grafted.lock().insert(hash, listing);
        Ok(hash)
    }

    /// Adds every blob that this event keeps alive to `alive`. Give one `entered` to a whole
    /// series of calls, and each folder is read once.
    ///
    /// A tree that is not in the home adds nothing: that of a run which changed no file is gone,
    /// and a session may have been imported without its files.
    pub fn mark(
        &self,
        snapshot: &Snapshot,
        alive: &mut HashSet<Hash>,
        entered: &mut HashSet<Hash>,
    ) -> Result<()> {
        let roots = [hash_of(snapshot.parent.as_ref())?, hash_of(snapshot.tree.as_ref())?];
        let is_due = |root: &Hash| !entered.contains(root) && self.holds(root);
        let mut due: Vec<_> = roots.into_iter().flatten().filter(is_due).collect();
        while let Some(tree) = due.pop() {
            if !entered.insert(tree) {
                continue;
            }
            alive.insert(tree);
            for entry in self.listing(&tree)?.into_values() {
                match entry {
                    Entry::Folder { tree, .. } => due.push(tree),
                    leaf => alive.extend(leaf.blob()),
                }
            }
        }
        Ok(())
    }
}

impl Entry {
    /// A file's content, or a link's target.
    pub fn blob(self) -> Option<Hash> {
        match self {
            Self::File { content: blob, .. } | Self::Link { target: blob } => Some(blob),
            _ => None,
        }
    }
}
