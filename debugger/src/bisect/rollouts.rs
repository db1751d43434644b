//! Finds the step that doomed a run: it forks at chosen steps, and lets the model finish from each several times.

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    Session, SessionOptions,
    seams::{Change, Snapshots},
};
use dsh_events::{Author, Curve, CurvePoint, Event, Fall, Limits, Seq, SessionId, TryOutcome};
use dsh_projections::{Amount, Attempts, End, Projection, Spend, Tally};
use dsh_store::Reader;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use super::fall::{Finding, judge};
use crate::{
    prompts,
    scoring::{Forks, RunStep, Verdict, hindrance, steps_from},
    warn,
};

pub const MOST_ROLLOUTS: u32 = 100;

pub struct Rollouts {
    session: SessionId,
    steps: Vec<RunStep>,
    /// How many are run from each step that is tried.
    pub each: u32,
    pub parallel: usize,
    /// Each rollout has these options, which must hold a check.
    pub options: SessionOptions,
    /// These limit all rollouts together.
    pub limits: Limits,
    /// The forks are kept, and not deleted once they are scored.
    pub keep: bool,
    /// The forks that have been made and not yet put away.
    open: Mutex<Vec<SessionId>>,
}

pub struct Estimate {
    pub rollouts: u32,
    pub amount: Amount,
    /// Whether the run's own price is known.
    pub is_priced: bool,
}

pub struct Found {
    pub curve: Curve,
    pub spend: Spend,
    /// If no fall was found, this says why.
    pub shortfall: Option<String>,
}

impl Rollouts {
    /// The rollouts search the steps since the user's last message, as no fork would be sent a
    /// later one.
    pub fn new(reader: &Reader, each: u32, options: SessionOptions) -> Result<Self> {
        let session = reader.id().clone();
        ensure!(
            session.is_root(),
            "{session} is a subagent, which runs only under its parent; name the root"
        );
        let nothing = || format!("session {session} has no step to fork at");
        let steps = steps_from(reader, prompts(reader)?.pop().with_context(nothing)?.before + 1)?;
        if steps.is_empty() {
            let tries = tries_to_bisect(reader)?;
            ensure!(!tries.is_empty(), nothing());
            bail!(
                "session {session} left its steps to its tries; bisect one of those, each of which is a session: {}",
                tries.join(", ")
            );
        }
        let (limits, open) = Default::default();
        Ok(Self { session, steps, each, parallel: 1, options, limits, keep: false, open })
    }

    /// The estimate assumes that each rollout costs what the run itself did from that step on.
    pub fn estimate(&self) -> Estimate {
        let count = self.steps.len();
        let probes = count.next_power_of_two().ilog2();
        // A step is paid for again by each probe that comes before it.
        let (mut tokens, mut cost, mut steps) = (0.0, 0.0, 0.0);
        for (place, step) in self.steps.iter().enumerate() {
            let share = place as f64 / (count - 1).max(1) as f64;
            let times = f64::from(self.each) * (1.0 + f64::from(probes) * share);
            let own = Amount::from(step.spend.usage);
            (tokens, cost, steps) =
                (tokens + times * own.tokens as f64, cost + times * own.cost, steps + times);
        }
        Estimate {
            rollouts: self.each * (1 + probes) + self.point_after(count as u32).1,
            amount: Amount { steps: steps as u64, tokens: tokens as u64, cost, time_ms: 0 },
            is_priced: self.steps.iter().all(|step| step.spend.cost().is_some()),
        }
    }

    /// Whether a fork at this event has its last answer already.
    fn is_over_at(&self, event: Seq) -> bool {
        self.steps.last().is_some_and(|last| !last.has_calls && last.end == event)
    }

    /// Says where to fork so as to keep this many steps, and how often. One rollout tells all of a
    /// run that is over.
    fn point_after(&self, kept: u32) -> (Seq, u32) {
        let end = self.steps.last().map_or(Seq::FIRST, |last| last.end);
        let seq = self.steps.get(kept as usize).map_or(end, |next| next.start);
        (seq, if self.is_over_at(seq) { 1 } else { self.each })
    }

    /// The curve is recorded in the session, however far the search gets before `interrupted` resolves.
    pub async fn search(
        &self,
        forks: &Forks,
        interrupted: impl Future<Output = ()>,
    ) -> Result<Found> {
        self.options.check(&forks.scope).await?;
        let owner = forks.desk.open(self.session.clone(), &SessionOptions::default()).await?;
        if owner.read(|state| state.snapshot.tree.is_none()) {
            forks.scope.wanted::<Snapshots>().await?.take(owner.clone(), Author::Others).await?;
        }
        forks.sweep(&owner).await?;
        let payer = Session::draft(owner.read(|state| state.settings.workspace.clone()))?;
        payer.append(Event::BudgetLimits(self.limits))?;
        let command = self.options.check.as_ref().map(|it| it.command.clone()).unwrap_or_default();
        let curve = Curve { command, steps: self.steps.len() as u32, ..Curve::default() };
        let mut found = Found { curve, spend: Spend::default(), shortfall: None };
        let ended = tokio::select! {
            ended = self.narrow(forks, (&owner, &payer), &mut found) => ended,
            () = interrupted => Err(super::Interrupted.into()),
        };
        let open = self.open.lock().clone();
        for id in open {
            found.spend += self.put_away(forks, &id).await?;
        }
        found.shortfall = ended.err().map(|error| format!("{error:#}"));
        // Even an empty curve is recorded, as that makes the session the folder's newest again.
        forks.desk.change(&owner, Change::Curve(found.curve.clone())).await?;
        Ok(found)
    }

    async fn narrow(
        &self,
        forks: &Forks,
        sessions: (&Session, &Session),
        found: &mut Found,
    ) -> Result<()> {
        let count = found.curve.steps;
        let last = self.measure(forks, sessions, count, found).await?;
        ensure!(
            last.passed < last.runs,
            "the command passes once the run is finished, so no step doomed it"
        );
        self.measure(forks, sessions, 0, found).await?;
        loop {
            match judge(&found.curve.points, count) {
                Finding::Measure(kept) => drop(self.measure(forks, sessions, kept, found).await?),
                Finding::Fall(step, confidence) => {
                    let seq = self.steps[step as usize - 1].answer;
                    found.curve.fall = Some(Fall { step, seq, confidence });
                    return Ok(());
                }
                Finding::Flat => bail!(
                    "rollouts from the start pass no more often than those from the end, so no step is to blame; more rollouts or another --model may tell"
                ),
            }
        }
    }

    async fn measure(
        &self,
        forks: &Forks,
        (owner, payer): (&Session, &Session),
        kept: u32,
        found: &mut Found,
    ) -> Result<CurvePoint> {
        let (seq, runs) = self.point_after(kept);
        let mut point = CurvePoint { step: kept, seq, runs: 0, passed: 0 };
        let all = stream::iter(0..runs).map(|_| self.roll_out(forks, (owner, payer), seq));
        let (mut all, mut failure) = (all.buffer_unordered(self.parallel), Ok(()));
        while let Some(ended) = all.next().await {
            match ended {
                Ok((passed, spend)) => {
                    (point.runs, point.passed) = (point.runs + 1, point.passed + u32::from(passed));
                    found.spend += spend;
                }
                Err(error) => failure = failure.and(Err(error)),
            }
        }
        // The rollouts that a budget lets finish are the short ones, so a part of a point would
        // mislead.
        failure?;
        warn(&format!(
            "keeping {kept} of {} steps, {} of {} pass",
            self.steps.len(),
            point.passed,
            point.runs
        ));
        let points = &mut found.curve.points;
        points.insert(points.partition_point(|other| other.step < kept), point);
        Ok(point)
    }

    async fn roll_out(
        &self,
        forks: &Forks,
        (owner, payer): (&Session, &Session),
        at: Seq,
    ) -> Result<(bool, Spend)> {
        let spent = || payer.read(|state| state.spent().reaches(&state.account.limits));
        let out_of_budget = |reason: String| {
            let advice = reason.split(". To go on").next().unwrap_or_default();
            anyhow::anyhow!("{advice}, so the search has stopped")
        };
        if let Some(reason) = spent() {
            return Err(out_of_budget(reason));
        }
        let id = forks.make(owner, (self.session.clone(), at), self.options.clone()).await?;
        self.open.lock().push(id.clone());
        if self.is_over_at(at) {
            // The news that it is a fork would give the model one more step than the run had.
            let fork = forks.desk.open(id.clone(), &SessionOptions::default()).await?;
            fork.read(|state| state.inbox.due()).iter().try_for_each(|it| fork.withdraw(&it.id))?;
        }
        let fork = forks.finish(forks.start(&id, payer, &SessionOptions::default()).await?).await?;
        let (verdict, end) = fork.read(|state| (Verdict::of(state), Tally::of(state).end));
        match (verdict, end, spent()) {
            (Verdict::Hindered, Some(End::Budget), Some(reason)) => {
                return Err(out_of_budget(reason));
            }
            // The limit that the run itself had is part of its task.
            (Verdict::Hindered, Some(End::Budget), None) => {}
            (Verdict::Hindered, ..) => {
                bail!("a rollout could not be finished: {}", fork.read(hindrance))
            }
            _ => {}
        }
        let has_passed = fork.read(|state| dsh_projections::is_pass(state.scoring.score()));
        Ok((has_passed, self.put_away(forks, &id).await?))
    }

    async fn put_away(&self, forks: &Forks, id: &SessionId) -> Result<Spend> {
        let spend = forks.retire(id).await?.tree_spend();
        self.open.lock().retain(|open| open != id);
        if !self.keep {
            forks.desk.library().await?.remove(id.clone()).await?;
        }
        Ok(spend)
    }
}

/// Names the tries of the latest plan that failed, or all of them if none did.
fn tries_to_bisect(reader: &Reader) -> Result<Vec<String>> {
    let mut attempts = Attempts::default();
    dsh_journal::scan(reader, Seq::ALL, |event, _| {
        attempts.apply(&event);
        Ok(())
    })?;
    let mut tries = attempts.tries;
    if tries.iter().any(|it| it.outcome == Some(TryOutcome::Failed)) {
        tries.retain(|it| it.outcome == Some(TryOutcome::Failed));
    }
    Ok(tries.iter().map(|it| it.started.session.to_string()).collect())
}
