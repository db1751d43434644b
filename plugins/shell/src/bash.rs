//! The `bash` tool: each command in a new shell, in the foreground or as a job.

use std::{pin::pin, time::Duration};

use dsh_actors::{
    BoxFuture, CancellationToken, Plugin, Timeout,
    seams::{Job, JobWindow, NewJob},
    tool::{Escalation, EscalationArgs, Invocation, Outcome, Output, Subject, Tool, ToolError},
};
use dsh_events::{Effects, JobStatus};
use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::sleep;

use crate::{
    command::{Command, Ending, Streams, alongside},
    foreground::Foreground,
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
        let foreground = Foreground::default();
        context.register(foreground.command());
        context.tool(Bash { launcher, config, foreground })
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
    foreground: Foreground,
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
        let shown = streams.clone();
        let showing = call.session.show_output(&call.call_id, || shown.text(Capture::latest));
        alongside(showing, self.wait_for(args, place, streams)).await
    }
}

/// Models fill in 0 for "no preference", so only a positive number counts as asked for.
pub fn time_limit(asked_ms: Option<f64>, usual_ms: u64, most_ms: u64) -> Duration {
    let asked = asked_ms.filter(|ms| *ms > 0.0).map(|ms| (ms.ceil() as u64).min(most_ms));
    Duration::from_millis(asked.unwrap_or(usual_ms))
}

impl Bash {
    async fn register(
        &self,
        args: &Args,
        place: &Place,
        unread: Streams,
    ) -> Result<Job, ToolError> {
        let described = args.description.as_ref().filter(|text| !text.trim().is_empty());
        let job = NewJob {
            kind: "bash",
            label: described.map_or_else(
                || args.command.clone(),
                |purpose| format!("{purpose}: {}", args.command),
            ),
            announced: true,
            unread: Box::new(move || unread.text(Capture::take)),
        };
        self.launcher.jobs()?.register(place.session.clone(), job).await
    }

    async fn start_job(&self, args: Args, place: Place, streams: Streams) -> Outcome {
        let job = self.register(&args, &place, streams.clone()).await?;
        let command = match Command::start(&self.launcher, &place, &args.command, streams).await {
            Ok(command) => command,
            Err(error) => {
                return Err(abandon(&self.launcher.jobs()?, &place.session, job, error).await);
            }
        };
        let text = format!("Started job {}. You will be told when it ends.", job.id);
        self.go_on_as(job, place, Running::new(command));
        Ok(Output::text(text))
    }

    /// The wait ends early if the user sends the command to the background.
    async fn wait_for(&self, args: Args, place: Place, streams: Streams) -> Outcome {
        let limit = time_limit(
            args.timeout_ms,
            self.config.timeout_ms.ms(),
            self.config.max_timeout_ms.ms(),
        );
        let command = Command::start(&self.launcher, &place, &args.command, streams.clone());
        let (mut running, mut deadline) = (Running::new(command.await?), pin!(sleep(limit)));
        loop {
            let answer = tokio::select! {
                biased;
                ending = &mut running.ending => return Ok(ending.into_output(limit)),
                () = &mut deadline => {
                    running.stop.cancel();
                    return Ok(running.ending.await.into_output(limit));
                }
                answer = self.foreground.sent_away(place.session.id()) => answer,
            };
            let job = self.register(&args, &place, streams.clone()).await;
            answer.send(job.as_ref().map(|job| job.id.clone()).map_err(Clone::clone)).ok();
            if let Ok(job) = job {
                let note = format!(
                    "the user sent this to the background, where it goes on as job {}. You will be told when it ends",
                    job.id
                );
                let so_far = render(&streams.text(Capture::take), [note]);
                self.go_on_as(job, place, running);
                return Ok(Output::text(so_far));
            }
        }
    }

    fn go_on_as(&self, job: Job, place: Place, Running { ending, stop, window }: Running) {
        job.window.set(window).ok();
        self.launcher.scope.spawn(async move {
            let ending = alongside(job.stop.cancelled().map(|()| stop.cancel()), ending).await;
            let status =
                if place.revoked.is_cancelled() { JobStatus::Killed } else { ending.status() };
            let exit_code = ending.exit_code();
            job.settle(status, render(&ending.output, ending.notes), exit_code);
        });
    }
}

/// A command that a call or a job may wait for. Dropping it kills the whole tree.
struct Running {
    ending: BoxFuture<'static, Ending>,
    stop: CancellationToken,
    window: JobWindow,
}

impl Running {
    fn new(command: Command) -> Self {
        let (stop, window) = (CancellationToken::new(), command.window());
        Self { ending: command.run(stop.clone().cancelled_owned()).boxed(), stop, window }
    }
}
