//! What a plugin asks for about its own life: to reach the live sessions, and to start afresh.

use anyhow::{Context, Result};
use futures_util::future::join_all;
use serde_json::Value;

use super::Visit;
use crate::offers::HANDLER_LIMIT;

impl Visit {
    /// Runs a handler in each root session, and fails with the first error once all have ended.
    pub(super) async fn in_each_session(&self, handler: u32, input: Value) -> Result<()> {
        let mut runs = Vec::new();
        for session in self.instance.live_roots().await? {
            let (visit, input) = (Visit::new(&self.instance, Some(&session)), input.clone());
            runs.push(async move { visit.run_within(HANDLER_LIMIT, handler, input).await });
        }
        join_all(runs).await.into_iter().try_for_each(|ended| ended.map(drop))
    }

    /// The row restarts once no handler is running, so the one that asks still gives its answer.
    pub(super) fn reload(&self) -> Result<()> {
        self.require_interruptible("reload()")?;
        let (instance, kernel) = (self.instance.clone(), self.instance.placement.kernel.clone());
        let kernel = kernel.context("a plugin on trial is loaded again with plugin_load")?;
        self.instance.scope.spawn(async move {
            instance.link.idle().await;
            kernel.restart(instance.scope.name());
        });
        Ok(())
    }
}
