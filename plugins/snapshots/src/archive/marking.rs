//! Lists the blobs that a snapshot needs, for collecting garbage and for exporting a session.

use std::collections::HashSet;

use anyhow::Result;
use dsh_events::Snapshot;
use dsh_store::Hash;

use super::{Archive, hash_of};
use crate::Entry;

impl Archive {
    /// Adds every blob of this event's `tree` and `parent` to `alive`. Give one `entered` to a whole
    /// series of calls, and each folder is read once.
    ///
    /// A tree that is not in the home adds nothing: a session may have been imported without its files.
    pub fn mark(
        &self,
        snapshot: &Snapshot,
        alive: &mut HashSet<Hash>,
        entered: &mut HashSet<Hash>,
    ) -> Result<()> {
        let roots = [hash_of(snapshot.parent.as_ref())?, hash_of(snapshot.tree.as_ref())?];
        roots.into_iter().flatten().try_for_each(|root| self.mark_tree(root, alive, entered))
    }

    /// As [`Self::mark`], for a run from a bucket, of whose folders the home may have only some.
    pub fn mark_fetched(&self, top: Hash, alive: &mut HashSet<Hash>, entered: &mut HashSet<Hash>) {
        let mut due = vec![top];
        while let Some(tree) = due.pop() {
            let entries = entered.insert(tree).then(|| self.entries(&tree).ok()).flatten();
            for (_, entry) in entries.into_iter().flatten() {
                match entry {
                    Entry::Folder { tree, .. } => due.push(tree),
                    leaf => alive.extend(leaf.blob()),
                }
            }
            alive.insert(tree);
        }
    }

    pub(crate) fn mark_tree(
        &self,
        root: Hash,
        alive: &mut HashSet<Hash>,
        entered: &mut HashSet<Hash>,
    ) -> Result<()> {
        let mut due =
            Vec::from_iter(Some(root).filter(|it| !entered.contains(it) && self.holds(it)));
        while let Some(tree) = due.pop() {
            if !entered.insert(tree) {
                continue;
            }
            alive.insert(tree);
            for entry in self.listing(&tree, 0)?.into_values() {
                match entry {
                    Entry::Folder { tree, .. } => due.push(tree),
                    leaf => alive.extend(leaf.blob()),
                }
            }
        }
        Ok(())
    }
}
