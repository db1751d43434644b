//! The chunks of one of the original's answers, with their timing, in our packed form.

use dsh_events::{Chunk, Finish, Packer, StreamItem, Usage};
use serde::Deserialize;
use serde_json::Value;

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The original records no cost, and a made-up one could offset a budget.
pub fn usage(data: &Value) -> Option<Usage> {
    Some(Usage { cost: None, ..Usage::deserialize(&data["usage"]).ok()? })
}

/// Also returns the reason that the stream ended for, if it is one of ours.
pub fn repack(stream: &Value) -> (Vec<StreamItem>, Option<Finish>) {
    let (mut packer, mut finish) = (Packer::default(), None);
    for item in list(stream) {
        let mut time = item["time"].as_i64().or(item["time0"].as_i64()).unwrap_or(0).max(0);
        let chunk = &item["chunk"];
        if chunk["type"] == "finish" {
            finish = Finish::deserialize(&chunk["reason"]["kind"]).ok();
        }
        let whole = match finish.filter(|_| chunk["type"] == "finish") {
            Some(reason) => Some(Chunk::Finish { reason, replay_state: None }),
            None if chunk["type"] == "usage" => {
                usage(chunk).map(|it| Chunk::Usage { usage: it.into() })
            }
            // The starts and ends of blocks have no counterpart, and say nothing new.
            None => Chunk::deserialize(chunk).ok(),
        };
        whole.into_iter().for_each(|chunk| packer.push(time, chunk));

        let index = u32::deserialize(&item["index"]).unwrap_or_default();
        let mut name = item["name"].as_str().map(String::from);
        let gaps = list(&item["dt"]).iter().filter_map(Value::as_i64);
        let texts = list(&item["texts"]).iter().chain(list(&item["args"]));
        for (text, gap) in texts.filter_map(Value::as_str).zip([0].into_iter().chain(gaps)) {
            let text = text.to_owned();
            let chunk = match item["type"].as_str() {
                Some("text-chunks") => Chunk::TextDelta { index, text },
                Some("reasoning-chunks") => Chunk::ReasoningDelta { index, text },
                _ => {
                    let id = name.as_ref().and(item["id"].as_str()).map(Into::into);
                    Chunk::ToolCallDelta { index, id, name: name.take(), arguments_delta: text }
                }
            };
            time = time.saturating_add(gap).max(0);
            packer.push(time, chunk);
        }
    }
    (packer.take(), finish)
}
