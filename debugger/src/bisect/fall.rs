//! Where a pass rate falls, judged from a few noisy points, and which step to measure next.
//!
//! The model is one rate before some step and a lower one after it. Both rates are unknown, so each
//! step is weighed by the chance of the results over all rates, every one being equally likely.

use dsh_events::CurvePoint;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    /// Rollouts that keep this many steps would tell more.
    Measure(u32),
    /// The rate falls at this step, with this chance.
    Fall(u32, f64),
    /// The rate is nowhere lower than before.
    Flat,
}

/// `points` are in order, and include those that keep no step and all `steps`.
pub fn judge(points: &[CurvePoint], steps: u32) -> Finding {
    let weights: Vec<_> = (1..=steps).map(|step| ln_weight(points, step)).collect();
    let best = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let Some(step) =
        (1..).zip(&weights).find(|it| *it.1 == best && best.is_finite()).map(|it| it.0)
    else {
        return Finding::Flat;
    };
    // All steps between two points weigh the same, and this is the first of them.
    let next = points.iter().map(|point| point.step).find(|it| *it >= step).unwrap_or(steps);
    if next > step {
        return Finding::Measure((step - 1).midpoint(next));
    }
    Finding::Fall(step, 1.0 / weights.iter().map(|weight| (weight - best).exp()).sum::<f64>())
}

fn ln_weight(points: &[CurvePoint], step: u32) -> f64 {
    let (before, after) = points.split_at(points.partition_point(|point| point.step < step));
    let [before, after] = [before, after].map(|side| {
        side.iter().fold((0, 0), |(passed, runs), it| {
            (passed + u64::from(it.passed), runs + u64::from(it.runs))
        })
    });
    match before.0 * after.1 > after.0 * before.1 {
        true => ln_evidence(before) + ln_evidence(after),
        false => f64::NEG_INFINITY,
    }
}

/// The logarithm of the beta function at `(passed + 1, failed + 1)`.
fn ln_evidence((passed, runs): (u64, u64)) -> f64 {
    let ln_factorial = |n: u64| (2..=n).map(|k| (k as f64).ln()).sum::<f64>();
    ln_factorial(passed) + ln_factorial(runs - passed) - ln_factorial(runs + 1)
}
