//! A run's changes one by one, each with its maker: for telling the agent's work from that of others.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use anyhow::Result;
use dsh_events::{Author, ChangeSource, FileChange, Occasion, Snapshot};
use dsh_store::Naming;
use similar::TextMerge;

use crate::{
    Archive, Difference, Entry, Timeline,
    archive::hash_of,
    changes,
    describe::{LISTED, some_of},
    listing::IGNORED,
    patch::is_text,
};

pub struct Edit {
    /// The place in the timeline of the moment that was the first to see it.
    place: usize,
    pub difference: Difference,
    pub by: Author,
    pub source: Option<ChangeSource>,
}

/// What the agent changed, with one entry for each path, in order of path.
pub struct Work(Vec<(Difference, Purity)>);

/// How far a change is known to be the agent's alone.
#[derive(Clone, Copy, PartialEq)]
enum Purity {
    Certain,
    Doubtful,
    /// It holds lines of someone else's, which could not be parted from the agent's.
    Mixed,
}

impl Work {
    pub fn differences(&self) -> Vec<Difference> {
        self.0.iter().map(|(difference, _)| difference.clone()).collect()
    }

    /// Sentences that name the changes which are, or may be, someone else's too.
    pub fn doubts(&self) -> Vec<String> {
        let named = |purity| {
            let names: Vec<_> =
                self.0.iter().filter(|it| it.1 == purity).map(|it| it.0.name()).collect();
            (!names.is_empty()).then(|| some_of(&names, ", "))
        };
        let mixed = named(Purity::Mixed).map(|names| {
            format!("someone else's changes to {names} are shown too, as they cannot be parted from the agent's")
        });
        let doubtful =
            named(Purity::Doubtful).map(|names| format!("someone else may have changed {names}"));
        mixed.into_iter().chain(doubtful).collect()
    }

    /// Returns the paths whose changes cannot be taken out without taking someone else's along.
    pub fn mixed(&self) -> Vec<std::path::PathBuf> {
        self.0.iter().filter(|it| it.1 == Purity::Mixed).map(|it| it.0.path.clone()).collect()
    }
}

impl Edit {
    /// Those of `differences` that count, as `snapshot` credits them. A change that has something
    /// left out counts too, since it may come to be captured.
    pub(crate) fn all(differences: &[Difference], snapshot: &Snapshot, place: usize) -> Vec<Self> {
        let listed = snapshot.changes.iter().chain(&snapshot.ignored_changes);
        let listed: HashMap<_, _> = listed.map(|change| (&change.path, change)).collect();
        let made = differences.iter().filter(|it| it.after == Some(IGNORED));
        let edit = |it: &Difference| {
            let change = listed.get(&it.name());
            let by = change.and_then(|change| change.by).unwrap_or(snapshot.by);
            Self {
                place,
                difference: it.clone(),
                by,
                source: change.and_then(|it| it.source.clone()),
            }
        };
        changes(differences).chain(made).map(edit).collect()
    }

    /// Has `snapshot` say what `edits` do of who made them.
    pub(crate) fn credit_anew(edits: &[Self], snapshot: &mut Snapshot) {
        let mut makers: BTreeMap<_, _> =
            edits.iter().map(|it| (it.difference.name(), it)).collect();
        if edits.iter().all(|edit| edit.by == Author::Agent) {
            snapshot.by = Author::Agent;
        }
        let by = snapshot.by;
        let change = |edit: &Self| FileChange {
            path: edit.difference.name(),
            kind: edit.difference.kind(),
            by: Some(edit.by).filter(|own| *own != by),
            source: edit.source.clone(),
        };
        for listed in &mut snapshot.changes {
            makers.remove(&listed.path).inspect(|edit| *listed = change(edit));
        }
        let rest = makers.into_values().map(change).filter(|it| it.by.is_some());
        snapshot.ignored_changes = rest.take(LISTED).collect();
    }
}

impl Timeline {
    /// All that these moments were the first to see, in order. With `whole`, in ignored files too.
    pub(crate) fn edits(
        &self,
        archive: &Archive,
        places: Range<usize>,
        whole: bool,
    ) -> Result<Vec<Edit>> {
        let tree =
            |it: &Snapshot| hash_of(it.whole.as_ref().filter(|_| whole).or(it.tree.as_ref()));
        let mut edits = Vec::new();
        for place in places {
            let snapshot = &self.moments[place].snapshot;
            if let (Some(old), Some(new)) =
                (self.before(place).map(tree).transpose()?.flatten(), tree(snapshot)?)
            {
                edits.extend(Edit::all(&archive.compare(Some(old), new)?, snapshot, place));
            }
        }
        Ok(edits)
    }

    /// What the agent and its subagents changed in these turns, and nothing that happened to the
    /// folder besides or afterwards. What may have been theirs counts as theirs.
    pub fn work(&self, archive: &Archive, turns: Range<u32>) -> Result<Work> {
        let first = self.moments.partition_point(|moment| moment.turn < turns.start);
        let end = self.moments.partition_point(|moment| moment.turn < turns.end);
        let mut paths = BTreeMap::<_, Vec<Edit>>::new();
        for edit in self.edits(archive, first..end, false)? {
            let is_rewinds =
                matches!(self.moments[edit.place].snapshot.occasion, Occasion::Rewind { .. });
            if edit.by != Author::Others && !is_rewinds && edit.difference.after != Some(IGNORED) {
                paths.entry(edit.difference.path.clone()).or_default().push(edit);
            }
        }
        let mut work = Vec::new();
        for (path, edits) in paths {
            let (mut before, after) =
                (edits[0].difference.before, edits[edits.len() - 1].difference.after);
            let follows = |pair: &[Edit]| {
                archive.are_alike(pair[0].difference.after, pair[1].difference.before)
            };
            let is_certain = edits.iter().all(|edit| edit.by == Author::Agent);
            let mut purity = if is_certain { Purity::Certain } else { Purity::Doubtful };
            // Someone else has changed it in between, and their lines count as having been there before.
            if !edits.windows(2).all(follows) {
                match archive.without(after, edits.iter())? {
                    Some(theirs) => before = Some(theirs),
                    None => purity = Purity::Mixed,
                }
            }
            if !archive.are_alike(before, after) {
                work.push((Difference { path, before, after }, purity));
            }
        }
        Ok(Work(work))
    }

    /// The moment of the call that made a change which `place` was the first to see. That is a
    /// later one if a relative looked while the call was still running.
    pub fn maker(&self, place: usize, difference: &Difference) -> usize {
        let name = difference.name();
        let change =
            |place: usize| self.moments[place].snapshot.changes.iter().find(|it| it.path == name);
        let Some(ChangeSource::Member(member)) = change(place).and_then(|it| it.source.clone())
        else {
            return place;
        };
        let mut later = place + 1..self.moments.len();
        later
            .find(|it| self.moments[*it].member == member && change(*it).is_some())
            .unwrap_or(place)
    }
}

impl Archive {
    /// The file `now`, with these changes taken out of it and all others kept. `None` if they overlap.
    pub(crate) fn without<'a>(
        &self,
        now: Option<Entry>,
        edits: impl DoubleEndedIterator<Item = &'a Edit>,
    ) -> Result<Option<Entry>> {
        self.unapply(now, edits.map(|edit| &edit.difference))
    }

    /// As [`Self::without`], for changes that no snapshot need have seen.
    pub(crate) fn unapply<'a>(
        &self,
        now: Option<Entry>,
        changes: impl DoubleEndedIterator<Item = &'a Difference>,
    ) -> Result<Option<Entry>> {
        let Some(Entry::File { content, mut mode, .. }) = now else { return Ok(None) };
        let mut text = self.content(&content)?;
        for Difference { before, after, .. } in changes.rev() {
            let (
                Some(Entry::File { content: old, mode: old_mode, .. }),
                Some(Entry::File { content: new, mode: new_mode, .. }),
            ) = (*before, *after)
            else {
                return Ok(None);
            };
            let (old, new) = (self.content(&old)?, self.content(&new)?);
            if ![&old, &new, &text].iter().all(|it| is_text(it)) {
                return Ok(None);
            }
            let (merge, mut merged) =
                (TextMerge::from_lines(&new[..], &text[..], &old[..]), Vec::new());
            if merge.is_conflicted() {
                return Ok(None);
            }
            merge.to_writer(&mut merged)?;
            (text, mode) = (merged, if mode == new_mode { old_mode } else { mode });
        }
        Ok(Some(Entry::File { content: self.make(Naming::GitBlob, text), mode, modified: None }))
    }
}
