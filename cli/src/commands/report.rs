//! `dsh report`.

use std::io::{BufWriter, Write, stdout};

use anyhow::Result;
use dsh_projections::{Group, columns, duration, one_line, printable, report};

use crate::{scoring, shell::Shell, warn};

const HEADINGS: [&str; 9] = [
    "GROUP",
    "RUNS",
    "PASSED",
    "RATE (95%)",
    "COST",
    "PER PASS",
    "STEPS/RUN",
    "TIME/RUN",
    "FAILURES",
];

#[derive(clap::Args)]
#[command(after_help = "Example: dsh report --by model --tag suite=nightly")]
pub struct Report {
    /// Group the runs by this tag, or by "model"; it can be repeated
    #[arg(long, value_name = "TAG")]
    by: Vec<String>,
    /// Only the runs with this tag; it can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = scoring::tag)]
    tag: Vec<(String, String)>,
    /// Only the runs of this folder
    #[arg(long, conflicts_with = "all")]
    here: bool,
    /// The runs of every folder, which is the default
    #[arg(long)]
    all: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Report {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let listings = dsh_journal::list(&shell.store(), self.here.then_some(shell.place()))?;
        let groups = report(&listings, &self.by, &self.tag);
        let mut out = BufWriter::new(stdout().lock());
        if self.json {
            writeln!(out, "{}", serde_json::to_string(&groups)?)?;
        } else if groups.is_empty() {
            warn(
                "there are no such runs; \"dsh headless --tag KEY=VALUE --check COMMAND TASK\" makes one",
            );
        } else {
            let rows = [HEADINGS.map(String::from)].into_iter().chain(groups.iter().map(cells));
            writeln!(out, "{}", columns(&Vec::from_iter(rows.map(Vec::from))))?;
        }
        out.flush()?;
        Ok(0)
    }
}

fn cells(it: &Group) -> [String; 9] {
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    let dollars = |cost: f64| format!("${cost:.4}");
    let rate = it.pass_rate.zip(it.interval).map(|(rate, (low, high))| {
        format!("{} ({} to {})", percent(rate), percent(low), percent(high))
    });
    let failures = it.failures.iter().map(|(cause, count)| format!("{count} {cause}"));
    [
        it.group.as_deref().map_or("(no tag)".into(), |name| one_line(&printable(name))),
        it.runs.to_string(),
        it.pass_rate.map_or("-".into(), |_| format!("{}/{}", it.passed, it.passed + it.failed)),
        rate.unwrap_or("no scores".into()),
        it.cost.map_or("unknown".into(), dollars),
        it.cost_per_pass.map_or("-".into(), dollars),
        format!("{:.1}", it.steps as f64 / f64::from(it.runs)),
        duration(it.time_ms / i64::from(it.runs)),
        Vec::from_iter(failures).join(", "),
    ]
}
