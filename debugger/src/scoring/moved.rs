//! Gives a try that was under way on another machine its copy of the workspace on this one.

use std::time::Duration;

use anyhow::{Context, Result};
use dsh_actors::{Session, seams::Sandbox};
use dsh_events::{Arrival, DirectoryChange, Event, Seq, SessionId};
use dsh_journal::Amendment;
use dsh_snapshots::{Timeline, lacking};
use dsh_store::StoreError;

use super::forks::{Forks, Site, tell};
use crate::Home;

const RETRY: Duration = Duration::from_secs(1);

impl Forks {
    /// It does nothing for a try that last worked in the home that `owner` is in.
    pub(super) async fn move_here(&self, owner: &Session, id: &SessionId) -> Result<()> {
        let here = owner.read(|state| state.settings.arrival.clone()).and_then(|it| it.home);
        let Some(here) = here else { return Ok(()) };
        if self.desk.held(id).await?.is_some() {
            return Ok(());
        }
        let policy = self.scope.wanted::<Sandbox>().await?.policy(owner.clone(), None).await?;
        loop {
            let (site, id, here) = (Site::for_fork_of(owner, &policy), id.clone(), here.clone());
            let Err(error) = self.at_home(move |home| rehouse(&home, &id, site, here)).await else {
                return Ok(());
            };
            // A try has a holder of its own, whose silence may have begun later than its owner's.
            match error.downcast_ref::<StoreError>() {
                Some(StoreError::HeldElsewhere { .. } | StoreError::Unreachable { .. }) => {}
                _ => return Err(error),
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}

fn rehouse(home: &Home, id: &SessionId, site: Site, here: String) -> Result<()> {
    let mut fork = Amendment::open(home.store.tree(id)?)?;
    let there = fork.state.settings.arrival.as_ref().and_then(|it| it.home.as_ref());
    if there == Some(&here) {
        return fork.close();
    }
    let timeline = Timeline::read(&fork.reader, &home.archive);
    let files = timeline.files_at(&home.archive, Seq::MAX)?.context("a try has no snapshot")?;
    let copy = home.archive.recreate(files, timeline.git_work(), &site.workspace, &site.into)?;
    let descriptor = site.descriptor(&copy.left_out);
    let missing: Vec<_> =
        copy.left_out.into_iter().filter(|it| !descriptor.lent.contains(it)).collect();
    let moved = format!(
        "This run has moved to another machine, without its running processes. Your copy of the workspace is now {}, with the files of its latest snapshot.",
        copy.workspace.display()
    );
    let lines = Vec::from_iter([moved].into_iter().chain(copy.notes).chain(lacking(&missing)));
    fork.append(Event::WorkspaceMove(DirectoryChange { cwd: copy.workspace }))?;
    fork.append(Event::SubagentDescriptor(descriptor.into()))?;
    tell(&mut fork, lines.join("\n"))?;
    // It comes last, so that after a crash all of this is done again.
    fork.append(Event::Arrival(Arrival { folder: String::new(), home: Some(here) }))?;
    fork.close()
}
