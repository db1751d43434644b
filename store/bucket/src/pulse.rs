//! The thread that writes a held tree's [`Run`]: as a sign of life, and to keep its line in a listing up to date.

use std::{
    mem::take,
    time::{Instant, SystemTime},
};

use dsh_records::StoreError;

use crate::{
    Result,
    hold::{Hold, RETRY},
    layout::Run,
    objects::Condition,
};

/// So many signs of life fit in the silence that a holder is allowed.
const BEATS: u32 = 4;

/// What this holder knows of the run in the bucket.
pub struct Known {
    /// Without it, the run is read again before it is written.
    pub version: Option<Option<String>>,
    /// It is written back until this holder has a summary of its own.
    pub summary: Option<serde_json::Value>,
}

pub fn run(hold: &Hold, mut known: Known) -> Result<()> {
    let period = hold.writer.silence() / BEATS;
    let mut latest = None::<Instant>;
    let began = Instant::now();
    loop {
        let mut state = hold.state.lock();
        while state.end.is_none() && state.confirming.is_empty() {
            let due = match latest {
                None if state.is_run_new => began,
                Some(latest) if state.run.holder.is_none() && state.outage.is_none() => latest,
                Some(latest) if state.is_run_new => latest + RETRY.min(period),
                latest => latest.unwrap_or(began) + period,
            };
            if hold.to_beat.wait_until(&mut state, due).timed_out() {
                break;
            }
        }
        if state.end.is_some() {
            return Ok(());
        }
        // Some stores would make a run anew that was removed meanwhile, whatever the condition.
        known.version.take_if(|_| hold.has_lapsed(&state));
        (state.run.beat, state.is_run_new) = (state.run.beat + 1, false);
        let (run, waiting, time) =
            (state.run.clone(), take(&mut state.confirming), SystemTime::now());
        drop(state);

        latest = Some(Instant::now());
        let written = write(hold, &run, &mut known);
        hold.report(&written);
        match written {
            Err(StoreError::Fenced) => hold.end(written),
            Err(_) => hold.state.lock().is_run_new = true,
            Ok(()) if run.holder.is_none() => hold.end(Ok(())),
            Ok(()) => {
                let mut state = hold.state.lock();
                (state.confirmed, state.is_signed) = (time, true);
                hold.to_ship.notify_one();
            }
        }
        waiting.into_iter().for_each(|done| done(hold.check()));
    }
}

/// The write is conditional, so that a holder which has been fenced does not cover the next one's.
fn write(hold: &Hold, run: &Run, known: &mut Known) -> Result<()> {
    let (site, id) = (&hold.site, &hold.copy.id);
    loop {
        let version = match known.version.take() {
            Some(version) => version,
            None => match site.run(id)? {
                Some(found) if found.run.log == run.log && found.run.segments <= run.segments => {
                    known.summary.clone_from(&found.run.summary);
                    found.facts.version.clone()
                }
                _ => return Err(StoreError::Fenced),
            },
        };
        let summary = run.summary.as_ref().or(known.summary.as_ref()).cloned();
        known.version =
            site.write_run(id, &Run { summary, ..run.clone() }, Condition::Version(version))?;
        if known.version.is_some() {
            return Ok(());
        }
    }
}
