//! This process's hold on a tree in the bucket: how it is won, and what its two threads share.

use std::{
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant, SystemTime},
};

use dsh_records::{
    Append, StoreError,
    provider::ClaimProvider,
    replica::{Attendant, Done, Replica},
};
use parking_lot::{Condvar, Mutex};

use crate::{
    Result,
    copy::{Copy, Level},
    layout::{self, FORMAT, Run, Writer},
    objects::Condition,
    pulse,
    segment::{Header, Segment, fences},
    shipping,
    site::{Site, taken_first},
};

/// The longest wait between two tries.
pub const RETRY: Duration = Duration::from_secs(1);

pub struct Hold {
    pub site: Arc<Site>,
    pub copy: Copy,
    pub log: String,
    pub writer: Writer,
    /// The running session. Until there is one, nothing is sent unasked.
    pub attendant: OnceLock<Attendant>,
    pub state: Mutex<State>,
    /// Each wakes one thread: that of `shipping.rs`, that of `pulse.rs`, and whoever waits for the end.
    pub to_ship: Condvar,
    pub to_beat: Condvar,
    pub to_end: Condvar,
}

pub struct State {
    /// What the journal has and the log lacks.
    pub unsent: Vec<Append>,
    /// When the oldest unsent record was written.
    pub since: Instant,
    /// The summary that goes with the unsent records.
    pub summary: Option<serde_json::Value>,
    /// Those who wait for the unsent records to reach the bucket.
    pub securing: Vec<Done>,
    /// Those who wait for the next sign of life.
    pub confirming: Vec<Done>,
    pub is_closing: bool,
    /// Whether no record has been written since the latest summary.
    pub is_summed_up: bool,
    /// The run as it is to be written. It has no summary until this holder has one, and none that is ahead of the log.
    pub run: Run,
    pub is_run_new: bool,
    /// Whether the bucket's run names this holder. No event is sent before it does, or a sealed
    /// summary could stay behind the log.
    pub is_signed: bool,
    /// When the latest sign of life began that got through. This clock goes on while a machine sleeps.
    pub confirmed: SystemTime,
    /// Why the latest request failed.
    pub outage: Option<StoreError>,
    pub end: Option<Result<()>>,
}

impl Hold {
    /// The caller has the tree's lock in this home.
    pub fn win(copy: &Copy, right: &dyn ClaimProvider) -> Result<Arc<Self>> {
        let (site, id) = (&copy.site, &copy.id);
        if let Some(address) = copy.tree.kept_in().filter(|it| *it != site.address) {
            return Err(StoreError::KeptIn { id: id.clone(), address });
        }
        let writer = site.writer()?;
        site.check_fencing()?;
        Self::check_backlog(copy)?;
        let (mut run, version) = Self::find_or_make_run(copy, &writer)?;
        let Level { mut headers, unsent } = copy.pull(right, &run)?;
        let (number, last) = (headers.len() as u64, headers.last().cloned());
        // The writer of the last segment may be alive, and not have signed the run yet.
        if let Some(last) =
            last.as_ref().filter(|it| !it.releases && Some(&it.writer) != run.holder.as_ref())
        {
            let found = site.objects.get(&layout::segment(&run.log, last.number))?;
            found
                .map(|it| site.check_silent(id, &last.writer, it.1.written, &writer))
                .transpose()?;
        }

        let (last, blocks, withheld) = (last.and_then(|it| it.last), Vec::new(), Vec::new());
        let header =
            Header { number, writer: writer.clone(), releases: false, last, blocks, withheld };
        let claim = Segment { header, records: Vec::new() };
        let object = claim.encode().map_err(|error| site.objects.unfit(error.to_string()))?;
        let confirmed = SystemTime::now();
        site.log(&run.log).append(number, &object.into()).map_err(|error| match error {
            StoreError::Fenced => taken_first(id, &writer),
            other => other,
        })?;
        headers.push(claim.header.into());
        copy.mark()?;
        copy.note(&run.log, &headers[number as usize..])?;

        let is_run_new = run.holder.replace(writer.clone()).as_ref() != Some(&writer);
        (run.segments, run.fences) = (number + 1, fences(headers.iter().map(|it| &**it)));
        run.is_sealed = false;
        let known = pulse::Known { version: Some(version), summary: run.summary.take() };
        let (log, since) = (run.log.clone(), Instant::now());
        let (summary, securing, confirming, is_closing, outage, end) = Default::default();
        let state = State {
            unsent,
            since,
            summary,
            securing,
            confirming,
            is_closing,
            is_summed_up: false,
            run,
            is_run_new,
            is_signed: !is_run_new,
            confirmed,
            outage,
            end,
        };
        let (attendant, to_ship, to_beat, to_end) = Default::default();
        let (site, copy, state) = (site.clone(), copy.clone(), state.into());
        let hold =
            Arc::new(Self { site, copy, log, writer, attendant, state, to_ship, to_beat, to_end });
        hold.spawn("pulse", move |hold| pulse::run(hold, known))?;
        hold.spawn("shipping", move |hold| shipping::run(hold, &headers))?;
        Ok(hold)
    }

    /// An event is sent as it is, and may hold what was not known to be a secret when it was recorded.
    fn check_backlog(copy: &Copy) -> Result<()> {
        if copy.tree.kept_in().is_some() || !copy.tree.has_records() {
            return Ok(());
        }
        let records = copy.records_after(None)?.unwrap_or_default();
        let Some(found) = (copy.site.packer)().find_secret(&records) else { return Ok(()) };
        Err(copy.site.objects.unfit(format!(
            "event {} of session {} holds a secret that was not known when it was recorded, so \
             nothing was sent. \"dsh export\" and \"dsh import\" make a copy without it",
            found.seq,
            copy.id.relative(found.member)
        )))
    }

    /// Gives the run with its version. It fails if the run has a live holder.
    fn find_or_make_run(copy: &Copy, writer: &Writer) -> Result<(Run, Option<String>)> {
        let (site, id) = (&copy.site, &copy.id);
        loop {
            if let Some(found) = site.run(id)? {
                let holder = found.run.holder.as_ref();
                holder
                    .map(|it| site.check_silent(id, it, found.facts.written, writer))
                    .transpose()?;
                return Ok((found.run.clone(), found.facts.version.clone()));
            } else if copy.leave_log()? {
                return Err(StoreError::NoSession(id.clone()));
            }
            let (log, holder) = (layout::random_name(), Some(writer.clone()));
            let run = Run { format: FORMAT, log, holder, ..Run::default() };
            if let Some(version) = site.write_run(id, &run, Condition::Absent)? {
                return Ok((run, version));
            }
        }
    }

    /// If `work` fails or panics, the hold ends.
    fn spawn(
        self: &Arc<Self>,
        name: &str,
        work: impl FnOnce(&Arc<Self>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let hold = self.clone();
        let run = move || {
            let done = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&hold)));
            if let Err(error) =
                done.unwrap_or_else(|_| Err(hold.site.objects.unfit("its writer died")))
            {
                hold.end(Err(error));
            }
        };
        let started = thread::Builder::new().name(name.into()).spawn(run);
        started
            .map(drop)
            .map_err(|it| self.site.objects.unfit(it.to_string()))
            .inspect_err(|it| self.end(Err(it.clone())))
    }

    /// Ends the hold and tells all who wait. If it has ended already, the first outcome stands.
    pub fn end(&self, end: Result<()>) {
        let mut state = self.state.lock();
        let end = state.end.get_or_insert(end).clone();
        let State { securing, confirming, .. } = &mut *state;
        securing.drain(..).chain(confirming.drain(..)).for_each(|done| done(end.clone()));
        [&self.to_ship, &self.to_beat, &self.to_end].iter().for_each(|it| _ = it.notify_all());
    }

    /// Fails once nothing more may be recorded.
    pub fn check(&self) -> Result<()> {
        self.state.lock().end.clone().map_or(Ok(()), |end| end.and(Err(StoreError::Fenced)))
    }

    /// Notes how a request went, and tells the user when an outage begins and ends.
    pub fn report<T>(&self, outcome: &Result<T>) {
        let before =
            std::mem::replace(&mut self.state.lock().outage, outcome.as_ref().err().cloned());
        let news = match (before, outcome) {
            (_, Err(StoreError::Fenced)) => return,
            (None, Err(error)) => outage_news(error),
            (Some(_), Ok(_)) => format!("the store {} is back", self.site.address),
            _ => return,
        };
        self.attendant.get().inspect(|it| (it.warn)(news));
    }

    /// Tries until it works, or the hold has ended. Even a refusal may pass, as when keys are renewed.
    pub fn persist<T>(&self, request: impl Fn() -> Result<T>) -> Result<T> {
        let mut pause = RETRY / 16;
        loop {
            self.check()?;
            let outcome = request();
            self.report(&outcome);
            if matches!(outcome, Ok(_) | Err(StoreError::Fenced)) {
                return outcome;
            }
            thread::sleep(pause);
            pause = RETRY.min(pause * 2);
        }
    }

    /// Queues records that the journal has just taken.
    pub fn send(&self, records: Vec<Append>) {
        let mut state = self.state.lock();
        state.is_summed_up &= records.is_empty();
        if state.unsent.is_empty() {
            state.since = Instant::now();
            self.to_ship.notify_one();
        }
        state.unsent.extend(records);
    }

    /// Queues a summary of all the records so far.
    pub fn publish(&self, summary: &[u8]) {
        let mut state = self.state.lock();
        state.summary = serde_json::from_slice(summary).ok();
        state.is_summed_up = state.summary.is_some();
        self.to_ship.notify_one();
    }

    /// Sends what is left, and frees the tree. It gives up on a bucket that is down after `patience`.
    pub fn release(&self, patience: Duration) -> Result<()> {
        let (began, mut state) = (Instant::now(), self.state.lock());
        state.is_closing = true;
        self.to_ship.notify_one();
        loop {
            if let Some(end) = state.end.clone() {
                return end;
            } else if let Some(error) = state.outage.clone().filter(|_| began.elapsed() > patience)
            {
                return Err(error);
            }
            self.to_end.wait_for(&mut state, RETRY / 4);
        }
    }

    fn enlist(&self, done: Done, line: fn(&mut State) -> &mut Vec<Done>, wake: &Condvar) {
        let mut state = self.state.lock();
        match state.end.clone() {
            Some(end) => done(end),
            None => line(&mut state).push(done),
        }
        wake.notify_one();
    }

    /// Whether half of the silence that is allowed has passed without a sign of life.
    pub fn has_lapsed(&self, state: &State) -> bool {
        state.confirmed.elapsed().is_ok_and(|time| time > self.writer.silence() / 2)
    }
}

fn outage_news(error: &StoreError) -> String {
    format!(
        "{error}. The run waits for it before any call that cannot be taken back, and loses nothing"
    )
}

impl Replica for Hold {
    fn home(&self) -> &str {
        &self.writer.home
    }

    fn start(&self, attendant: Attendant) {
        let state = self.state.lock();
        let attendant = self.attendant.get_or_init(|| attendant);
        if let Some(error) = &state.outage {
            (attendant.warn)(outage_news(error));
        }
        self.to_ship.notify_one();
    }

    fn secure(&self, done: Done) {
        self.enlist(done, |state| &mut state.securing, &self.to_ship);
    }

    fn may_be_lost(&self) -> bool {
        self.has_lapsed(&self.state.lock())
    }

    /// In an outage there is no finding out, and what changes no file goes on.
    fn is_in_doubt(&self) -> bool {
        let state = self.state.lock();
        state.end.is_some() || state.outage.is_none() && self.has_lapsed(&state)
    }

    fn confirm(&self, done: Done) {
        self.enlist(done, |state| &mut state.confirming, &self.to_beat);
    }
}
