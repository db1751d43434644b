//! Rewinds a session: previews, saves the files as they are, restores them, and forks.

use anyhow::{Result, ensure};
use dsh_actors::{
    SessionOptions,
    seams::{Forked, RewindChange, RewindPreview},
};
use dsh_events::{ChangeKind, Event, Seq};
use dsh_journal::Amendment;
use dsh_projections::SessionState;
use dsh_snapshots::{Difference, Rewind, Timeline, changes};
use dsh_store::{Reader, Tree};

use super::{Home, fork::ForkPoint};

#[derive(Clone, Copy)]
pub struct Destination {
    pub to: Seq,
    /// Leaves alone the files that someone other than the agent may have changed.
    pub keep_others: bool,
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
        // Held throughout, so that the agent cannot be at work while its files are changed.
        let mut session = Amendment::open(tree.clone())?;
        let timeline = &Timeline::read(&session.reader, &self.archive);
        let home = &self.on(&timeline.machine)?;
        let restore = || {
            let (plan, preview) =
                home.plan(&session.reader, &session.state, timeline, destination)?;
            confirm(&preview)?;
            let Some(plan) = plan.filter(|_| !preview.changes.is_empty()) else { return Ok(()) };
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
            Ok(())
        };
        let restored = restore();
        session.close().and(restored)?;
        ForkPoint { home: self, parent: &tree.read()?, timeline: &|| timeline, at: destination.to }
            .fork(SessionOptions::default(), None)
    }

    /// There is no plan for a session without snapshots.
    fn plan(
        &self,
        reader: &Reader,
        state: &SessionState,
        timeline: &Timeline,
        Destination { to, keep_others }: Destination,
    ) -> Result<(Option<Rewind>, RewindPreview)> {
        let (id, secrets) = (reader.id(), dsh_access::secrets(&self.launch));
        ensure!(to < state.position.next_seq(), "session {id} has no event {to}");
        // The state may come from a checkpoint, and the timeline end at damage before a move.
        ensure!(
            timeline.machine.remote == state.settings.machine,
            "session {id} is damaged before its move to another machine, so it cannot be rewound"
        );
        let mut preview = RewindPreview {
            workspace: state.settings.address(&state.settings.workspace),
            changes: Vec::new(),
            notes: vec![format!(
                "session {id} has no snapshot, so only the conversation goes back"
            )],
            fingerprint: String::new(),
        };
        let Some(mut plan) = Rewind::plan(&self.archive, timeline, (id, state), to, &secrets)?
        else {
            return Ok((None, preview));
        };
        if keep_others {
            plan.spare_others();
        }
        let due: Vec<_> = changes(&plan.differences).filter(|it| it.is_restorable()).collect();
        let change = |it: &&Difference| {
            let action = match it.kind() {
                ChangeKind::Added => "bring back",
                ChangeKind::Modified => "revert",
                ChangeKind::Deleted => "delete",
            };
            RewindChange { path: it.name(), action, author: plan.author(it) }
        };
        preview.changes = due.iter().map(change).collect();
        preview.notes.clone_from(&plan.notes);
        preview.fingerprint = blake3::hash(format!("{due:?}").as_bytes()).to_string();
        Ok((Some(plan), preview))
    }
}
