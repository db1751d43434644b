//! `/jobs`: shows a person the session's jobs, with their ports and latest output, and stops one.

use anyhow::{Context, Result, bail};
use dsh_actors::{
    Session,
    seams::{CommandCall, CommandOutput, SlashCommand},
};
use dsh_events::{JobId, Message, Queue};
use dsh_projections::{USER_DEEDS, glimpse};

use super::{Board, key, tools::heading};

const LATEST_LINES: usize = 3;
const ENDED_SHOWN: usize = 3;

impl Board {
    pub(super) fn command(&self) -> SlashCommand {
        let (own, summary) = (self.clone(), "Show the background jobs, or stop one");
        SlashCommand::new("jobs", "[stop ID]", summary, move |CommandCall { session, args }| {
            let board = own.clone();
            async move {
                let text = match args.split_whitespace().collect::<Vec<_>>()[..] {
                    [] => board.show(&session).await?,
                    ["stop" | "kill", id] => board.stop(&session, id.into()).await?,
                    _ => bail!("/jobs takes nothing after it, or stop and a job's id"),
                };
                Ok(CommandOutput::text(text))
            }
        })
    }

    async fn show(&self, session: &Session) -> Result<String> {
        let (ended, mut running): (Vec<_>, Vec<_>) =
            self.rows(session)?.into_iter().partition(|row| row.settled_at.is_some());
        running.extend(session.read(|state| state.jobs.left_running.clone()));
        let mut lines = Vec::from_iter(running.is_empty().then(|| "No job is running.".into()));
        for row in &running {
            lines.push(heading(row));
            let window =
                self.memory.lock().live.get(&key(session, &row.id)).map(|it| it.window.clone());
            let Some(window) = window.as_ref().and_then(|it| it.get()) else { continue };
            lines.extend(
                (window.ports)().await.iter().map(|port| format!("  http://localhost:{port}")),
            );
            let output = (window.latest)();
            let output: Vec<_> = output.lines().filter(|it| !it.trim().is_empty()).collect();
            let latest = &output[output.len().saturating_sub(LATEST_LINES)..];
            lines.extend(latest.iter().map(|line| format!("  │ {}", glimpse(line, 200))));
        }
        lines.extend(ended.iter().rev().take(ENDED_SHOWN).map(heading));
        Ok(lines.join("\n"))
    }

    async fn stop(&self, session: &Session, id: JobId) -> Result<String> {
        let ending = self.memory.lock().live.get(&key(session, &id)).map(|live| {
            live.stop.cancel();
            (live.ended.clone(), glimpse(&live.job.label, 200))
        });
        let (ending, label) =
            ending.with_context(|| format!("no job {id} is running; /jobs lists them"))?;
        ending.cancelled().await;
        let note = format!("The user has stopped job {id} ({label}).");
        session.enqueue(Queue::NextStep, Message::plugin(USER_DEEDS, note))?;
        Ok(format!("Job {id} has stopped."))
    }
}
