//! How large a snapshot is once written out. A few stored folders can name each other many times over.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use dsh_events::Snapshot;
use dsh_store::Hash;

use crate::{
    Archive, Entry,
    archive::{DEEPEST, hash_of},
};

/// The entries and bytes of each folder that has been measured.
#[derive(Default)]
pub struct Extents {
    folders: HashMap<Hash, (u64, u64)>,
    /// The size of each content. One that is not given here is read.
    pub sizes: HashMap<Hash, u64>,
}

impl Extents {
    /// Fails if a tree of this event is in the home, and is incomplete or past these limits.
    pub fn check(
        &mut self,
        archive: &Archive,
        snapshot: &Snapshot,
        most: (u64, u64),
    ) -> Result<()> {
        for id in [&snapshot.parent, &snapshot.tree] {
            let is_held = |tree: &Hash| self.folders.contains_key(tree) || archive.holds(tree);
            if let Some(tree) = hash_of(id.as_ref())?.filter(is_held) {
                let ((entries, bytes), (most_entries, most_bytes)) =
                    (self.measure(archive, tree, 0)?, most);
                ensure!(
                    entries <= most_entries && bytes <= most_bytes,
                    "a snapshot unpacks to more than {most_entries} files or {most_bytes} bytes"
                );
            }
        }
        Ok(())
    }

    fn measure(&mut self, archive: &Archive, tree: Hash, depth: usize) -> Result<(u64, u64)> {
        ensure!(depth < DEEPEST, "a snapshot's folders are nested too deeply");
        if let Some(known) = self.folders.get(&tree) {
            return Ok(*known);
        }
        let mut total = (0u64, 0u64);
        for entry in archive.listing(&tree, 0)?.into_values() {
            let (entries, bytes) = match (entry, entry.blob()) {
                (Entry::Folder { tree, .. }, _) => self.measure(archive, tree, depth + 1)?,
                (_, Some(blob)) => match self.sizes.get(&blob) {
                    Some(size) => (0, *size),
                    None => (0, archive.content(&blob)?.len() as u64),
                },
                _ => (0, 0),
            };
            total =
                (total.0.saturating_add(entries).saturating_add(1), total.1.saturating_add(bytes));
        }
        self.folders.insert(tree, total);
        Ok(total)
    }
}
