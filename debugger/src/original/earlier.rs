//! The logs of the original's 0.1 releases, versions 0 to 3, reworded as those of version 4.

use anyhow::Result;
use dsh_events::{Json, Seq};
use serde_json::{Value, json};

use super::log::Line;

/// Turns one log's events into those that version 4 would have. Each keeps its number.
pub struct Upgrade {
    /// Up to version 1 the header says where a fork was cut, and its marker does not.
    seed_length: Option<Seq>,
    /// Up to version 1 each chunk is an event. These belong to the answer that is to come.
    stream: Vec<Value>,
}

/// How many events a line stands for, since a packed row holds several chunks.
pub fn events_in(line: &Line) -> Result<u64> {
    if !line.kind.ends_with("-chunks") {
        return Ok(1);
    }
    let row: Value = line.data.parse()?;
    Ok(row["dt"].as_array().map_or(0, Vec::len) as u64 + 1)
}

impl Upgrade {
    pub fn new(seed_length: Option<Seq>) -> Self {
        Self { seed_length, stream: Vec::new() }
    }

    pub fn take(&mut self, mut line: Line, into: &mut Vec<Line>) -> Result<()> {
        let mut data: Value = line.data.parse()?;
        let Some(fields) = data.as_object_mut() else {
            into.push(line);
            return Ok(());
        };
        match line.kind.as_str() {
            "assistant/chunk" => {
                self.stream.push(json!({"time": line.time, "chunk": fields.get("chunk")}));
                return Ok(());
            }
            "text-chunks" | "reasoning-chunks" | "tool-call-chunks" => {
                fields.insert("type".into(), line.kind.as_str().into());
                fields.insert("time0".into(), line.time.into());
                self.stream.push(data);
                return Ok(());
            }
            "assistant/message" if !self.stream.is_empty() => {
                fields.insert("stream".into(), std::mem::take(&mut self.stream).into());
            }
            "llm/retry" | "step/end" if !self.stream.is_empty() => {
                let data = Json::new(&json!({"stream": std::mem::take(&mut self.stream)}))?;
                let (kind, Line { seq, time, .. }) = ("assistant/attempt".into(), &line);
                into.push(Line { kind, seq: *seq, time: *time, data, surface_op: None });
            }
            "session/end-seed" if Some(line.seq) == self.seed_length => {
                fields.insert("inherited".into(), true.into());
            }
            "steering/message" => line.kind = "user/message".into(),
            _ => {}
        }
        match data.get_mut("message") {
            Some(message) => reword(message),
            None => reword(&mut data),
        }
        if let Some(Value::Object(op)) = &mut line.surface_op {
            for (old, new) in [("start", "startSeq"), ("end", "endSeq")] {
                op.shift_remove(old).and_then(|seq| op.insert(new.into(), seq));
            }
        }
        into.push(Line { data: Json::new(&data)?, ..line });
        Ok(())
    }
}

/// Rewords a message as version 4 has it, and leaves any other value alone.
fn reword(message: &mut Value) {
    if message["role"] == "system" {
        message["source"] = json!({"kind": "system-prompt"});
    } else if message["source"]["plugin"] == "compact" {
        message["source"] = json!({"kind": "compact-checkpoint"});
    } else if message["content"][0]["type"] == "tool-result" {
        let result = message["content"][0].take();
        message["role"] = "tool".into();
        for key in ["toolCallId", "content", "isError"] {
            message[key] = result[key].clone();
        }
    }
}
