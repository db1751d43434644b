//! What a rewind has to know of the files that no snapshot holds.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use anyhow::Result;
use dsh_events::Millis;
use dsh_store::{Hash, TICK};

use crate::{Archive, Difference, Entry, describe::some_of};

/// No more entries than this are searched for changes.
const SEARCHED: usize = 1_000_000;

/// A sentence that names what has changed at or beneath these paths since `time`, by timestamps,
/// and whether something may have been moved out of them.
pub fn changed_since(
    workspace: &Path,
    paths: Vec<PathBuf>,
    time: Millis,
) -> (Option<String>, bool) {
    let mut search =
        Search { workspace, time, left: SEARCHED, found: Vec::new(), has_removals: false };
    for path in paths {
        if let Ok(facts) = workspace.join(&path).symlink_metadata() {
            search.visit(&path, &facts);
        }
    }
    search.found.sort();
    let sentence = (!search.found.is_empty()).then(|| {
        let names = some_of(&search.found, ", ");
        format!("these ignored files have changed since, and no snapshot holds them, so they stay as they are: {names}")
    });
    (sentence, search.has_removals)
}

struct Search<'a> {
    workspace: &'a Path,
    time: Millis,
    left: usize,
    found: Vec<String>,
    has_removals: bool,
}

fn born(facts: &fs::Metadata) -> Option<Millis> {
    Some(facts.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as Millis)
}

impl Search<'_> {
    fn visit(&mut self, path: &Path, facts: &fs::Metadata) {
        let (time, known) = (self.time - TICK, self.found.len());
        let has_changed = facts.ctime() * 1000 + facts.ctime_nsec() / 1_000_000 > time;
        if facts.is_file() && has_changed {
            self.found.push(path.display().to_string());
        } else if facts.is_dir() && born(facts).is_some_and(|born| born > time) {
            self.found.push(format!("{}/ (new)", path.display()));
        } else if facts.is_dir() {
            for entry in fs::read_dir(self.workspace.join(path)).into_iter().flatten().flatten() {
                let Some(left) = self.left.checked_sub(1) else { break };
                self.left = left;
                entry
                    .metadata()
                    .inspect(|facts| self.visit(&path.join(entry.file_name()), facts))
                    .ok();
            }
            self.has_removals |= has_changed;
            if has_changed && self.found.len() == known {
                self.found
                    .push(format!("{}/ (something in it was removed or renamed)", path.display()));
            }
        }
    }
}

/// Takes out of the plan each deletion or overwriting of a file that is older than the snapshot `target`, taken
/// at `time`, and is not in it. It was moved in from where no snapshot reaches, such as a large
/// ignored folder, so it is the only copy. Returns a sentence that names them.
pub fn spare_only_copies(
    archive: &Archive,
    workspace: &Path,
    (target, time): (Hash, Millis),
    has_removals: bool,
    differences: &mut Vec<Difference>,
) -> Result<Option<String>> {
    let is_lost =
        |it: &Difference| it.before.is_none() && matches!(it.after, Some(Entry::Uncaptured(_)));
    let has_losses = has_removals || differences.iter().any(is_lost);
    let is_older = |it: &&Difference| {
        workspace.join(&it.path).symlink_metadata().is_ok_and(|facts| {
            let modified = facts.mtime() * 1000 + facts.mtime_nsec() / 1_000_000;
            // One that has been written since may be a captured file, under its own name or a new one.
            let is_unwritten = modified + TICK < time;
            let is_foreign = if it.after.is_none() {
                has_losses || is_unwritten
            } else {
                has_losses && is_unwritten
            };
            born(&facts).unwrap_or(modified) + TICK < time && is_foreign
        })
    };
    let files = differences
        .iter()
        .filter(|it| it.is_restorable() && it.before.and_then(Entry::blob).is_some());
    let mut older: Vec<_> = files.filter(is_older).collect();
    if older.is_empty() {
        return Ok(None);
    }
    let mut held = HashSet::new();
    archive.mark_tree(target, &mut held, &mut HashSet::new())?;
    let is_held = |blob: Hash| {
        held.contains(&blob)
            || archive
                .content(&blob)
                .is_ok_and(|it| held.contains(&dsh_store::Naming::Blake3.hash(&it)))
    };
    older.retain(|it| !it.before.and_then(Entry::blob).is_some_and(is_held));
    let names: Vec<_> = older.iter().map(|it| it.name()).collect();
    let spared: HashSet<_> =
        older.iter().flat_map(|it| it.path.ancestors()).map(Path::to_owned).collect();
    differences.retain(|it| {
        !spared.contains(&it.path)
            || matches!(
                [it.before, it.after],
                [Some(Entry::Folder { .. }), Some(Entry::Folder { .. })]
            )
    });
    Ok((!names.is_empty()).then(|| {
        format!(
            "these were moved from where no snapshot reaches, and stay as the only copies: {}",
            some_of(&names, ", ")
        )
    }))
}
