//! The original's list of what the model sees, in which a later event may replace a stretch.

use anyhow::{Context, Result};
use dsh_events::Seq;
use serde_json::Value;

/// Each of the original's events on it, with the event of ours that brought the same message.
/// There is none for what is not in our history, such as the system prompt.
#[derive(Default)]
pub struct Surface(Vec<(Seq, Option<Seq>)>);

/// Our events for the stretch that is replaced, and for all before it.
pub struct Stretch {
    place: usize,
    pub before: Vec<Seq>,
    pub within: Vec<Seq>,
}

impl Surface {
    /// Takes out the stretch that `op` names, which for an append is empty.
    pub fn take(&mut self, op: &Value) -> Result<Stretch> {
        if op == "append" {
            return Ok(Stretch { place: self.0.len(), before: Vec::new(), within: Vec::new() });
        }
        let place = |name: &str| self.0.iter().position(|(theirs, _)| op[name] == theirs.get());
        let ends = place("startSeq").zip(place("endSeq")).filter(|(start, end)| start <= end);
        let (start, end) = ends.context("it replaces messages that the model does not see")?;
        let within = self.0.drain(start..=end).filter_map(|(_, ours)| ours).collect();
        let before = self.0[..start].iter().filter_map(|(_, ours)| *ours).collect();
        Ok(Stretch { place: start, before, within })
    }

    pub fn put(&mut self, at: &Stretch, theirs: Seq, ours: Option<Seq>) {
        self.0.insert(at.place, (theirs, ours));
    }

    pub fn ours(&self, seq: &Value) -> Option<Seq> {
        self.0.iter().find(|(theirs, _)| *seq == theirs.get())?.1
    }
}
