//! A bisect for a front end: with the sandbox's defaults, from the top of the workspace.

use anyhow::{Result, ensure};
use dsh_actors::seams::Bisected;
use dsh_events::SandboxMode;
use dsh_snapshots::{Dependencies, Timeline, changes};
use dsh_store::Tree;

use super::Home;
use crate::bisect::{Search, Services, Trials, candidates, left_out};

impl Home {
    /// It blocks, on a thread of the runtime's pool.
    pub(super) fn bisect(
        self,
        tree: &Tree,
        command: String,
        mut with: Services,
    ) -> Result<Bisected> {
        ensure!(!command.trim().is_empty(), "give a command that fails now, such as your tests");
        let (reader, archive, id) = (tree.read()?, self.archive, tree.id());
        let workspace =
            crate::local_workspace(dsh_journal::load(tree, &reader)?.settings, "bisect")?;
        let timeline = Timeline::read(&reader, &archive);
        let places = candidates(&archive, &timeline)?;
        ensure!(places.len() > 1, "no snapshot of session {id} shows a change to any file");
        let dependencies = Dependencies::of(&archive, &timeline, &workspace)?;
        let (mut trials, unfit) =
            Trials::new(vec![command.into()], &workspace, dependencies, Vec::new())?;
        trials.permission.mode = Some(SandboxMode::WorkspaceWrite);
        let notes = unfit.iter().map(|path| left_out(&workspace.join(path))).collect();
        let mut search = Search { archive, timeline, trials, output: String::new(), found: None };
        let runtime = tokio::runtime::Handle::current();
        let place = runtime.block_on(search.first_failing(&mut with, places))?;

        let Search { archive, timeline, output, .. } = search;
        let differences = timeline.differences(&archive, place)?;
        let first = changes(&differences).next();
        let moment = &timeline.moments[first.map_or(place, |it| timeline.maker(place, it))];
        Ok(Bisected {
            session: id.relative(moment.member),
            seq: moment.result.unwrap_or(moment.seq),
            fork_at: moment.just_before,
            files: changes(&differences).map(|it| it.name()).collect(),
            output: dsh_access::secrets(&self.launch).redact(output),
            notes,
        })
    }
}
