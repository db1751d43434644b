//! Carries the work that was done in a copy over to the workspace, which may have changed meanwhile.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use crate::{
    Archive, Difference, Files,
    describe::some_of,
    listing::{IGNORED, is_folder, is_ignored_file},
};

/// What would make the workspace hold the copy's work.
#[derive(Default)]
pub struct Carriage {
    pub differences: Vec<Difference>,
    /// A sentence on each change that is left out, and on the ignored files that are written.
    pub notes: Vec<String>,
}

impl Archive {
    /// The copy went from `base` to `done`, and the workspace from `base` to `now`. It fails if both
    /// changed the same lines. What is there already is passed over, so it can be planned again after a crash.
    /// `is_barred` picks the changes that may not be made.
    pub fn plan_carriage(
        &self,
        [base, done, now]: [&Files; 3],
        is_barred: impl Fn(&Difference) -> bool,
    ) -> Result<Carriage> {
        let tracked = self.compare(Some(base.tree), done.tree)?;
        let tracked: HashSet<_> =
            tracked.into_iter().filter(Difference::is_restorable).map(|it| it.path).collect();
        let (base, done, now) = (base.whole, done.whole, now.whole);
        let (mut barred, mut spared) = (Vec::new(), Vec::new());
        let (mut clashing, mut written) = (Vec::new(), Vec::new());
        let (mut carriage, mut conflicts) = (Carriage::default(), Vec::new());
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
            } else if is_barred(&it) {
                barred.push(it.name());
                continue;
            } else if it.after.is_none() && !tracked.contains(&it.path) {
                spared.push(it.name());
                continue;
            } else if is_as(it.before) && !has_lost_folder {
                it.after
            } else if mine == Some(IGNORED) {
                clashing.push(it.name());
                continue;
            } else {
                let undoing = Difference { before: it.after, after: it.before, ..it.clone() };
                let Some(merged) = self.unapply(mine, [&undoing].into_iter())? else {
                    // A log or a build that both have written is no reason to hold the work back.
                    if [it.before, it.after].into_iter().any(is_ignored_file) {
                        clashing.push(it.name());
                    } else {
                        conflicts.push(it.name());
                    }
                    continue;
                };
                Some(merged)
            };
            if !tracked.contains(&it.path) && !is_folder(after) {
                written.push(it.name());
            }
            carriage.differences.push(Difference { path: it.path, before: mine, after });
        }
        ensure!(
            conflicts.is_empty(),
            "the workspace has meanwhile been changed in the same places, in {}",
            some_of(&conflicts, ", ")
        );
        for (names, what) in [
            (barred, "the changes to what is protected or belongs to the check are left out"),
            (spared, "the ignored files that it deleted stay"),
            (
                clashing,
                "the changes to ignored files that cannot be merged with yours are left out",
            ),
            (written, "these ignored files are written too"),
        ] {
            if !names.is_empty() {
                carriage.notes.push(format!("{what}: {}", some_of(&names, ", ")));
            }
        }
        Ok(carriage)
    }
}
