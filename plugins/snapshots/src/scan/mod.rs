//! Turns a workspace into a stored tree, reading only what has changed since it last looked.

mod capture;
mod parallel;
mod rules;
pub mod stamp;
mod stat_cache;
mod tracked;
mod walk;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use blake3::Hash;
use dsh_actors::now;
use dsh_events::{GitHead, Millis};
use dsh_store::{BlobStore, Lease, Pack};

use self::{
    capture::Capture,
    rules::Surroundings,
    stat_cache::StatCache,
    walk::{Folder, Leaf, Node, Visit, Walk},
};
use crate::{
    Archive, Config, Difference,
    beneath::Root,
    remote::Mirror,
    tree::{Entry, IGNORED},
};

/// Up to this many entries can be checked in less time than it takes to hand the work to a thread.
const GLANCE_ENTRIES: usize = 200;

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the workspace holds more than {limit}; work in a smaller folder, ignore more of it in \
     .gitignore, or raise {setting} in the row snapshots"
)]
pub struct TooLarge {
    limit: String,
    setting: &'static str,
}

/// The state of a workspace at one moment.
#[derive(Clone, PartialEq)]
pub struct View {
    pub tree: Hash,
    pub head: Option<GitHead>,
}

/// What it stores is removed when it is dropped, unless [`Scanner::keep`] was called.
pub struct Scanner {
    blobs: BlobStore,
    pack: Pack,
    config: Config,
    home: PathBuf,
    pub workspace: PathBuf,
    surroundings: Surroundings,
    /// Ignored paths that are captured all the same.
    pins: BTreeSet<PathBuf>,
    rules_changed: bool,
    top: Folder,
    entries: usize,
    /// Of the blob store, when `top` was last sealed.
    generation: Option<u64>,
    /// It is not counted again and again.
    too_large: Option<TooLarge>,
    /// For a workspace on another machine, where a scanner of the worker's does the looking.
    mirror: Option<Mirror>,
}

impl Scanner {
    pub fn new(archive: &Archive, workspace: &Path) -> Self {
        let mirror = Mirror::of(archive, workspace);
        let canonical = mirror.is_none().then(|| workspace.canonicalize().ok()).flatten();
        Self {
            mirror,
            blobs: archive.blobs.clone(),
            pack: archive.blobs.pack(),
            config: archive.config,
            home: archive.home.clone(),
            workspace: canonical.unwrap_or_else(|| workspace.into()),
            surroundings: Surroundings::default(),
            pins: BTreeSet::new(),
            rules_changed: false,
            top: Folder::default(),
            entries: 0,
            generation: None,
            too_large: None,
        }
    }

    pub fn pin<P: AsRef<Path>>(&mut self, paths: impl IntoIterator<Item = P>) {
        for path in paths {
            self.rules_changed |= self.pins.insert(path.as_ref().into());
        }
    }

    /// Whether a file at this path would be left out, by the rules as last read.
    pub fn ignores(&self, path: &Path) -> bool {
        if let Some(mirror) = &self.mirror {
            return mirror.ignores(path);
        }
        let (mut rules, mut folder) = (self.surroundings.rules(), Some(&self.top));
        let (mut place, mut parts) = (self.workspace.clone(), path.iter().peekable());
        while let Some(name) = parts.next() {
            rules = folder.iter().fold(rules, |rules, folder| rules.then(&folder.ignore_file));
            place.push(name);
            if rules.ignore(&place, parts.peek().is_some()) {
                return true;
            }
            folder = folder.and_then(|folder| match folder.nodes.iter().find(|it| it.0 == name) {
                Some((_, Node::Folder(inner))) => Some(&**inner),
                _ => None,
            });
        }
        false
    }

    /// The latest scan's view, if the workspace is small and surely has not changed. It does not block.
    pub fn glance(&mut self) -> Option<View> {
        let tree = self.top.sealed.filter(|_| self.entries <= GLANCE_ENTRIES)?;
        self.rules_changed |= self.surroundings.refresh(&self.workspace, now());
        let unchanged = !self.rules_changed && self.top.is_unchanged(&self.workspace);
        unchanged.then(|| View { tree, head: self.surroundings.head() })
    }

    /// Hold the lease until an event that names the tree is synced.
    pub fn scan(&mut self) -> Result<(View, Lease)> {
        self.too_large.clone().map_or(Ok(()), Err)?;
        self.walk_and_capture().inspect_err(|error| {
            // Some of what it knows may never have reached the disk.
            self.pack.abandon();
            (self.top, self.generation) = (Folder::default(), None);
            self.too_large = error.downcast_ref().cloned();
        })
    }

    fn walk_and_capture(&mut self) -> Result<(View, Lease)> {
        let (lease, mut cache) = (self.blobs.lease()?, StatCache::default());
        let is_afresh = self.generation.replace(lease.generation) != Some(lease.generation);
        if let Some(mirror) = &mut self.mirror {
            self.rules_changed = false;
            return Ok((mirror.scan(&self.pins, &self.blobs, &self.pack, is_afresh)?, lease));
        }
        if is_afresh {
            (self.top, cache) = (Folder::default(), StatCache::load(&self.blobs, &self.workspace));
        }
        let (root, max_file_bytes) = (self.walk()?, self.config.max_file_bytes.into());
        let capture = Capture { root: &root, pack: &self.pack, cache: &cache, max_file_bytes };
        Ok((View { tree: capture.run(&mut self.top)?, head: self.surroundings.head() }, lease))
    }

    fn walk(&mut self) -> Result<Root> {
        let (workspace, now) = (&self.workspace, now());
        let root = Root::open(workspace)
            .with_context(|| format!("cannot open the workspace {}", workspace.display()))?;
        let home = self.home.canonicalize().unwrap_or_else(|_| self.home.clone());
        anyhow::ensure!(*workspace != home, "the workspace is the dsh home");
        let rules_changed =
            self.surroundings.refresh(workspace, now) | std::mem::take(&mut self.rules_changed);
        let (entries, bytes) = Default::default();
        let (pins, tracked, config) = (&self.pins, &self.surroundings.tracked, self.config);
        let walk = Walk {
            root: &root,
            workspace,
            home: &home,
            pins,
            tracked,
            config,
            now,
            entries,
            bytes,
        };
        let (folder, rules) = (&mut self.top, self.surroundings.rules());
        walk.run(Visit { path: PathBuf::new(), folder, rules, rules_changed, ignored: false })?;
        self.entries = walk.entries.into_inner();
        Ok(root)
    }

    /// Scans, and says how to get from there to `target`. What `target` holds is captured even if
    /// it is ignored by now, since it is about to be overwritten.
    pub fn scan_towards(
        &mut self,
        archive: &Archive,
        target: Hash,
    ) -> Result<(View, Lease, Vec<Difference>)> {
        let (mut view, lease) = self.scan()?;
        let mut differences = archive.compare(Some(view.tree), target)?;
        let hidden = differences.iter().filter(|it| {
            it.before == Some(IGNORED) && !matches!(it.after, None | Some(Entry::Uncaptured(_)))
        });
        self.pin(hidden.map(|it| &it.path));
        if self.rules_changed {
            view = self.scan()?.0;
            differences = archive.compare(Some(view.tree), target)?;
        }
        Ok((view, lease, differences))
    }

    /// The files that were written after `time`, by their timestamps. It stores nothing.
    pub fn written_since(mut self, time: Millis) -> Result<Vec<PathBuf>> {
        if let Some(mirror) = &self.mirror {
            return mirror.written_since(time);
        }
        self.walk()?;
        let is_later = |leaf: &Leaf| leaf.stamp.is_some_and(|it| it.changed / 1_000_000 > time);
        let mut found = Vec::new();
        self.top.leaves(Path::new(""), &is_later, &mut found);
        Ok(found.into_iter().map(|(path, _)| path).collect())
    }

    /// Whether it can vouch for this blob being stored.
    pub fn has(&self, blob: &Hash) -> bool {
        self.pack.has(blob)
    }

    pub fn keep(&self) {
        self.pack.keep();
    }

    /// Leaves what it has learned for the next process, if it is leaving any blobs.
    pub fn save_stat_cache(&mut self) {
        if self.pack.is_kept() && self.top.sealed.is_some() {
            // Without it the next process only reads more.
            StatCache::save(&self.blobs, &self.workspace, &mut self.top).ok();
        }
    }
}
