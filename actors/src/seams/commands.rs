//! Slash commands: one registry under every front end.

use anyhow::Result;
use dsh_events::{CommandDone, Message};
use futures_util::FutureExt;
use serde::Serialize;
use ts_rs::TS;

use super::Delivery;
use crate::{BoxFuture, Scope, Session, seam};

seam! {
    /// Finds and runs the commands that plugins have registered.
    pub Commands: CommandsProvider = "commands" {
        /// Lists the session's commands, for help and completion.
        fn list(session: Session) -> Result<Vec<CommandInfo>, anyhow::Error>;
        /// Runs what a person typed, if it is a command; if not, the answer is `None` and the caller
        /// sends it to the agent. A message id that has run before gets its first outcome again.
        /// A prompt that the command makes is delivered under that id.
        fn run(session: Session, typed: Message, delivery: Delivery) -> Result<Option<CommandDone>, anyhow::Error>;
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(rename = "Command")]
pub struct CommandInfo {
    /// The command's name, without the slash.
    pub name: String,
    /// What may follow the name, such as `[TASK | off]`.
    pub usage: String,
    pub summary: String,
}

pub struct CommandCall {
    pub session: Session,
    /// All that follows the name, trimmed.
    pub args: String,
}

#[derive(Default)]
pub struct CommandOutput {
    /// What the user is shown.
    pub text: String,
    /// What the agent is sent, as the user's next message.
    pub prompt: Option<String>,
}

impl CommandOutput {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), prompt: None }
    }
}

type Pending<T> = BoxFuture<'static, Result<T>>;

/// An extension point: one command. Add it with [`Scope::register`]. Its error is shown to the user.
pub struct SlashCommand {
    pub info: CommandInfo,
    pub body: Box<dyn Fn(CommandCall) -> Pending<CommandOutput> + Send + Sync>,
}

impl SlashCommand {
    pub fn new<F: Future<Output = Result<CommandOutput>> + Send + 'static>(
        name: &str,
        usage: &str,
        summary: &str,
        body: impl Fn(CommandCall) -> F + Send + Sync + 'static,
    ) -> Self {
        let info = CommandInfo { name: name.into(), usage: usage.into(), summary: summary.into() };
        Self { info, body: Box::new(move |call| body(call).boxed()) }
    }
}

/// An extension point: commands that depend on the session, such as its skills. A registered
/// [`SlashCommand`] of the same name wins.
pub struct CommandSource(pub Box<dyn Fn(Session) -> Pending<Vec<SlashCommand>> + Send + Sync>);

impl Scope {
    /// Offers commands that give way to any of the user's own with the same name, from an earlier row.
    pub fn fallback_commands(&self, make: impl Fn() -> Vec<SlashCommand> + Send + Sync + 'static) {
        self.command_source(move |_| std::future::ready(Ok(make())));
    }

    /// Offers the commands that `find` lists, until this scope unwinds.
    pub fn command_source<F: Future<Output = Result<Vec<SlashCommand>>> + Send + 'static>(
        &self,
        find: impl Fn(Session) -> F + Send + Sync + 'static,
    ) {
        self.register(CommandSource(Box::new(move |session| find(session).boxed())));
    }
}
