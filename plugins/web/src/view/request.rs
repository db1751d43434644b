//! What the model was sent in one step, and where each part came from.

use anyhow::Result;
use dsh_actors::seams::{SentRequest, StoredSession};
use dsh_events::{ContextKind, ContextStatus, Event, Json, RequestConfig, Seq, Source};
use dsh_projections::{ContextLedger, Projection};
use serde::Serialize;
use ts_rs::TS;

use super::{inspection::step_around, reading::each_of};

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct RequestView {
    /// The event that recorded it.
    seq: Seq,
    model: String,
    #[ts(type = "unknown")]
    config: RequestConfig,
    system: String,
    tools: Vec<ToolView>,
    /// The messages in it that nobody typed.
    context: Vec<InjectedContext>,
    /// Each instruction file, skill, agent, memory and reference that had been loaded or skipped by then.
    files: Vec<ContextFileView>,
    messages: usize,
    /// The prompt's tokens as the provider counted them, or else an estimate.
    tokens: u64,
    is_estimate: bool,
    /// The very bytes that the provider got.
    body: Option<String>,
    body_error: Option<String>,
}

#[derive(Serialize, TS)]
struct ToolView {
    name: String,
    description: String,
    #[ts(type = "unknown")]
    parameters: Json,
}

#[derive(Serialize, TS)]
struct InjectedContext {
    seq: Seq,
    /// A topic, or a plugin's name.
    source: String,
    text: String,
}

#[derive(Serialize, TS)]
struct ContextFileView {
    kind: ContextKind,
    path: String,
    status: ContextStatus,
    reason: Option<String>,
}

pub fn request(session: &dyn StoredSession, event: Seq) -> Result<RequestView> {
    anyhow::ensure!(event < session.end()?, "session {} has no event {event}", session.id());
    let SentRequest { seq, request, body } = session.request(event)?;
    let header = request.preamble.header();
    let tools = header.tools.iter().cloned().map(|tool| ToolView {
        name: tool.name,
        description: tool.description,
        parameters: tool.parameters,
    });
    let context = request.history.iter().filter_map(|entry| match &entry.message.source {
        Source::Context { topic: source } | Source::Plugin { plugin: source } => {
            Some(InjectedContext {
                seq: entry.seq,
                source: source.clone(),
                text: entry.message.text(),
            })
        }
        _ => None,
    });
    let counted = counted_tokens(session, seq)?;
    Ok(RequestView {
        seq,
        model: format!("{}/{}", header.config.provider, header.config.model),
        config: header.config.clone(),
        system: request.preamble.system().to_string(),
        tools: tools.collect(),
        context: context.collect(),
        files: files(session, seq)?,
        messages: request.history.len(),
        tokens: counted.unwrap_or_else(|| request.tokens()),
        is_estimate: counted.is_none(),
        body_error: body.as_ref().err().map(|error| format!("{error:#}")),
        body: body.ok(),
    })
}

/// The size of the prompt of the request at `seq`, if it was answered and the answer says.
fn counted_tokens(session: &dyn StoredSession, seq: Seq) -> Result<Option<u64>> {
    let mut later = step_around(session, seq)?.into_iter().filter(|it| it.seq > seq);
    let usage = later.find_map(|it| match it.event {
        Event::AssistantMessage(answer) => Some(answer.usage),
        Event::LlmRequest(_) => Some(None),
        _ => None,
    });
    Ok(usage.flatten().map(|usage| usage.prompt_tokens()).filter(|tokens| *tokens > 0))
}

fn files(session: &dyn StoredSession, before: Seq) -> Result<Vec<ContextFileView>> {
    use ContextKind::*;
    let mut ledger = ContextLedger::default();
    each_of(session, Seq::FIRST..before, &|kind| kind == "context/files", |event| {
        ledger.apply(&event)
    })?;
    let files = [Instructions, Skill, Agent, Memory, Reference].into_iter().flat_map(|kind| {
        ledger.files(kind).cloned().map(move |file| ContextFileView {
            kind,
            path: file.path,
            status: file.status,
            reason: file.reason,
        })
    });
    Ok(files.collect())
}
