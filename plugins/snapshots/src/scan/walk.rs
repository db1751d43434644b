//! Brings the picture of a workspace up to date with `stat` alone, a level of folders at a time.
//!
//! A folder is listed again only if its own stamp, or the rules in force in it, have changed.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::{OsStr, OsString},
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use anyhow::{Context, Result, ensure};
use blake3::Hash;
use dsh_events::Millis;
use dsh_projections::bytes;
use rustix::{
    fs::{AtFlags, CWD, Dir, FileType, fstat, statat},
    io::Errno,
};

use super::{
    TooLarge, parallel,
    rules::{IGNORE_FILE, IgnoreFile, Rules},
    stamp::Stamp,
    tracked::Tracked,
};
use crate::{
    Config,
    beneath::{Root, is_denied, is_gone},
    restore::STAGING_NAME,
    tree::{Entry, FOLDER_MODE},
};

/// With fewer entries than this, starting a thread costs more than it saves.
const WORTH_THREADS: usize = 1000;

#[derive(Default)]
pub struct Folder {
    pub mode: u32,
    pub unreadable: bool,
    /// Its stamp when it was listed, if that can be trusted.
    pub listed: Option<Stamp>,
    pub ignore_file: IgnoreFile,
    /// In order of name.
    pub nodes: Vec<(OsString, Node)>,
    /// Its stored listing, unless something in it has changed since.
    pub sealed: Option<Hash>,
}

pub enum Node {
    Folder(Box<Folder>),
    Leaf(Leaf),
    Ignored,
}

/// A file or a link.
#[derive(Default)]
pub struct Leaf {
    pub stamp: Option<Stamp>,
    pub settled: bool,
    /// `None` until it has been read as of `stamp`.
    pub entry: Option<Entry>,
}

pub struct Walk<'a> {
    pub root: &'a Root,
    pub workspace: &'a Path,
    pub home: &'a Path,
    pub pins: &'a BTreeSet<PathBuf>,
    pub tracked: &'a Tracked,
    pub config: Config,
    /// From before the walk began.
    pub now: Millis,
    pub entries: AtomicUsize,
    pub bytes: AtomicU64,
}

pub struct Visit<'a> {
    pub path: PathBuf,
    pub folder: &'a mut Folder,
    pub rules: Rules,
    pub rules_changed: bool,
    /// It is entered only for the sake of a pinned or tracked file.
    pub ignored: bool,
}

impl Walk<'_> {
    pub fn run(&self, top: Visit) -> Result<()> {
        let mut level = vec![top];
        while !level.is_empty() {
            let known: usize = level.iter().map(|visit| visit.folder.nodes.len().max(10)).sum();
            let next = parallel::map(level, known > WORTH_THREADS, |visit| self.visit(visit))?;
            level = next.into_iter().flatten().collect();
        }
        Ok(())
    }

    fn visit<'f>(&self, mut visit: Visit<'f>) -> Result<Vec<Visit<'f>>> {
        let place = self.workspace.join(&visit.path);
        match self.look(&mut visit, &place) {
            Err(error) if (is_denied(error) || is_gone(error)) && place != self.workspace => {
                *visit.folder = Folder { unreadable: true, ..Folder::default() };
            }
            looked => looked.with_context(|| format!("cannot list {}", place.display()))?,
        }
        let Config { max_files, max_total_bytes, .. } = self.config;
        ensure!(
            self.entries.load(Relaxed) <= max_files,
            TooLarge { limit: format!("{max_files} files"), setting: "maxFiles" }
        );
        ensure!(
            self.bytes.load(Relaxed) <= max_total_bytes,
            TooLarge { limit: bytes(max_total_bytes as usize), setting: "maxTotalBytes" }
        );
        let Visit { path, folder, rules, rules_changed, ignored } = visit;
        let inner = folder.nodes.iter_mut().filter_map(|(name, node)| {
            let Node::Folder(folder) = node else { return None };
            let path = path.join(&*name);
            let ignored =
                self.is_pinned(&path) && (ignored || rules.ignore(&place.join(name), true));
            Some(Visit { path, folder, rules: rules.clone(), rules_changed, ignored })
        });
        Ok(inner.collect())
    }

    fn look(&self, visit: &mut Visit, place: &Path) -> Result<(), Errno> {
        let handle = self.root.folder(&visit.path)?;
        let (stamp, folder) = (Stamp::from(fstat(&handle)?), &mut *visit.folder);
        (folder.mode, folder.unreadable) = (stamp.mode & FOLDER_MODE, false);
        visit.rules_changed |=
            folder.ignore_file.refresh(&handle, Path::new(IGNORE_FILE), place, self.now);
        visit.rules = std::mem::take(&mut visit.rules).then(&folder.ignore_file);
        if visit.rules_changed || folder.listed != Some(stamp) {
            self.list(visit, &handle, place)?;
            visit.folder.listed = stamp.is_settled(self.now).then_some(stamp);
        }
        self.stat_leaves(visit.folder, &handle)
    }

    fn list(&self, visit: &mut Visit, handle: &OwnedFd, place: &Path) -> Result<(), Errno> {
        let mut known: HashMap<_, _> = visit.folder.nodes.drain(..).collect();
        let (mut nodes, mut path) = (Vec::with_capacity(known.len()), place.join("name"));
        for entry in Dir::read_from(handle)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "."
                || name == ".."
                || name.eq_ignore_ascii_case(".git")
                || name == STAGING_NAME
            {
                continue;
            }
            let kind = match entry.file_type() {
                FileType::Unknown => statat(handle, name, AtFlags::SYMLINK_NOFOLLOW)
                    .map_or(FileType::RegularFile, |stat| Stamp::from(stat).kind()),
                kind => kind,
            };
            path.set_file_name(name);
            let is_folder = kind == FileType::Directory;
            let ignored = (visit.ignored || visit.rules.ignore(&path, is_folder))
                && !self.is_pinned(&visit.path.join(name));
            let node = match (kind, known.remove(name)) {
                _ if ignored || (is_folder && path == self.home) => Node::Ignored,
                (FileType::Directory, Some(folder @ Node::Folder(_))) => folder,
                (FileType::Directory, _) => Node::Folder(Box::default()),
                (FileType::RegularFile | FileType::Symlink, Some(leaf @ Node::Leaf(_))) => leaf,
                (FileType::RegularFile | FileType::Symlink, _) => Node::Leaf(Leaf::default()),
                _ => Node::Ignored,
            };
            nodes.push((name.to_owned(), node));
        }
        nodes.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        (visit.folder.nodes, visit.folder.sealed) = (nodes, None);
        Ok(())
    }

    fn stat_leaves(&self, folder: &mut Folder, handle: &OwnedFd) -> Result<(), Errno> {
        let (mut entries, mut total) = (0, 0);
        for (name, node) in &mut folder.nodes {
            entries += usize::from(!matches!(node, Node::Ignored));
            let Node::Leaf(leaf) = node else { continue };
            let stamp = match statat(handle, &*name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(error) if is_gone(error) => None,
                stat => Some(Stamp::from(stat?)),
            };
            let size = stamp.map_or(0, |stamp| stamp.size);
            total += if size <= self.config.max_file_bytes.into() { size } else { 0 };
            if !leaf.settled || leaf.stamp != stamp {
                let settled = stamp.is_some_and(|stamp| stamp.is_settled(self.now));
                (*leaf, folder.sealed) = (Leaf { stamp, settled, entry: None }, None);
            }
        }
        self.entries.fetch_add(entries, Relaxed);
        self.bytes.fetch_add(total, Relaxed);
        Ok(())
    }

    /// Whether `path` is a pinned or tracked one, or on the way to one.
    fn is_pinned(&self, path: &PathBuf) -> bool {
        self.pins.range::<PathBuf, _>(path..).next().is_some_and(|pin| pin.starts_with(path))
            || self.tracked.leads_through(path)
    }
}

impl Folder {
    /// Whether a walk would find nothing to read. It lists no folder, so its cost is known.
    pub fn is_unchanged(&self, place: &Path) -> bool {
        let stamp = |path: &Path| rustix::fs::lstat(path).ok().map(Stamp::from);
        self.listed.is_some()
            && self.listed == stamp(place)
            && self.ignore_file.is_current(CWD, &place.join(IGNORE_FILE))
            && self.nodes.iter().all(|(name, node)| match node {
                Node::Folder(folder) => folder.is_unchanged(&place.join(name)),
                Node::Leaf(leaf) => leaf.settled && leaf.stamp == stamp(&place.join(name)),
                Node::Ignored => true,
            })
    }

    /// The files and links at any depth for which `wanted` holds, with their paths.
    pub fn leaves<'a>(
        &'a mut self,
        path: &Path,
        wanted: &impl Fn(&Leaf) -> bool,
        found: &mut Vec<(PathBuf, &'a mut Leaf)>,
    ) {
        for (name, node) in &mut self.nodes {
            match node {
                Node::Folder(folder) => folder.leaves(&path.join(name), wanted, found),
                Node::Leaf(leaf) if wanted(leaf) => found.push((path.join(name), leaf)),
                _ => {}
            }
        }
    }
}
