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

/// `version` is that of the run as it was found.
pub fn run(hold: &Hold, version: Option<String>) -> Result<()> {
    let (mut version, period) = (Some(version), hold.writer.silence() / BEATS);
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
        version.take_if(|_| hold.has_lapsed(&state));
        (state.run.beat, state.is_run_new) = (state.run.beat + 1, false);
        let (run, waiting, time) =
            (state.run.clone(), take(&mut state.confirming), SystemTime::now());
        drop(state);

        latest = Some(Instant::now());
        let written = write(hold, &run, &mut version);
        hold.report(&written);
        match written {
            Err(StoreError::Fenced) => hold.end(written),
            Err(_) => hold.state.lock().is_run_new = true,
            Ok(()) if run.holder.is_none() => hold.end(Ok(())),
            Ok(()) => hold.state.lock().confirmed = time,
        }
        waiting.into_iter().for_each(|done| done(hold.check()));
    }
}

/// The write is conditional, so that a holder which has been fenced does not cover the next one's.
fn write(hold: &Hold, run: &Run, version: &mut Option<Option<String>>) -> Result<()> {
    let (site, id) = (&hold.site, &hold.copy.id);
    loop {
        let known = match version.take() {
            Some(known) => known,
            None => match site.run(id)? {
                Some(found) if found.run.log == run.log && found.run.segments <= run.segments => {
                    found.facts.version.clone()
                }
                _ => return Err(StoreError::Fenced),
            },
        };
        *version = site.write_run(id, run, Condition::Version(known))?;
        if version.is_some() {
            return Ok(());
        }
    }
}
