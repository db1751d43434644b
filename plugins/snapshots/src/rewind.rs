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

use crate::{Archive, Difference, Moment, Timeline, changes, describe::Blame, scan::Scanner};

/// It changes nothing, and stores nothing for good, until it is told to.
pub struct Rewind {
    scanner: Scanner,
    _lease: Lease,
    /// From the files as they are, to the files as they were.
    pub differences: Vec<Difference>,
    /// What cannot be put back, and other things to know.
    pub notes: Vec<String>,
    authors: HashMap<PathBuf, Author>,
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
        let mut authors = authors_after(archive, timeline, place)?;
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
        notes.extend(target.caveat);
        if target.head != view.head {
            notes.push("git's HEAD has moved since, and stays where it is".into());
        }
        Ok(Some(Self { scanner, _lease: lease, differences, notes, authors, snapshot, saved_at }))
    }

    /// The least trusted of those who have changed this path since.
    pub fn author(&self, difference: &Difference) -> Author {
        self.authors.get(&difference.path).copied().unwrap_or(Author::Agent)
    }

    /// Takes out of the plan what anyone but the agent may have changed.
    pub fn spare_others(&mut self) {
        let all = std::mem::take(&mut self.differences);
        self.differences = all.into_iter().filter(|it| self.author(it) == Author::Agent).collect();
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
) -> Result<HashMap<PathBuf, Author>> {
    let mut authors = HashMap::new();
    for (place, Moment { snapshot, .. }) in timeline.moments.iter().enumerate().skip(place + 1) {
        let exceptions: HashMap<_, _> =
            snapshot.changes.iter().filter_map(|it| Some((&it.path, it.by?))).collect();
        for it in changes(&timeline.differences(archive, place)?) {
            add(&mut authors, it, exceptions.get(&it.name()).copied().unwrap_or(snapshot.by));
        }
    }
    Ok(authors)
}

fn add(authors: &mut HashMap<PathBuf, Author>, difference: &Difference, by: Author) {
    let known = authors.entry(difference.path.clone()).or_insert(by);
    *known = by.max(*known);
}
