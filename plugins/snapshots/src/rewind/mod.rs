//! The plan for putting a workspace back as it was: what would change, and whose work that undoes.

mod credit;
mod history;
mod uncaptured;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::Secrets;
use dsh_events::{Author, Occasion, Seq, SessionId, Snapshot};
use dsh_projections::{LatestSnapshot, SessionState};
use dsh_store::Lease;

pub use self::{credit::Credit, history::Repair};
use crate::{
    Archive, Difference, Files, Timeline,
    archive::hash_of,
    blame::{Blame, Ledger},
    changes,
    edits::Edit,
    git::{Mender, RepairStep},
    listing::{Gap, IGNORED, is_ignored_file},
    scan::{Purpose, Scanner, View},
};

/// A plan changes nothing before [`Self::apply`], and stores nothing for good before [`Self::save`].
pub struct Rewind {
    scanner: Scanner,
    _lease: Lease,
    /// The changes that lead from the files as they are to the files as they were.
    pub differences: Vec<Difference>,
    pub repairs: Vec<Repair>,
    /// What cannot be put back, and other things to know.
    pub notes: Vec<String>,
    /// Each path's changes since, the oldest first.
    edits: HashMap<PathBuf, Vec<Edit>>,
    /// The files as they are.
    snapshot: Snapshot,
    /// The snapshot of an earlier rewind, if nothing but that rewind has changed anything since.
    pub saved_at: Option<Seq>,
    has_head_moved: bool,
}

impl Rewind {
    /// `state` is the session's latest. `None` if the session has no snapshot.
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
        let workspace = &state.settings.workspace;
        ensure!(
            archive.remote.is_some() || workspace.exists(),
            "the workspace of session {id}, {}, is gone; to bring its files back, make an empty \
             folder there and run this again, or if it has moved, run \"dsh resume {id} --cwd DIR\"",
            workspace.display()
        );
        let edits = timeline.edits(archive, place + 1..timeline.moments.len(), true)?;
        let mut scanner = Scanner::new(archive, workspace, Purpose::Draft);
        scanner.pin(timeline.pinned());
        // What the session made goes again, even if it would be left out by now.
        let captured = edits
            .iter()
            .filter(|it| it.difference.after.is_some() && it.difference.is_restorable());
        scanner.want(captured.map(|it| &it.difference.path));
        let (view, lease, differences) = scanner
            .scan_towards(archive, target.whole)
            .context("the files cannot be saved as they are now, so none was changed")?;
        let mut plan = Self {
            scanner,
            _lease: lease,
            differences,
            repairs: Vec::new(),
            notes: Vec::new(),
            edits: HashMap::new(),
            snapshot: Snapshot::default(),
            saved_at: None,
            has_head_moved: target.head != view.head,
        };
        edits.into_iter().for_each(|edit| plan.add(edit));
        let mut authors = history::Authors::default();
        for place in place + 1..timeline.moments.len() {
            let (Some(old), new) = (timeline.before(place), &timeline.moments[place].snapshot)
            else {
                continue;
            };
            if new.tree.is_some() {
                let lists =
                    (hash_of(old.repositories.as_ref())?, hash_of(new.repositories.as_ref())?);
                authors.add(archive, lists, new.repositories_by.unwrap_or(new.by))?;
            }
        }
        plan.take_in_recent(archive, timeline, (id, state), (&view, to), &mut authors, secrets)?;
        let (lists, time) =
            ((target.repositories, view.repositories), timeline.moments[place].time);
        if archive.remote.is_none() {
            plan.repairs = authors.plan(archive, &plan.scanner.workspace, lists, time)?;
        }
        plan.leave_out_the_uncaptured(archive, &target, time)?;
        plan.notes.extend(target.caveat);
        Ok(Some(plan))
    }

    fn add(&mut self, edit: Edit) {
        self.edits.entry(edit.difference.path.clone()).or_default().push(edit);
    }

    /// Makes the snapshot of the files as they are, and learns who has changed them since the last one.
    fn take_in_recent(
        &mut self,
        archive: &Archive,
        timeline: &Timeline,
        (id, state): (&SessionId, &SessionState),
        (view, to): (&View, Seq),
        authors: &mut history::Authors,
        secrets: &Secrets,
    ) -> Result<()> {
        let mut latest = LatestSnapshot::default();
        if let Some(last) = timeline.moments.iter().rfind(|it| it.snapshot.tree.is_some()) {
            latest.take(&last.snapshot, last.time);
        }
        let mut ledger = Ledger::new(&archive.blobs, state);
        let blame = Blame::between_calls(id, state).among(&mut ledger, latest.time);
        let (mut snapshot, _) = archive.describe(&latest, (view, None), &blame, secrets)?;
        snapshot.occasion = Occasion::Rewind { to };

        let earlier =
            timeline.moments.last().filter(|last| last.member == id.split().1).and_then(|last| {
                match last.snapshot.occasion {
                    Occasion::Rewind { to } => Some((last.seq, to)),
                    _ => None,
                }
            });
        let aim = earlier.map(|(_, to)| timeline.files_at(archive, to)).transpose()?.flatten();
        let off_course =
            aim.as_ref().map(|aim| archive.compare(Some(view.whole), aim.whole)).transpose()?;
        let off_course: Option<HashSet<_>> =
            off_course.map(|all| all.into_iter().map(|it| it.path).collect());
        let old = hash_of(latest.whole.as_ref().or(latest.tree.as_ref()))?;
        let mut recent =
            Edit::all(&archive.compare(old, view.whole)?, &snapshot, timeline.moments.len());
        // What is as an earlier rewind meant it to be is that rewind's work.
        let mut is_untouched = true;
        for edit in &mut recent {
            match off_course.as_ref().is_some_and(|it| !it.contains(&edit.difference.path)) {
                true => (edit.by, edit.source) = (Author::Agent, None),
                false => is_untouched = false,
            }
        }
        let lists = (hash_of(latest.repositories.as_ref())?, view.repositories);
        let aimed = aim.and_then(|aim| aim.repositories);
        let git_by = authors.add_recent(
            archive,
            lists,
            aimed,
            snapshot.repositories_by.unwrap_or(snapshot.by),
        )?;
        if earlier.is_some() {
            snapshot.repositories_by = Some(git_by.unwrap_or(Author::Agent));
            Edit::credit_anew(&recent, &mut snapshot);
        }
        self.saved_at =
            earlier.filter(|it| is_untouched && git_by.is_none() && it.1 == to).map(|it| it.0);
        recent.into_iter().for_each(|edit| self.add(edit));
        self.snapshot = snapshot;
        Ok(())
    }

    /// `time` is that of the target's snapshot.
    fn leave_out_the_uncaptured(
        &mut self,
        archive: &Archive,
        target: &Files,
        time: i64,
    ) -> Result<()> {
        // A database or a log that only someone else has written is no part of the run.
        let is_theirs = |it: &&Difference| {
            (is_ignored_file(it.before) || is_ignored_file(it.after))
                && it.is_restorable()
                && self.history_of(&it.path).all(|edit| edit.by == Author::Others)
        };
        let theirs = self.differences.iter().filter(is_theirs).flat_map(|it| it.path.ancestors());
        let theirs: HashSet<_> = theirs.map(Path::to_owned).collect();
        self.drop_from_plan(&theirs);

        self.notes.extend(self.differences.iter().filter_map(Difference::obstacle));
        let unsaved =
            self.differences.iter().filter(|it| it.after == Some(IGNORED) && it.before.is_some());
        let (edited, rest): (Vec<_>, Vec<_>) = unsaved.partition(|it| {
            self.edits
                .get(&it.path)
                .into_iter()
                .flatten()
                .any(|edit| edit.difference.is_restorable())
        });
        self.notes.extend(
            edited.iter().map(|it| format!("{} was ignored, so there is no copy of it", it.name())),
        );
        let Some(gaps) = self.scanner.gaps() else { return Ok(()) };
        let (workspace, home) = (&self.scanner.workspace, archive.home.canonicalize()?);
        let left_out =
            gaps.into_iter().filter(|(_, gap)| *gap == Gap::Ignored).map(|(path, _)| path);
        let mut paths: Vec<_> = left_out.chain(rest.iter().map(|it| it.path.clone())).collect();
        paths.retain(|path| !home.starts_with(workspace.join(path)));
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        let (changed, has_removals) = uncaptured::changed_since(workspace, paths, time);
        self.notes.extend(changed);
        let spared = uncaptured::spare_only_copies(
            archive,
            workspace,
            (target.whole, time),
            has_removals,
            &mut self.differences,
        );
        self.notes.extend(spared?);
        Ok(())
    }

    /// A folder among `paths` stays in the plan if it has to be made for something else.
    fn drop_from_plan(&mut self, paths: &HashSet<PathBuf>) {
        let rest = changes(&self.differences).filter(|it| !paths.contains(&it.path));
        let needed: HashSet<_> =
            rest.flat_map(|it| it.path.ancestors()).map(Path::to_owned).collect();
        self.differences.retain(|it| !paths.contains(&it.path) || needed.contains(&it.path));
    }

    /// Takes out of the plan all that would move a branch, `HEAD` or what is staged.
    pub fn keep_branches(&mut self) {
        self.repairs.retain(|repair| !repair.is_move);
    }

    /// What the user should know of where git will stand.
    pub fn head_note(&self) -> Option<&'static str> {
        let mut refs =
            self.repairs.iter().filter(|it| matches!(it.step, RepairStep::Ref { .. })).peekable();
        if refs.peek().is_none() {
            return self
                .has_head_moved
                .then_some("git's HEAD has moved since, and stays where it is");
        }
        let is_larger = |repair: &Repair| repair.is_move && repair.place.is_absolute();
        let is_part = !self.scanner.workspace.join(".git").exists();
        (self.has_head_moved && is_part && refs.any(is_larger))
            .then_some("the repository's files outside the workspace stay as they are; git status shows those that differ")
    }

    /// Keeps the files as they are now. Make the event durable before [`Self::apply`].
    pub fn save(&self) -> Snapshot {
        self.scanner.keep();
        self.snapshot.clone()
    }

    /// Returns a line about each path that failed.
    pub fn apply(mut self, archive: &Archive) -> Result<Vec<String>> {
        self.scanner.save_stat_cache();
        let workspace = &self.scanner.workspace;
        let mut failures = archive.restore(workspace, &self.differences)?;
        let mut repositories = BTreeMap::<_, Vec<_>>::new();
        for repair in &self.repairs {
            repositories.entry((&repair.place, &repair.own)).or_default().push(&repair.step);
        }
        for ((place, own), steps) in repositories {
            let common = &workspace.join(place);
            let is_direct = !common.ancestors().any(Path::is_symlink);
            let mender = Mender { archive, common, own: &common.join(own) };
            let mended = if is_direct {
                mender.apply(&steps)
            } else {
                Err(anyhow::anyhow!("a link is in its way"))
            };
            failures.extend(mended.err().map(|error| format!("{}: {error:#}", place.display())));
        }
        Ok(failures)
    }
}
