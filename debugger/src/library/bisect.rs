//! A bisect for a front end: with the sandbox's defaults, from the top of the workspace.

use anyhow::{Result, ensure};
use dsh_actors::seams::Bisected;
use dsh_events::SandboxMode;
use dsh_store::Tree;

use super::Home;
use crate::bisect::{Search, Services};

impl Home {
    /// This blocks, so it must run on a thread of the runtime's pool.
    pub(super) fn bisect(
        self,
        tree: &Tree,
        command: String,
        mut with: Services,
    ) -> Result<Bisected> {
        ensure!(!command.trim().is_empty(), "give a command that fails now, such as your tests");
        let reader = tree.read()?;
        let workspace =
            crate::local_workspace(dsh_journal::load(tree, &reader)?.settings, "bisect")?;
        let mut search =
            Search::new(self.archive, &reader, &workspace, vec![command.into()], Vec::new())?;
        search.trials.permission.mode = Some(SandboxMode::WorkspaceWrite);
        let place = tokio::runtime::Handle::current().block_on(search.first_failing(&mut with))?;
        let (moment, files) = search.blame(place)?;
        Ok(Bisected {
            session: tree.id().relative(moment.member),
            seq: moment.result.unwrap_or(moment.seq),
            fork_at: moment.just_before,
            files,
            output: dsh_access::secrets(&self.launch).redact(search.output.clone()),
            notes: search.notes.clone(),
        })
    }
}
