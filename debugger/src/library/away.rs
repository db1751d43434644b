//! Keeps a run of another home from the folder that merely has its workspace's path on this machine.

use anyhow::{Result, ensure};
use dsh_events::{Arrival, ROOT};
use dsh_store::Reader;

use super::Home;

impl Home {
    /// Where a run that is kept in a bucket last came to, if that is not in this home.
    pub(super) fn away(&self, session: &Reader) -> Result<Option<Arrival>> {
        let id = session.id().relative(ROOT);
        let Some(tree) = self.store.tree(&id).ok().filter(|it| it.kept_in().is_some()) else {
            return Ok(None);
        };
        let state = dsh_journal::load(&tree, &session.relative(ROOT)?)?;
        let here = Some(dsh_bucket::home_name(&self.launch.home));
        let arrival = state.settings.arrival.clone();
        Ok(arrival.filter(|it| state.settings.machine.is_none() && it.home != here))
    }

    pub(super) fn require_here(&self, session: &Reader) -> Result<()> {
        let id = session.id();
        ensure!(
            self.away(session)?.is_none(),
            "session {id} last worked in another home, so its files are not here. \"dsh fork {id} --at EVENT --into DIR\" \
             writes those of any event, and \"dsh resume {id}\" brings the latest"
        );
        Ok(())
    }
}
