//! The rows of tags, checks, scores, tries and rollouts.

use dsh_events::{AttemptsEnd, Curve, CurvePoint, Event, Scored, TryOutcome, TryStarted};

use super::{Tone, Trajectory, count, tokens_and_cost};
use crate::{Spend, is_pass};

const BAR_CELLS: u32 = 20;

impl Trajectory {
    /// Adds the event's rows, and returns whether it is of a kind that this module knows.
    pub(super) fn scoring_rows(&mut self, event: &Event) -> bool {
        match event {
            Event::Tagged(tagged) => {
                let pairs = tagged.tags.iter().map(|(key, value)| format!("{key}={value}"));
                self.row(Tone::Quiet, "tags", Vec::from_iter(pairs).join(" "));
            }
            Event::Check(check) => self.text(Tone::Quiet, "check", &check.command),
            Event::Scored(Scored { score, by_check, note }) => {
                let (tone, label) = match (by_check, score) {
                    (_, None) => (Tone::Warning, "no score"),
                    (false, _) => (Tone::Output, "score"),
                    (true, score) if is_pass(*score) => (Tone::Output, "check passed"),
                    (true, _) => (Tone::Failure, "check failed"),
                };
                let figure = score.filter(|_| !by_check).map(|score| score.to_string());
                self.row(tone, label, figure.unwrap_or_default()).body = note.clone();
            }
            Event::AttemptsPlan(plan) => {
                let (most, command) = (plan.count, &plan.check.command);
                self.row(
                    Tone::Output,
                    "attempts",
                    format!("up to {most}, until this passes: {command}"),
                );
            }
            Event::AttemptsStart(_) => {}
            Event::TryStarted(TryStarted { number, session, after, kept }) => {
                let branch = after.filter(|_| *kept > 0).map(|after| {
                    format!(", after {} of try {after}", count(*kept as usize, "step"))
                });
                let detail = format!("session {session}{}", branch.unwrap_or_default());
                self.row(Tone::Output, format!("try {number} started"), detail);
            }
            Event::TryEnded(ended) => {
                let how = match ended.outcome {
                    TryOutcome::Passed => "passed",
                    TryOutcome::Failed => "failed",
                    TryOutcome::Stopped => "stopped",
                };
                let spend = Spend { usage: ended.usage, unpriced: ended.unpriced };
                self.row(
                    Tone::Output,
                    format!("try {} {how}", ended.number),
                    tokens_and_cost(&spend),
                );
            }
            Event::AttemptsEnd(AttemptsEnd { winner: Some(_), text, .. }) => {
                self.text(Tone::Answer, "model", text)
            }
            Event::AttemptsEnd(end) if end.abandoned => {
                self.text(Tone::Output, "attempts", "given up")
            }
            Event::AttemptsEnd(_) => {}
            Event::Curve(curve) => {
                self.row(Tone::Output, "rollouts", &curve.command).body = drawing(curve)
            }
            _ => return false,
        }
        true
    }
}

/// A line with a bar for each step that was tried.
pub fn drawing(curve: &Curve) -> String {
    let line = |&CurvePoint { step, seq, runs, passed }: &CurvePoint| {
        let filled = (passed.min(runs).saturating_mul(BAR_CELLS) / runs.max(1)) as usize;
        let bar = "█".repeat(filled) + &"·".repeat(BAR_CELLS as usize - filled);
        let place = if step == 0 { "from the start".into() } else { format!("after step {step}") };
        let mark =
            if curve.fall.is_some_and(|fall| fall.step == step) { "  ← the fall" } else { "" };
        format!("{place:15} {bar} {passed} of {runs} pass (event {seq}){mark}")
    };
    Vec::from_iter(curve.points.iter().map(line)).join("\n")
}
