//! Finds the last good step of a failed try, so that the next need not pay for the start again.

use anyhow::Result;
use dsh_actors::{Session, seams::Exit};
use dsh_events::{Check, Seq, TryStarted};
use dsh_snapshots::{Difference, Timeline};

use super::{Scorer, own_files::OwnFiles, steps_from};
use crate::{Home, bisect::UNTESTABLE};

pub struct Branch {
    pub at: Seq,
    /// How many steps come before it.
    pub kept: u32,
    /// What the check said of the failed try.
    pub output: String,
}

impl Scorer {
    /// A step is good while the files are as they were at `base`, or the check exits with 0 or 125 on them.
    /// `None` if that leads no further than where the failed try began, as its start may then be at fault.
    pub(super) async fn last_good_step(
        &self,
        parent: &Session,
        check: &Check,
        base: Seq,
        failed: &TryStarted,
    ) -> Result<Option<Branch>> {
        let (id, own) = (failed.session.clone(), parent.read(|state| OwnFiles::of(check, state)));
        let survey = move |Home { store, archive, .. }| {
            let tree = store.tree(&id)?;
            let reader = tree.read()?;
            let timeline = Timeline::read(&reader, &archive);
            let files_at = |seq| timeline.files_at(&archive, seq);
            let (first, last) = (files_at(base)?, files_at(Seq::MAX)?.map(|files| files.tree));
            // For each state of the files, this keeps the last step that started from it.
            let mut places: Vec<(_, _, dsh_snapshots::Files, _)> = Vec::new();
            for (kept, step) in (0..).zip(steps_from(&reader, base)?) {
                let Some((files, first)) = files_at(step.start)?.zip(first.as_ref()) else { break };
                let undoing = own.undoing(&archive, first, &files)?;
                if !undoing.iter().all(Difference::is_restorable) {
                    break;
                }
                places.pop_if(|(_, _, earlier, _)| earlier.tree == files.tree);
                places.push((kept, step.start, files, undoing));
            }
            places.pop_if(|(_, _, files, _)| Some(files.tree) == last);
            let scored = dsh_journal::load(&tree, &reader)?.scoring.scored;
            Ok((places, scored.map(|it| it.note).unwrap_or_default()))
        };
        let (places, output) = self.forks.at_home(survey).await?;
        let (mut good, mut bad) = (0, places.len());
        while bad > good + 1 {
            let middle = good.midpoint(bad);
            let (_, _, files, undoing) = places[middle].clone();
            match self.run_on_copy(parent, &failed.session, check, files, undoing).await?.0 {
                Some(Exit::Code(0 | UNTESTABLE)) => good = middle,
                _ => bad = middle,
            }
        }
        let place = places.get(good).filter(|(kept, ..)| *kept > failed.kept);
        Ok(place.map(|&(kept, at, ..)| Branch { at, kept, output }))
    }
}
