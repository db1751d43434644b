//! The tools `job_output`, `job_list` and `job_kill`.

use std::time::Duration;

use dsh_actors::{
    NoConfig, Plugin,
    seams::Jobs,
    tool::{Invocation, Outcome, Output, Tool},
};
use dsh_events::{Effects, JobId};
use dsh_projections::{JobRow, start_and_end};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, timeout, timeout_at};

use crate::{bash::time_limit, launcher::OUTPUT_BYTES, output::render};

/// How often a job's output is looked at while a text is awaited in it.
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub fn plugin() -> Plugin {
    Plugin::new("tool-jobs", |_: NoConfig, context| {
        let jobs: Jobs = context.inject()?;
        context.tool(JobOutput(jobs.clone()))?;
        context.tool(JobList(jobs.clone()))?;
        context.tool(JobKill(jobs))
    })
    .injects::<Jobs>()
}

/// Words a job's state, such as `running` or `failed, exit code 2`.
pub fn standing(row: &JobRow) -> String {
    let code = row.exit_code.map(|code| format!(", exit code {code}")).unwrap_or_default();
    format!("{}{code}", row.status.name())
}

pub fn heading(row: &JobRow) -> String {
    format!("{} [{}] {}", row.id, standing(row), row.label)
}

pub fn listing<'a>(rows: impl Iterator<Item = &'a JobRow>, none: &str) -> Output {
    let lines: Vec<_> = rows.map(heading).collect();
    Output::text(if lines.is_empty() { none.to_owned() } else { lines.join("\n") })
}

/// Get a job's unread output and its status.
#[derive(Deserialize, JsonSchema)]
struct OutputArgs {
    job_id: String,
    /// Block until it ends or timeout_ms passes
    wait: Option<bool>,
    /// Or until its unread output has this text
    until: Option<String>,
    /// Default 30000, max 600000
    timeout_ms: Option<f64>,
}

struct JobOutput(Jobs);

impl Tool for JobOutput {
    type Args = OutputArgs;
    const NAME: &str = "job_output";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: OutputArgs, call: &Invocation) -> Outcome {
        let id = JobId::from(args.job_id);
        let ending = self.0.ending(call.session.clone(), id.clone()).await?;
        let deadline = Instant::now() + time_limit(args.timeout_ms, 30_000, 600_000);
        if args.wait == Some(true) && args.until.is_none() {
            timeout_at(deadline, ending.cancelled()).await.ok();
        }
        let (mut unread, mut notes) = (String::new(), Vec::new());
        let row = loop {
            let (row, more) = self.0.read(call.session.clone(), id.clone()).await?;
            unread += &more;
            let Some(awaited) = args.until.as_ref().filter(|text| !unread.contains(*text)) else {
                break row;
            };
            if row.settled_at.is_some() || Instant::now() >= deadline {
                notes.push(format!("it has not printed {awaited:?}"));
                break row;
            }
            unread = start_and_end(&unread, OUTPUT_BYTES, "\n[output truncated]\n").into();
            timeout(LOOK_EVERY, ending.cancelled()).await.ok();
        };
        notes.push(format!("status: {}", standing(&row)));
        let mut output = Output::text(render(&unread, notes));
        output.meta.exit_code = row.exit_code;
        Ok(output)
    }
}

/// List your background jobs.
#[derive(Deserialize, JsonSchema)]
struct ListArgs {}

struct JobList(Jobs);

impl Tool for JobList {
    type Args = ListArgs;
    const NAME: &str = "job_list";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, _: ListArgs, call: &Invocation) -> Outcome {
        Ok(listing(self.0.list(call.session.clone()).await?.iter(), "(no jobs)"))
    }
}

/// Stop a job and all that it started.
#[derive(Deserialize, JsonSchema)]
struct KillArgs {
    job_id: String,
    // The reason is only for whoever reads the call in the journal.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

struct JobKill(Jobs);

impl Tool for JobKill {
    type Args = KillArgs;
    const NAME: &str = "job_kill";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: KillArgs, call: &Invocation) -> Outcome {
        let asked = self.0.kill(call.session.clone(), args.job_id.as_str().into()).await?;
        let outcome = if asked { "cancellation-requested" } else { "already-finished" };
        Ok(Output::text(format!("{}: {outcome}", args.job_id)))
    }
}
