//! Keeps a child within its bounds at each step and call: its slot, its parent's permission, its tools.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{
    Next, Session, SessionError,
    hooks::{Admission, AgentRequest, PreExecute, PreStep, StepInput, TurnStopping},
    tool::{Invocation, ToolError},
};
use dsh_events::*;

use crate::nursery::{Driven, Nursery};

/// A model that asks for more subagents in this many steps of a turn, refused each time, is stopped.
const MOST_REFUSED_STEPS: u32 = 3;

const ROLE: &str = "You are a subagent. Do only the task that your parent agent gives you next. \
    It sees nothing but your final message, so put all that it needs there. Your background \
    commands end with that message.";

pub fn hook(nursery: &Arc<Nursery>) {
    let (scope, own) = (&nursery.scope, nursery.clone());
    scope.around(PreStep, move |step, next| own.clone().before_step(step, next));
    let own = nursery.clone();
    scope.around(PreExecute, move |call, next| {
        let checked = own.before_call(&call);
        async move {
            checked?;
            next.run(call).await
        }
    });
    scope.around(AgentRequest, |input, next| async move {
        let filter = input.session.read(|state| state.family.descriptor.tools.clone());
        let mut header = next.run(input).await?;
        if filter != ToolFilter::default() {
            header.tools =
                header.tools.iter().filter(|tool| filter.admits(&tool.name)).cloned().collect();
        }
        Ok(header)
    });
    let own = nursery.clone();
    scope.on(TurnStopping, move |session| {
        own.driven(session.id()).inspect(|driven| driven.slot.release());
        async { Ok(()) }
    });
}

fn is_subagent(session: &Session) -> bool {
    session.read(|state| state.family.descriptor.depth > 0)
}

fn undriven(child: &Session) -> String {
    let root = child.id().split().0;
    format!("session {} is a subagent, and runs only under its parent; resume {root}", child.id())
}

impl Nursery {
    async fn before_step(
        self: Arc<Self>,
        step: StepInput,
        next: Next<PreStep>,
    ) -> Result<Admission> {
        let session = &step.session;
        if session.read(|state| state.family.refused_steps) >= MOST_REFUSED_STEPS {
            let reason = "the model kept asking for subagents past the limit; the subagents row \
                          has maxDepth and maxPerTree";
            return Ok(Admission::Block(reason.into()));
        }
        if is_subagent(session) {
            let Some(driven) = self.driven(session.id()) else {
                return Ok(Admission::Block(undriven(session)));
            };
            driven.slot.take().await;
            self.follow_ancestors(&driven, session)?;
            let brief = session.read(|state| self.brief(&state.family.descriptor));
            session.tell_context("subagent", brief)?;
        }
        next.run(step).await
    }

    fn before_call(&self, call: &Invocation) -> Result<(), ToolError> {
        let child = &call.session;
        if !is_subagent(child) {
            return Ok(());
        }
        let refusal = |message| ToolError::new(ToolCode::DELEGATED_CALLER, message);
        let driven = self.driven(child.id()).ok_or_else(|| refusal(undriven(child)))?;
        self.follow_ancestors(&driven, child)?;
        if call.name == "exit_plan_mode" {
            return Err(refusal(
                "only the root agent can end plan mode. Answer with your plan".into(),
            ));
        }
        // Without this check, what the user once allowed the tree would let a read-only child
        // write, with nobody asked.
        let writes = call.escalation.as_ref().is_some_and(|it| it.wanted != Grant::Network);
        if writes && child.read(|state| state.family.descriptor.read_only) {
            return Err(refusal("you may only read, and cannot ask for more".into()));
        }
        Ok(())
    }

    /// An ancestor that only waits has not looked at its own parent lately, so this starts at the root.
    pub fn follow_ancestors(&self, driven: &Driven, child: &Session) -> Result<(), SessionError> {
        if let Some(above) = self.driven(driven.parent.id()) {
            self.follow_ancestors(&above, &driven.parent)?;
        }
        follow_parent(&driven.parent, child)
    }

    fn brief(&self, made: &SubagentDescriptor) -> String {
        let mut parts = vec![ROLE.to_owned()];
        if made.depth >= self.config.max_depth {
            parts.push("You cannot start subagents of your own.".into());
        }
        if let Some(original) = made.originals.first().filter(|_| made.copy_of.is_some()) {
            parts.push(format!(
                "Your workspace is your own copy of {}; in the sandbox, that path leads to the copy \
                 too. Your parent gets its diff.",
                original.display()
            ));
        }
        parts.extend(made.schema.iter().map(|schema| {
            format!("Your final message must be only JSON that fits this: {}", schema.as_str())
        }));
        parts.extend(made.persona.clone());
        format!("<subagent>\n{}\n</subagent>", parts.join("\n\n"))
    }
}

/// Records in the child whatever of its parent's permission, plan mode, preset and workspace it lacks.
pub fn follow_parent(parent: &Session, child: &Session) -> Result<(), SessionError> {
    let above = parent.read(|state| state.settings.clone());
    let changes = child.read(|state| {
        let (own, made) = (&state.settings, &state.family.descriptor);
        let mode = if made.read_only { Some(SandboxMode::ReadOnly) } else { above.chosen_mode };
        let permission = Permission {
            mode: mode.filter(|_| mode != own.chosen_mode),
            network: above.permission.network.filter(|on| own.permission.network != Some(*on)),
        };
        let has_moved = made.copy_of.is_none() && own.workspace != above.workspace;
        [
            (permission != Permission::default()).then_some(Event::Permission(permission)),
            (own.planning != above.planning)
                .then_some(Event::PlanMode(PlanMode { active: above.planning })),
            (own.preset != above.preset).then_some(Event::Preset(above.preset)),
            (made.copy_of.is_none() && own.machine != above.machine)
                .then_some(Event::Machine(Machine { remote: above.machine })),
            has_moved.then_some(Event::WorkspaceMove(DirectoryChange { cwd: above.workspace })),
        ]
    });
    changes.into_iter().flatten().try_for_each(|change| child.append(change).map(drop))
}
