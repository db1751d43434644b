//! A binary search over a session's snapshots for the one at which a command began to fail.

pub mod fall;
mod rollouts;
mod trial;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use dsh_actors::seams::{BisectTry, BisectVerdict, Exit};
use dsh_snapshots::{Archive, Dependencies, Moment, Timeline, changes};
use dsh_store::Reader;

use self::trial::left_out;
pub(crate) use self::trial::{start, to_end};
pub use self::{
    rollouts::{Estimate, Found, MOST_ROLLOUTS, Rollouts},
    trial::{Interrupted, Services, Trials},
};
use crate::warn;

/// With this exit code the command says that it cannot tell, as with `git bisect run`.
pub(crate) const UNTESTABLE: i32 = 125;
/// How many snapshots are tried in search of one that passes, if the first does not.
const SAMPLES: usize = 16;

pub struct Search {
    pub archive: Archive,
    pub timeline: Timeline,
    pub trials: Trials,
    /// The end of what the command printed when it last failed.
    pub output: String,
    /// Each of these tells the user of an ignored file that no trial gets.
    pub notes: Vec<String>,
    /// These are the places in the timeline that may be to blame.
    places: Vec<usize>,
}

/// Returns the places of the first snapshot and of each that changed a file.
fn candidates(archive: &Archive, timeline: &Timeline) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for place in
        (0..timeline.moments.len()).filter(|it| timeline.moments[*it].snapshot.tree.is_some())
    {
        if places.is_empty() || changes(&timeline.differences(archive, place)?).next().is_some() {
            places.push(place);
        }
    }
    Ok(places)
}

impl Search {
    /// Every trial gets the real files at the `shared` paths, and not copies of them.
    pub fn new(
        archive: Archive,
        reader: &Reader,
        workspace: &Path,
        command: Vec<OsString>,
        shared: Vec<PathBuf>,
    ) -> Result<Self> {
        let (timeline, id) = (Timeline::read(reader, &archive), reader.id());
        let places = candidates(&archive, &timeline)?;
        ensure!(places.len() > 1, "no snapshot of session {id} shows a change to any file");
        let dependencies = Dependencies::of(&archive, &timeline, workspace)?;
        let (trials, unfit) = Trials::new(command, workspace, dependencies, shared)?;
        let notes = unfit.iter().map(|path| left_out(&workspace.join(path))).collect();
        Ok(Self { archive, timeline, trials, output: String::new(), notes, places })
    }

    /// Returns the moment after the call that made the change at `place`, and the files that it changed.
    pub fn blame(&self, place: usize) -> Result<(&Moment, Vec<String>)> {
        let differences = self.timeline.differences(&self.archive, place)?;
        let maker = changes(&differences).next().map_or(place, |it| self.timeline.maker(place, it));
        let files = changes(&differences).map(|it| it.name()).collect();
        Ok((&self.timeline.moments[maker], files))
    }

    /// Returns the place of the first snapshot on which the command fails.
    pub async fn first_failing(&mut self, with: &mut Services) -> Result<usize> {
        let mut places = self.places.clone();
        let mut bad = places.len() - 1;
        let verdict = self.passes(with, places[bad], places.len()).await?;
        ensure!(verdict == Some(false), "the command does not fail on the session's last files");
        // The command may rest on something that the session made, such as the test itself.
        let mut samples = (1..bad).rev().step_by(bad.div_ceil(SAMPLES));
        let (output, mut good) = (self.output.clone(), None);
        if self.passes(with, places[0], bad).await? == Some(true) {
            good = Some(0);
        }
        self.output = output;
        while good.is_none()
            && let Some(place) = samples.next()
        {
            match self.passes(with, places[place], bad).await? {
                Some(true) => good = Some(place),
                Some(false) => bad = place,
                None => {}
            }
        }
        let Some(mut good) = good else {
            bail!(
                "the command fails on every snapshot tried, from the first on. It says:\n{}",
                self.output
            )
        };
        let mut untested = Vec::new();
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            match self.passes(with, places[middle], bad - good).await? {
                Some(true) => good = middle,
                Some(false) => bad = middle,
                None => {
                    untested.push(places.remove(middle));
                    bad -= 1;
                }
            }
        }
        for place in untested.into_iter().filter(|it| (places[good]..places[bad]).contains(it)) {
            warn(&format!(
                "it may instead be {}, where the command could not tell",
                self.name(place)
            ));
        }
        Ok(places[bad])
    }

    fn name(&self, place: usize) -> String {
        let moment = &self.timeline.moments[place];
        format!("event {}", moment.result.unwrap_or(moment.seq))
    }

    /// Runs the command on one snapshot. Returns `None` if the command cannot tell.
    async fn passes(
        &mut self,
        with: &mut Services,
        place: usize,
        suspects: usize,
    ) -> Result<Option<bool>> {
        let moment = &self.timeline.moments[place];
        let begun = BisectTry { seq: moment.result.unwrap_or(moment.seq), suspects, verdict: None };
        (with.watch)(begun);
        let files = self.timeline.files_of(&self.archive, place)?;
        let copy = self.trials.show(&self.archive, &files)?;
        let (exit, output) = self.trials.run_in(with, copy).await?;
        let (verdict, word) = match exit {
            Exit::Code(0) => (Some(true), BisectVerdict::Passes),
            Exit::Code(UNTESTABLE) | Exit::Lost => (None, BisectVerdict::Unknown),
            _ => (Some(false), BisectVerdict::Fails),
        };
        if verdict == Some(false) {
            self.output = output;
        }
        (with.watch)(BisectTry { verdict: Some(word), ..begun });
        Ok(verdict)
    }
}
