//! The Agent Client Protocol, version 1: one prompt in a new session.
//!
//! The messages are those of `agent-client-protocol`. They travel over our [`Wire`], for its bounds.

use agent_client_protocol::{
    schema::ProtocolVersion,
    v1::schema::{
        self as acp, AGENT_METHOD_NAMES as AGENT, CLIENT_METHOD_NAMES as CLIENT,
        PermissionOptionKind, RequestPermissionOutcome, SessionUpdate, ToolCallStatus, ToolKind,
    },
};
use anyhow::{Context, Result, ensure};
use dsh_events::{SandboxMode, Usage};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Task, count, list, prose, text};
use crate::{
    recorder::Recorder,
    wire::{Listener, Wire},
};

const VERSION: ProtocolVersion = ProtocolVersion::V1;

pub async fn converse(task: &Task, wire: &mut Wire, recorder: &mut Recorder) -> Result<String> {
    let client = &mut Client { recorder, mode: task.mode, latest: None };
    let dsh = acp::Implementation::new("dsh", env!("CARGO_PKG_VERSION"));
    let mut hello = json!(acp::InitializeRequest::new(VERSION).client_info(dsh));
    // It is offered no files and no terminal of ours, so all that it does is in its own sandbox.
    hello["clientCapabilities"] = json!({});
    let greeting = wire.call(AGENT.initialize, hello, client).await?;
    let greeting: acp::InitializeResponse =
        read(&greeting).context("it named no version of ACP")?;
    let version = greeting.protocol_version;
    ensure!(version == VERSION, "it speaks version {version} of ACP, and dsh speaks {VERSION}");

    let place = acp::NewSessionRequest::new(task.cwd.to_string_lossy().into_owned());
    let session = wire.call(AGENT.session_new, json!(place), client).await?;
    let session: acp::NewSessionResponse = read(&session).context("it gave its session no id")?;

    let prompt = acp::PromptRequest::new(session.session_id, vec![task.prompt.clone().into()]);
    let ended = wire.call(AGENT.session_prompt, json!(prompt), client).await?;
    recorder.used = Usage { cost: recorder.used.cost, ..tokens(&ended["usage"]) };
    ensure!(
        read(&ended["stopReason"]) == Some(acp::StopReason::EndTurn),
        "it stopped short ({}). {}",
        text(&ended["stopReason"]),
        recorder.said()
    );
    Ok(recorder.said().into())
}

/// The protocol grows new kinds of messages, so one that does not fit its type is passed over.
fn read<T: DeserializeOwned>(message: &Value) -> Option<T> {
    T::deserialize(message).ok()
}

/// Agents report this already, but it is not yet among the protocol's stable types.
fn tokens(usage: &Value) -> Usage {
    Usage {
        input_tokens: count(&usage["inputTokens"]),
        output_tokens: count(&usage["outputTokens"]),
        cache_read_tokens: count(&usage["cachedReadTokens"]),
        cache_write_tokens: count(&usage["cachedWriteTokens"]),
        reasoning_tokens: count(&usage["thoughtTokens"]),
        cost: None,
    }
}

struct Client<'a> {
    recorder: &'a mut Recorder,
    mode: SandboxMode,
    /// An update holds only what has changed, so this is what is known of the latest call.
    latest: Option<acp::ToolCall>,
}

/// An [`acp::PermissionOption`] without its label, which nobody reads here and an agent may omit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Choice {
    option_id: acp::PermissionOptionId,
    kind: PermissionOptionKind,
}

impl Listener for Client<'_> {
    fn hear(&mut self, method: &str, params: &Value) -> Result<Option<Value>> {
        if method == CLIENT.session_request_permission {
            let outcome = self.decide(params).map_or(RequestPermissionOutcome::Cancelled, |id| {
                RequestPermissionOutcome::Selected(acp::SelectedPermissionOutcome::new(id))
            });
            return Ok(Some(json!(acp::RequestPermissionResponse::new(outcome))));
        }
        if method == CLIENT.session_update
            && let Some(update) = read(&params["update"])
        {
            self.update(update)?;
        }
        Ok(None)
    }
}

impl Client<'_> {
    fn update(&mut self, update: SessionUpdate) -> Result<()> {
        match update {
            SessionUpdate::AgentMessageChunk(it) => self.recorder.say(&prose(&json!(it.content))),
            SessionUpdate::AgentThoughtChunk(it) => self.recorder.think(&prose(&json!(it.content))),
            SessionUpdate::UsageUpdate(acp::UsageUpdate { cost: Some(cost), .. })
                if cost.currency == "USD" =>
            {
                self.recorder.used.cost = Some(cost.amount);
            }
            SessionUpdate::ToolCall(call) => {
                let kind = (call.kind != ToolKind::Other).then(|| json!(call.kind));
                let name = call.name.as_deref().or(kind.as_ref().map(text)).unwrap_or("tool");
                let input = call.raw_input.as_ref().and_then(Value::as_object);
                let mut arguments = input.cloned().unwrap_or_default();
                arguments.entry("description").or_insert(call.title.as_str().into());
                self.recorder.call(&call.tool_call_id.0, name, &arguments.into())?;
                self.latest = Some(call);
                self.record_end()?;
            }
            SessionUpdate::ToolCallUpdate(update) => {
                self.learn(update);
                self.record_end()?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Records the latest call's result, if it has ended.
    fn record_end(&mut self) -> Result<()> {
        let has_ended = |call: &mut acp::ToolCall| {
            matches!(call.status, ToolCallStatus::Completed | ToolCallStatus::Failed)
        };
        let Some(call) = self.latest.take_if(has_ended) else { return Ok(()) };
        let output = match (prose(&json!(call.content)), call.raw_output.unwrap_or_default()) {
            (shown, raw) if shown.is_empty() && raw.is_object() => raw.to_string(),
            (shown, raw) if shown.is_empty() => prose(&raw),
            (shown, _) => shown,
        };
        self.recorder.result(&call.tool_call_id.0, &output, call.status == ToolCallStatus::Failed)
    }

    fn learn(&mut self, update: acp::ToolCallUpdate) -> &acp::ToolCall {
        let known = self.latest.take().filter(|call| call.tool_call_id == update.tool_call_id);
        let mut call = known.unwrap_or_else(|| acp::ToolCall::new(update.tool_call_id, ""));
        call.update(update.fields);
        self.latest.insert(call)
    }

    /// The sandbox is what bounds it. An "always" is never chosen, as the agent would keep it.
    fn decide(&mut self, request: &Value) -> Option<acp::PermissionOptionId> {
        let kind = self.learn(read(&request["toolCall"])?).kind;
        let changes = matches!(kind, ToolKind::Edit | ToolKind::Delete | ToolKind::Move);
        let wanted = match changes && self.mode == SandboxMode::ReadOnly {
            true => PermissionOptionKind::RejectOnce,
            false => PermissionOptionKind::AllowOnce,
        };
        let mut choices = list(&request["options"]).iter().filter_map(read::<Choice>);
        choices.find(|choice| choice.kind == wanted).map(|choice| choice.option_id)
    }
}
