//! The one check that a setting passes before it is saved: the rows that it makes are started on trial.

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use dsh_actors::{
    Kernel, Launch, NoConfig, Plugin, PluginState, Row, Scope, block_on,
    seams::{Agents, Sessions},
};
use parking_lot::Mutex;

use super::NAME;
use crate::profile::{Composition, presets};

/// What would be wrong if dsh were started with these rows. It blocks, and touches no session.
pub fn problems(composition: &Composition) -> Result<Vec<String>> {
    let (found, mut rows) = (Arc::new(Mutex::new(Vec::new())), composition.rows.to_vec());
    let preset = rows.iter().find(|row| row.plugin.name == "agent-presets");
    let preset = preset.and_then(|row| row.config["default"].as_str()).map(String::from);
    rows.retain(|row| !row.plugin.essential && row.plugin.name != NAME);
    for row in rows.iter_mut().filter(|row| row.plugin.provides.contains(&"journal")) {
        row.plugin = dsh_journal::plugin_on(row.plugin.name, |_| dsh_store::in_memory());
    }
    let report = found.clone();
    let examiner = Plugin::new("trial", move |_: NoConfig, cx| {
        let (scope, kernel, launch) = (cx.scope.clone(), cx.kernel.clone(), cx.launch.clone());
        let (report, preset) = (report.clone(), preset.clone());
        cx.spawn(async move {
            scope.settled().await;
            let mut problems =
                Vec::from_iter(kernel.status().into_iter().filter_map(|row| match row.state {
                    PluginState::Failed { error } => Some(format!("{} failed: {error}", row.id)),
                    _ => None,
                }));
            let usable = can_run(&scope, &kernel, &launch, preset).await;
            problems.extend(usable.err().map(|error| format!("{error:#}")));
            *report.lock() = problems;
            kernel.exit(Ok(0));
        });
        Ok(())
    });
    rows.push(Row { id: "trial".into(), plugin: examiner.essential(), config: Default::default() });
    block_on(Kernel::run(rows, composition.recipe.launch.clone(), drop))??;
    Ok(std::mem::take(&mut found.lock()))
}

/// Whether a new session could take its first step.
async fn can_run(
    scope: &Scope,
    kernel: &Kernel,
    launch: &Launch,
    preset: Option<String>,
) -> Result<()> {
    let cause = |id: &str| {
        let waits =
            kernel.status().into_iter().find(|row| row.id == id).and_then(|row| row.waits_for);
        waits.unwrap_or_else(|| format!("every front end needs the row {id}"))
    };
    let agents = scope.lookup::<Agents>().with_context(|| cause("agent-loop"))?;
    scope.lookup::<Sessions>().with_context(|| cause("sessions"))?;
    let model = agents.default_model().await?;
    scope.model_provider(&model.provider).await?;
    let effort = model.reasoning_effort.as_deref().map(str::parse::<dsh_llm::Effort>);
    effort.transpose().map_err(|error| anyhow!("{error}"))?;
    preset.map(|name| presets::preset(&name, &launch.home)).transpose().map(drop)
}
