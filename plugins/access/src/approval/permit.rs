//! One request for a wider permission, from the call to the recorded decision.

use std::{path::PathBuf, sync::Arc};

use dsh_actors::{
    Session, new_id,
    seams::{Consultation, Host, Policy, Response, Verdict},
    tool::{Escalation, Invocation, ToolError},
};
use dsh_events::*;

use super::{Gate, rule};

impl Gate {
    pub(super) async fn weigh(
        &self,
        call: Invocation,
        escalation: Escalation,
    ) -> Result<Option<Grant>, ToolError> {
        let (session, wanted) = (&call.session, escalation.wanted);
        let policy = self.sandbox.policy(session.clone(), None).await?;
        if !widens(&escalation, &policy) {
            return Ok(None);
        }
        let (subject, cwd) = self.locate(&call, &escalation, &policy).await?;
        if let Subject::Path(path) = &subject
            && (wanted == Grant::Network || policy.check_write(path).is_ok())
        {
            return Ok(None);
        }
        let remembers = matches!(subject, Subject::Host(_)) || may_remember(&call, wanted, &policy);
        let asked = ApprovalAsked {
            id: new_id().into(),
            tool_name: call.name.clone(),
            call_id: call.call_id.clone(),
            wanted,
            rule: remembers.then(|| rule::offered(&call.name, &subject, &cwd, &policy.workspace)),
            subject,
            cwd,
            reason: escalation.justification.clone(),
        };
        if !began_allowed(session, &asked) {
            self.decide(session, &asked, &policy).await?;
        }
        if self.locate(&call, &escalation, &policy).await? != (asked.subject, asked.cwd) {
            let message = "a link changed after the user was asked, so the answer does not count";
            return Err(ToolError::new("APPROVAL_STALE", message));
        }
        Ok(Some(wanted))
    }

    /// The subject and the folder that the call runs in, with links resolved, so that the user is
    /// asked about what would really be touched.
    async fn locate(
        &self,
        call: &Invocation,
        escalation: &Escalation,
        policy: &Policy,
    ) -> Result<(Subject, PathBuf), ToolError> {
        let anywhere = Arc::new(Policy { mode: SandboxMode::DangerFullAccess, ..policy.clone() });
        let cwd = call.session.read(|state| state.settings.cwd.clone());
        Ok(match &escalation.subject {
            Subject::Path(path) => {
                (Subject::Path(self.fs.stat(anywhere, cwd.join(path)).await?.path), cwd)
            }
            host @ Subject::Host(_) => (host.clone(), cwd),
            command @ Subject::Command(_) => {
                let folder = cwd.join(escalation.folder.as_deref().unwrap_or("."));
                (command.clone(), self.fs.stat(anywhere, folder).await?.path)
            }
        })
    }

    /// Fails unless the decision is yes.
    async fn decide(
        &self,
        session: &Session,
        asked: &ApprovalAsked,
        policy: &Policy,
    ) -> Result<(), ToolError> {
        let earlier = self.recall(session, asked, policy).await?;
        let open = Open::record(session, asked)?;
        if earlier.is_some() {
            return open.close(Decision::AllowedEarlier, earlier);
        }
        let Some(verdict) = self.consult(session, asked).await? else {
            open.close(Decision::Unavailable, None)?;
            return Err(nobody_to_ask(session, asked)?);
        };
        let workspace = address(session, asked, policy);
        let allowance = |rule| Allowance { workspace, grant: asked.wanted, rule };
        match (verdict, asked.rule.clone().map(allowance)) {
            (Verdict::No(instead), _) => {
                open.close(Decision::Rejected, None)?;
                let next = instead
                    .map_or("Do not try another way to the same end.".into(), |text| {
                        format!("They said: {text}")
                    });
                let message = match &asked.subject {
                    Subject::Host(host) => {
                        format!("The user refused a connection to {host}. {next}")
                    }
                    _ => format!("The user refused {}. Nothing was run. {next}", asked.wanted),
                };
                Err(ToolError::new(ToolCode::APPROVAL_REJECTED, message))
            }
            (Verdict::Once, _) | (_, None) => open.close(Decision::AllowedOnce, None),
            (Verdict::ForSession, Some(allowance)) => self.allow_for_tree(open, allowance).await,
            (Verdict::Always, Some(allowance)) => match self.saved.add(&allowance).await {
                Ok(()) => open.close(Decision::AllowedAlways, Some(allowance)),
                Err(error) => {
                    session.notify(format!("{error:#}; it holds for this session only"))?;
                    self.allow_for_tree(open, allowance).await
                }
            },
        }
    }

    async fn allow_for_tree(&self, open: Open<'_>, allowance: Allowance) -> Result<(), ToolError> {
        let root = self.scope.root_of(open.session).await?;
        if root.id() != open.session.id() {
            let copy = Open { session: &root, id: open.id.clone() };
            copy.close(Decision::AllowedForSession, Some(allowance.clone()))?;
        }
        open.close(Decision::AllowedForSession, Some(allowance))
    }

    /// The allowance that covers this request, if one does.
    async fn recall(
        &self,
        session: &Session,
        asked: &ApprovalAsked,
        policy: &Policy,
    ) -> Result<Option<Allowance>, ToolError> {
        if asked.rule.is_none() {
            return Ok(None);
        }
        let (saved, problem) = self.saved.load().await;
        problem.map(|problem| session.notify(problem)).transpose()?;
        let given =
            self.scope.root_of(session).await?.read(|state| state.approvals.for_session.clone());
        let address = address(session, asked, policy);
        // A host that the session was given holds wherever it works.
        let is_host = matches!(asked.subject, Subject::Host(_));
        let given = given.into_iter().filter(|it| is_host || it.workspace == address);
        let mut here = given.chain(saved.into_iter().filter(|it| it.workspace == address));
        let workspace = &policy.workspace;
        let unaddressed = |it: &Allowance| Allowance { workspace: workspace.clone(), ..it.clone() };
        Ok(here.find(|it| rule::covers(&unaddressed(it), asked, workspace)))
    }

    async fn consult(
        &self,
        session: &Session,
        asked: &ApprovalAsked,
    ) -> Result<Option<Verdict>, ToolError> {
        session.sync().await?;
        match self.scope.consult(session, Consultation::Approval(asked.clone().into())).await {
            Some(Response::Verdict(verdict)) => Ok(Some(verdict)),
            _ => Ok(None),
        }
    }
}

/// Names the workspace that an allowance is for. No allowance holds in a folder of the same name on
/// another machine, and one for a host also holds in the workspace's copies.
fn address(session: &Session, asked: &ApprovalAsked, policy: &Policy) -> PathBuf {
    session.read(|state| {
        let original = state.family.descriptor.originals.first();
        let original = original.filter(|_| matches!(asked.subject, Subject::Host(_)));
        state.settings.address(original.unwrap_or(&policy.workspace))
    })
}

fn host_of(subject: &Subject) -> Option<Host> {
    match subject {
        Subject::Host(host) => host.parse().ok(),
        Subject::Command(_) | Subject::Path(_) => None,
    }
}

fn widens(escalation: &Escalation, policy: &Policy) -> bool {
    // An open network does not lend the user's keys.
    let is_agent = host_of(&escalation.subject).is_some_and(|it| it.is_ssh_agent());
    match escalation.wanted {
        _ if policy.mode == SandboxMode::DangerFullAccess => false,
        Grant::Network => !policy.network || is_agent,
        Grant::WorkspaceWrite => policy.mode == SandboxMode::ReadOnly,
        Grant::DangerFullAccess => true,
    }
}

/// Whether an allowance may be given, and whether an earlier one counts. None does in plan mode,
/// nor does one from a wider mode in read-only mode. A yes to reading must not cover writing.
fn may_remember(call: &Invocation, wanted: Grant, policy: &Policy) -> bool {
    !call.session.read(|state| state.settings.planning)
        && (policy.mode != SandboxMode::ReadOnly || wanted == Grant::WorkspaceWrite)
        && call.effects != Effects::ReadOnly
}

/// A write that a crash cut short has to be finished, whether or not anyone is there to ask again.
fn began_allowed(session: &Session, asked: &ApprovalAsked) -> bool {
    session.read(|state| {
        state.position.call(&asked.call_id).is_some_and(|open| open.started.is_some())
            && (state.approvals.allowed.iter())
                .any(|allowed| allowed.call_id == asked.call_id && allowed.subject == asked.subject)
    })
}

/// Tells the user which flag would have allowed it, and gives the error for the model.
fn nobody_to_ask(session: &Session, asked: &ApprovalAsked) -> Result<ToolError, ToolError> {
    if let Some(host) = host_of(&asked.subject) {
        let tool = &asked.tool_name;
        session.notify(format!(
            "refused, as there is nobody to ask: {tool} wanted to reach {host}; to allow it, run with --allow-host {host}"
        ))?;
        return Ok(ToolError::new(ToolCode::APPROVAL_UNAVAILABLE, host.unasked()));
    }
    let flag = match asked.wanted {
        Grant::Network => "--allow-network",
        Grant::WorkspaceWrite => "--permission workspace-write",
        Grant::DangerFullAccess => "--permission danger-full-access",
    };
    let ApprovalAsked { tool_name: tool, wanted, subject, .. } = asked;
    let or_else = match asked.rule {
        Some(Rule::Tool(_)) => ", or set \"autoApprove\" for its server",
        _ => "",
    };
    session.notify(format!(
        "refused, as there is nobody to ask: {tool} ({subject}) wanted {wanted}; to allow it, run with {flag}{or_else}"
    ))?;
    let message = format!(
        "This needs the user's approval and there is nobody to ask, so nothing was run. Do not ask \
         again. Do what you can without it, and tell the user that {flag} would allow it."
    );
    Ok(ToolError::new(ToolCode::APPROVAL_UNAVAILABLE, message))
}

/// A request that is in the journal. Dropped undecided, it is recorded as cancelled.
struct Open<'a> {
    session: &'a Session,
    id: Option<ApprovalId>,
}

impl<'a> Open<'a> {
    fn record(session: &'a Session, asked: &ApprovalAsked) -> Result<Self, ToolError> {
        session.append(Event::ApprovalAsked(asked.clone()))?;
        Ok(Self { session, id: Some(asked.id.clone()) })
    }

    fn close(mut self, outcome: Decision, allowance: Option<Allowance>) -> Result<(), ToolError> {
        self.append(outcome, allowance)
    }

    fn append(&mut self, outcome: Decision, allowance: Option<Allowance>) -> Result<(), ToolError> {
        if let Some(id) = self.id.take() {
            let decided = ApprovalDecided { id, outcome, allowance };
            self.session.append(Event::ApprovalDecided(decided))?;
        }
        Ok(())
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        // A durable run's request outlasts the process. If the call is cancelled, its result closes it.
        if !self.session.read(|state| state.settings.durable) {
            self.append(Decision::Cancelled, None).ok();
        }
    }
}
