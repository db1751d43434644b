//! Stored sessions: finding, renaming, deleting, forking, rewinding and comparing them.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use dsh_actors::{
    SessionOptions,
    seams::{Comparison, Forked, JournalSearch, RewindPreview, SessionHits},
};
use dsh_events::{Seq, SessionId};
use dsh_projections::{Listing, Query};
use serde::Deserialize;
use ts_rs::TS;

use super::{Nothing, SessionRef, options::Options};
use crate::app::App;

pub async fn list(app: Arc<App>, _: Nothing) -> Result<Vec<Listing>> {
    app.library.list(None).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields = nullable)]
pub struct SessionSearch {
    query: String,
    /// Without it, all workspaces are searched.
    workspace: Option<String>,
}

pub fn query(typed: &str) -> Result<Query> {
    Query::parse(typed).map_err(|error| anyhow!(error))
}

/// The newest sessions come first, and it stops at 100 matches.
pub async fn search(app: Arc<App>, given: SessionSearch) -> Result<Vec<SessionHits>> {
    let search = JournalSearch {
        query: query(&given.query)?,
        through: Seq::MAX,
        most: 100,
        most_per_session: 3,
        most_sessions: usize::MAX,
        with_subagents: true,
    };
    let workspace = given.workspace.map(|typed| app.scope.address(&app.path(&typed)));
    let sessions = app.library.list(workspace).await?;
    app.library.search(sessions.into_iter().map(|it| it.id).collect(), search).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    session: SessionId,
    title: String,
}

pub async fn rename(app: Arc<App>, Rename { session, title }: Rename) -> Result<()> {
    let lease = app.holds.take(&session, None).await?;
    app.desk.change(&lease.session, dsh_actors::seams::Change::Title(title)).await
}

pub async fn delete(app: Arc<App>, SessionRef { session }: SessionRef) -> Result<()> {
    app.holds.release(&session).await?;
    app.holds.last_panels.forget(&session);
    app.library.remove(session).await.inspect(|()| app.holds.stir())
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields = nullable)]
pub struct Fork {
    session: SessionId,
    /// The last event that the fork shares.
    seq: Seq,
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    options: Options,
    /// A new folder, which gets the files as they were then.
    into: Option<String>,
}

pub async fn fork(app: Arc<App>, Fork { session, seq, options, into }: Fork) -> Result<Forked> {
    let options = options.over(SessionOptions::default(), &app).await?;
    ensure!(!options.worktree, "a fork gets a copy of the files with \"into\"");
    let into = into.map(|typed| app.path(&typed));
    app.library.fork(session, seq, options, into).await.inspect(|_| app.holds.stir())
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RewindTarget {
    session: SessionId,
    seq: Seq,
    /// Leaves alone the files that someone other than the agent has changed.
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    keep_others: bool,
}

pub async fn preview_rewind(app: Arc<App>, to: RewindTarget) -> Result<RewindPreview> {
    app.library.preview_rewind(to.session, to.seq, to.keep_others).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rewind {
    session: SessionId,
    seq: Seq,
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    keep_others: bool,
    /// The fingerprint of the preview that the user agreed to.
    fingerprint: String,
}

pub async fn rewind(app: Arc<App>, to: Rewind) -> Result<Forked> {
    app.holds.release(&to.session.split().0).await?;
    let rewound = app.library.rewind(to.session, to.seq, to.keep_others, to.fingerprint);
    rewound.await.inspect(|_| app.holds.stir())
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    a: SessionId,
    b: SessionId,
}

pub async fn compare(app: Arc<App>, Pair { a, b }: Pair) -> Result<Comparison> {
    app.library.compare(a, b).await
}
