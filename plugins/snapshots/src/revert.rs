//! Takes one file's change, or one hunk of it, out of the workspace as it is now, or puts it back.
//!
//! Whatever else has happened to the file stays. What goes is held by a snapshot, so nothing is lost.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use dsh_store::{Lease, Naming};
use similar::DiffTag;

use crate::{
    Archive, Difference, Entry, Hash, Hunk, Timeline,
    archive::hash_of,
    scan::{Purpose, Scanner},
};

/// A change that can be taken out by itself.
pub struct Part(Difference);

/// The workspace's files as they were just now.
pub struct Present<'a> {
    archive: &'a Archive,
    timeline: &'a Timeline,
    scanner: Scanner,
    whole: Hash,
    _lease: Lease,
}

impl Part {
    pub fn whole(difference: &Difference) -> Self {
        Self(difference.clone())
    }

    /// `None` unless the path was a file before and after.
    pub fn hunk(archive: &Archive, difference: &Difference, hunk: &Hunk) -> Result<Option<Self>> {
        let (Some(Entry::File { content: old, .. }), Some(Entry::File { content: new, mode, .. })) =
            (difference.before, difference.after)
        else {
            return Ok(None);
        };
        let (old, new) = (archive.content(&old)?, archive.content(&new)?);
        let [old, mut lines] =
            [&old, &new].map(|it| it.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
        for step in hunk.steps.iter().rev().filter(|step| step.tag() != DiffTag::Equal) {
            lines.splice(step.new_range(), old[step.old_range()].iter().copied());
        }
        let content = archive.make(Naming::GitBlob, lines.concat());
        let before = Some(Entry::File { content, mode, modified: None });
        Ok(Some(Self(Difference { before, ..difference.clone() })))
    }

    /// The part whose taking out puts this one back.
    pub fn reversed(self) -> Self {
        Self(Difference { before: self.0.after, after: self.0.before, ..self.0 })
    }
}

impl<'a> Present<'a> {
    pub fn of(archive: &'a Archive, timeline: &'a Timeline, workspace: &Path) -> Result<Self> {
        let mut scanner = Scanner::new(archive, workspace, Purpose::Draft);
        scanner.pin(timeline.pinned());
        let (view, lease) = scanner.scan()?;
        Ok(Self { archive, timeline, scanner, whole: view.whole, _lease: lease })
    }

    /// The change that takes this part out of the path as it is now. Returns `None` if later
    /// changes overlap it.
    fn without(&self, Part(part): &Part) -> Result<Option<Difference>> {
        let (archive, path) = (self.archive, part.path.clone());
        let now = archive.entry(self.whole, &path)?;
        let after = match [part.after, part.before].map(|side| archive.are_alike(now, side)) {
            [true, _] => Some(part.before),
            [_, true] => Some(now),
            _ => archive.unapply(now, [part].into_iter())?.map(Some),
        };
        Ok(after.map(|after| Difference { path, before: now, after }))
    }

    pub fn lacks(&self, part: &Part) -> bool {
        let without = self.without(part).ok().flatten();
        without.is_some_and(|it| self.archive.are_alike(it.before, it.after))
    }

    /// A folder as the latest snapshot that has it holds it.
    fn as_it_was(&self, folder: &Path) -> Result<Entry> {
        for moment in self.timeline.moments.iter().rev() {
            if let Some(tree) = hash_of(moment.snapshot.tree.as_ref())?
                && let Some(found @ Entry::Folder { .. }) = self.archive.entry(tree, folder)?
            {
                return Ok(found);
            }
        }
        bail!("no snapshot holds the folder {}", folder.display())
    }

    /// Takes the part out of the workspace. Returns false if it was not there.
    pub fn take_out(&self, part: &Part) -> Result<bool> {
        let name = part.0.name();
        ensure!(part.0.is_restorable(), "no snapshot holds {name}, so it is left as it is");
        let own = self.without(part)?.filter(Difference::is_restorable).with_context(|| {
            format!("{name} has changed again in the same place since, so it is left as it is")
        })?;
        if self.archive.are_alike(own.before, own.after) {
            return Ok(false);
        }
        let mut steps = Vec::new();
        // Its folders may have gone with it.
        for above in own.path.ancestors().skip(1).filter(|_| own.after.is_some()) {
            match self.archive.entry(self.whole, above)? {
                Some(Entry::Folder { .. }) => {}
                Some(_) => bail!("{} is no longer a folder; revert that first", above.display()),
                None => {
                    let after = Some(self.as_it_was(above)?);
                    steps.insert(0, Difference { path: above.into(), before: None, after });
                }
            }
        }
        steps.push(own);
        let failures = self.archive.restore(&self.scanner.workspace, &steps)?;
        ensure!(failures.is_empty(), failures.join("; "));
        Ok(true)
    }
}
