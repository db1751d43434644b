//! The thread that turns a held tree's new records into segments.

use std::{collections::HashSet, mem::take, sync::Arc, thread, time::Duration};

use bytes::Bytes;
use dsh_events::BlobId;
use dsh_records::{Append, replica::Done};

use crate::{
    Cargo, Packer, Result,
    hold::Hold,
    log::Log,
    segment::{Header, Segment},
};

/// How long a record waits for company when nobody is waiting for it.
const LINGER: Duration = Duration::from_secs(1);

struct Batch {
    records: Vec<Append>,
    summary: Option<serde_json::Value>,
    waiting: Vec<Done>,
    is_last: bool,
}

struct Shipper<'a> {
    hold: &'a Arc<Hold>,
    packer: Box<dyn Packer>,
    blobs: HashSet<BlobId>,
    latest: Arc<Header>,
}

/// `headers` are all of the log's, and end with this hold's first.
pub fn run(hold: &Arc<Hold>, headers: &[Arc<Header>]) -> Result<()> {
    let Some(latest) = headers.last().cloned() else { return Ok(()) };
    let stored = headers.iter().flat_map(|it| &it.blocks).flat_map(|it| &it.blobs);
    let blobs = stored.chain(headers.iter().flat_map(|it| &it.withheld)).cloned().collect();
    let mut shipper = Shipper { hold, packer: (hold.site.packer)(), blobs, latest };
    shipper.bundle_if_due();
    while let Some(Batch { records, summary, waiting, is_last }) = next_batch(hold) {
        let sent =
            if records.is_empty() && !is_last { Ok(()) } else { shipper.send(records, is_last) };
        waiting.into_iter().for_each(|done| done(sent.clone()));
        sent?;
        let mut state = hold.state.lock();
        state.run.segments = shipper.latest.number + 1;
        state.run.holder.take_if(|_| is_last);
        state.run.is_sealed = is_last && state.is_summed_up;
        if summary.is_some() || is_last {
            state.run.summary = summary.or(state.run.summary.take());
            state.is_run_new = true;
            hold.to_beat.notify_one();
        }
        if is_last {
            break;
        }
    }
    Ok(())
}

/// Waits until there is something to send. It gives `None` once the hold has ended.
fn next_batch(hold: &Hold) -> Option<Batch> {
    let mut state = hold.state.lock();
    while state.end.is_none() && !state.is_signed {
        hold.to_ship.wait(&mut state);
    }
    while state.end.is_none() && state.securing.is_empty() && !state.is_closing {
        if hold.attendant.get().is_none() || state.unsent.is_empty() && state.summary.is_none() {
            hold.to_ship.wait(&mut state);
            continue;
        }
        let due = state.since + LINGER;
        if state.unsent.is_empty() || hold.to_ship.wait_until(&mut state, due).timed_out() {
            break;
        }
    }
    state.end.is_none().then(|| Batch {
        records: take(&mut state.unsent),
        summary: state.summary.take(),
        waiting: take(&mut state.securing),
        is_last: state.is_closing,
    })
}

impl Shipper<'_> {
    fn send(&mut self, records: Vec<Append>, releases: bool) -> Result<()> {
        let Hold { site, copy, log, writer, .. } = &**self.hold;
        let last = records.last().map(|it| (it.member, it.seq)).or(self.latest.last);
        let (number, writer) = (self.latest.number + 1, writer.clone());
        let mut header =
            Header { number, writer, releases, last, blocks: Vec::new(), withheld: Vec::new() };
        let mut cargo = Cargo::new(self.hold, &mut self.blobs, &mut header);
        self.packer.pack(&records, &mut cargo)?;
        cargo.finish()?;

        let segment = Segment { header, records };
        let object =
            Bytes::from(segment.encode().map_err(|error| site.objects.unfit(error.to_string()))?);
        self.hold.persist(|| site.log(log).append(number, &object))?;
        self.latest = segment.header.into();
        // If this fails, the next holder in this home only fetches more.
        copy.note(log, std::slice::from_ref(&self.latest)).ok();
        self.bundle_if_due();
        Ok(())
    }

    /// Nothing waits for a bundle, since a reader does without one that is missing.
    fn bundle_if_due(&self) {
        let (hold, length) = (self.hold.clone(), self.latest.number + 1);
        if Log::fills_bundle(length) {
            thread::Builder::new().spawn(move || hold.site.log(&hold.log).bundle(length).ok()).ok();
        }
    }
}
