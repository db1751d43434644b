//! What is known in memory of a folder and all beneath it.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use dsh_store::{Hash, Stamp};
use rustix::fs::fstat;

use super::{
    notices::{Doubt, Doubts},
    rules::IgnoreFile,
};
use crate::beneath::Root;

#[derive(Default)]
pub struct Folder {
    pub standing: Standing,
    /// It is ignored, and too large to capture but for the files that are asked for.
    pub is_vast: bool,
    pub mode: u32,
    pub unreadable: bool,
    /// Its stamp when it was last looked at, and whether a later change is sure to move that.
    pub listed: Option<(Stamp, bool)>,
    pub is_watched: bool,
    pub ignore_file: IgnoreFile,
    /// In order of name.
    pub nodes: Vec<(Box<OsStr>, Node)>,
    /// A walk has come through it since it was sealed, so something beneath may have changed.
    pub is_open: bool,
    /// Its stored listings, unless something in it has changed since.
    pub sealed: Option<Sealed>,
    /// `weight` counts its own entries, and `total` all beneath it too. Ignored ones do not count.
    pub weight: Weight,
    pub total: Weight,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Sealed {
    /// The listing in which ignored files are only named.
    pub tree: Hash,
    pub whole: Hash,
}

#[derive(Clone, Copy, Default)]
pub struct Weight {
    pub entries: usize,
    pub bytes: u64,
}

/// What the ignore rules make of a name, and what overrules them. For a folder, that is on account
/// of something beneath it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Standing {
    #[default]
    Plain,
    /// Ignored, but tracked by git or changed by a file tool, so it counts as any other file.
    Pinned,
    /// Ignored, and captured at any cost, since a rewind is about to change it.
    Wanted,
    /// Captured if there is room.
    Ignored,
}

pub enum Node {
    Folder(Box<Folder>),
    Leaf(Leaf),
    /// One of git's object files, and whether it has been kept. Its name stands for its content.
    Object(Option<bool>),
    LeftOut,
}

/// A file or a link.
#[derive(Default)]
pub struct Leaf {
    pub standing: Standing,
    pub stamp: Option<Stamp>,
    pub links: u32,
    pub settled: bool,
    /// `None` until it has been read as of `stamp`.
    pub content: Option<Content>,
}

#[derive(Clone, Copy)]
pub enum Content {
    Blob(Hash),
    TooLarge,
    Unreadable,
    /// It is ignored, and smaller ignored files have taken the room.
    Crowded,
    Gone,
}

impl Standing {
    /// Whether diffs show it.
    pub fn is_shown(self) -> bool {
        matches!(self, Self::Plain | Self::Pinned)
    }
}

impl Folder {
    pub fn is_left_out(&self) -> bool {
        self.is_vast && self.standing == Standing::Ignored
    }

    /// Where the name is among `nodes`, or else where it would go.
    pub fn place_of(&self, name: &OsStr) -> Result<usize, usize> {
        self.nodes.binary_search_by(|(known, _)| (**known).cmp(name))
    }

    pub fn node(&self, name: &OsStr) -> Option<&Node> {
        Some(&self.nodes[self.place_of(name).ok()?].1)
    }

    pub fn leaf_at(&self, path: &Path) -> Option<&Leaf> {
        let mut parts = path.iter();
        match self.node(parts.next()?)? {
            Node::Folder(inner) => inner.leaf_at(parts.as_path()),
            Node::Leaf(leaf) if parts.next().is_none() => Some(leaf),
            _ => None,
        }
    }

    /// What the file at this path beneath it held when it was last read.
    pub fn blob_at(&self, path: &Path) -> Option<Hash> {
        let Some(Content::Blob(blob)) = self.leaf_at(path)?.content else { return None };
        Some(blob)
    }

    pub fn folders(&self) -> impl Iterator<Item = (&OsStr, &Folder)> {
        self.nodes.iter().filter_map(|(name, node)| match node {
            Node::Folder(folder) => Some((&**name, &**folder)),
            _ => None,
        })
    }

    pub fn leaves(&self) -> impl Iterator<Item = (&OsStr, &Leaf)> {
        self.nodes.iter().filter_map(|(name, node)| match node {
            Node::Leaf(leaf) => Some((&**name, leaf)),
            _ => None,
        })
    }

    /// The topmost nodes for which `pick` gives something, with their paths.
    pub fn find<T>(
        &self,
        path: &Path,
        pick: &impl Fn(&Node) -> Option<T>,
        found: &mut Vec<(PathBuf, T)>,
    ) {
        for (name, node) in &self.nodes {
            match (pick(node), node) {
                (Some(picked), _) => found.push((path.join(&**name), picked)),
                (None, Node::Folder(folder)) => folder.find(&path.join(&**name), pick, found),
                _ => {}
            }
        }
    }

    /// Brings `total` up to date after a walk.
    pub fn weigh(&mut self) -> Weight {
        if self.is_open {
            self.total = self.weight;
            for (_, node) in &mut self.nodes {
                if let Node::Folder(folder) = node {
                    let Weight { entries, bytes } = folder.weigh();
                    self.total.entries += entries;
                    self.total.bytes += bytes;
                }
            }
        }
        self.total
    }

    /// Compares every stamp with the disk, and doubts the folders that differ. It changes no
    /// picture, so it can give way at any moment. Returns whether it came to the end.
    pub fn audit(
        &self,
        (root, top): (&Root, &Path),
        path: &Path,
        doubts: &mut Doubts,
        stop: &AtomicBool,
    ) -> bool {
        let Some((listed, _)) = self.listed else { return true };
        let is_same = root.folder(path).is_ok_and(|handle| {
            let stamp = |name: &OsStr| Stamp::of_entry(&handle, name.as_ref());
            fstat(&handle).is_ok_and(|now| Stamp::from(now) == listed)
                && self.leaves().all(|(name, leaf)| stop.load(Relaxed) || stamp(name) == leaf.stamp)
        });
        if !is_same {
            doubts.add(top.join(path), Doubt::default());
        }
        !stop.load(Relaxed)
            && self
                .folders()
                .all(|(name, it)| it.audit((root, top), &path.join(name), doubts, stop))
    }
}
