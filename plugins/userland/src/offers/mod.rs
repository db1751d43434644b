//! What a plugin's `setup` offers, and how each kind becomes an entry of an extension point.

mod agent_loop;
mod hooks;
mod listeners;
mod models;
mod serials;
mod tool;
mod waterfalls;

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    Panel, PanelContent, Session,
    hooks::{PreStep, PromptSection, StepInput},
    seams::{CommandCall, CommandOutput, SlashCommand},
};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::Value;

use crate::{instance::Instance, link::parse, visit::Visit};

const COMMAND_LIMIT: Duration = Duration::from_secs(600);
const PANEL_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Offer {
    Tool(tool::ToolOffer),
    Command(CommandOffer),
    Prompt(String),
    Hook { handler: u32, point: String },
    Listener { handler: u32, types: Vec<String> },
    Provider(models::ProviderOffer),
    Panel { handler: u32, title: String },
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandOffer {
    handler: u32,
    name: String,
    #[serde(default)]
    usage: String,
    #[serde(default)]
    description: String,
}

/// What a command or a panel gives: some text, or an object with that and more.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Shown {
    text: String,
    prompt: Option<String>,
    html: Option<String>,
}

impl Shown {
    fn of(said: Value) -> Result<Option<Self>> {
        match said {
            Value::String(text) => Ok(Some(Self { text, ..Self::default() })),
            other => parse(other).context("it gave neither text nor an object with text"),
        }
    }
}

fn check_word(what: &str, name: &str) -> Result<()> {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
    ensure!(
        (1..=64).contains(&name.len()) && name.chars().all(is_plain),
        "the name of the {what} {name:?} should be up to 64 letters, digits, \"_\" and \"-\""
    );
    Ok(())
}

impl Offer {
    /// For people.
    pub fn label(&self) -> String {
        match self {
            Self::Tool(tool) => format!("tool {}", tool.name),
            Self::Command(command) => format!("command /{}", command.name),
            Self::Prompt(_) => "prompt section".into(),
            Self::Hook { point, .. } => format!("hook {point}"),
            Self::Listener { types, .. } => format!("listener on {}", types.join(", ")),
            Self::Provider(provider) => format!("provider {}", provider.name),
            Self::Panel { title, .. } => format!("panel {title}"),
        }
    }

    pub fn check_all(offers: &[Self], instance: &Instance) -> Result<()> {
        let mut named = HashSet::new();
        for offer in offers {
            match offer {
                Self::Tool(tool) => tool.check(instance)?,
                Self::Command(command) => command.check(instance)?,
                Self::Provider(provider) => provider.check(instance)?,
                Self::Hook { point, .. } => drop(hooks::find(point, instance)?),
                Self::Listener { types, .. } => drop(instance.event_kinds(types)?),
                Self::Prompt(_) | Self::Panel { .. } => {}
            }
            let is_named = matches!(offer, Self::Tool(_) | Self::Command(_) | Self::Provider(_));
            ensure!(
                !is_named || named.insert(offer.label()),
                "it adds the {} twice",
                offer.label()
            );
        }
        Ok(())
    }

    pub fn register(&self, instance: &Arc<Instance>) -> Result<()> {
        let (scope, is_global) = (&instance.scope, instance.placement.root.is_none());
        match self.clone() {
            Self::Tool(tool) => tool.register(instance)?,
            Self::Provider(provider) => provider.register(instance),
            Self::Hook { handler, point } => hooks::find(&point, instance)?(instance, handler),
            Self::Listener { handler, types } => {
                listeners::listen(instance, handler, instance.event_kinds(&types)?)
            }
            Self::Command(command) => {
                // Those of one tree are listed by its workshop, which may have to load them first.
                if is_global {
                    let instance = instance.clone();
                    scope.command_source(move |session: Session| {
                        let served = instance.serves(session.id()).then(|| command.bind(&instance));
                        async { Ok(served.into_iter().collect()) }
                    });
                }
            }
            Self::Prompt(text) if is_global => scope.register(PromptSection(text)),
            Self::Prompt(text) => tell_each_step(instance.clone(), text),
            Self::Panel { handler, title } => {
                let (id, instance) = (format!("{}/{handler}", instance.name()), instance.clone());
                let render =
                    move |session| render_panel(instance.clone(), handler, session).boxed();
                scope.register(Panel { id, title, render: Box::new(render) });
            }
        }
        Ok(())
    }
}

impl CommandOffer {
    /// A clash is only reported, since each front end has commands of its own.
    fn check(&self, instance: &Instance) -> Result<()> {
        let name = &self.name;
        check_word("command", name)?;
        ensure!(
            name.starts_with(char::is_alphanumeric) && *name == name.to_lowercase(),
            "the command /{name} could not be typed; start it with a letter, and use no capitals"
        );
        if instance.scope.registered::<SlashCommand>().iter().any(|it| it.info.name == *name) {
            (instance.placement.log)(format!("its command /{name} is hidden by dsh's own"));
        }
        Ok(())
    }

    pub fn bind(&self, instance: &Arc<Instance>) -> SlashCommand {
        let (instance, handler) = (instance.clone(), self.handler);
        let run = move |CommandCall { session, args }| {
            let visit = Visit::new(&instance, Some(&session));
            async move {
                let said = visit.run_within(COMMAND_LIMIT, handler, args.into()).await?;
                let Shown { text, prompt, .. } = Shown::of(said)?.unwrap_or_default();
                Ok(CommandOutput { text, prompt })
            }
        };
        SlashCommand::new(&self.name, &self.usage, &self.description, run)
    }
}

/// The system prompt is the same for all sessions, so one tree's section is standing context.
fn tell_each_step(instance: Arc<Instance>, text: String) {
    let topic = format!("plugin:{}", instance.name());
    instance.scope.clone().around(PreStep, move |input: StepInput, next| {
        let told = match instance.serves(input.session.id()) {
            true => input.session.tell_context(&topic, text.clone()),
            false => Ok(()),
        };
        async move {
            told?;
            next.run(input).await
        }
    });
}

async fn render_panel(
    instance: Arc<Instance>,
    handler: u32,
    session: Session,
) -> Result<Option<PanelContent>> {
    if !instance.serves(session.id()) {
        return Ok(None);
    }
    let visit = Visit::new(&instance, Some(&session));
    let shown = Shown::of(visit.run_within(PANEL_LIMIT, handler, Value::Null).await?)?;
    Ok(shown.map(|Shown { text, html, .. }| PanelContent { text, html }))
}
