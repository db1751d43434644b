//! What a plugin's `setup` offers, and how each kind becomes an entry of an extension point.

mod agent_loop;
mod gestures;
mod guard;
mod hooks;
mod listeners;
pub mod machine;
mod models;
mod panels;
mod search;
mod serials;
mod skills;
mod tool;
mod waterfalls;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    KeyBinding, PROPOSAL_SIGNS, Session, Waterfall,
    hooks::{PreExecute, PreStep, PromptSection, StepInput},
    seams::{CommandCall, CommandOutput, SlashCommand},
};
use serde::Deserialize;
use serde_json::Value;

pub use self::serials::HANDLER_LIMIT;
use crate::{instance::Instance, link::parse, manifest::check_shape, visit::Visit};

const COMMAND_LIMIT: Duration = Duration::from_secs(600);
const MOST_NAMED: usize = 1000;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Offer {
    Tool(tool::ToolOffer),
    Command(CommandOffer),
    Prompt(String),
    Hook { handler: u32, point: String },
    Listener { handler: u32, types: Vec<String> },
    Provider(models::ProviderOffer),
    Panel(panels::PanelOffer),
    Search { handler: u32, name: String },
    Machine { handler: u32, name: String },
    Flag(Flag),
    Skill(skills::SkillOffer),
    Completion { handler: u32, sign: char },
    Leaving { handler: u32 },
    Wiretap { handler: u32, answer: bool },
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
    key: Option<String>,
}

/// An extension point: a flag that `--flag` may set.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flag {
    pub name: String,
    pub description: String,
}

/// What a command or a button gives, if more than text.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Shown {
    text: String,
    prompt: Option<String>,
}

async fn run_command(mut visit: Visit, handler: u32, input: Value) -> Result<CommandOutput> {
    visit.is_users = true;
    let shown = match visit.run_within(COMMAND_LIMIT, handler, input).await? {
        Value::String(text) => Some(Shown { text, prompt: None }),
        other => parse(other).context("it gave neither text nor an object with text")?,
    };
    let Shown { text, prompt } = shown.unwrap_or_default();
    Ok(CommandOutput { text, prompt })
}

/// Both front ends can hear these, and neither needs them for typing.
fn is_free_key(key: &str) -> bool {
    let letter = key.strip_prefix("alt+").filter(|it| it.len() == 1 && !"bdf".contains(it));
    letter.is_some_and(|it| it.bytes().all(|it| it.is_ascii_lowercase()))
        || ["f2", "f3", "f4", "f6", "f7", "f8", "f9"].contains(&key)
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
    /// What people are told that it is.
    pub fn label(&self) -> String {
        match self {
            Self::Tool(tool) => format!("tool {}", tool.name),
            Self::Command(command) => format!("command /{}", command.name),
            Self::Prompt(_) => "prompt section".into(),
            Self::Hook { point, .. } => format!("hook {point}"),
            Self::Listener { types, .. } => format!("listener on {}", types.join(", ")),
            Self::Provider(provider) => format!("provider {}", provider.name),
            Self::Panel(panel) => panel.label(),
            Self::Search { name, .. } => format!("search engine {name}"),
            Self::Machine { name, .. } => format!("machine {name}"),
            Self::Flag(flag) => format!("flag {}", flag.name),
            Self::Skill(skill) => format!("skill {}", skill.name),
            Self::Completion { sign, .. } => format!("completion after {sign}"),
            Self::Leaving { .. } => "warning before leaving".into(),
            Self::Wiretap { .. } => "listener on requests".into(),
        }
    }

    pub fn judges_calls(&self) -> bool {
        matches!(self, Self::Hook { point, .. } if point == PreExecute::NAME)
    }

    pub fn check_all(offers: &[Self], instance: &Instance) -> Result<()> {
        for offer in offers {
            match offer {
                Self::Tool(tool) => tool.check(instance)?,
                Self::Command(command) => command.check(instance)?,
                Self::Provider(provider) => provider.check(instance)?,
                Self::Hook { point, .. } => drop(hooks::find(point, instance)?),
                Self::Listener { types, .. } => drop(instance.event_kinds(types)?),
                Self::Search { name, .. } | Self::Machine { name, .. } => {
                    check_word("engine or machine", name)?;
                    let label = offer.label();
                    ensure!(
                        instance.manifest.permissions.search
                            || matches!(offer, Self::Machine { .. }),
                        "the {label} needs \"search: true\" in the plugin's permissions"
                    );
                }
                Self::Flag(flag) => check_word("flag", &flag.name)?,
                Self::Panel(panel) => panel.check(instance)?,
                Self::Skill(skill) => check_shape(&skill.name)?,
                Self::Completion { sign, .. } => {
                    instance.require_interface("complete()")?;
                    let signs = String::from_iter(PROPOSAL_SIGNS);
                    ensure!(signs.contains(*sign), "a completion's sign is one of {signs}");
                }
                Self::Leaving { .. } => instance.require_interface("leaving()")?,
                Self::Wiretap { .. } => instance.require_conversation("wire()")?,
                Self::Prompt(_) => {}
            }
            let label = offer.label();
            ensure!(
                instance.placement.root.is_none()
                    || !matches!(
                        offer,
                        Self::Search { .. } | Self::Machine { .. } | Self::Skill(_)
                    ),
                "the {label} would serve every session; install the plugin"
            );
            if matches!(
                offer,
                Self::Tool(_) | Self::Command(_) | Self::Provider(_) | Self::Skill(_)
            ) {
                let mut named = instance.named.lock();
                ensure!(
                    named.len() < MOST_NAMED,
                    "a plugin may have {MOST_NAMED} tools, commands, skills and providers at most"
                );
                ensure!(named.insert(label.clone()), "it adds the {label} twice");
            }
        }
        Ok(())
    }

    /// Adds it to a plugin whose `setup` has ended. Hooks and the like cannot come late, since
    /// whether a plugin is a guard is settled by then.
    pub fn add_late(self, instance: &Arc<Instance>) -> Result<()> {
        ensure!(
            matches!(self, Self::Tool(_) | Self::Command(_) | Self::Skill(_)),
            "add the {} in setup(); only tools, commands and skills can be added later",
            self.label()
        );
        ensure!(instance.placement.root.is_none(), "a plugin on trial adds everything in setup()");
        Self::check_all(std::slice::from_ref(&self), instance)?;
        self.register(instance)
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
                    if let Some(key) = command.key.clone() {
                        scope.register(KeyBinding { key, command: command.name.clone() });
                    }
                    let instance = instance.clone();
                    scope.command_source(move |session: Session| {
                        let served = instance.serves(session.id()).then(|| command.bind(&instance));
                        async { Ok(served.into_iter().collect()) }
                    });
                }
            }
            Self::Prompt(text) if is_global => scope.register(PromptSection(text)),
            Self::Prompt(text) => tell_each_step(instance.clone(), text),
            Self::Panel(panel) => panel.register(instance),
            Self::Search { handler, name } => search::register(instance, handler, name),
            Self::Machine { handler, name } => {
                scope.register(machine::Machine { name, instance: instance.clone(), handler })
            }
            Self::Flag(flag) => scope.register(flag),
            Self::Skill(skill) => skill.register(instance)?,
            Self::Completion { handler, sign } => gestures::complete(instance, handler, sign),
            Self::Leaving { handler } => gestures::warn(instance, handler),
            Self::Wiretap { handler, answer } => models::tap(instance, handler, answer),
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
        ensure!(
            self.key.as_deref().is_none_or(is_free_key),
            "the key of /{name} should be f2 to f9 but f5, or alt+ and a small letter other than b, d and f"
        );
        if instance.scope.registered::<SlashCommand>().iter().any(|it| it.info.name == *name) {
            (instance.placement.log)(format!("its command /{name} is hidden by dsh's own"));
        }
        Ok(())
    }

    pub fn bind(&self, instance: &Arc<Instance>) -> SlashCommand {
        let (instance, handler) = (instance.clone(), self.handler);
        let run = move |CommandCall { session, args }| {
            run_command(Visit::new(&instance, Some(&session)), handler, args.into())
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
