//! The tools `job_output`, `job_list` and `job_kill`.

use dsh_actors::{
    NoConfig, Plugin,
    seams::Jobs,
    tool::{Invocation, Outcome, Output, Tool},
};
use dsh_events::{Effects, JobId};
use dsh_projections::JobRow;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{bash::time_limit, output::render};

pub fn plugin() -> Plugin {
    Plugin::new("tool-jobs", |_: NoConfig, context| {
        let jobs: Jobs = context.inject()?;
        context.tool(JobOutput(jobs.clone()))?;
        context.tool(JobList(jobs.clone()))?;
        context.tool(JobKill(jobs))
    })
    .injects::<Jobs>()
}

/// Such as `running`, or `failed, exit code 2`.
pub fn standing(row: &JobRow) -> String {
    let code = row.exit_code.map(|code| format!(", exit code {code}")).unwrap_or_default();
    format!("{}{code}", row.status.name())
}

/// One line for each job.
pub fn listing<'a>(rows: impl Iterator<Item = &'a JobRow>, none: &str) -> Output {
    let lines: Vec<_> =
        rows.map(|row| format!("{} [{}] {}", row.id, standing(row), row.label)).collect();
    Output::text(if lines.is_empty() { none.to_owned() } else { lines.join("\n") })
}

/// Get a job's unread output and its status.
#[derive(Deserialize, JsonSchema)]
struct OutputArgs {
    job_id: String,
    /// Block until it ends or timeout_ms passes
    wait: Option<bool>,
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
        if args.wait == Some(true) {
            let ending = self.0.ending(call.session.clone(), id.clone()).await?;
            let limit = time_limit(args.timeout_ms, 30_000, 600_000);
            tokio::time::timeout(limit, ending.cancelled()).await.ok();
        }
        let (row, unread) = self.0.read(call.session.clone(), id).await?;
        let mut output = Output::text(render(&unread, [format!("status: {}", standing(&row))]));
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
    // For whoever reads the call in the journal.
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
