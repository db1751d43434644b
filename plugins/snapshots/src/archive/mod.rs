//! Reads the stored snapshots of a home: what is at a path, and how two differ.

mod marking;
mod recent;

use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use dsh_actors::remote::{Remote, Workspace};
use dsh_events::{BlobId, ChangeKind};
use dsh_store::{BlobStore, Hash, Naming, Store};
use ignore::gitignore::GitignoreBuilder;
use parking_lot::Mutex;

use self::recent::Recent;
use crate::{
    Config,
    listing::{self, Entries, Entry, Gap, IGNORED, Listing, is_folder},
};

/// No path that the system accepts has more parts.
pub(crate) const DEEPEST: usize = 2048;

#[derive(Clone)]
pub struct Archive {
    pub(crate) blobs: BlobStore,
    pub(crate) home: PathBuf,
    pub(crate) config: Config,
    /// Where workspaces are, if not on this machine.
    pub(crate) remote: Option<Remote>,
    /// Trees and files that were put together from several snapshots, and are stored nowhere.
    made: Arc<Mutex<HashMap<Hash, Vec<u8>>>>,
    recent: Option<Arc<Mutex<Recent>>>,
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

    /// Whether a change of the rules has uncovered it, so that its content is not for sharing.
    /// One of `pinned` is in the snapshot because a tool has edited it.
    pub fn was_ignored(&self, pinned: &[String]) -> bool {
        self.before == Some(IGNORED) && !pinned.contains(&self.name())
    }

    /// The path as text, with a slash after a folder's.
    pub fn name(&self) -> String {
        let slash = if is_folder(self.after.or(self.before)) { "/" } else { "" };
        format!("{}{slash}", self.path.display())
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
        let (blobs, made) = (BlobStore::new(home), Default::default());
        Self { blobs, home: home.into(), config, remote: None, made, recent: None }
    }

    /// What the home lacks is fetched from this store's bucket, if it has one.
    pub fn backed_by(self, store: &Store) -> Self {
        self.blobs.back_with(store);
        self
    }

    /// The same snapshots, for scanning and writing the folders of another machine, or of this one.
    pub fn reaching(&self, remote: Option<Remote>) -> Self {
        let (blobs, made) = (self.blobs.clone(), Default::default());
        Self { blobs, home: self.home.clone(), config: self.config, remote, made, recent: None }
    }

    /// From now on it keeps the latest blobs in memory. Call it again once any of them may have gone from the disk.
    pub(crate) fn remember_afresh(&mut self) {
        self.recent = Some(Arc::default());
    }

    pub(crate) fn remember(&self, blob: Hash, content: &[u8]) {
        self.recent.iter().for_each(|recent| recent.lock().add(blob, content));
    }

    /// The canonical path of a folder on the machine that this reaches.
    pub fn find_folder(&self, given: PathBuf) -> Result<PathBuf> {
        match &self.remote {
            Some(remote) => Ok(remote.ask_blocking(&Workspace(given))?.0),
            None => Workspace(given).find(),
        }
    }

    pub fn content(&self, blob: &Hash) -> Result<Vec<u8>> {
        let made = self.made.lock().get(blob).cloned();
        let known = made.or_else(|| self.recent.as_ref()?.lock().get(blob));
        let content = known.map_or_else(|| self.blobs.read(blob), Ok)?;
        self.remember(*blob, &content);
        Ok(content)
    }

    /// Gives a content a name that is good with this archive alone.
    pub(crate) fn make(&self, naming: Naming, content: Vec<u8>) -> Hash {
        let hash = naming.hash(&content);
        self.made.lock().insert(hash, content);
        hash
    }

    /// `mode` is that of the folder's own entry. A caller that needs no modes may give any.
    pub(crate) fn listing(&self, tree: &Hash, mode: u32) -> Result<Listing> {
        listing::decode(tree.naming(), &self.content(tree)?, mode)
    }

    /// The names in a folder, with what each stands for.
    pub fn entries(&self, tree: &Hash) -> Result<impl Iterator<Item = (OsString, Entry)> + use<>> {
        Ok(self.listing(tree, 0)?.into_iter())
    }

    pub(crate) fn holds(&self, tree: &Hash) -> bool {
        self.content(tree).is_ok_and(|it| listing::decode_in_order(tree.naming(), &it, 0).is_ok())
    }

    /// What is at `path` beneath a top folder.
    pub fn entry(&self, tree: Hash, path: &Path) -> Result<Option<Entry>> {
        path.iter().try_fold(Some(Entry::Folder { tree, mode: 0 }), |above, name| match above {
            Some(Entry::Folder { tree, mode }) => Ok(self.listing(&tree, mode)?.remove(name)),
            _ => Ok(None),
        })
    }

    /// Whether the `.gitignore` files beneath a top folder ignore `path`, which need not exist there.
    pub fn ignores(&self, tree: Hash, path: &Path, is_folder: bool) -> Result<bool> {
        for folder in path.ancestors().skip(1) {
            let file = self.entry(tree, &folder.join(".gitignore"))?;
            let Some(Entry::File { content, .. }) = file else { continue };
            let (text, mut builder) = (self.content(&content)?, GitignoreBuilder::new("."));
            for line in String::from_utf8_lossy(&text).lines() {
                builder.add_line(None, line).ok();
            }
            let rules = builder.build()?;
            let found = rules.matched_path_or_any_parents(path.strip_prefix(folder)?, is_folder);
            if !found.is_none() {
                return Ok(found.is_ignore());
            }
        }
        Ok(false)
    }

    /// A file's time alone is no difference. Nor is the way that its content is named, which in
    /// the snapshots of 0.1.0 is by BLAKE3.
    pub fn are_alike(&self, one: Option<Entry>, other: Option<Entry>) -> bool {
        let (a, b) = match (one, other) {
            (Some(Entry::Link { target: a }), Some(Entry::Link { target: b })) => (a, b),
            (
                Some(Entry::File { content: a, mode, .. }),
                Some(Entry::File { content: b, mode: other, .. }),
            ) if mode == other => (a, b),
            _ => return one == other,
        };
        let (old, new) = if a.naming() == Naming::Blake3 { (a, b) } else { (b, a) };
        a == b || a.naming() != b.naming() && self.content(&old).is_ok_and(|it| new.names(&it))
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

    /// What an entry has in it, read into `bytes`, and what any other name in it stands for.
    fn open<'a>(
        &self,
        entry: Option<Entry>,
        bytes: &'a mut Vec<u8>,
    ) -> Result<(Entries<'a>, Option<Entry>)> {
        Ok(match entry {
            Some(Entry::Folder { tree, mode }) => {
                *bytes = self.content(&tree)?;
                (listing::decode_in_order(tree.naming(), bytes, mode)?, None)
            }
            // What is in a folder that was not looked into is unknown, not absent.
            Some(Entry::Uncaptured(Gap::Ignored | Gap::Unreadable)) => (Vec::new(), entry),
            _ => (Vec::new(), None),
        })
    }

    fn descend(
        &self,
        folder: &Path,
        before: Option<Entry>,
        after: Option<Entry>,
        found: &mut Vec<Difference>,
    ) -> Result<()> {
        ensure!(folder.iter().count() < DEEPEST, "a snapshot's folders are nested too deeply");
        let (mut old_bytes, mut new_bytes) = (Vec::new(), Vec::new());
        let ((old, old_rest), (new, new_rest)) =
            (self.open(before, &mut old_bytes)?, self.open(after, &mut new_bytes)?);
        let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
        while let Some(name) = [old.peek(), new.peek()].into_iter().flatten().map(|it| it.0).min() {
            let before = old.next_if(|it| it.0 == name).map(|it| it.1).or(old_rest);
            let after = new.next_if(|it| it.0 == name).map(|it| it.1).or(new_rest);
            if self.are_alike(before, after) {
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

    /// `tree`, with what it ignores on the way to `path` filled in from `later`. Each comes with its mode.
    pub(crate) fn graft(&self, tree: (Hash, u32), later: (Hash, u32), path: &Path) -> Result<Hash> {
        let mut parts = path.iter();
        let Some(name) = parts.next() else { return Ok(tree.0) };
        let mut listing = self.listing(&tree.0, tree.1)?;
        let entry = match (listing.get(name), self.listing(&later.0, later.1)?.get(name)) {
            (Some(&IGNORED), Some(known)) => *known,
            (
                Some(&Entry::Folder { tree, mode }),
                Some(&Entry::Folder { tree: later, mode: its }),
            ) => Entry::Folder {
                tree: self.graft((tree, mode), (later, its), parts.as_path())?,
                mode,
            },
            _ => return Ok(tree.0),
        };
        listing.insert(name.into(), entry);
        Ok(self.make(Naming::Blake3, listing::encode_listing(&listing)?))
    }
}
