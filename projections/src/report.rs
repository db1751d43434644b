//! Runs in groups: how often they pass, at what cost, and why the others fail. It reads only their listings.

use std::collections::BTreeMap;

use dsh_events::{SessionId, TRY_OF};
use serde::Serialize;
use ts_rs::TS;

use crate::{End, Listing, SessionStatus, is_pass};

/// How many failed runs a group names for each cause.
const NAMED_FAILURES: usize = 50;
/// The standard normal quantile of a two-sided 95% interval.
const Z: f64 = 1.959_964;

#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    /// The tags' values. None for the runs that have none of the tags.
    pub group: Option<String>,
    pub runs: u32,
    pub passed: u32,
    /// The runs with a score under 1, and those that ended badly without one.
    pub failed: u32,
    /// The share that passed of the runs that passed or failed. It is None if no run has a score.
    pub pass_rate: Option<f64>,
    /// Wilson's 95% interval around it.
    pub interval: Option<(f64, f64)>,
    pub mean_score: Option<f64>,
    /// The cost of all its runs, in US dollars. It is None if any part of that is unknown.
    pub cost: Option<f64>,
    pub cost_per_pass: Option<f64>,
    /// The steps, the tokens and the time are totals over all its runs.
    pub steps: u64,
    /// Input, cached or not, and output.
    pub tokens: u64,
    pub time_ms: i64,
    /// How many runs failed for each cause.
    pub failures: BTreeMap<&'static str, u32>,
    /// The newest runs that failed for each cause.
    pub failed_runs: Vec<FailedRun>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct FailedRun {
    pub id: SessionId,
    pub title: String,
    pub cause: &'static str,
}

/// Groups the runs that have all of `tags` by their values for the keys in `by`.
///
/// Tries and rollouts count in the run that they were made for, so they are left out unless their tag is named.
pub fn report(listings: &[Listing], by: &[String], tags: &[(String, String)]) -> Vec<Group> {
    let wants_tries = by.iter().chain(tags.iter().map(|(key, _)| key)).any(|key| key == TRY_OF);
    let counts = |run: &&Listing| {
        let is_unrun = run.blank || run.outline.forked_from.is_some() && run.tally.steps == 0;
        (!is_unrun || run.tally.score.is_some())
            && run.tally.has(tags)
            && (wants_tries || !run.tally.tags.contains_key(TRY_OF))
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for run in listings.iter().filter(counts) {
        let values: Vec<_> = by.iter().map(|key| value_of(run, key)).collect();
        let is_untagged = !by.is_empty() && values.iter().all(Option::is_none);
        groups.entry((is_untagged, values)).or_default().push(run);
    }
    let group = |((is_untagged, values), runs): ((bool, Vec<Option<&str>>), Vec<&Listing>)| {
        let values: Vec<_> = values.iter().map(|value| value.unwrap_or("-")).collect();
        let name = if by.is_empty() { "all".into() } else { values.join(" / ") };
        Group::of((!is_untagged).then_some(name), &runs)
    };
    groups.into_iter().map(group).collect()
}

fn value_of<'a>(run: &'a Listing, key: &str) -> Option<&'a str> {
    run.tally.tags.get(key).or(run.model.as_ref().filter(|_| key == "model")).map(String::as_str)
}

/// `None` for a run that passed, that goes on, or that completed and has no score.
fn cause(run: &Listing) -> Option<&'static str> {
    match (run.tally.score, run.tally.end) {
        (score, _) if is_pass(score) => None,
        _ if run.status == SessionStatus::Damaged => Some("damaged"),
        (score, None | Some(End::Completed)) => score.map(|_| "low-score"),
        (_, Some(end)) => Some(end.name()),
    }
}

impl Group {
    fn of(group: Option<String>, runs: &[&Listing]) -> Self {
        let mut it = Self { group, cost: Some(0.0), ..Self::default() };
        // A run that nothing judges cannot pass, so beside runs that can, it does not fail either.
        let is_judged = |run: &Listing| run.checked || run.tally.score.is_some();
        let has_judged = runs.iter().any(|run| is_judged(run));
        for run @ Listing { tally, .. } in runs.iter().copied() {
            it.runs += 1;
            it.passed += u32::from(is_pass(tally.score));
            it.cost = it.cost.zip(tally.cost).map(|(sum, more)| sum + more);
            it.steps = it.steps.saturating_add(tally.steps);
            it.time_ms = it.time_ms.saturating_add(tally.time_ms);
            let input = [tally.input_tokens, tally.cache_read_tokens, tally.cache_write_tokens];
            it.tokens =
                input.into_iter().chain([tally.output_tokens]).fold(it.tokens, u64::saturating_add);
            let Some(cause) = cause(run).filter(|_| is_judged(run) || !has_judged) else {
                continue;
            };
            let alike = it.failures.entry(cause).or_default();
            (it.failed, *alike) = (it.failed + 1, *alike + 1);
            if *alike as usize <= NAMED_FAILURES {
                let (id, title) = (run.id.clone(), run.outline.title.clone());
                it.failed_runs.push(FailedRun { id, title, cause });
            }
        }
        let scores: Vec<_> = runs.iter().filter_map(|run| run.tally.score).collect();
        if !scores.is_empty() {
            let judged = it.passed + it.failed;
            it.mean_score = Some(scores.iter().sum::<f64>() / scores.len() as f64);
            it.pass_rate = Some(f64::from(it.passed) / f64::from(judged));
            it.interval = Some(wilson(it.passed, judged));
        }
        it.cost_per_pass = it.cost.filter(|_| it.passed > 0).map(|all| all / f64::from(it.passed));
        it
    }
}

/// Unlike the usual interval, it stays honest with few runs, and when none or all of them pass.
pub fn wilson(passed: u32, runs: u32) -> (f64, f64) {
    let (hits, all) = (f64::from(passed), f64::from(runs));
    let middle = (hits + Z * Z / 2.0) / (all + Z * Z);
    let reach = Z * (hits * (all - hits) / all + Z * Z / 4.0).sqrt() / (all + Z * Z);
    (
        if passed == 0 { 0.0 } else { middle - reach },
        if passed == runs { 1.0 } else { middle + reach },
    )
}
