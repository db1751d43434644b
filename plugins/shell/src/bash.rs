//! The `bash` tool: each command in a new shell, in the foreground or as a job.

use std::time::Duration;

use dsh_actors::{
    Plugin, Timeout,
    seams::NewJob,
    tool::{Escalation, EscalationArgs, Invocation, Outcome, Output, Subject, Tool, ToolError},
};
use dsh_events::{Effects, JobStatus};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    command::{Command, Streams, alongside},
    jobs::abandon,
    launcher::{Launcher, OUTPUT_BYTES, Place, SPILL_BYTES, check_input},
    output::{Capture, render},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// For a call that names no limit.
    timeout_ms: Timeout,
    /// A call that asks for more gets this.
    max_timeout_ms: Timeout,
    /// How much of each stream the model is shown.
    max_output_bytes: usize,
    /// How much of each stream is saved for it to read.
    max_spill_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            timeout_ms: Timeout::millis(60_000),
            max_timeout_ms: Timeout::millis(600_000),
            max_output_bytes: OUTPUT_BYTES,
            max_spill_bytes: SPILL_BYTES,
        }
    }
}

pub fn plugin() -> Plugin {
    Launcher::declare(Plugin::new("tool-bash", |config: Config, context| {
        let launcher = Launcher::new(context, config.max_output_bytes, config.max_spill_bytes)?;
        context.tool(Bash { launcher, config })
    }))
}

/// Run a command in a new bash, with no stdin or terminal. cd and variables do not carry over.
#[derive(Deserialize, JsonSchema)]
struct Args {
    command: String,
    /// Its purpose, in a few words
    description: Option<String>,
    /// Default 60000, max 600000
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<f64>,
    workdir: Option<String>,
    /// For servers and long work: returns a job id, never times out
    run_in_background: Option<bool>,
    #[serde(flatten)]
    escalation: EscalationArgs,
}

struct Bash {
    launcher: Launcher,
    config: Config,
}

impl Tool for Bash {
    type Args = Args;
    const NAME: &str = "bash";
    const EFFECTS: Effects = Effects::Irreversible;

    fn escalation(&self, args: &Args) -> Option<Escalation> {
        let escalation = args.escalation.over(Subject::Command(args.command.clone()))?;
        Some(Escalation { folder: args.workdir.clone(), ..escalation })
    }

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        if args.command.trim().is_empty() {
            return Err(ToolError::invalid_arguments("command is empty; give the command to run"));
        }
        check_input(&args.command)?;
        let place = self.launcher.place(call, args.workdir.as_deref()).await?;
        let streams = Streams::new(&self.launcher, &place);
        if args.run_in_background == Some(true) {
            return self.start_job(args, place, streams).await;
        }
        let limit = time_limit(
            args.timeout_ms,
            self.config.timeout_ms.ms(),
            self.config.max_timeout_ms.ms(),
        );
        let command =
            Command::start(&self.launcher, &place, &args.command, streams.clone()).await?;
        let showing = call.session.show_output(&call.call_id, || streams.text(Capture::latest));
        Ok(alongside(showing, command.run_for(limit)).await)
    }
}

/// Models fill in 0 for "no preference", so only a positive number counts as asked for.
pub fn time_limit(asked_ms: Option<f64>, usual_ms: u64, most_ms: u64) -> Duration {
    let asked = asked_ms.filter(|ms| *ms > 0.0).map(|ms| (ms.ceil() as u64).min(most_ms));
    Duration::from_millis(asked.unwrap_or(usual_ms))
}

impl Bash {
    async fn start_job(&self, args: Args, place: Place, streams: Streams) -> Outcome {
        let (jobs, unread) = (self.launcher.jobs()?, streams.clone());
        let described = args.description.filter(|text| !text.trim().is_empty());
        let job = NewJob {
            kind: "bash",
            label: described.map_or_else(
                || args.command.clone(),
                |purpose| format!("{purpose}: {}", args.command),
            ),
            announced: true,
            unread: Box::new(move || unread.text(Capture::take)),
        };
        let job = jobs.register(place.session.clone(), job).await?;
        let command = match Command::start(&self.launcher, &place, &args.command, streams).await {
            Ok(command) => command,
            Err(error) => return Err(abandon(&jobs, &place.session, job, error).await),
        };
        let text = format!("Started job {}. You will be told when it ends.", job.id);
        self.launcher.scope.spawn(async move {
            let ending = command.run(job.stop.cancelled()).await;
            let status =
                if place.revoked.is_cancelled() { JobStatus::Killed } else { ending.status() };
            let exit_code = ending.exit_code();
            job.settle(status, render(&ending.output, ending.notes), exit_code);
        });
        Ok(Output::text(text))
    }
}
