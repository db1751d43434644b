//! Tells the user of the files that snapshots have begun to skip.

use std::{mem::discriminant, path::PathBuf};

use dsh_projections::bytes;

use crate::{
    Archive, Difference,
    describe::some_of,
    listing::{Entry, Gap},
};

/// The paths that a snapshot could not capture, unless the one before had the same trouble there.
pub fn new_gaps(differences: Vec<Difference>) -> Vec<(PathBuf, Gap)> {
    let gap = |it: Difference| match (it.before, it.after?) {
        (Some(Entry::Uncaptured(old)), Entry::Uncaptured(new))
            if discriminant(&old) == discriminant(&new) =>
        {
            None
        }
        (_, Entry::Uncaptured(gap)) => Some((it.path, gap)),
        _ => None,
    };
    differences.into_iter().filter_map(gap).collect()
}

/// The notice that names them. Ignored files are expected, so it leaves those out.
pub fn skipping(archive: &Archive, gaps: Vec<(PathBuf, Gap)>) -> Option<String> {
    let skipped = gaps.into_iter().filter_map(|(path, gap)| {
        let why = match gap {
            Gap::TooLarge { .. } => {
                format!("over {}", bytes(archive.config.max_file_bytes as usize))
            }
            Gap::Unreadable => gap.reason().into(),
            Gap::Ignored => return None,
        };
        Some(format!("{} ({why})", path.display()))
    });
    let skipped: Vec<_> = skipped.collect();
    (!skipped.is_empty()).then(|| {
        format!("snapshots skip {}; a rewind leaves such files alone", some_of(&skipped, ", "))
    })
}
