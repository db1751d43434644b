//! Brings a picture up to date with `stat` alone, a level of folders at a time.
//!
//! It looks only at the folders that are in doubt, and lists one again only if its own stamp, or
//! the rules in force in it, have changed. A large one that has only gained entries is not listed.

use std::{
    ffi::OsStr,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use anyhow::{Context, Result};
use dsh_events::Millis;
use dsh_store::{Hash, Stamp};
use parking_lot::Mutex;
use rustix::{
    fs::{FileType, RawDir, fstat},
    io::Errno,
};

use super::{
    Limits, Patience,
    leaves::Named,
    notices::{Doubts, Notices},
    parallel,
    picture::{Folder, Leaf, Node, Standing, Weight},
    rules::{IGNORE_FILE, Rules},
    selection::{Choice, Exceptions, choose_in_repository, is_ordinary},
};
use crate::{
    beneath::{Root, is_denied, is_gone},
    listing::FOLDER_MODE,
};

/// With fewer entries than this, starting a thread costs more than it saves.
const WORTH_THREADS: usize = 1000;

pub struct Walk<'a> {
    pub root: &'a Root,
    pub top: &'a Path,
    /// `None` for a git repository, where no ignore rule applies.
    pub exceptions: Option<Exceptions<'a>>,
    pub notices: &'a Notices,
    pub doubts: &'a Doubts,
    pub limits: Limits,
    pub patience: Patience<'a>,
    /// The time just before the walk began.
    pub now: Millis,
    pub findings: Findings,
}

#[derive(Default)]
pub struct Findings {
    entries: AtomicUsize,
    bytes: AtomicU64,
    /// The `.git` folders and files that it came upon.
    pub repositories: Mutex<Vec<PathBuf>>,
    /// A file has a new hard link, through which it may have been changed under its other names.
    pub has_new_link: AtomicBool,
    /// The files that are to be read again though their stamps have not moved, with what they held.
    pub unmoved: Mutex<Vec<(PathBuf, Hash)>>,
}

struct Visit<'a> {
    /// Relative to the top.
    path: PathBuf,
    folder: &'a mut Folder,
    rules: Rules,
    /// `rules_changed` and `is_deep` hold for all the folders beneath it too.
    rules_changed: bool,
    is_deep: bool,
    /// If it lies in an ignored folder, this says whether that folder is vast.
    within: Option<bool>,
}

impl Walk<'_> {
    pub fn run(&self, folder: &mut Folder, rules: Rules, rules_changed: bool) -> Result<()> {
        let (path, is_deep) = (PathBuf::new(), self.doubts.total);
        let mut level =
            vec![Visit { path, folder: &mut *folder, rules, rules_changed, is_deep, within: None }];
        while !level.is_empty() {
            let known: usize = level.iter().map(|visit| visit.folder.nodes.len().max(10)).sum();
            let next = parallel::map(level, known > WORTH_THREADS, |visit| self.visit(visit))?;
            level = next.into_iter().flatten().collect();
        }
        self.limits.check(folder.weigh())
    }

    fn visit<'f>(&self, mut visit: Visit<'f>) -> Result<Vec<Visit<'f>>> {
        self.patience.check(0)?;
        let place = self.top.join(&visit.path);
        let doubt = self.doubts.at(&place);
        visit.is_deep |= doubt.is_some_and(|doubt| doubt.deep);
        visit.folder.is_open = true;
        if visit.folder.standing != Standing::Plain && visit.within.is_none() {
            self.measure(&mut visit, &place);
            if visit.folder.is_left_out() {
                return Ok(Vec::new());
            }
            visit.within = Some(visit.folder.is_vast);
        }
        if doubt.is_some() || visit.is_deep || visit.rules_changed || visit.folder.listed.is_none()
        {
            match self.look(&mut visit, &place, doubt.is_some_and(|doubt| doubt.relist)) {
                Err(error) if (is_denied(error) || is_gone(error)) && place != self.top => {
                    let standing = visit.folder.standing;
                    *visit.folder =
                        Folder { standing, unreadable: true, is_open: true, ..Folder::default() };
                }
                looked => looked.with_context(|| format!("cannot list {}", place.display()))?,
            }
            let (Findings { entries, bytes, .. }, own) = (&self.findings, visit.folder.weight);
            self.limits.check(Weight {
                entries: entries.fetch_add(own.entries, Relaxed) + own.entries,
                bytes: bytes.fetch_add(own.bytes, Relaxed) + own.bytes,
            })?;
        }
        let Visit { path, folder, rules, rules_changed, is_deep, within } = visit;
        let rules = rules.then(&folder.ignore_file);
        let is_all_due = is_deep || rules_changed;
        let doubted = if is_all_due { Vec::new() } else { self.doubts.names_in(&place) };
        let inner = folder.nodes.iter_mut().filter_map(|(name, node)| {
            let Node::Folder(folder) = node else { return None };
            let is_new = folder.listed.is_none() && !folder.is_left_out();
            let is_due = is_all_due || is_new || doubted.binary_search(&&**name).is_ok();
            is_due.then(|| {
                let (path, rules) = (path.join(&**name), rules.clone());
                Visit { path, folder, rules, rules_changed, is_deep, within }
            })
        });
        Ok(inner.collect())
    }

    /// Decides whether a topmost ignored folder is vast. A vast one is measured again only if it
    /// may have been replaced.
    fn measure(&self, visit: &mut Visit, place: &Path) {
        let folder = &mut *visit.folder;
        if folder.is_vast && !visit.is_deep || folder.is_vast != is_ordinary(place) {
            return;
        }
        if folder.listed.is_some() {
            self.notices.stop_beneath(place);
        }
        let (standing, is_vast) = (folder.standing, !folder.is_vast);
        *folder = Folder { standing, is_vast, is_open: true, ..Folder::default() };
    }

    fn look(&self, visit: &mut Visit, place: &Path, relist: bool) -> Result<(), Errno> {
        let (handle, folder) = (self.root.folder(&visit.path)?, &mut *visit.folder);
        let found = Stamp::from(fstat(&handle)?);
        let is_another = folder.listed.is_some_and(|(known, _)| known.inode != found.inode);
        visit.is_deep |= is_another;
        let is_heard = folder.is_watched && !visit.is_deep;
        if !is_heard {
            folder.is_watched = self.notices.watch(&handle, place, self.exceptions.is_none());
        }
        // The stamp is taken once the folder is watched, so that no change falls between the two.
        let stamp = Stamp::from(fstat(&handle)?);
        (folder.mode, folder.unreadable) = (stamp.mode & FOLDER_MODE, false);
        if self.exceptions.is_some() && visit.within.is_none() {
            let ignore_file = Path::new(IGNORE_FILE);
            visit.rules_changed |=
                folder.ignore_file.refresh(&handle, ignore_file, place, self.now);
        }
        let is_complete = is_heard && self.doubts.are_all_named(place);
        let named = match self.doubts.told_of(place) {
            Some(told) => Named::look(told, is_complete, (folder, &handle))?,
            None => Named::default(),
        };
        if relist || visit.rules_changed || folder.listed != Some((stamp, true)) {
            let is_afresh = relist || visit.rules_changed || visit.is_deep;
            let needs_listing = is_afresh || !named.has_only_grown;
            if needs_listing {
                self.list(visit, &handle, place, is_afresh)?;
            } else {
                self.add_new(visit, place, &named);
            }
            // If it was not listed now, it will be when it is next in doubt for no name.
            visit.folder.listed = Some((stamp, needs_listing && stamp.is_settled(self.now)));
        }
        if self.stat_leaves((visit.folder, &handle), &visit.path, named)?
            || !visit.folder.is_watched
        {
            self.notices.poll(place);
        }
        Ok(())
    }

    /// Unless `is_afresh`, the rules are as they were, so they are not asked again about a known file.
    fn list(
        &self,
        visit: &mut Visit,
        handle: &OwnedFd,
        place: &Path,
        is_afresh: bool,
    ) -> Result<(), Errno> {
        let rules = visit.rules.clone().then(&visit.folder.ignore_file);
        let mut names = Vec::new();
        let entries = entries_of(handle, &mut names)?;
        let mut known = std::mem::take(&mut visit.folder.nodes).into_iter().peekable();
        let (mut nodes, mut path) = (Vec::with_capacity(entries.len()), place.join("name"));
        for (name, kind) in entries {
            while known.next_if(|(gone, _)| **gone < *name).is_some() {}
            let (own, known) = known.next_if(|(same, _)| **same == *name).unzip();
            let node = match known {
                Some(Node::Leaf(_)) if !is_afresh && kind == FileType::RegularFile => known,
                _ => {
                    path.set_file_name(name);
                    self.node_for((visit, &rules), &path, kind, known)
                }
            };
            nodes.extend(node.map(|node| (own.unwrap_or_else(|| name.into()), node)));
        }
        nodes.shrink_to_fit();
        (visit.folder.nodes, visit.folder.sealed) = (nodes, None);
        Ok(())
    }

    /// Does what a listing would for a folder that has only gained entries.
    fn add_new(&self, visit: &mut Visit, place: &Path, named: &Named) {
        let rules = visit.rules.clone().then(&visit.folder.ignore_file);
        for (name, stat) in &named.entries {
            if let (Err(at), Some(stat)) = (visit.folder.place_of(name), stat)
                && let kind = Stamp::from(*stat).kind()
                && let Some(node) = self.node_for((visit, &rules), &place.join(name), kind, None)
            {
                visit.folder.nodes.insert(at, ((*name).into(), node));
                visit.folder.sealed = None;
            }
        }
    }

    /// What stands in the picture for the entry at this absolute path, if anything does.
    fn node_for(
        &self,
        (visit, rules): (&Visit, &Rules),
        path: &Path,
        kind: FileType,
        known: Option<Node>,
    ) -> Option<Node> {
        let is_folder = kind == FileType::Directory;
        let is_ignored = || visit.within.is_some() || rules.ignore(path, is_folder);
        let choice = match &self.exceptions {
            Some(exceptions) => exceptions.choose((&visit.path, path), kind, is_ignored),
            None => choose_in_repository(&visit.path, path.file_name()?, kind),
        };
        Some(match (choice, known) {
            (Choice::Absent, _) => return None,
            (Choice::Repository, _) => {
                self.findings.repositories.lock().push(path.into());
                return None;
            }
            (Choice::LeftOut, _) => Node::LeftOut,
            (Choice::Captured(Standing::Ignored), _) if visit.within == Some(true) => Node::LeftOut,
            (Choice::Object, Some(object @ Node::Object(_))) => object,
            (Choice::Object, _) => Node::Object(None),
            (Choice::Captured(standing), known) => renew(known, standing, is_folder),
        })
    }
}

/// The names in a folder, in order, each with its kind. Their bytes are kept in `names`, as most are known already.
fn entries_of<'a>(
    folder: &OwnedFd,
    names: &'a mut Vec<u8>,
) -> Result<Vec<(&'a OsStr, FileType)>, Errno> {
    let mut entries = Vec::new();
    let mut buffer = [MaybeUninit::uninit(); 32 << 10];
    let mut reader = RawDir::new(folder, &mut buffer);
    while let Some(entry) = reader.next() {
        let entry = match entry {
            Err(Errno::INTR) => continue,
            entry => entry?,
        };
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let kind = match entry.file_type() {
            _ if name == "." || name == ".." => continue,
            FileType::Unknown => {
                Stamp::of_entry(folder, name.as_ref()).map_or(FileType::RegularFile, |it| it.kind())
            }
            kind => kind,
        };
        entries.push((names.len()..names.len() + name.len(), kind));
        names.extend(name.as_bytes());
    }
    let named = entries.into_iter().map(|(place, kind)| (OsStr::from_bytes(&names[place]), kind));
    let mut entries: Vec<_> = named.collect();
    entries.sort_unstable_by_key(|(name, _)| *name);
    Ok(entries)
}

/// What is known of a name is kept for as long as it is the same kind of thing, and stands as it did.
fn renew(known: Option<Node>, standing: Standing, is_folder: bool) -> Node {
    match known {
        Some(Node::Folder(folder)) if is_folder && folder.standing == standing => {
            Node::Folder(folder)
        }
        Some(Node::Leaf(leaf)) if !is_folder && leaf.standing == standing => Node::Leaf(leaf),
        _ if is_folder => Node::Folder(Folder { standing, ..Folder::default() }.into()),
        _ => Node::Leaf(Leaf { standing, ..Leaf::default() }),
    }
}
