//! The `plan-mode` row: `/plan`, `exit_plan_mode`, and the guard against getting round read-only.
//!
//! The fold of the settings makes the session read-only, so that holds even without this row.

use std::sync::Arc;

use anyhow::{Result, ensure};
use dsh_actors::{
    NoConfig, Plugin, Scope, Session, SessionError,
    hooks::{PreExecute, StepInput},
    seams::{Approval, CommandCall, CommandOutput, Proposal, SlashCommand},
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Effects, Event, Grant, PlanDeferred, PlanMode, ToolCode};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::telling::{Teller, before_each_request, take_back};

const TOPIC: &str = "plan-mode";
const ON: &str = "Plan mode is on. The user wants a plan before anything changes, so the sandbox \
    is read-only and requests to write are refused. Read and search until you know what to do, and \
    ask about what only the user can decide. Then call exit_plan_mode with the plan: what changes \
    in which files, and how you will check it. A mere question needs no plan: answer it.";
const DELEGATED: &str = "Your work is part of making a plan, so the sandbox is read-only and \
    requests to write are refused. Report what you find; presenting the plan is not your job.";
const OFF: &str = "Plan mode is off. The session's usual permissions apply.";

pub fn plugin() -> Plugin {
    Plugin::new("plan-mode", |_: NoConfig, context| {
        before_each_request(context, Arc::new(Guidance));
        context.around(PreExecute, |call, next| async {
            refuse_writing(&call)?;
            next.run(call).await
        });
        let summary = "Plan first, and change nothing until the plan is approved";
        context.register(SlashCommand::new("plan", "[TASK | approve | off]", summary, command));
        context.tool(ExitPlanMode(context.scope.clone()))
    })
}

fn is_planning(session: &Session) -> bool {
    session.read(|state| state.settings.planning)
}

fn switch(session: &Session, active: bool) -> Result<(), SessionError> {
    if is_planning(session) != active {
        session.append(Event::PlanMode(PlanMode { active }))?;
    }
    Ok(())
}

pub fn check_changes_allowed(session: &Session) -> Result<(), ToolError> {
    if is_planning(session) {
        let why = "nothing may be changed in plan mode. Finish the plan and call exit_plan_mode";
        return Err(ToolError::new("PLAN_MODE", why));
    }
    Ok(())
}

fn refuse_writing(call: &Invocation) -> Result<(), ToolError> {
    let wanted = call.escalation.as_ref().map(|escalation| escalation.wanted);
    let writes = wanted.into_iter().chain(call.granted).any(|grant| grant != Grant::Network);
    if writes { check_changes_allowed(&call.session) } else { Ok(()) }
}

struct Guidance;

impl Teller for Guidance {
    async fn tell(&self, StepInput { session, .. }: &mut StepInput) -> Result<()> {
        if is_planning(session) {
            let text = if session.id().is_root() { ON } else { DELEGATED };
            return Ok(session.tell_context(TOPIC, text.into())?);
        }
        take_back(session, TOPIC, OFF)
    }
}

/// Only the bare words count, so that `/plan off-site backups` is a task.
async fn command(CommandCall { session, args }: CommandCall) -> Result<CommandOutput> {
    let (active, text, prompt) = match args.to_lowercase().as_str() {
        "off" => (false, "Plan mode is off.", None),
        "approve" => {
            // A plan counts whether it came through the tool or as a plain answer.
            let waiting =
                session.read(|state| state.settings.planning && state.position.at().turn > 0);
            ensure!(waiting, "no plan is waiting; ask for one with /plan TASK");
            (false, "", Some("I approve the plan. Carry it out.".into()))
        }
        "" => (true, "Plan mode is on: nothing is changed until you approve a plan.", None),
        _ => (true, "", Some(args)),
    };
    switch(&session, active)?;
    Ok(CommandOutput { text: text.into(), prompt })
}

struct ExitPlanMode(Scope);

/// In plan mode only: present your finished plan for the user's approval, which ends the mode.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Markdown, starting with a # title
    plan: String,
}

impl Tool for ExitPlanMode {
    type Args = Args;
    const NAME: &str = "exit_plan_mode";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, Args { plan }: Args, call: &Invocation) -> Outcome {
        let session = &call.session;
        // The intent is the approval: with it on record, a crash does not lead to asking again.
        if let Some(intent) = &call.earlier_intent {
            return approved(session, intent.parse().ok());
        }
        if !is_planning(session) {
            return Err(ToolError::new("NOT_IN_PLAN_MODE", "plan mode is off; just do the work"));
        }
        if !session.id().is_root() {
            return Err(ToolError::new(
                ToolCode::DELEGATED_CALLER,
                "give the plan as your answer instead",
            ));
        }
        if plan.trim().is_empty() {
            return Err(ToolError::invalid_arguments("the plan is blank"));
        }
        let Some(approval) = self.0.lookup::<Approval>() else { return defer(session, plan) };
        let proposal = Proposal {
            id: "plan",
            header: "Plan",
            question: "Carry out this plan?".into(),
            detail: plan.clone(),
            choices: ["Approve", "Keep planning"],
        };
        let (agrees, feedback) = match approval.propose(call, proposal).await {
            Err(error) if error.code == ToolCode::NOBODY_TO_ASK => return defer(session, plan),
            answer => answer?,
        };
        if !agrees {
            let next = feedback.map_or("Ask what they would change.".into(), |feedback| {
                format!("Revise it and present it again. They say: {feedback}")
            });
            let why = format!("the user did not approve the plan; plan mode stays on. {next}");
            return Err(ToolError::new("PLAN_REJECTED", why));
        }
        call.record_intent(&feedback).await?;
        approved(session, feedback)
    }
}

fn approved(session: &Session, remark: Option<String>) -> Outcome {
    switch(session, false)?;
    let remark = remark.map(|remark| format!(" They add: {remark}")).unwrap_or_default();
    Ok(Output::text(format!("The user approved the plan. Carry it out.{remark}")))
}

fn defer(session: &Session, plan: String) -> Outcome {
    session.append(Event::PlanDeferred(PlanDeferred { plan }))?;
    session.notify(format!(
        "Nobody is here to review the plan, so nothing was changed. To carry it out: \
         dsh resume {} \"/plan approve\"",
        session.id()
    ))?;
    Ok(Output::text(
        "Nobody can review the plan now. The user will be shown it in full, and plan mode stays \
         on. End your turn in one sentence, without repeating the plan.",
    ))
}
