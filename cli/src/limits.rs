//! The budget's flags.

use anyhow::{Result, ensure};
use dsh_actors::{Row, SessionOptions};
use dsh_events::Limits;
use jiff::{Span, SpanRelativeTo};

// Each limit is a total for the session and all its subagents, across resumes. This is no doc
// comment, because clap would show one as the summary of each command that has these flags.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Budget")]
pub struct BudgetFlags {
    /// Stop after this many answers from a model
    #[arg(long, value_name = "N", value_parser = count)]
    max_steps: Option<u64>,
    /// Stop after this many tokens, such as 500k or 2M
    #[arg(long, value_name = "N", value_parser = count)]
    max_tokens: Option<u64>,
    /// Stop after this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Stop after running this long, such as 90s, 2h 30m or 3d
    #[arg(long, value_name = "TIME", value_parser = millis)]
    max_time: Option<u64>,
}

impl From<BudgetFlags> for Limits {
    fn from(BudgetFlags { max_steps, max_tokens, max_cost, max_time }: BudgetFlags) -> Self {
        Self { max_steps, max_tokens, max_cost, max_time_ms: max_time }
    }
}

/// Fails if a limit or a check is given, and the row that keeps it is off.
pub fn require_budget(options: &SessionOptions, rows: &[Row]) -> Result<()> {
    ensure!(
        options.limits == Limits::default() || rows.iter().any(|row| row.plugin.name == "budget"),
        "the limit cannot be kept, as the row budget is off; turn it on, or give no limit"
    );
    crate::scoring::require_scoring(options, rows)
}

fn positive(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0)
}

fn count(text: &str) -> Result<u64, &'static str> {
    let scaled =
        |suffixes: [char; 2], scale: f64| Some(positive(text.strip_suffix(suffixes)?)? * scale);
    let count = scaled(['k', 'K'], 1e3).or(scaled(['m', 'M'], 1e6)).or(positive(text));
    count.map(|count| count.ceil() as u64).ok_or("give a number above 0, such as 200, 500k or 2M")
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    positive(text.trim_start_matches('$')).ok_or("give an amount above 0, such as 2.50")
}

fn millis(text: &str) -> Result<u64, &'static str> {
    let time =
        text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let millis =
        time.ok().and_then(|time| time.as_millis().try_into().ok()).filter(|millis| *millis > 0);
    millis.ok_or("give a length of time with its unit, such as 90s, 2h 30m or 3d")
}
