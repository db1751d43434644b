//! Decides which files of one folder have to be read again, by their stamps and by what the kernel has told.

use std::{ffi::OsStr, os::fd::OwnedFd, path::Path, sync::atomic::Ordering::Relaxed};

use dsh_store::Stamp;
use rustix::{
    fs::{AtFlags, Stat, statat},
    io::Errno,
};

use super::{
    notices::Told,
    picture::{Content, Folder, Leaf, Node, Weight},
    walk::Walk,
};
use crate::beneath::is_gone;

/// Looking at so few files costs next to nothing, and may find a change before an audit does.
const FEW_FILES: usize = 32;
/// With more new names than this, a listing is quicker than finding the place of each.
const FEW_NEW: usize = 256;

/// The names that the kernel has told of in a folder.
#[derive(Default)]
pub struct Named<'a> {
    /// They are in order, each with what is there now.
    pub entries: Vec<(&'a OsStr, Option<Stat>)>,
    /// No other entry can have changed.
    is_complete: bool,
    /// The folder is large, and its entries are those of its picture and a few of these.
    pub has_only_grown: bool,
}

impl<'a> Named<'a> {
    pub fn look(
        told: &'a Told,
        is_complete: bool,
        (folder, handle): (&Folder, &OwnedFd),
    ) -> Result<Self, Errno> {
        let entries = told.names.keys().map(|name| Ok((&**name, stat_of(handle, name)?)));
        // A name that is neither new nor known may be another spelling of one that is.
        let has_only_grown = is_complete
            && folder.nodes.len() > FEW_FILES
            && !told.has_departures
            && told.names.len() <= FEW_NEW
            && told.names.iter().all(|(name, is_made)| *is_made || folder.node(name).is_some());
        Ok(Self { entries: entries.collect::<Result<_, _>>()?, is_complete, has_only_grown })
    }

    /// Whether the folder's other files are as they were. A name that leads to a file, and is not
    /// in the picture, may be another spelling of one that is.
    fn vouches_for_the_rest(&self, folder: &Folder) -> bool {
        self.is_complete
            && self.entries.iter().all(|(name, stat)| stat.is_none() || folder.node(name).is_some())
    }
}

fn stat_of(folder: &OwnedFd, name: &OsStr) -> Result<Option<Stat>, Errno> {
    match statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(error) if is_gone(error) => Ok(None),
        stat => stat.map(Some),
    }
}

impl Walk<'_> {
    /// `path` is the folder's, relative to the top. Returns whether a file has other names, under
    /// which the kernel tells nothing of it.
    pub(super) fn stat_leaves(
        &self,
        (folder, handle): (&mut Folder, &OwnedFd),
        path: &Path,
        named: Named,
    ) -> Result<bool, Errno> {
        let (mut weight, mut has_links) = (Weight::default(), false);
        let is_vouched = named.vouches_for_the_rest(folder);
        let is_all_due = !is_vouched || folder.nodes.len() <= FEW_FILES;
        let mut named = named.entries.into_iter().peekable();
        for (name, node) in &mut folder.nodes {
            while named.next_if(|it| it.0 < &**name).is_some() {}
            let found = named.next_if(|it| it.0 == &**name).map(|it| it.1);
            let leaf = match node {
                Node::Leaf(leaf) => leaf,
                Node::Folder(inner) if inner.standing.is_shown() => {
                    weight.entries += 1;
                    continue;
                }
                _ => continue,
            };
            let is_known =
                leaf.stamp.is_some() && !matches!(leaf.content, None | Some(Content::Gone));
            if !is_known || is_all_due || found.is_some() {
                let stat = found.map_or_else(|| stat_of(handle, name), Ok)?;
                let (stamp, links) =
                    (stat.map(Stamp::from), stat.map_or(0, |it| it.st_nlink as u32));
                let inode = |stamp: Option<Stamp>| stamp.map(|it| it.inode);
                if links > 1 && (links != leaf.links || inode(stamp) != inode(leaf.stamp)) {
                    self.findings.has_new_link.store(true, Relaxed);
                }
                // A write may leave the stamp as it was, if it is close upon another or through a memory map.
                let may_differ = found.is_some() || !(leaf.settled || is_known && is_vouched);
                if leaf.stamp != stamp || may_differ {
                    if let Some(Content::Blob(blob)) = leaf.content
                        && leaf.settled
                        && leaf.stamp == stamp
                    {
                        self.findings.unmoved.lock().push((path.join(&**name), blob));
                    }
                    let settled = stamp.is_some_and(|stamp| stamp.is_settled(self.now));
                    *leaf = Leaf { standing: leaf.standing, stamp, links, settled, content: None };
                    folder.sealed = None;
                }
            }
            if leaf.standing.is_shown() {
                let size = leaf.stamp.map(|it| it.size).filter(|it| *it <= self.limits.file_bytes);
                weight.entries += 1;
                weight.bytes += size.unwrap_or(0);
            }
            has_links |= leaf.links > 1;
        }
        folder.weight = weight;
        Ok(has_links)
    }
}
