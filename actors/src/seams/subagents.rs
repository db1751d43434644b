//! Subagents: sessions in their parent's tree that each do one task, and outlive a crash.

use dsh_events::*;
use serde_json::Value;

use crate::{
    BoxFuture, Session, seam,
    tool::{Invocation, Outcome, Output, ToolError},
};

seam! {
    /// Runs the children of sessions within their tree's limits.
    ///
    /// Cancelling a session pauses its whole subtree, and dropping a future of this seam stops nothing.
    pub Subagents: SubagentsProvider = "subagents" {
        /// Starts a child, or finds the one that the parent started with this key, which goes on if
        /// it was paused. It returns at once, though the child may have to queue for a slot.
        fn start(parent: Session, assignment: Assignment) -> Result<Member, ToolError>;
        /// Waits until the child is not running, and gives the parent's event that says so. The
        /// parent gives up its slot until its next step.
        fn wait(parent: Session, child: Member) -> Result<(Seq, SubagentSettled), ToolError>;
        /// Steers a running child, or gives a settled one more work, whose result comes as a
        /// message. The message needs an id, by which it counts once.
        fn send(parent: Session, child: Member, message: Message) -> Result<(), ToolError>;
        /// Stops a descendant and all below it. Returns whether it was running.
        fn stop(ancestor: Session, descendant: Member) -> Result<bool, ToolError>;
        /// A session's children, each followed by its own if it is running.
        fn list(parent: Session) -> Result<Vec<Descendant>, ToolError>;
    }
}

seam! {
    /// Kinds of subagent that people have written down.
    pub AgentDefinitions: AgentDefinitionsProvider = "agent-definitions" {
        /// The error names those that there are.
        fn find(session: Session, name: String) -> Result<AgentDefinition, ToolError>;
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentDefinition {
    pub persona: Option<String>,
    pub model: Option<String>,
    pub tools: ToolFilter,
    pub read_only: bool,
    pub isolated: bool,
}

#[derive(Clone, Debug)]
pub struct Descendant {
    pub member: Member,
    pub parent: Member,
    pub label: String,
    pub status: SubagentStatus,
    /// It is running, but waits for a slot.
    pub queued: bool,
}

/// What a child is to do, and as what. Whatever is left out is as the parent's.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    /// Unique within the parent's session, and the same when the work is done again after a crash.
    /// Build it on [`Invocation::key`].
    pub key: String,
    /// A few words that name the task for people.
    pub label: String,
    pub prompt: String,
    pub handover: Handover,
    /// Whether it starts from the parent's conversation.
    pub fork: bool,
    /// The name of an agent definition, which fills in what is not given here.
    pub agent: Option<String>,
    /// `PROVIDER/MODEL`, or a model of the parent's provider.
    pub model: Option<String>,
    pub persona: Option<String>,
    pub tools: ToolFilter,
    /// Whether it may change nothing, whatever its parent may do.
    pub read_only: bool,
    /// The JSON Schema that its answer must fit.
    pub schema: Option<Value>,
    /// Whether it works in its own copy of the workspace, and hands back a diff.
    pub isolated: bool,
    /// The name of the [`Runner`] that does the work in place of the agent loop.
    pub runner: Option<String>,
}

/// An extension point: another kind of child, such as an agent in another program.
pub struct Runner {
    pub name: String,
    /// Does the task that is in the child's next-turn queue, records what happens in the child's
    /// session, and gives the answer. The child's settings hold its workspace and permission.
    ///
    /// The future is dropped to stop it. After a crash or a pause it is called again with the same
    /// session, and must tell from there whether the work had begun.
    pub run: Box<dyn Fn(Session) -> BoxFuture<'static, anyhow::Result<String>> + Send + Sync>,
}

impl Invocation {
    /// Names this call within its session, the same each time that it is run.
    pub fn key(&self) -> String {
        let Step { turn, step } = self.session.read(|state| state.position.at());
        format!("{turn}.{step}.{}", self.call_id)
    }
}

impl Subagents {
    /// The body of a tool that delegates; it sets the assignment's key and handover. Such a tool is
    /// `Effects::Recoverable`, and says that it `DELEGATES`.
    pub async fn delegate(&self, call: &Invocation, task: Assignment, background: bool) -> Outcome {
        let handover =
            if background { Handover::Message } else { Handover::Call(call.call_id.clone()) };
        let task = Assignment { key: call.key(), handover, ..task };
        let child = self.start(call.session.clone(), task).await?;
        if background {
            return Ok(Output::text(format!(
                "Subagent {child} has started. Its result will come as a message, even after you \
                 end your turn, so do not poll for it."
            )));
        }
        let (_, settled) = self.wait(call.session.clone(), child).await?;
        match settled.status {
            SubagentStatus::Completed => Ok(Output::text(report(&settled))),
            _ => Err(ToolError::new("SUBAGENT_FAILED", report(&settled))),
        }
    }
}

/// How a child ended, as its parent's model is told.
pub fn report(settled: &SubagentSettled) -> String {
    let SubagentSettled { member, status, text, changes, .. } = settled;
    let heading = format!("Subagent {member} {status}.");
    let parts = [&heading, text.trim(), changes.as_deref().unwrap_or_default()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
