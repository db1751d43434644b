//! Carries the work that was done in a copy over to the workspace, which may have changed meanwhile.

use anyhow::{Result, ensure};
use dsh_store::Hash;

use crate::{Archive, Difference, Entry, describe::some_of, listing::IGNORED};

/// What would make the workspace hold the copy's work.
#[derive(Default)]
pub struct Carriage {
    pub differences: Vec<Difference>,
    /// A sentence on each change that no snapshot holds.
    pub notes: Vec<String>,
}

impl Archive {
    /// The copy went from `base` to `done`, and the workspace from `base` to `now`. It fails if both
    /// changed the same lines. What is there already is passed over, so it can be planned again after a crash.
    pub fn plan_carriage(&self, base: Hash, done: Hash, now: Hash) -> Result<Carriage> {
        let (mut carriage, mut conflicts) = (Carriage::default(), Vec::new());
        let is_folder = |entry| matches!(entry, Some(Entry::Folder { .. }));
        let is_ignored = |entry| matches!(entry, Some(Entry::File { modified: Some(_), .. }));
        for it in self.compare(Some(base), done)? {
            if !it.is_restorable() {
                carriage.notes.extend(it.obstacle().filter(|_| it.after.is_some()));
                continue;
            }
            let (mine, above) = (self.entry(now, &it.path)?, it.path.parent().unwrap_or(&it.path));
            let is_as = |entry| self.are_alike(mine, entry) || is_folder(mine) && is_folder(entry);
            let has_lost_folder =
                is_folder(self.entry(base, above)?) && !is_folder(self.entry(now, above)?);
            let after = if is_as(it.after) {
                continue;
            } else if is_as(it.before) && !has_lost_folder {
                it.after
            } else if mine == Some(IGNORED) || [it.before, it.after].into_iter().any(is_ignored) {
                // A log or a build that both have written is no reason to hold the work back.
                continue;
            } else {
                let undoing = Difference { before: it.after, after: it.before, ..it.clone() };
                let Some(merged) = self.unapply(mine, [&undoing].into_iter())? else {
                    conflicts.push(it.name());
                    continue;
                };
                Some(merged)
            };
            carriage.differences.push(Difference { path: it.path, before: mine, after });
        }
        ensure!(
            conflicts.is_empty(),
            "the workspace has meanwhile been changed in the same places, in {}",
            some_of(&conflicts, ", ")
        );
        Ok(carriage)
    }
}
