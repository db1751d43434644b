//! A plugin's tools.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};
use dsh_actors::{
    BoxFuture, Registered, Session,
    hooks::{AgentRequest, RequestInput},
    seams::MCP_PREFIX,
    tool::{Escalation, Invocation, Outcome, Output, ToolBody, ToolEntry, ToolError, ToolSource},
};
use dsh_events::{Block, Card, Effects, Json, Preset, ToolCode, ToolSpec};
use dsh_projections::start_and_end;
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::check_word;
use crate::{
    installed,
    instance::Instance,
    link::{Thrown, parse},
    visit::{Image, Visit},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const MOST_RESULT_BYTES: usize = 50_000;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ToolOffer {
    handler: u32,
    pub name: String,
    description: String,
    parameters: Value,
    #[serde(default)]
    read_only: bool,
    #[serde(default)]
    resumable: bool,
    timeout_ms: Option<NonZeroU32>,
}

impl ToolOffer {
    pub fn check(&self, instance: &Instance) -> Result<()> {
        let name = &self.name;
        check_word("tool", name)?;
        ensure!(!name.starts_with(MCP_PREFIX), "the name {name} is kept for an MCP server's tool");
        ensure!(
            self.parameters["type"] == "object",
            "the parameters of the tool {name} should be a JSON Schema whose type is \"object\""
        );
        let gives_way = |row: &str| match instance.placement.root {
            Some(_) => row == installed::row_id(instance.name()),
            None => Preset::reserves(row) || Preset::reserves(instance.scope.name()),
        };
        let clashes = |entry: &&Registered<ToolEntry>| {
            entry.spec.name == *name && !gives_way(entry.scope.name())
        };
        if let Some(other) = instance.scope.registered::<ToolEntry>().iter().find(clashes) {
            let row = other.scope.name();
            bail!("the row {row} has a tool {name} too; rename this one, or disable that row");
        }
        Ok(())
    }

    pub fn register(self, instance: &Arc<Instance>) -> Result<()> {
        let Self { handler, name, description, parameters, read_only, resumable, timeout_ms } =
            self;
        let timeout = timeout_ms.map(|millis| Duration::from_millis(millis.get().into()));
        let entry = ToolEntry {
            spec: ToolSpec { name, description, parameters: Json::new(&parameters)? },
            effects: match (read_only, resumable) {
                (true, _) => Effects::ReadOnly,
                (_, true) => Effects::Recoverable,
                _ => Effects::Irreversible,
            },
            timeout,
            body: Box::new(Body {
                instance: instance.clone(),
                handler,
                has_timeout: timeout.is_some(),
            }),
        };
        match instance.placement.root {
            None => instance.scope.register(entry),
            Some(_) => offer_to_own_tree(instance, Arc::new(entry)),
        }
        Ok(())
    }
}

fn offer_to_own_tree(instance: &Arc<Instance>, entry: Arc<ToolEntry>) {
    let (own, spec) = (instance.clone(), entry.spec.clone());
    instance.scope.around(AgentRequest, move |input: RequestInput, next| {
        let spec = own.serves(input.session.id()).then(|| spec.clone());
        async move {
            let mut header = next.run(input).await?;
            if let Some(spec) = spec {
                let others = header.tools.iter().filter(|tool| tool.name != spec.name).cloned();
                header.tools = others.chain([spec.clone()]).collect();
            }
            Ok(header)
        }
    });
    let own = instance.clone();
    instance.scope.register(ToolSource(Box::new(move |session, name| {
        (entry.spec.name == name && own.serves(session.id())).then(|| entry.clone())
    })));
}

struct Body {
    instance: Arc<Instance>,
    handler: u32,
    has_timeout: bool,
}

/// What the script's half makes of all that a tool returns.
#[derive(Deserialize)]
struct Returned {
    value: Value,
    images: Vec<Image>,
    card: Option<Box<Card>>,
}

impl Body {
    /// The same tool in the version of this plugin that the caller's tree is trying out.
    fn stand_in(&self, call: &Invocation) -> Option<Arc<ToolEntry>> {
        (!self.instance.serves(call.session.id())).then_some(())?;
        let sources = self.instance.scope.registered::<ToolSource>();
        sources.iter().find_map(|source| (source.0)(&call.session, &call.name))
    }
}

/// Cuts a text so that it cannot fill the model's window. Keys are hidden first, as the cut could halve one.
pub fn result_text(text: &str, session: &Session) -> String {
    let text = session.secrets().redact(text.into());
    start_and_end(&text, MOST_RESULT_BYTES, "\n[… the middle of a long result is left out …]\n")
        .into()
}

impl ToolBody for Body {
    fn inspect(&self, _: &Value) -> Result<Option<Escalation>, ToolError> {
        Ok(None)
    }

    fn call<'a>(&'a self, call: &'a Invocation) -> BoxFuture<'a, Outcome> {
        let mut visit = Visit::new(&self.instance, Some(&call.session));
        visit.call = Some(call.clone());
        visit.occasion = Some(json!(call.call_id));
        visit.is_resumable = call.effects == Effects::Recoverable;
        async move {
            if let Some(trial) = self.stand_in(call) {
                return trial.body.call(call).await;
            }
            let fit = |text: &str| result_text(text, &call.session);
            let arguments = Value::clone(&call.arguments);
            let said = match self.has_timeout {
                true => visit.run(self.handler, arguments).await,
                false => visit.run_within(DEFAULT_TIMEOUT, self.handler, arguments).await,
            };
            let Returned { value, images, mut card } = match said {
                Ok(said) => parse(said)?,
                Err(error) => {
                    let Thrown { message, code } = error.downcast()?;
                    return Err(match code {
                        Some(code) if code == ToolCode::INVALID_ARGUMENTS => {
                            ToolError::invalid_arguments(message)
                        }
                        _ => {
                            let text = message.strip_prefix("Error: ").unwrap_or(&message);
                            ToolError::new(ToolCode::TOOL_FAILED, fit(text))
                        }
                    });
                }
            };
            let text = match value {
                Value::Null => String::new(),
                Value::String(text) => text,
                other => other.to_string(),
            };
            let nothing = if images.is_empty() { "(no output)" } else { "(an image)" };
            let mut output =
                Output::text(if text.is_empty() { nothing.into() } else { fit(&text) });
            for image in &images {
                output.content.push(Block::Image { attachment: visit.attachment(image).await? });
            }
            let parts = card
                .iter_mut()
                .flat_map(|card| [&mut card.title, &mut card.text, &mut card.folded]);
            parts.flatten().for_each(|part| *part = fit(part));
            output.meta.card = card;
            Ok(output)
        }
        .boxed()
    }
}
