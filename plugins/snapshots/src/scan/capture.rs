//! Reads what a walk found changed into a pack, and stores the listings above it.

use std::{io, path::Path};

use anyhow::{Context, Result};
use blake3::Hash;
use dsh_store::Pack;
use rustix::{fs::FileType, io::Errno};

use super::{
    parallel,
    rules::IGNORE_FILE,
    stamp::Stamp,
    stat_cache::StatCache,
    walk::{Folder, Node},
};
use crate::{
    beneath::{Root, is_denied, is_gone},
    tree::{self, Entry, FILE_MODE, Gap, IGNORED},
};

const WORTH_THREADS: usize = 16;

pub struct Capture<'a> {
    pub root: &'a Root,
    pub pack: &'a Pack,
    pub cache: &'a StatCache,
    pub max_file_bytes: u64,
}

impl Capture<'_> {
    pub fn run(&self, top: &mut Folder) -> Result<Hash> {
        let mut unread = Vec::new();
        top.leaves(Path::new(""), &|leaf| leaf.entry.is_none(), &mut unread);
        let worth_threads = unread.len() > WORTH_THREADS;
        parallel::map(unread, worth_threads, |(path, leaf)| {
            let Some(stamp) = leaf.stamp else { return Ok(()) };
            leaf.entry = self.read(&path, stamp)?;
            leaf.settled &= leaf.entry.is_some();
            Ok(())
        })?;
        let tree = self.seal(top)?;
        self.pack.commit()?;
        Ok(tree)
    }

    /// `None` if it has gone since the walk.
    fn read(&self, path: &Path, stamp: Stamp) -> Result<Option<Entry>> {
        let is_link = stamp.kind() == FileType::Symlink;
        let entry = |blob| match is_link {
            true => Entry::Link { target: blob },
            false => Entry::File { content: blob, mode: stamp.mode & FILE_MODE },
        };
        if !is_link && stamp.size > self.max_file_bytes {
            let version = blake3::hash(format!("{} {}", stamp.size, stamp.modified).as_bytes());
            return Ok(Some(Entry::Uncaptured(Gap::TooLarge { version })));
        }
        if let Some(blob) = self.cache.blob(path, stamp).filter(|blob| self.pack.has(blob)) {
            return Ok(Some(entry(blob)));
        }
        let content = match is_link {
            true => self.root.read_link(path).map(Some),
            false => self.root.read(path, self.max_file_bytes),
        };
        let says =
            |error: &io::Error, it: fn(Errno) -> bool| Errno::from_io_error(error).is_some_and(it);
        match content {
            Ok(Some(content)) => Ok(Some(entry(self.pack.add(&content)?))),
            Err(error) if says(&error, is_gone) => Ok(None),
            Err(error) if !says(&error, is_denied) => {
                Err(error).with_context(|| format!("cannot read {}", path.display()))
            }
            _ => Ok(Some(Entry::Uncaptured(Gap::Unreadable))),
        }
    }

    fn seal(&self, folder: &mut Folder) -> Result<Hash> {
        for (_, node) in &mut folder.nodes {
            if let Node::Folder(inner) = node {
                let before = inner.sealed;
                if before != Some(self.seal(inner)?) {
                    folder.sealed = None;
                }
            }
        }
        if let Some(tree) = folder.sealed {
            return Ok(tree);
        }
        let entries = folder.nodes.iter().filter_map(|(name, node)| {
            let entry = match node {
                Node::Folder(inner) if name == ".dsh" && is_stand_in(inner) => return None,
                Node::Folder(inner) if inner.unreadable => Entry::Uncaptured(Gap::Unreadable),
                Node::Folder(inner) => Entry::Folder { tree: inner.sealed?, mode: inner.mode },
                Node::Leaf(leaf) => leaf.entry?,
                Node::Ignored => IGNORED,
            };
            Some((name.as_os_str(), entry))
        });
        let tree = self.pack.add(&tree::encode(entries)?)?;
        Ok(*folder.sealed.insert(tree))
    }
}

/// While it runs, the sandbox keeps such a folder in the place of a missing `.dsh`.
fn is_stand_in(folder: &Folder) -> bool {
    !folder.unreadable
        && folder
            .nodes
            .iter()
            .all(|(name, node)| name == IGNORE_FILE && matches!(node, Node::Ignored))
}
