//! What a plugin writes to a session's journal, and reads from it.

use anyhow::{Result, ensure};
use dsh_events::{Event, Json, Message, PluginEvent, Seq};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Visit, show_image};
use crate::instance::Instance;

pub const MOST_EVENT_BYTES: usize = 1 << 20;
/// How many events one request looks at.
const PAGE: u64 = 2048;
/// They hold nothing that anybody said.
const FRAMING: [&str; 4] = ["turn/start", "turn/end", "step/start", "step/end"];

#[derive(Deserialize)]
pub struct Wanted {
    from: Seq,
    types: Vec<String>,
}

impl Instance {
    /// The full names of these kinds of event, if it may see them. One with no slash is its own.
    pub fn event_kinds(&self, types: &[String]) -> Result<Vec<String>> {
        let own = format!("{}/", self.name());
        let full = |kind: &String| {
            let kind = if kind.contains('/') { kind.clone() } else { format!("{own}{kind}") };
            if !kind.starts_with(&own) && !FRAMING.contains(&&*kind) {
                self.require_conversation(&format!("the event {kind}"))?;
            }
            Ok(kind)
        };
        types.iter().map(full).collect()
    }
}

pub fn show_message(message: &Message) -> Value {
    let calls: Vec<_> = message.calls().collect();
    json!({
        "role": message.role,
        "source": json!(message.source)["kind"],
        "text": message.text(),
        "images": message.images().map(show_image).collect::<Value>(),
        "calls": calls,
        "callId": message.tool_call_id,
        "isError": message.is_error,
    })
}

impl Visit {
    pub(super) async fn emit(&self, kind: &str, data: Value) -> Result<()> {
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
        ensure!(
            (1..=64).contains(&kind.len()) && kind.chars().all(is_plain),
            "the event's type {kind:?} should be up to 64 letters, digits and hyphens"
        );
        self.record(format!("{}/{kind}", self.instance.name()), data).await
    }

    pub(super) async fn record(&self, kind: String, data: Value) -> Result<()> {
        let (session, data) = (self.session()?, Json::new(&data)?);
        ensure!(data.as_str().len() <= MOST_EVENT_BYTES, "an event may hold 1 MB at most");
        session.append(Event::Plugin(PluginEvent { kind, data }))?;
        Ok(session.sync().await?)
    }

    pub(super) async fn events(&self, Wanted { from, types }: Wanted) -> Result<Value> {
        let (session, kinds) = (self.session()?, self.instance.event_kinds(&types)?);
        let end = session.next_seq();
        let next = end.min(from.saturating_add(PAGE));
        let mut events = session.events(from.min(next)..next).await?;
        events.retain(|event| kinds.iter().any(|kind| kind == event.event.kind()));
        Ok(json!({"events": events, "next": next, "more": next < end}))
    }

    pub(super) fn messages(&self) -> Result<Value> {
        self.instance.require_conversation("messages()")?;
        let history = match &self.history {
            Some(history) => history.clone(),
            None => self.session()?.read(|state| state.history.clone()),
        };
        Ok(history.iter().map(|entry| show_message(&entry.message)).collect())
    }
}
