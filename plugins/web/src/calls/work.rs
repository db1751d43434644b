//! The agent's work, for review and for undoing, and the jobs that an action would kill.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    new_id,
    seams::{Commands, Delivery, Order, Prompt, Receipt, WorkDiff},
};
use dsh_events::{CommandEnd, Message, ROOT, SessionId};
use dsh_projections::{ChatStatus, RunningJob};
use serde::Deserialize;
use ts_rs::TS;

use super::SessionRef;
use crate::app::App;

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields = nullable)]
pub struct ChangesQuery {
    session: SessionId,
    /// Without it, the changes of the whole session are given.
    turn: Option<u32>,
}

pub async fn changes(app: Arc<App>, given: ChangesQuery) -> Result<WorkDiff> {
    app.read(given.session, move |stored| stored.changes(given.turn)).await
}

pub async fn prompts(app: Arc<App>, SessionRef { session }: SessionRef) -> Result<Vec<Prompt>> {
    app.read(session, |stored| stored.prompts()).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    session: SessionId,
    /// The command as it would be typed, with its slash.
    text: String,
}

/// Runs a slash command for a button, at once. It fails if the command does, and never reaches the model.
pub async fn command(app: Arc<App>, RunCommand { session, text }: RunCommand) -> Result<()> {
    let lease = app.holds.take(&session, None).await?;
    let name = text.strip_prefix('/').and_then(|it| it.split_whitespace().next());
    let name = name.context("a command starts with a slash")?;
    let known = app.seam::<Commands>().await?.list(lease.session.clone()).await?;
    ensure!(known.iter().any(|it| it.name == name), "no running plugin has the command /{name}");
    lease.wake();
    let typed = Message { id: new_id().into(), ..Message::user(text) };
    if let Receipt::Command(done) =
        app.desk.order(&lease.session, Order::Submit(typed, Delivery::Steer)).await?
    {
        ensure!(done.kind == CommandEnd::Success, "{}", done.text);
    }
    Ok(())
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[ts(optional_fields = nullable)]
pub struct JobsQuery {
    /// Without it, the jobs of every session that is open here are listed.
    session: Option<SessionId>,
    /// With it, only the jobs that this slash command would kill are listed.
    killed_by: Option<String>,
}

pub async fn jobs(app: Arc<App>, given: JobsQuery) -> Result<Vec<RunningJob>> {
    let (root, held) = (given.session.map(|id| id.relative(ROOT)), app.holds.held.borrow().clone());
    let wanted = held.iter().filter(|(id, _)| root.as_ref().is_none_or(|root| root == *id));
    let chats = wanted.filter_map(|(_, hold)| Some(hold.session()?.read(ChatStatus::of)));
    let jobs = chats.flat_map(|chat| match &given.killed_by {
        Some(typed) => chat.jobs_killed_by(typed).to_vec(),
        None => chat.jobs,
    });
    Ok(jobs.collect())
}
