//! The plan for putting a workspace back as it was: what would change, and whose work that undoes.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use anyhow::{Context, Result};
use dsh_actors::seams::Secrets;
use dsh_events::{Author, Occasion, Seq, SessionId, Snapshot};
use dsh_projections::{LatestSnapshot, SessionState};
use dsh_store::Lease;

use crate::{
    Archive, Difference, Moment, Timeline, changes, describe::Blame, scan::Scanner, tree::IGNORED,
};

type Authors = HashMap<PathBuf, Author>;

/// It changes nothing, and stores nothing for good, until it is told to.
pub struct Rewind {
    scanner: Scanner,
    _lease: Lease,
    /// From the files as they are, to the files as they were.
    pub differences: Vec<Difference>,
    /// What cannot be put back, and other things to know.
    pub notes: Vec<String>,
    authors: Authors,
    /// Who made the ignored files and folders that are new. One may have come to be captured since.
    makers: Authors,
    /// The files as they are.
    snapshot: Snapshot,
    /// The snapshot of an earlier rewind, if nothing but that rewind has changed anything since.
    pub saved_at: Option<Seq>,
}

impl Rewind {
    /// `state` is the session's latest. `None` if the session has changed no file.
    pub fn plan(
        archive: &Archive,
        timeline: &Timeline,
        (id, state): (&SessionId, &SessionState),
        to: Seq,
        secrets: &Secrets,
    ) -> Result<Option<Self>> {
        let (Some(place), Some(target)) = (timeline.place_at(to), timeline.files_at(archive, to)?)
        else {
            return Ok(None);
        };
        let (mut authors, makers) = authors_after(archive, timeline, place)?;
        let mut scanner = Scanner::new(archive, &state.settings.workspace);
        scanner.pin(timeline.pinned());
        // What the session made goes again, even if a later rule ignores it.
        scanner.pin(authors.keys());
        let (view, lease, differences) = scanner
            .scan_towards(archive, target.tree)
            .context("the files cannot be saved as they are now, so none was changed")?;

        let blame = Blame::between_calls(archive, id, state);
        let tree = timeline.before(timeline.moments.len()).and_then(|it| it.tree.clone());
        let latest = LatestSnapshot { tree, ..LatestSnapshot::default() };
        let (mut snapshot, recent) = archive.describe(&latest, &view, &blame, secrets)?;
        snapshot.occasion = Occasion::Rewind { to };
        let (mut saved_at, mut recent) = (None, changes(&recent).collect::<Vec<_>>());
        if let Some(last) = timeline.moments.last().filter(|last| last.member == id.split().1)
            && let Occasion::Rewind { to: earlier } = last.snapshot.occasion
            && let Some(aim) = timeline.files_at(archive, earlier)?
        {
            let off_course = archive.compare(Some(view.tree), aim.tree)?;
            let off_course: HashSet<_> = off_course.iter().map(|it| &it.path).collect();
            recent.retain(|it| off_course.contains(&it.path));
            let names: HashSet<_> = recent.iter().map(|it| it.name()).collect();
            let rewound = snapshot.changes.iter_mut().filter(|it| !names.contains(&it.path));
            rewound.for_each(|change| change.by = Some(Author::Agent));
            saved_at = (recent.is_empty() && earlier == to).then_some(last.seq);
        }
        for it in recent {
            add(&mut authors, it, blame.author(&it.path));
        }

        let mut notes: Vec<_> = differences.iter().filter_map(Difference::obstacle).collect();
        let unsaved = differences.iter().filter(|it| {
            it.after == Some(IGNORED) && it.before.is_some() && authors.contains_key(&it.path)
        });
        notes.extend(
            unsaved.map(|it| format!("{} was ignored, so there is no copy of it", it.name())),
        );
        notes.extend(target.caveat);
        if target.head != view.head {
            notes.push("git's HEAD has moved since, and stays where it is".into());
        }
        Ok(Some(Self {
            scanner,
            _lease: lease,
            differences,
            notes,
            authors,
            makers,
            snapshot,
            saved_at,
        }))
    }

    /// The least trusted of those who have changed this path since.
    pub fn author(&self, difference: &Difference) -> Author {
        let makers = difference.path.ancestors().filter_map(|path| self.makers.get(path));
        makers.chain(self.authors.get(&difference.path)).copied().max().unwrap_or(Author::Agent)
    }

    /// Takes out of the plan what anyone but the agent may have changed.
    pub fn spare_others(&mut self) {
        let all = std::mem::take(&mut self.differences);
        let own = changes(&all).filter(|it| self.author(it) == Author::Agent);
        // A folder that only came or went with what is in it follows those files.
        let due: HashSet<_> = own.flat_map(|it| it.path.ancestors()).collect();
        let is_due = |it: &&Difference| due.contains(&*it.path) && self.author(it) == Author::Agent;
        let due = all.iter().filter(is_due).cloned().collect();
        self.differences = due;
    }

    /// Keeps the files as they are now. Make the event durable before [`Self::apply`].
    pub fn save(&self) -> Snapshot {
        self.scanner.keep();
        self.snapshot.clone()
    }

    /// Returns a line about each path that failed.
    pub fn apply(mut self, archive: &Archive) -> Result<Vec<String>> {
        self.scanner.save_stat_cache();
        archive.restore(&self.scanner.workspace, &self.differences)
    }
}

fn authors_after(
    archive: &Archive,
    timeline: &Timeline,
    place: usize,
) -> Result<(Authors, Authors)> {
    let (mut authors, mut makers) = (Authors::new(), Authors::new());
    for (place, Moment { snapshot, .. }) in timeline.moments.iter().enumerate().skip(place + 1) {
        let exceptions: HashMap<_, _> =
            snapshot.changes.iter().filter_map(|it| Some((&it.path, it.by?))).collect();
        let differences = timeline.differences(archive, place)?;
        for it in differences.iter().filter(|it| (it.before, it.after) == (None, Some(IGNORED))) {
            add(&mut makers, it, snapshot.by);
        }
        for it in changes(&differences) {
            add(&mut authors, it, exceptions.get(&it.name()).copied().unwrap_or(snapshot.by));
        }
    }
    Ok((authors, makers))
}

fn add(authors: &mut Authors, difference: &Difference, by: Author) {
    let known = authors.entry(difference.path.clone()).or_insert(by);
    *known = by.max(*known);
}
