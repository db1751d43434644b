//! From an assignment to a child's session, within the tree's limits.
//!
//! The parent's `subagent/started` comes last. A crash before it leaves a session that never ran.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use dsh_actors::{
    Session,
    seams::{AgentDefinition, AgentDefinitions, Assignment, ModelInfo},
    tool::ToolError,
};
use dsh_events::*;
use dsh_projections::glimpse;

use crate::{
    PARENT, confine, copy,
    nursery::{Nursery, child_of},
    schema::AnswerSchema,
};

const LABEL_CHARS: usize = 80;

impl Nursery {
    pub async fn start(
        self: &Arc<Self>,
        parent: &Session,
        task: Assignment,
    ) -> Result<Member, ToolError> {
        // This work outlives its caller, whom a cancel may have dropped in the meantime.
        let turn_end = || parent.read(|state| state.progress.turn_end.clone());
        let was_open = turn_end().is_none();
        let check_wanted = || match turn_end() {
            Some(TurnEndReason::Aborted) if was_open => {
                Err(ToolError::new(ToolCode::ABORTED, "the turn was cancelled"))
            }
            _ => Ok(()),
        };
        let brood = self.brood_of(parent);
        let _alone = brood.births.lock().await;
        check_wanted()?;
        if let Some(member) = parent.read(|state| state.family.keys.get(&task.key).copied()) {
            if child_of(parent, member)?.status == SubagentStatus::Paused {
                self.unpause(parent, member)?;
            }
            self.drive_running(parent, member);
            return Ok(member);
        }
        self.check_limits(parent).await?;
        let (key, handover, runner) =
            (task.key.clone(), task.handover.clone(), task.runner.clone());
        let child = self.make(parent, task).await?;
        let (member, label) =
            (child.id().split().1, child.read(|state| state.family.descriptor.label.clone()));
        if let Err(cancelled) = check_wanted() {
            self.journal.close(child).await?;
            return Err(cancelled);
        }
        let started = SubagentStarted { member, key, label, runner, handover };
        parent.append(Event::SubagentStarted(started))?;
        self.drive(parent, member);
        Ok(member)
    }

    async fn check_limits(&self, parent: &Session) -> Result<(), ToolError> {
        let (depth, count) = (self.config.max_depth, self.config.max_per_tree);
        let limit = if parent.read(|state| state.family.descriptor.depth) >= depth {
            format!("subagents may nest only {depth} deep (maxDepth)")
        } else if self.journal.branches(parent.clone()).await?.get() >= count {
            format!("this run has started all the {count} subagents that it may (maxPerTree)")
        } else {
            return Ok(());
        };
        Err(ToolError::new(ToolCode::SUBAGENT_LIMIT, format!("{limit}. Do the work yourself.")))
    }

    /// Whatever can be refused is refused before the child's session exists.
    async fn make(&self, parent: &Session, task: Assignment) -> Result<Session> {
        if task.prompt.trim().is_empty() {
            return Err(ToolError::invalid_arguments("the prompt is blank").into());
        }
        task.schema.clone().map(AnswerSchema::compile).transpose()?;
        task.runner.as_deref().map(|name| self.runner(name)).transpose()?;
        let definition = self.definition(parent, task.agent).await?;
        let model = match (task.model, definition.model) {
            (None, Some(defined)) => self.defined_model(parent, defined).await?,
            (named, _) => self.model(parent, named).await?,
        };
        let copy = match task.isolated || definition.isolated {
            true => Some(copy::make(&self.scope, parent).await?),
            false => None,
        };
        let (above, cwd) =
            parent.read(|state| (state.family.descriptor.clone(), state.settings.cwd.clone()));
        let label = if task.label.trim().is_empty() { &task.prompt } else { &task.label };
        let mut descriptor = SubagentDescriptor {
            label: glimpse(label, LABEL_CHARS),
            depth: above.depth + 1,
            runner: task.runner,
            persona: task.persona.or(definition.persona),
            tools: task.tools.within(&definition.tools).within(&above.tools),
            read_only: task.read_only || definition.read_only || above.read_only,
            schema: task.schema.as_ref().map(Json::new).transpose()?,
            copy_of: None,
            originals: above.originals,
            lent: above.lent,
        };

        let child = self.journal.branch(parent.clone(), task.fork).await?;
        if let Some(copy) = copy {
            descriptor.originals.push(parent.read(|state| state.settings.workspace.clone()));
            let start = copy::move_into(&self.scope, &child, &mut descriptor, copy).await?;
            descriptor.copy_of = Some(start);
        } else if child.read(|state| state.settings.cwd != cwd) {
            child.append(Event::WorkingDirectory(DirectoryChange { cwd }))?;
        }
        child.append(Event::SubagentDescriptor(Box::new(descriptor)))?;
        if child.read(|state| state.settings.model.as_ref() != Some(&model)) {
            child.append(Event::ModelSelection(model))?;
        }
        confine::follow_parent(parent, &child)?;
        child.enqueue(Queue::NextTurn, Message::plugin(PARENT, task.prompt))?;
        Ok(child)
    }

    async fn definition(&self, parent: &Session, name: Option<String>) -> Result<AgentDefinition> {
        let Some(name) = name else { return Ok(AgentDefinition::default()) };
        let definitions = self.scope.lookup::<AgentDefinitions>();
        let definitions = definitions.context("this profile has no agent definitions")?;
        Ok(definitions.find(parent.clone(), name).await?)
    }

    /// A definition may have been written for another harness, so a model that cannot be served means the parent's.
    async fn defined_model(&self, parent: &Session, named: String) -> Result<ModelSelection> {
        let own = self.model(parent, None).await?;
        let why = match self.model(parent, Some(named.clone())).await {
            Ok(model) if model.model == own.model || self.is_offered(&model).await => {
                return Ok(model);
            }
            Ok(model) => format!("{} does not list it", model.provider),
            Err(error) => format!("{error:#}"),
        };
        parent.notify(format!(
            "an agent's definition names the model {named}, and gets {own}: {why}"
        ))?;
        Ok(own)
    }

    /// Its provider's server is asked only about a model that we do not know.
    async fn is_offered(&self, wanted: &ModelSelection) -> bool {
        let has_it = |models: &[ModelInfo]| models.iter().any(|it| it.id == wanted.model);
        let providers = self.llm.providers().await.unwrap_or_default();
        providers.iter().any(|it| it.name == wanted.provider && has_it(&it.models))
            || self.llm.discover(wanted.provider.clone()).await.is_ok_and(|models| has_it(&models))
    }

    /// A model or a project's file must not send the user's work to a provider that they did not choose.
    async fn model(&self, parent: &Session, named: Option<String>) -> Result<ModelSelection> {
        let own = match parent.read(|state| state.settings.model.clone()) {
            Some(own) => own,
            None => self.agents.default_model().await?,
        };
        let Some(named) = named else { return Ok(own) };
        let whole = if named.contains('/') { named } else { format!("{}/{named}", own.provider) };
        let model: ModelSelection = whole.parse().map_err(|error: String| anyhow!(error))?;
        anyhow::ensure!(
            model.provider == own.provider || self.config.providers.contains(&model.provider),
            "a subagent may not use {model}: it is not a model of {}. The user can allow its \
             provider under \"providers\" in the subagents row",
            own.provider
        );
        self.llm.resolve(model.clone()).await.map_err(|failure| anyhow!(failure.message))?;
        Ok(model)
    }
}
