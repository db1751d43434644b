//! Rewinds a session: previews, saves the files as they are, restores them, and forks.

use anyhow::{Result, ensure};
use dsh_actors::{
    SessionOptions,
    seams::{Forked, RewindChange, RewindPreview},
};
use dsh_events::{Author, ChangeKind, Event, Seq, SessionId, UndoPoint};
use dsh_journal::Amendment;
use dsh_projections::{SessionState, SessionStatus};
use dsh_snapshots::{Credit, Difference, Repair, Rewind, Timeline, changes};
use dsh_store::{Reader, Tree};

use super::{Home, fork::ForkPoint};

#[derive(Clone, Copy)]
pub struct Destination {
    pub to: Seq,
    /// Leaves alone what someone other than the agent may have changed.
    pub keep_others: bool,
    /// Moves no branch, nor `HEAD` or what is staged.
    pub keep_branches: bool,
    /// The fork goes on without the user's messages that were waiting at that event.
    pub drops_prompts: bool,
}

impl Destination {
    pub fn at(to: Seq, keep_others: bool) -> Self {
        Self { to, keep_others, keep_branches: false, drops_prompts: false }
    }
}

impl Home {
    pub fn preview_rewind(&self, tree: &Tree, destination: Destination) -> Result<RewindPreview> {
        let reader = tree.read()?;
        let (state, timeline) =
            (dsh_journal::load(tree, &reader)?, Timeline::read(&reader, &self.archive));
        Ok(self.on(&timeline.machine)?.plan(&reader, &state, &timeline, destination)?.1)
    }

    /// Nothing is changed if `confirm` fails. `tell` hears how to undo it, before the first file is touched.
    pub fn rewind(
        &self,
        tree: &Tree,
        destination: Destination,
        confirm: impl FnOnce(&RewindPreview) -> Result<()>,
        tell: impl FnOnce(&str),
    ) -> Result<Forked> {
        // The session is held throughout, so that the agent cannot be at work while its files are
        // changed.
        let mut session = Amendment::open(tree.clone())?;
        let timeline = &Timeline::read(&session.reader, &self.archive);
        let home = &self.on(&timeline.machine)?;
        let last = session.state.position.next_seq() - 1;
        let restore = || {
            let (plan, preview) =
                home.plan(&session.reader, &session.state, timeline, destination)?;
            confirm(&preview)?;
            let Some(plan) = plan.filter(|_| !preview.changes.is_empty()) else { return Ok(last) };
            let (id, undo) =
                (tree.id(), plan.saved_at.unwrap_or(session.state.position.next_seq()));
            if plan.saved_at.is_none() {
                session.append(Event::Snapshot(Box::new(plan.save())))?;
            }
            tell(&format!(
                "the files as they were just now are saved. To undo: dsh rewind {id} --to {undo}"
            ));
            let failures = plan.apply(&home.archive)?;
            ensure!(
                failures.is_empty(),
                "some files were not restored; put that right and run this again:\n  {}",
                failures.join("\n  ")
            );
            Ok(undo)
        };
        let restored = restore();
        let undo =
            Some(UndoPoint { session: tree.id().clone(), seq: session.close().and(restored)? });
        let (parent, Destination { to: at, drops_prompts, .. }) = (&tree.read()?, destination);
        ForkPoint { home: self, parent, timeline: &|| timeline, at, drops_prompts, undo }
            .fork(SessionOptions::default(), None)
    }

    /// There is no plan for a session without snapshots.
    fn plan(
        &self,
        reader: &Reader,
        state: &SessionState,
        timeline: &Timeline,
        Destination { to, keep_others, keep_branches, .. }: Destination,
    ) -> Result<(Option<Rewind>, RewindPreview)> {
        let (id, secrets) = (reader.id(), dsh_access::secrets(&self.launch));
        ensure!(to < state.position.next_seq(), "session {id} has no event {to}");
        self.require_here(reader)?;
        // The state may come from a checkpoint, and the timeline end at damage before a move.
        ensure!(
            timeline.machine.remote == state.settings.machine,
            "session {id} is damaged before its move to another machine, so it cannot be rewound"
        );
        let workspace = state.settings.address(&state.settings.workspace);
        let mut preview = RewindPreview { workspace, ..RewindPreview::default() };
        let Some(mut plan) = Rewind::plan(&self.archive, timeline, (id, state), to, &secrets)?
        else {
            preview
                .notes
                .push(format!("session {id} has no snapshot, so only the conversation goes back"));
            return Ok((None, preview));
        };
        if keep_others {
            preview.spared = plan.spare_others(&self.archive)?;
        }
        if keep_branches {
            plan.keep_branches();
        }
        let due: Vec<_> = changes(&plan.differences).filter(|it| it.is_restorable()).collect();
        let files = due.iter().map(|it| file_line(it, plan.credit(it), keep_others));
        preview.changes = plan.repairs.iter().map(git_line).chain(files).collect();
        if !preview.changes.is_empty() {
            preview.at_work = self.at_work(id, &preview)?;
        }
        let at_work = preview.at_work.iter();
        preview.notes.extend(at_work.map(|id| {
            format!("session {id} is at work in this folder, and its files would change under it")
        }));
        preview.notes.extend(plan.notes.iter().cloned());
        preview.notes.extend(plan.head_note().map(String::from));
        let all = format!("{due:?} {:?} {:?}", plan.repairs, preview.at_work);
        preview.fingerprint = blake3::hash(all.as_bytes()).to_string();
        Ok((Some(plan), preview))
    }

    /// The other sessions that are in mid-turn in this folder, above it or beneath it.
    fn at_work(
        &self,
        own: &SessionId,
        RewindPreview { workspace, .. }: &RewindPreview,
    ) -> Result<Vec<SessionId>> {
        let live = dsh_journal::list_live(&self.store)?.into_iter().filter(|it| {
            matches!(it.status, SessionStatus::Running | SessionStatus::Waiting)
                && it.id != own.split().0
                && it.works_in(workspace)
        });
        Ok(live.map(|it| it.id).collect())
    }
}

fn file_line(
    it: &Difference,
    Credit { author, session, both }: Credit,
    keep_others: bool,
) -> RewindChange {
    let action = match it.kind() {
        ChangeKind::Added => "bring back",
        ChangeKind::Modified => "revert",
        ChangeKind::Deleted => "delete",
    };
    // All that is left in such a plan is the agent's work.
    let author = if keep_others { Author::Agent } else { author };
    RewindChange { path: it.name(), action, author, session, both }
}

fn git_line(repair: &Repair) -> RewindChange {
    let action = if repair.is_move { RewindChange::MOVE_BACK } else { "bring back" };
    RewindChange {
        path: repair.name.clone(),
        action,
        author: repair.author,
        session: None,
        both: false,
    }
}
