//! The `command-settings` row: `/model` and `/permission`, which show or change a session's settings.

use anyhow::{Result, anyhow, bail, ensure};
use dsh_actors::{
    NoConfig, Plugin,
    seams::{Agents, CommandCall, CommandOutput, Llm, Sandbox, SlashCommand},
};
use dsh_events::{Event, ModelSelection, Permission, SandboxMode};

pub fn plugin() -> Plugin {
    Plugin::new("command-settings", |_: NoConfig, context| {
        let (llm, sandbox) = (context.inject::<Llm>()?, context.inject::<Sandbox>()?);
        let agents = context.inject::<Agents>()?;
        context.register(SlashCommand::new(
            "model",
            "[PROVIDER/MODEL [EFFORT]]",
            "Show or change the model",
            move |call| model(llm.clone(), agents.clone(), call),
        ));
        context.register(SlashCommand::new(
            "permission",
            "[MODE] [network]",
            "Show or change what the session may do",
            move |call| permission(sandbox.clone(), call),
        ));
        Ok(())
    })
    .injects::<Agents>()
    .injects::<Llm>()
    .injects::<Sandbox>()
}

async fn model(llm: Llm, agents: Agents, call: CommandCall) -> Result<CommandOutput> {
    let mut model = match call.session.read(|state| state.settings.model.clone()) {
        Some(model) => model,
        None => agents.default_model().await?,
    };
    let mut words = call.args.split_whitespace();
    if let Some(name) = words.next() {
        let named = name.parse().map_err(|why: String| anyhow!(why))?;
        let reasoning_effort = words.next().map(String::from).or(model.reasoning_effort);
        ensure!(words.next().is_none(), "/model takes PROVIDER/MODEL and at most an effort");
        model = ModelSelection { reasoning_effort, ..named };
        llm.resolve(model.clone()).await?;
        call.session.append(Event::ModelSelection(model.clone()))?;
    }
    let effort = model.reasoning_effort.iter().map(|effort| format!(", effort {effort}"));
    Ok(CommandOutput::text(format!("Model: {model}{}", effort.collect::<String>())))
}

async fn permission(sandbox: Sandbox, call: CommandCall) -> Result<CommandOutput> {
    let (session, mut change) = (call.session, Permission::default());
    for word in call.args.split_whitespace() {
        match (word, SandboxMode::ALL.into_iter().find(|mode| mode.name() == word)) {
            (_, Some(mode)) => change.mode = Some(mode),
            ("network", _) => change.network = Some(true),
            ("no-network", _) => change.network = Some(false),
            _ => {
                let modes = SandboxMode::ALL.map(SandboxMode::name).join(", ");
                bail!("{word:?} is not a permission. Choose from {modes}, network and no-network")
            }
        }
    }
    if change != Permission::default() {
        session.append(Event::Permission(change))?;
    }
    let policy = sandbox.policy(session.clone(), None).await?;
    let network = if policy.network { "with" } else { "without" };
    let mut text = format!("Permission: {}, {network} network", policy.mode.name());
    if session.read(|state| state.settings.planning) {
        text += ". Plan mode is on: a chosen mode applies once it ends";
    }
    Ok(CommandOutput::text(text))
}
