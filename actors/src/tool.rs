//! What a tool is: typed arguments, a declaration of its effects, and one function.
//!
//! Parsing, approval, journaling, timeouts and redaction are the pipeline's work.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
pub use dsh_events::Subject;
use dsh_events::*;
use futures_util::{FutureExt, future::BoxFuture};
use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Scope, Session, SessionError, Stopped};

pub trait Tool: Send + Sync + 'static {
    /// Its doc comment is the tool's description, and its fields' doc comments are theirs.
    type Args: DeserializeOwned + JsonSchema + Send;
    const NAME: &str;
    const EFFECTS: Effects;
    /// Whether it only waits for a subagent. Such calls overlap, however many there are.
    const DELEGATES: bool = false;
    /// What a call is told while the tool is kept from the model, in place of "there is no tool".
    const WITHHELD: Option<&str> = None;
    /// The tools through which it does its work. If it names any, it is offered only to a model
    /// whose settings ask for it, and then in their place.
    const REPLACES: &[&str] = &[];

    /// The future is dropped on a cancel or a timeout, so dropping it must stop its work.
    fn run(&self, args: Self::Args, call: &Invocation) -> impl Future<Output = Outcome> + Send;

    /// After this long the call fails with `TOOL_TIMEOUT`.
    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// The wider permission that this call asks for.
    fn escalation(&self, _args: &Self::Args) -> Option<Escalation> {
        None
    }
}

/// One call on its way through the pipeline.
#[derive(Clone)]
pub struct Invocation {
    pub session: Session,
    pub call_id: CallId,
    pub name: String,
    pub arguments: Arc<Value>,
    pub effects: Effects,
    pub escalation: Option<Escalation>,
    /// What a `tools/pre-execute` hook allowed for this call alone.
    pub granted: Option<Grant>,
    /// What this call recorded with [`Self::record_intent`] before a crash.
    pub earlier_intent: Option<Json>,
}

impl Invocation {
    /// Makes durable what a [`Effects::Recoverable`] call is about to do.
    pub async fn record_intent(&self, intent: &(impl Serialize + Sync)) -> Result<(), ToolError> {
        let intent =
            Json::new(intent).map_err(|error| ToolError::new(ToolCode::INTERNAL, error))?;
        self.session
            .append(Event::ToolIntent(ToolIntent { call_id: self.call_id.clone(), intent }))?;
        Ok(self.session.sync().await?)
    }
}

/// Flatten these into the arguments of a tool that can ask for a wider permission.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct EscalationArgs {
    /// If it needs more than the sandbox allows: asks the user
    pub sandbox_permissions: Option<Grant>,
    /// Why, for the user
    pub justification: Option<String>,
}

impl EscalationArgs {
    pub fn over(&self, subject: Subject) -> Option<Escalation> {
        Some(Escalation {
            wanted: self.sandbox_permissions?,
            justification: self.justification.clone(),
            subject,
            folder: None,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Escalation {
    pub wanted: Grant,
    pub justification: Option<String>,
    pub subject: Subject,
    /// Where a command would run, if not in the session's current directory.
    pub folder: Option<String>,
}

pub type Outcome = Result<Output, ToolError>;

#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Text and images, for the model.
    pub content: Vec<Block>,
    pub meta: ToolMeta,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Block::text(text)], meta: ToolMeta::default() }
    }
}

/// A failure that the model is told about, and can act on.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ToolError {
    pub code: ToolCode,
    pub message: String,
}

impl ToolError {
    pub fn new(code: impl Into<ToolCode>, message: impl ToString) -> Self {
        Self { code: code.into(), message: message.to_string() }
    }

    pub fn invalid_arguments(message: impl ToString) -> Self {
        Self::new(ToolCode::INVALID_ARGUMENTS, message)
    }
}

impl From<Stopped> for ToolError {
    fn from(stopped: Stopped) -> Self {
        Self::new(
            ToolCode::PLUGIN_STOPPED,
            format!(
                "{stopped}. The call may have had some or all of its effect; check before you repeat it."
            ),
        )
    }
}

impl From<SessionError> for ToolError {
    fn from(error: SessionError) -> Self {
        Self::new("JOURNAL_FAILED", error)
    }
}

impl From<anyhow::Error> for ToolError {
    fn from(error: anyhow::Error) -> Self {
        let error =
            error.downcast::<Self>().or_else(|error| error.downcast::<Stopped>().map(Self::from));
        error.unwrap_or_else(|error| Self::new(ToolCode::TOOL_FAILED, format!("{error:#}")))
    }
}

/// An extension point: a tool with its types erased. [`Scope::tool`] makes one from a [`Tool`].
pub struct ToolEntry {
    pub spec: ToolSpec,
    pub effects: Effects,
    pub timeout: Option<Duration>,
    pub body: Box<dyn ToolBody>,
}

/// An extension point: finds by name a tool that depends on the session, such as a server's.
/// Its plugin offers it to the model, in `agent/request`.
pub struct ToolSource(pub Box<Find>);

type Find = dyn Fn(&Session, &str) -> Option<Arc<ToolEntry>> + Send + Sync;

pub trait ToolBody: Send + Sync {
    /// Checks the arguments, and says what wider permission they ask for.
    fn inspect(&self, arguments: &Value) -> Result<Option<Escalation>, ToolError>;

    fn call<'a>(&'a self, call: &'a Invocation) -> BoxFuture<'a, Outcome>;

    /// Whether its schema is derived from its arguments' type, and so says all that it takes.
    fn is_typed(&self) -> bool {
        false
    }

    /// Whether offering this tool also offers that one, which the request does not list.
    fn stands_for(&self, _session: &Session, _tool: &str) -> bool {
        false
    }

    /// The tool and the arguments that this call stands for. Hooks and guards see only those.
    fn forward(&self, _arguments: &Value) -> Option<(String, Value)> {
        None
    }

    /// See [`Tool::REPLACES`].
    fn replaces(&self) -> &'static [&'static str] {
        &[]
    }

    /// See [`Tool::DELEGATES`].
    fn delegates(&self) -> bool {
        false
    }

    /// See [`Tool::WITHHELD`].
    fn withheld(&self) -> Option<&'static str> {
        None
    }
}

impl<T: Tool> ToolBody for T {
    fn inspect(&self, arguments: &Value) -> Result<Option<Escalation>, ToolError> {
        Ok(self.escalation(&parse::<T>(arguments)?))
    }

    fn call<'a>(&'a self, call: &'a Invocation) -> BoxFuture<'a, Outcome> {
        async { self.run(parse::<T>(&call.arguments)?, call).await }.boxed()
    }

    fn is_typed(&self) -> bool {
        true
    }

    fn stands_for(&self, _: &Session, tool: &str) -> bool {
        T::REPLACES.contains(&tool)
    }

    fn replaces(&self) -> &'static [&'static str] {
        T::REPLACES
    }

    fn delegates(&self) -> bool {
        T::DELEGATES
    }

    fn withheld(&self) -> Option<&'static str> {
        T::WITHHELD
    }
}

fn parse<T: Tool>(arguments: &Value) -> Result<T::Args, ToolError> {
    serde_path_to_error::deserialize(arguments).map_err(|error| unfit(T::NAME, error))
}

fn unfit(tool: &str, error: serde_path_to_error::Error<serde_json::Error>) -> ToolError {
    ToolError::invalid_arguments(format!("invalid arguments for {tool}: {error}"))
}

impl Scope {
    /// Puts in the model's own tools. One is left out unless all that it replaces are on offer, so
    /// it never gets round a preset.
    pub fn with_models_tools(&self, mut header: RequestHeader) -> Result<RequestHeader> {
        for name in &header.config.tools {
            let entries = self.registered::<ToolEntry>();
            let mut own = entries.iter().filter(|entry| !entry.body.replaces().is_empty());
            let Some(entry) = own.clone().find(|entry| entry.spec.name == *name) else {
                anyhow::ensure!(
                    own.next().is_none(),
                    "the model's setting \"tools\" names {name:?}, which replaces no tool"
                );
                continue;
            };
            let goes = |tool: &ToolSpec| entry.body.replaces().contains(&tool.name.as_str());
            if header.tools.iter().filter(|tool| goes(tool)).count() == entry.body.replaces().len()
            {
                let mut replacement = Some(entry.spec.clone());
                let swap =
                    |it: &ToolSpec| if goes(it) { replacement.take() } else { Some(it.clone()) };
                header.tools = header.tools.iter().filter_map(swap).collect();
            }
        }
        Ok(header)
    }

    /// Offers a tool to the model until this scope unwinds.
    pub fn tool<T: Tool>(&self, tool: T) -> Result<()> {
        let schema = schema_generator().into_root_schema_for::<T::Args>();
        self.erased_tool(T::NAME, schema, T::EFFECTS, tool.timeout(), Box::new(tool))
    }

    fn erased_tool(
        &self,
        name: &str,
        mut schema: Schema,
        effects: Effects,
        timeout: Option<Duration>,
        body: Box<dyn ToolBody>,
    ) -> Result<()> {
        let description = schema
            .remove("description")
            .and_then(|text| text.as_str().map(String::from))
            .unwrap_or_default();
        schema
            .ensure_object()
            .entry("properties")
            .or_insert_with(|| Value::Object(Default::default()));
        let spec = ToolSpec { name: name.into(), description, parameters: Json::new(&schema)? };
        self.register(ToolEntry { spec, effects, timeout, body });
        Ok(())
    }
}

fn schema_generator() -> SchemaGenerator {
    SchemaSettings::draft07()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
        .with_transform(RecursiveTransform(trim))
        .into_generator()
}

/// Takes out what only costs tokens, or what some providers refuse.
fn trim(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, value| {
        !(matches!(key.as_str(), "title" | "format" | "default") || key == "minimum" && *value == 0)
    });
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(kind) = schema.get_mut("type")
        && let Some([only, null]) = kind.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *kind = only.clone();
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}
