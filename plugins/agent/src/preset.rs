//! The row `agent-presets`: offers the model the tools of its session's preset.

use dsh_actors::{
    NoConfig, Plugin, Scope,
    hooks::{AgentRequest, RequestInput},
    tool::ToolEntry,
};
use dsh_events::{Preset, ToolSpec};

pub fn plugin() -> Plugin {
    Plugin::new("agent-presets", |_: NoConfig, cx| {
        let scope = cx.scope.clone();
        cx.around(AgentRequest, move |input: RequestInput, next| {
            let (scope, preset) =
                (scope.clone(), input.session.read(|state| state.settings.preset.clone()));
            async move {
                let mut header = next.run(input).await?;
                if !preset.rows.is_empty() || preset.tools != Default::default() {
                    header.tools = offered(&scope, &preset, &header.tools)?.into();
                }
                Ok(header)
            }
        });
        Ok(())
    })
}

fn offered(scope: &Scope, preset: &Preset, usual: &[ToolSpec]) -> anyhow::Result<Vec<ToolSpec>> {
    let (entries, mut tools) = (scope.registered::<ToolEntry>(), Vec::<ToolSpec>::new());
    for row in &preset.rows {
        let mut own = entries.iter().filter(|entry| **entry.scope.name() == **row).peekable();
        anyhow::ensure!(
            own.peek().is_some(),
            "the preset {} needs the tools of the row {row}, which is not running; enable it, or give another --preset",
            preset.name
        );
        tools.extend(own.map(|entry| entry.spec.clone()));
    }
    let is_free = |tool: &&ToolSpec| tools.iter().all(|own| own.name != tool.name);
    let rest: Vec<_> = usual.iter().filter(is_free).cloned().collect();
    Ok(tools.into_iter().chain(rest).filter(|tool| preset.tools.admits(&tool.name)).collect())
}
