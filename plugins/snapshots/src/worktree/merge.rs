//! Plans how the changes from one tree to another are made in a third.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_store::{Hash, Naming};
use similar::TextMerge;

use crate::{
    Archive, Difference, Entry,
    listing::{IGNORED, is_folder},
    patch::is_text,
};

/// A tree, and what conflict markers call it.
#[derive(Clone, Copy)]
pub struct Side {
    pub tree: Hash,
    pub label: &'static str,
}

/// Carrying it out loses no content of either side.
#[derive(Default)]
pub struct Merge {
    steps: BTreeMap<PathBuf, Difference>,
    /// Each file that both changed, and what the steps do about it.
    pub conflicts: Vec<(PathBuf, Conflict)>,
    /// Changes that cannot be made: of a file that no snapshot holds, or to what is no longer of its kind.
    pub stranded: Vec<PathBuf>,
}

pub enum Conflict {
    /// The file holds both versions, between markers.
    Marked,
    /// The other version is put in this file.
    Beside(PathBuf),
    /// One side deleted it, and the other's version is kept.
    Deleted,
}

impl Merge {
    /// Each folder comes before what is in it.
    pub fn steps(&self) -> Vec<Difference> {
        self.steps.values().cloned().collect()
    }
}

/// A copy may lack what its snapshot had no content for, and may ignore other files than the original.
pub fn is_a_change(it: &Difference) -> bool {
    let is_lacking = matches!(it.before, Some(Entry::Uncaptured(_))) && it.after.is_none();
    !is_lacking && ![it.before, it.after].contains(&Some(IGNORED))
}

struct Merger<'a> {
    archive: &'a Archive,
    from: Side,
    into: Side,
    merge: Merge,
}

impl Archive {
    /// How `into` gets what has changed between `base` and `from`.
    pub(super) fn merge(&self, base: Hash, from: Side, into: Side) -> Result<Merge> {
        let mut merger = Merger { archive: self, from, into, merge: Merge::default() };
        for change in self.compare(Some(base), from.tree)?.iter().filter(|it| is_a_change(it)) {
            merger.take(change)?;
        }
        Ok(merger.merge)
    }
}

impl Merger<'_> {
    fn take(&mut self, change: &Difference) -> Result<()> {
        let Difference { path, before: base, after: theirs } = change.clone();
        let (archive, ours) = (self.archive, self.archive.entry(self.into.tree, &path)?);
        let is_unknown = matches!(ours, Some(Entry::Uncaptured(_))) || !change.is_restorable();
        match (ours, theirs) {
            _ if archive.are_alike(ours, theirs) || is_folder(ours) && is_folder(theirs) => {}
            _ if is_unknown => self.merge.stranded.push(path),
            _ if archive.are_alike(ours, base) => self.put(&path, ours, theirs)?,
            // A folder goes only once it is empty.
            (_, None) if is_folder(ours) && is_folder(base) => self.put(&path, ours, None)?,
            (_, None) if is_folder(ours) || is_folder(base) => {}
            (None, _) if is_folder(theirs) => {}
            _ if is_folder(ours) || is_folder(theirs) => self.merge.stranded.push(path),
            (Some(ours), Some(theirs)) => self.join(&path, base, ours, theirs)?,
            _ => {
                if theirs.is_some() {
                    self.put(&path, None, theirs)?;
                }
                self.merge.conflicts.push((path, Conflict::Deleted));
            }
        }
        Ok(())
    }

    /// Both have changed this file.
    fn join(&mut self, path: &Path, base: Option<Entry>, ours: Entry, theirs: Entry) -> Result<()> {
        let read = |entry| match entry {
            Some(Entry::File { content, mode, .. }) => {
                anyhow::Ok(Some((self.archive.content(&content)?, mode)))
            }
            _ => Ok(None),
        };
        let (old, old_mode) = read(base)?.unwrap_or_default();
        let both = read(Some(ours))?.zip(read(Some(theirs))?);
        let both = both.filter(|((a, _), (b, _))| [&old, a, b].iter().all(|it| is_text(it)));
        let Some(((own, own_mode), (other, other_mode))) = both else {
            let mut beside = path.with_added_extension(self.from.label);
            while self.archive.entry(self.into.tree, &beside)?.is_some() {
                beside.add_extension(self.from.label);
            }
            self.put(&beside, None, Some(theirs))?;
            self.merge.conflicts.push((path.into(), Conflict::Beside(beside)));
            return Ok(());
        };
        let (mut merge, mut text) =
            (TextMerge::from_lines(&old[..], &own[..], &other[..]), Vec::new());
        merge.labels("base", self.into.label, self.from.label).to_writer(&mut text)?;
        if merge.is_conflicted() {
            self.merge.conflicts.push((path.into(), Conflict::Marked));
        }
        let content = self.archive.make(Naming::GitBlob, text);
        let mode = if own_mode == old_mode { other_mode } else { own_mode };
        self.put(path, Some(ours), Some(Entry::File { content, mode, modified: None }))
    }

    /// Adds a step, and one for each folder above it that the other side has deleted.
    fn put(&mut self, path: &Path, before: Option<Entry>, after: Option<Entry>) -> Result<()> {
        let above = path.ancestors().skip(1).filter(|it| it.file_name().is_some());
        let mut steps = vec![Difference { path: path.into(), before, after }];
        for folder in above.filter(|it| after.is_some() && !self.merge.steps.contains_key(*it)) {
            match self.archive.entry(self.into.tree, folder)? {
                Some(Entry::Folder { .. }) => {}
                None => {
                    let after = self.archive.entry(self.from.tree, folder)?;
                    steps.push(Difference { path: folder.into(), before: None, after });
                }
                Some(_) => {
                    self.merge.stranded.push(path.into());
                    return Ok(());
                }
            }
        }
        self.merge.steps.extend(steps.into_iter().map(|it| (it.path.clone(), it)));
        Ok(())
    }
}
