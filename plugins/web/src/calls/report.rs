//! The report on all runs.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use dsh_projections::{Group, report};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::app::App;

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct ReportQuery {
    /// The tags by which the runs are grouped.
    by: Vec<String>,
}

#[derive(Serialize, TS)]
pub struct RunReport {
    groups: Vec<Group>,
    /// All that the runs can be grouped by.
    keys: BTreeSet<String>,
}

pub async fn get(app: Arc<App>, ReportQuery { by }: ReportQuery) -> Result<RunReport> {
    let listings = app.library.list(None).await?;
    let keys = listings.iter().flat_map(|run| run.tally.tags.keys().cloned());
    Ok(RunReport {
        keys: keys.chain(["model".into()]).collect(),
        groups: report(&listings, &by, &[]),
    })
}
