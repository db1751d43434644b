//! Turns a workspace into stored trees, at a cost that goes by what has changed since it last looked.

mod capture;
mod leaves;
mod limits;
mod notices;
mod parallel;
mod picture;
mod repositories;
mod rules;
mod selection;
mod stat_cache;
mod survey;
#[cfg(test)]
mod tests;
mod tracked;
mod walk;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::{Context, Result};
use dsh_actors::now;
use dsh_events::GitHead;
use dsh_store::{Committing, Hash, Lease, Pack, Stamp, real_path};
use rustix::fs::CWD;

use self::{
    capture::Capture,
    limits::{Limits, Postponed},
    notices::{Doubts, Notices},
    picture::Folder,
    repositories::Repositories,
    rules::Surroundings,
    selection::Exceptions,
    stat_cache::StatCache,
    walk::Walk,
};
pub use self::{
    limits::{Patience, TooLarge},
    selection::ORDINARY,
};
use crate::{
    Archive, Difference,
    beneath::Root,
    listing::{Entry, IGNORED},
    remote::RemoteScanner,
};

/// The stat cache is written again once this many files have been read that it did not know.
const WORTH_CACHING: usize = 100;

/// The state of a workspace at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub tree: Hash,
    /// With the ignored files of ordinary size too.
    pub whole: Hash,
    pub repositories: Option<Hash>,
    pub head: Option<GitHead>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It scans again and again, and all that it stores stays.
    Record,
    /// What it stores goes when it is dropped, unless [`Scanner::keep`] was called.
    Draft,
    /// It scans again and again for a dsh elsewhere, and keeps nothing, not even of git's.
    Serve,
    /// It stores no contents, as the folder's files are only to be compared with those of a snapshot.
    Compare,
}

pub struct Scanner {
    /// It is the quickest way to what was scanned lately.
    pub(crate) archive: Archive,
    pack: Pack,
    purpose: Purpose,
    pub workspace: PathBuf,
    /// Ignored paths that count as any others.
    pins: BTreeSet<PathBuf>,
    /// Ignored paths that are captured however large their folders are.
    wanted: BTreeSet<PathBuf>,
    notices: Notices,
    known: Known,
    /// What the latest scan stored, until that is known to be on the disk.
    committing: Option<Committing>,
    /// A workspace that was found too large is refused from then on, without being counted again.
    too_large: Option<TooLarge>,
    /// For a workspace on another machine, where a scanner of the worker's does the looking.
    remote: Option<RemoteScanner>,
}

/// All that is forgotten when some of it may not be on the disk.
#[derive(Default)]
struct Known {
    /// The generation of the blob store in which all this was learned.
    generation: Option<u64>,
    surroundings: Surroundings,
    rules_changed: bool,
    top: Folder,
    repositories: Repositories,
    doubts: Doubts,
    cache: StatCache,
    uncached_files: usize,
    /// As in [`walk::Findings`], until those files have been read.
    unmoved: Vec<(PathBuf, Hash)>,
    /// The view of the latest scan, if that came to its end.
    view: Option<View>,
}

impl Scanner {
    pub fn new(archive: &Archive, workspace: &Path, purpose: Purpose) -> Self {
        let remote = RemoteScanner::of(archive, workspace);
        let canonical = remote.is_none().then(|| workspace.canonicalize().ok()).flatten();
        let is_watched = remote.is_none() && matches!(purpose, Purpose::Record | Purpose::Serve);
        // Or the next run would have to bring all of another machine's files again.
        let is_kept = purpose == Purpose::Record || remote.is_some();
        Self {
            archive: archive.reaching(None),
            pack: if is_kept { archive.blobs.pack() } else { archive.blobs.draft() },
            purpose,
            workspace: canonical.unwrap_or_else(|| workspace.into()),
            pins: BTreeSet::new(),
            wanted: BTreeSet::new(),
            notices: if is_watched { Notices::start() } else { Notices::default() },
            known: Known::default(),
            committing: None,
            too_large: None,
            remote,
        }
    }

    pub fn pin<P: AsRef<Path>>(&mut self, paths: impl IntoIterator<Item = P>) {
        add_paths(&mut self.pins, paths, &mut self.known.doubts, &self.workspace);
    }

    /// Returns whether any of them is new.
    pub fn want<P: AsRef<Path>>(&mut self, paths: impl IntoIterator<Item = P>) -> bool {
        add_paths(&mut self.wanted, paths, &mut self.known.doubts, &self.workspace)
    }

    /// The latest scan's view, if the workspace surely has not changed. It does not block.
    pub fn glance(&mut self) -> Option<&View> {
        self.known.view.as_ref()?;
        self.gather_doubts();
        let is_current = self.known.doubts.is_empty() && !self.refresh_rules();
        self.known.view.as_ref().filter(|_| is_current)
    }

    pub fn doubt_all(&mut self) {
        self.known.doubts.total = true;
    }

    fn gather_doubts(&mut self) {
        let Known { top, doubts, .. } = &mut self.known;
        self.notices.drain(doubts);
        // No notice tells of a folder above the workspace being replaced.
        let inode = Stamp::of(CWD, &self.workspace).map(|it| it.inode);
        doubts.total |= inode != top.listed.map(|(stamp, _)| stamp.inode);
    }

    /// Returns whether the ignore rules around the workspace have changed since the last walk.
    fn refresh_rules(&mut self) -> bool {
        self.known.rules_changed |= self.known.surroundings.refresh(&self.workspace, now());
        self.known.rules_changed
    }

    /// Hold the lease until an event that names the trees is synced.
    pub fn scan(&mut self) -> Result<(View, Lease)> {
        self.scan_with(Patience::default())
    }

    /// As [`Self::scan`], but the trees may only be read until [`Self::end_scan`] has succeeded.
    pub fn begin_scan(&mut self) -> Result<(View, Lease)> {
        self.begin_scan_with(Patience::default())
    }

    /// Waits until all that was scanned would survive a power cut.
    pub fn end_scan(&mut self) -> Result<()> {
        let stored = self.committing.take().map_or(Ok(()), Committing::wait);
        Ok(stored.inspect_err(|_| self.forget())?)
    }

    /// What [`Self::end_scan`] would wait for. The next scan waits for it too.
    pub fn committing(&self) -> Option<Committing> {
        self.committing.clone()
    }

    /// Does the work of the next scan ahead of time, as far as `patience` goes. That scan reports any failure.
    pub fn prepare(&mut self, patience: Patience) {
        if self.remote.is_none() && self.scan_with(patience).is_ok() {
            self.save_stat_cache();
        }
    }

    /// Looks for changes of which the kernel tells nothing, such as those through a memory map.
    /// Returns whether it came to the end before `stop` was set.
    pub fn audit(&mut self, stop: &AtomicBool) -> bool {
        let (Known { top, doubts, .. }, workspace) = (&mut self.known, &self.workspace);
        Root::open(workspace)
            .is_ok_and(|root| top.audit((&root, workspace), Path::new(""), doubts, stop))
    }

    fn scan_with(&mut self, patience: Patience) -> Result<(View, Lease)> {
        let scanned = self.begin_scan_with(patience);
        self.end_scan().and(scanned)
    }

    fn begin_scan_with(&mut self, patience: Patience) -> Result<(View, Lease)> {
        self.end_scan()?;
        self.too_large.clone().map_or(Ok(()), Err)?;
        self.known.view = None;
        let scanned = self.walk_and_capture(patience);
        // What was read before it had to wait is kept.
        let is_sound = scanned.as_ref().map_or_else(|error| error.is::<Postponed>(), |_| true);
        let stored =
            is_sound.then(|| self.archive.blobs.git.sync().and_then(|()| self.pack.begin_commit()));
        if !matches!(stored, Some(Ok(_))) {
            self.forget();
            self.too_large = scanned.as_ref().err().and_then(|error| error.downcast_ref().cloned());
        }
        self.committing = stored.transpose()?;
        scanned.inspect(|(view, _)| {
            self.known.view = Some(view.clone()).filter(|_| self.remote.is_none())
        })
    }

    fn forget(&mut self) {
        self.pack.reset();
        self.known = Known::default();
        if self.purpose == Purpose::Record {
            self.archive.remember_afresh();
        }
    }

    fn walk_and_capture(&mut self, patience: Patience) -> Result<(View, Lease)> {
        let lease = self.archive.blobs.lease()?;
        let is_afresh = self.known.generation != Some(lease.generation);
        if is_afresh {
            self.forget();
            self.known.generation = Some(lease.generation);
        }
        if let Some(remote) = &mut self.remote {
            let paths = [&self.pins, &self.wanted];
            return Ok((remote.scan(paths, &self.archive.blobs, &self.pack, is_afresh)?, lease));
        }
        if is_afresh {
            self.known.cache = StatCache::load(&self.archive.blobs, &self.workspace);
        }
        let root = self.walk(patience)?;
        let Self { archive, pack, purpose, workspace, notices, known, .. } = self;
        let Known { top, repositories, doubts, cache, surroundings, .. } = known;
        let (stores_contents, guards_packs) =
            (*purpose != Purpose::Compare, *purpose == Purpose::Record);
        let capture =
            Capture { archive, root: &root, pack, cache, patience, stores_contents, guards_packs };
        // The repositories are scanned first, so that no file is stored which git holds.
        let repositories = if matches!(purpose, Purpose::Record | Purpose::Draft) {
            let (limits, findings) = (Limits::for_repositories(archive.config), Default::default());
            let (root, top, now) = (&root, &**workspace, now());
            let walk = Walk {
                root,
                top,
                exceptions: None,
                notices,
                doubts,
                limits,
                patience,
                now,
                findings,
            };
            repositories.scan(&walk, &capture)?
        } else {
            None
        };
        let (sealed, read) = capture.run(top)?;
        let view = View {
            tree: sealed.tree,
            whole: sealed.whole,
            repositories,
            head: surroundings.head(),
        };
        known.uncached_files += read;
        // The cache goes by stamps, so it would give the next process the old content.
        if known.unmoved.drain(..).any(|(path, blob)| known.top.blob_at(&path) != Some(blob)) {
            StatCache::discard(&archive.blobs, workspace)?;
            known.uncached_files += WORTH_CACHING;
        }
        (known.doubts, known.cache) = Default::default();
        Ok((view, lease))
    }

    fn walk(&mut self, patience: Patience) -> Result<Root> {
        let is_first = self.known.top.listed.is_none();
        self.gather_doubts();
        self.refresh_rules();
        self.notices.settle();
        let (workspace, home) = (&self.workspace, &self.archive.home);
        let root = Root::open(workspace)
            .with_context(|| format!("cannot open the workspace {}", workspace.display()))?;
        let home = real_path(home).unwrap_or_else(|_| home.clone());
        anyhow::ensure!(*workspace != home, "the workspace is the dsh home");
        let Known { top, doubts, surroundings, rules_changed, repositories, unmoved, .. } =
            &mut self.known;
        let relist = |path: &Path| doubts.relist_above(workspace, path);
        surroundings.refresh_tracked(workspace, (!is_first).then_some(relist));
        if let Some((common, own)) = surroundings.repository() {
            repositories.add(common, Some(&own));
        }
        loop {
            let (pins, wanted, tracked) = (&self.pins, &self.wanted, &surroundings.tracked);
            let walk = Walk {
                root: &root,
                top: workspace,
                exceptions: Some(Exceptions { home: &home, pins, wanted, tracked }),
                notices: &self.notices,
                doubts,
                limits: Limits::of(self.archive.config, tracked.bytes),
                patience,
                now: now(),
                findings: Default::default(),
            };
            // A walk that is cut short may have passed new rules on to only some of the folders.
            let walked = walk.run(top, surroundings.rules(), *rules_changed);
            *rules_changed = walked.is_err();
            let findings = walk.findings;
            unmoved.extend(findings.unmoved.into_inner());
            walked?;
            for place in findings.repositories.into_inner() {
                repositories.add(place, None);
            }
            if doubts.total || !findings.has_new_link.load(Relaxed) {
                return Ok(root);
            }
            doubts.total = true;
        }
    }

    /// Scans, and says how to get from there to the whole tree `target`. What that holds is
    /// captured even if it would be left out by now, since it is about to be overwritten.
    pub fn scan_towards(
        &mut self,
        archive: &Archive,
        target: Hash,
    ) -> Result<(View, Lease, Vec<Difference>)> {
        let (mut view, lease) = self.scan()?;
        let mut differences = archive.compare(Some(view.whole), target)?;
        let hidden = differences.iter().filter(|it| {
            it.before == Some(IGNORED) && !matches!(it.after, None | Some(Entry::Uncaptured(_)))
        });
        if self.want(hidden.map(|it| &it.path)) {
            view = self.scan()?.0;
            differences = archive.compare(Some(view.whole), target)?;
        }
        Ok((view, lease, differences))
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
        let Known { top, view, uncached_files, .. } = &mut self.known;
        if self.pack.is_kept() && view.is_some() && *uncached_files >= WORTH_CACHING {
            // If the cache cannot be saved, the next process only has to read more files.
            StatCache::save(&self.archive.blobs, &self.workspace, top).ok();
            *uncached_files = 0;
        }
    }
}

fn add_paths<P: AsRef<Path>>(
    set: &mut BTreeSet<PathBuf>,
    paths: impl IntoIterator<Item = P>,
    doubts: &mut Doubts,
    workspace: &Path,
) -> bool {
    let known = set.len();
    for path in paths {
        if !set.contains(path.as_ref()) {
            set.insert(path.as_ref().into());
            doubts.relist_above(workspace, path.as_ref());
        }
    }
    set.len() > known
}
