//! Carries the changes of the try that has passed into the user's workspace.

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    Session,
    seams::{PathRule, Policy, Sandbox},
};
use dsh_events::{AttemptsEnd, Author, Check, Event, Seq, TryStarted};
use dsh_projections::{count, start_and_end};
use dsh_snapshots::{Difference, Timeline, changes};

use super::{
    Scorer,
    attempts::tell,
    own_files::{OwnFiles, is_folder},
};
use crate::Home;

/// The session's own model is given this much of the list of changed files.
const LISTED_BYTES: usize = 2000;

impl Scorer {
    /// Writes the winner's changes into the workspace, between two snapshots, so that they can be undone.
    pub(super) async fn take_over_work(
        &self,
        session: &Session,
        winner: &TryStarted,
        check: &Check,
        at: Seq,
    ) -> Result<()> {
        self.snapshot(session, Author::Others).await?;
        let (own, id, number) = (session.id().clone(), winner.session.clone(), winner.number);
        let workspace = session.read(|state| state.settings.workspace.clone());
        let policy =
            self.forks.scope.wanted::<Sandbox>().await?.policy(session.clone(), None).await?;
        let checks = session.read(|state| OwnFiles::of(check, state));
        let carry = move |Home { store, archive, .. }| {
            let tree = store.tree(&id)?;
            let reader = tree.read()?;
            let (theirs, ours) = (
                Timeline::read(&reader, &archive),
                Timeline::read(&store.tree(&own)?.read()?, &archive),
            );
            let files =
                |of: &Timeline, seq| of.files_at(&archive, seq)?.context("a snapshot is missing");
            let (base, done, now) =
                (files(&theirs, at)?, files(&theirs, Seq::MAX)?, files(&ours, Seq::MAX)?);
            let tampered = checks.undoing(&archive, &base, &done)?;
            let is_barred = |it: &Difference| {
                is_protected(&policy, it) || tampered.iter().any(|other| other.path == it.path)
            };
            let mut carriage = archive.plan_carriage([&base, &done, &now], is_barred).with_context(|| {
                format!("try {number} passed, but its changes were not taken. \"dsh changes {id}\" prints them, and a resume tries again")
            })?;
            let failures = archive.restore(&workspace, &carriage.differences)?;
            ensure!(
                failures.is_empty(),
                "try {number} passed, but some of its files were not written: {}",
                failures.join("; ")
            );
            if base.head != done.head {
                carriage.notes.push("what it committed comes as uncommitted changes".into());
            }
            let shown = archive.compare(Some(base.tree), done.tree)?;
            let names: Vec<_> =
                changes(&shown).filter(|it| !is_barred(it)).map(Difference::name).collect();
            Ok((names, carriage.notes, dsh_journal::load(&tree, &reader)?.progress.answer))
        };
        let carried = self.forks.at_home(carry).await;
        self.snapshot(session, Author::Agent).await?;
        let (names, notes, text) = carried?;
        for note in &notes {
            session.notify(format!("of try {number}, {note}"))?;
        }
        let (files, list) = (count(names.len(), "file"), names.join(", "));
        let list = start_and_end(&list, LISTED_BYTES, "…");
        let notes =
            notes.iter().fold(String::new(), |all, note| all + "\nOf its work, " + note.as_str());
        tell(
            session,
            format!(
                "The task above is done. Another agent did it in a copy of the workspace and passed the user's check, and its changes to {files} are now here: {list}{notes}\nIts answer was:\n{text}"
            ),
        )?;
        session.append(Event::AttemptsEnd(AttemptsEnd {
            winner: Some(number),
            text,
            abandoned: false,
        }))?;
        Ok(())
    }
}

/// The sandbox's rules go by path, so those of the workspace did not bind a try in its copy.
fn is_protected(policy: &Policy, change: &Difference) -> bool {
    let path = policy.workspace.join(&change.path);
    let is_guarded = |rule: &PathRule| rule.access.is_guarded();
    let is_above = policy.rules.iter().any(|rule| is_guarded(rule) && rule.path.starts_with(&path));
    policy.is_confined()
        && (PathRule::governing(&policy.rules, &path).is_some_and(is_guarded)
            || is_above && !is_folder(change.after))
}
