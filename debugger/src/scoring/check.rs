//! Runs a check in the sandbox, with its own files as they were when it was set.

use anyhow::{Result, anyhow, bail};
use dsh_actors::{
    Session, Stopped,
    seams::{Exit, Host, Sandbox, Subprocess},
};
use dsh_events::{Check, Scored, Seq, SessionId};
use dsh_projections::duration;
use dsh_snapshots::{Dependencies, Difference, Files, Timeline, changes};

use super::{Scorer, own_files::OwnFiles};
use crate::{
    Home,
    bisect::{Services, Trials, start, to_end},
};

/// How the check ended and what it printed last. There is no exit if its time ran out.
type Ending = (Option<Exit>, String);

impl Scorer {
    /// A check that cannot be run gives no score, since that says nothing of the work.
    pub(super) async fn score(
        &self,
        session: &Session,
        check: &Check,
        since: Seq,
    ) -> Result<Scored> {
        // What it finds is about the work up to here, so that must not be lost.
        session.secure().await?;
        let (score, note) = match self.run_check(session, check, since).await {
            Ok((Some(Exit::Code(0)), output)) => (Some(1.0), output),
            Ok((Some(Exit::Lost), _)) => (None, "the check's process was lost".into()),
            Ok((Some(_), output)) => (Some(0.0), output),
            Ok((None, _)) => {
                let limit = duration(self.timeout.as_millis().try_into().unwrap_or(i64::MAX));
                (
                    Some(0.0),
                    format!("it was ended after {limit}; the row scoring has checkTimeoutMs"),
                )
            }
            Err(error) if error.is::<Stopped>() => return Err(error),
            Err(error) => (None, format!("the check cannot be run: {error:#}")),
        };
        Ok(Scored { score, by_check: true, note })
    }

    async fn run_check(&self, session: &Session, check: &Check, since: Seq) -> Result<Ending> {
        let own = session.read(|state| OwnFiles::of(check, state));
        if !own.is_empty() {
            let id = session.id().clone();
            let found = self.forks.at_home(move |Home { store, archive, .. }| {
                let timeline = Timeline::read(&store.tree(&id)?.read()?, &archive);
                own.tampering(&archive, &timeline, since)
            });
            if let Some((files, undoing)) = found.await? {
                if let Some(lost) = undoing.iter().find(|it| !it.is_restorable()) {
                    bail!(
                        "the run changed {}, which is too large or unreadable to be put back",
                        lost.name()
                    );
                }
                let names: Vec<_> = changes(&undoing).map(Difference::name).collect();
                session.notify(format!(
                    "the run changed what belongs to its check, which therefore runs on a copy without those changes: {}",
                    names.join(", ")
                ))?;
                return self.run_on_copy(session, session.id(), check, files, undoing).await;
            }
        }
        let scope = &self.forks.scope;
        let policy = scope.wanted::<Sandbox>().await?.policy(session.clone(), None).await?;
        let is_here = session.read(|state| state.settings.machine.is_none());
        for file in &check.files {
            if is_here && !policy.workspace.join(file).exists() {
                session.notify(format!(
                    "--check-file names {}, which does not exist",
                    file.display()
                ))?;
            }
        }
        let (cwd, command) = (policy.workspace.clone(), [check.command.clone().into()]);
        let mut process = start(&scope.wanted().await?, &command, cwd, policy).await?;
        let ended = tokio::time::timeout(self.timeout, to_end(&mut process)).await;
        process.control.kill().await;
        Ok(ended.map_or((None, String::new()), |(exit, output)| (Some(exit), output)))
    }

    /// Runs the check on a snapshot of `id`, changed by `undoing`, with the permission of `session`.
    pub(super) async fn run_on_copy(
        &self,
        session: &Session,
        id: &SessionId,
        check: &Check,
        files: Files,
        undoing: Vec<Difference>,
    ) -> Result<Ending> {
        let (settings, original, hosts) = session.read(|state| {
            let original = state.family.descriptor.originals.first().cloned();
            (state.settings.clone(), original, Host::given_to(state))
        });
        let (permission, id, command) = (settings.permission, id.clone(), check.command.clone());
        let workspace = crate::local_workspace(settings, "headless --check")?;
        let workspace = original.unwrap_or(workspace);
        let prepare = move |Home { store, archive, .. }| {
            let timeline = Timeline::read(&store.tree(&id)?.read()?, &archive);
            let dependencies = Dependencies::of(&archive, &timeline, &workspace)?;
            let (mut trials, _) =
                Trials::new(vec![command.into()], &workspace, dependencies, Vec::new())?;
            (trials.permission, trials.hosts) = (permission, hosts);
            // The ignored files are the run's own too, such as what it has built.
            let copy = trials.show(&archive, &Files { tree: files.whole, ..files })?;
            match archive.restore(&copy, &undoing)?.first() {
                Some(failure) => Err(anyhow!("its files cannot be put back: {failure}")),
                None => Ok((trials, copy)),
            }
        };
        let (mut trials, copy) = self.forks.at_home(prepare).await?;
        let scope = &self.forks.scope;
        let (sandbox, subprocess) = (scope.wanted().await?, scope.wanted::<Subprocess>().await?);
        let mut services =
            Services { sandbox, subprocess, stop: Default::default(), watch: Box::new(drop) };
        let ended = tokio::time::timeout(self.timeout, trials.run_in(&mut services, copy)).await;
        tokio::task::spawn_blocking(move || drop(trials)).await?;
        Ok(ended
            .ok()
            .transpose()?
            .map_or((None, String::new()), |(exit, output)| (Some(exit), output)))
    }
}
