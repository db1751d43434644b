//! The `agent-definitions` row: kinds of subagent in Markdown files, listed for the model.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    NoConfig, Plugin, Reply, Session,
    hooks::StepInput,
    seams::{AgentDefinition, AgentDefinitions, AgentDefinitionsProvider},
    tool::ToolError,
};
use dsh_events::{ContextKind, ToolFilter};
use dsh_projections::glimpse;

use crate::{
    ledger::{self, Finding},
    project::{Found, Project, Projects, Refusal},
    skills::{
        catalogue::{is_skill_file, roots},
        front_matter::{self, Fields, slug},
    },
    telling::{Teller, from_files, tagged, take_back},
};

const TOPIC: &str = "agents";
const DESCRIPTION_CHARS: usize = 300;

/// What other harnesses' files say for a model, and that names none here.
const INHERITED_MODELS: [&str; 5] = ["", "inherit", "haiku", "sonnet", "opus"];

pub fn plugin() -> Plugin {
    Projects::needed_by(Plugin::new("agent-definitions", |_: NoConfig, context| {
        let shelf = Arc::new(Shelf(Projects::new(context)?));
        from_files(context, shelf.clone());
        context.provide::<AgentDefinitions>(Box::new(Finder(shelf))).map(drop)
    }))
    .provides::<AgentDefinitions>()
}

struct Shelf(Projects);

struct Written {
    description: String,
    definition: AgentDefinition,
}

/// Of two definitions with one name, the one in the earlier folder wins.
async fn read_all(project: &Project<'_>) -> Result<(BTreeMap<String, Written>, Vec<Finding>)> {
    let (mut all, mut findings) = (BTreeMap::new(), Vec::new());
    let mut folders = project.find(roots(project, "agents", &[])).await?;
    folders.retain(Found::is_folder);
    for folder in folders {
        let files = project.collection(&folder.path, is_skill_file, &mut findings).await?.files;
        for file in files.iter().filter(|it| !is_skill_file(&it.path)) {
            let path = project.shown(&file.path);
            let stem = file.path.file_stem().unwrap_or_default().to_string_lossy();
            let text = project.read_markdown(file).await;
            // A collection has documents and commands too.
            let names_itself = |text: &String| {
                front_matter::split(text).is_ok_and(|(front, _)| {
                    !Fields::new(front.unwrap_or_default()).raw("name").is_empty()
                })
            };
            if file.path.parent() != Some(&folder.path) && !text.as_ref().is_ok_and(names_itself) {
                findings.push(Finding::passed_over(
                    &path,
                    "it lies in a subfolder, and has no name in its front matter",
                ));
                continue;
            }
            findings.push(match text.and_then(|it| parse(&stem, &it)) {
                Ok((name, _)) if name == "readme" => Finding::passed_over(&path, "it is a README"),
                Ok((name, _)) if all.contains_key(&name) => {
                    Finding::passed_over(&path, format!("the name {name} is taken"))
                }
                Ok((name, written)) => {
                    all.insert(name, written);
                    Finding::loaded(&path)
                }
                Err(why) => Finding::faulty(&path, why),
            });
        }
    }
    Ok((all, findings))
}

fn parse(stem: &str, text: &str) -> Result<(String, Written), Refusal> {
    let file = front_matter::parse(stem, text)?;
    let fields = Fields::new(front_matter::split(text)?.0.unwrap_or_default());
    let [model, allowed, denied] = ["model", "tools", "disallowedtools"].map(|it| fields.words(it));
    if allowed.contains('(') || denied.contains('(') {
        return Err("its tools have a pattern, which dsh cannot enforce; name whole tools".into());
    }
    // A list whose every tool is commented out allows none.
    let allows_all = allowed == "*" || allowed.is_empty() && !fields.raw("tools").contains('#');
    let definition = AgentDefinition {
        persona: Some(file.body).filter(|body| !body.is_empty()),
        model: Some(model).filter(|model| !INHERITED_MODELS.contains(&&*model.to_lowercase())),
        tools: ToolFilter {
            allow: (!allows_all).then(|| tool_names(&allowed)),
            deny: tool_names(&denied),
        },
        read_only: fields.flag("read-only")?.unwrap_or(fields.words("permissionmode") == "plan"),
        isolated: fields.flag("isolated")?.unwrap_or(fields.words("isolation") == "worktree"),
    };
    Ok((file.name, Written { description: file.description, definition }))
}

/// A list in any notation. `WebFetch` is `web_fetch`, and `Task` is `subagent*`.
fn tool_names(list: &str) -> Vec<String> {
    let words = list.split(|c: char| !c.is_alphanumeric() && !"_-*".contains(c));
    let snake_case = |word: &str| {
        match word {
            "Agent" | "Task" => return "subagent*".into(),
            _ if word.contains('_') => return word.to_owned(),
            _ => {}
        }
        let (mut name, mut after_lower) = (String::new(), false);
        for c in word.chars() {
            name.extend((after_lower && c.is_uppercase()).then_some('_'));
            name.extend(c.to_lowercase());
            after_lower = c.is_lowercase();
        }
        name
    };
    words.filter(|word| !word.trim_matches('-').is_empty()).map(snake_case).collect()
}

impl Teller for Shelf {
    async fn tell(&self, StepInput { session, .. }: &mut StepInput) -> Result<()> {
        let (project, unseen) = self.0.visit(session).await;
        if !unseen && !ledger::is_stale(session, ContextKind::Agent, TOPIC, &["agents"]) {
            return Ok(());
        }
        let (all, findings) = read_all(&project).await?;
        ledger::record_all(session, ContextKind::Agent, findings)?;
        if all.is_empty() {
            return take_back(session, TOPIC, "The agents that were listed are no longer defined.");
        }
        let line = |(name, it): (&String, &Written)| {
            format!("- {name}: {}", glimpse(&it.description, DESCRIPTION_CHARS))
        };
        let list = all.iter().map(line).collect::<Vec<_>>().join("\n");
        let list = tagged("available_agents", &[], &list);
        let text = format!("The subagent tool takes one of these as its agent.\n{list}");
        Ok(session.tell_context(TOPIC, text)?)
    }
}

struct Finder(Arc<Shelf>);

impl AgentDefinitionsProvider for Finder {
    fn find(
        &mut self,
        session: Session,
        name: String,
    ) -> Reply<Result<AgentDefinition, ToolError>> {
        let shelf = self.0.clone();
        Reply::later(async move {
            let (mut all, _) = read_all(&shelf.0.of(&session).await).await?;
            all.remove(&slug(&name)).map(|written| written.definition).ok_or_else(|| {
                let names: Vec<_> = all.into_keys().collect();
                let names = if names.is_empty() { "none".into() } else { names.join(", ") };
                ToolError::new(
                    "UNKNOWN_AGENT",
                    format!("there is no agent {name:?}. Defined: {names}"),
                )
            })
        })
    }
}
