//! The debugger's calls. Each reads the journal off the actors' thread, whoever holds it.

use std::sync::Arc;

use anyhow::{Result, ensure};
use dsh_events::{Millis, ROOT, Seq, SessionId};
use dsh_projections::Query;
use serde::Deserialize;
use ts_rs::TS;

use crate::{
    app::App,
    view::{
        self, ChartPoint, EventIndex, EventRow, EventSource, Filter, Inspection, RelativeMatches,
        RequestView, Timeline,
    },
};

const MOST_ROWS: usize = 500;
const MOST_MARKS: usize = 10_000;

fn query(typed: Option<String>) -> Result<Option<Query>> {
    typed.filter(|it| !it.trim().is_empty()).map(|it| super::sessions::query(&it)).transpose()
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields = nullable)]
pub struct IndexQuery {
    session: SessionId,
    /// Without it, events of every source are listed.
    sources: Option<Vec<EventSource>>,
    /// Words and "quoted phrases" that must all occur in an event.
    query: Option<String>,
    /// Whether to list only what went wrong.
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    failures: bool,
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    from: Seq,
}

impl IndexQuery {
    fn filter(&self) -> Result<Filter> {
        let (sources, only_failures) = (self.sources.clone(), self.failures);
        Ok(Filter { sources, query: query(self.query.clone())?, only_failures })
    }
}

pub async fn index(app: Arc<App>, given: IndexQuery) -> Result<EventIndex> {
    let (filter, from) = (given.filter()?, given.from);
    app.read(given.session, move |it| view::index(it, from, &filter)).await
}

/// Applies the filter to the tree's other sessions, each from its start.
pub async fn relatives(app: Arc<App>, given: IndexQuery) -> Result<Vec<RelativeMatches>> {
    let filter = given.filter()?;
    app.read(given.session, move |it| view::in_relatives(it, &filter)).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields = nullable)]
pub struct RowsQuery {
    session: SessionId,
    seqs: Vec<Seq>,
    /// With it, a row's summary is the text around the match.
    query: Option<String>,
}

pub async fn rows(app: Arc<App>, given: RowsQuery) -> Result<Vec<EventRow>> {
    ensure!(given.seqs.len() <= MOST_ROWS, "ask for {MOST_ROWS} rows at most");
    let (seqs, query) = (given.seqs, query(given.query)?);
    app.read(given.session, move |stored| view::rows(stored, seqs, query.as_ref())).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields = nullable)]
pub struct TimelineQuery {
    /// Any session of the tree.
    session: SessionId,
    from: Option<Millis>,
    to: Option<Millis>,
    /// How many spans there is room for side by side. Narrower ones are merged. The default is 1000.
    most: Option<usize>,
}

pub async fn timeline(app: Arc<App>, given: TimelineQuery) -> Result<Timeline> {
    let (surveys, most) = (app.timelines.clone(), given.most.unwrap_or(1000).clamp(1, MOST_MARKS));
    let TimelineQuery { session, from, to, .. } = given;
    app.read(session.relative(ROOT), move |root| view::timeline(root, &surveys, from, to, most))
        .await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields = nullable)]
pub struct ChartQuery {
    session: SessionId,
    /// Beyond this many, steps are merged. The default is 500.
    most: Option<usize>,
}

pub async fn chart(app: Arc<App>, given: ChartQuery) -> Result<Vec<ChartPoint>> {
    let (surveys, most) = (app.charts.clone(), given.most.unwrap_or(500).clamp(1, MOST_MARKS));
    app.read(given.session, move |stored| surveys.look(stored, |chart| chart.points(most))).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct EventRef {
    session: SessionId,
    seq: Seq,
}

pub async fn event(app: Arc<App>, EventRef { session, seq }: EventRef) -> Result<Inspection> {
    app.read(session, move |stored| view::inspect(stored, seq)).await
}

pub async fn request(app: Arc<App>, EventRef { session, seq }: EventRef) -> Result<RequestView> {
    app.read(session, move |stored| view::request(stored, seq)).await
}
