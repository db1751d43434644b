//! The `skill` row: lists skills for the model, and loads one for the `skill` tool or for `/NAME`.

pub mod catalogue;

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{
    Plugin, Session,
    hooks::StepInput,
    seams::{CommandOutput, SlashCommand},
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{ContextKind, Effects};
pub use dsh_projections::front_matter;
use schemars::JsonSchema;
use serde::Deserialize;

use self::catalogue::{Catalogue, Skill};
use crate::{
    ledger,
    project::Projects,
    telling::{Teller, from_files, take_back, typed},
};

const TOPIC: &str = "skills";
const HELP_CHARS: usize = 70;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Config {
    /// More folders of skills: absolute, under `~`, or relative to the project's root.
    custom_skill_dirs: Vec<String>,
}

pub fn plugin() -> Plugin {
    Projects::needed_by(Plugin::new("skill", |config: Config, context| {
        let skills = Arc::new(Skills { projects: Projects::new(context)?, config });
        from_files(context, skills.clone());
        context.tool(SkillTool(skills.clone()))?;
        context.command_source(move |session| {
            let skills = skills.clone();
            async move {
                let catalogue = skills.catalogue(&session).await?;
                Ok(catalogue.skills.values().filter(|it| it.file.for_user).map(command).collect())
            }
        });
        Ok(())
    }))
}

struct Skills {
    projects: Projects,
    config: Config,
}

impl Skills {
    async fn catalogue(&self, session: &Session) -> Result<Catalogue> {
        Catalogue::of(&self.projects.of(session).await, &self.config.custom_skill_dirs).await
    }
}

impl Teller for Skills {
    async fn tell(&self, step: &mut StepInput) -> Result<()> {
        let session = &step.session;
        let (project, unseen) = self.projects.visit(session).await;
        let mentions: Vec<_> = typed(step).flat_map(mentions).collect();
        let is_stale =
            || ledger::is_stale(session, ContextKind::Skill, TOPIC, &["skills", "commands"]);
        if !unseen && mentions.is_empty() && !is_stale() {
            return Ok(());
        }
        let mut catalogue = Catalogue::of(&project, &self.config.custom_skill_dirs).await?;
        let listing = catalogue.listing();
        if listing.is_none() {
            take_back(session, TOPIC, "The skills that were listed are no longer available.")?;
        }
        ledger::record_all(session, ContextKind::Skill, std::mem::take(&mut catalogue.findings))?;
        if let Some(listing) = listing {
            session.tell_context(TOPIC, listing)?;
        }
        for (name, arguments) in mentions {
            if let Some(skill) = catalogue.skills.get(&name).filter(|skill| skill.file.for_user) {
                let content = skill.content(Some(arguments));
                let text = format!("The user invokes /{name}. Follow this skill.\n{content}");
                session.tell_context(&format!("skill:{name}"), text)?;
            }
        }
        Ok(())
    }
}

/// Each `/name` that stands alone in `text`, with the text after it.
fn mentions(text: &str) -> impl Iterator<Item = (String, &str)> {
    text.match_indices('/').filter_map(|(at, _)| {
        text[..at].chars().next_back().is_none_or(char::is_whitespace).then_some(())?;
        let after = &text[at + 1..];
        let (word, rest) = after.split_once(char::is_whitespace).unwrap_or((after, ""));
        let name = word.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '/').to_lowercase();
        (!name.is_empty() && name == front_matter::slug(&name)).then(|| (name, rest.trim()))
    })
}

/// The command hands the text to the agent, where it is a mention like any other.
fn command(skill: &Skill) -> SlashCommand {
    let name = skill.file.name.clone();
    let summary = skill.summary(HELP_CHARS);
    SlashCommand::new(&skill.file.name, &skill.file.argument_hint, &summary, move |call| {
        let prompt = format!("/{name} {}", call.args).trim_end().into();
        async { Ok(CommandOutput { text: String::new(), prompt: Some(prompt) }) }
    })
}

struct SkillTool(Arc<Skills>);

/// Load the instructions of a skill listed in <available_skills>.
#[derive(Deserialize, JsonSchema)]
struct SkillArgs {
    name: String,
}

impl Tool for SkillTool {
    type Args = SkillArgs;
    const NAME: &str = "skill";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: SkillArgs, call: &Invocation) -> Outcome {
        let catalogue = self.0.catalogue(&call.session).await?;
        let skill =
            catalogue.find(&args.name).map_err(|why| ToolError::new("UNKNOWN_SKILL", why))?;
        if !skill.file.for_model {
            let why = format!("only the user can invoke this skill, with /{}", skill.file.name);
            return Err(ToolError::new("SKILL_FOR_USER", why));
        }
        Ok(Output::text(skill.content(None)))
    }
}
