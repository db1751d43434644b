//! A session as a list of what its model saw and said, and what became of its files.
//!
//! Retries, crashes and the like leave no fact, so runs that differ only in those have the same list.

use std::collections::{BTreeMap, HashMap};

use dsh_events::*;
use dsh_snapshots::{Archive, Difference, Entry, Timeline, changes};

use super::mask::Mask;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Request,
    Answer,
    Result,
}

pub struct Fact {
    pub seq: Seq,
    pub kind: Kind,
    /// This names the fact for the user, as in "the result of bash".
    pub what: String,
    pub text: String,
}

impl PartialEq for Fact {
    fn eq(&self, other: &Self) -> bool {
        (&self.what, &self.text) == (&other.what, &other.text)
    }
}

/// The first place at which two lists differ; one of them may have ended there.
pub fn first_difference(a: &[Fact], b: &[Fact]) -> Option<usize> {
    (0..a.len().max(b.len())).find(|place| a.get(*place) != b.get(*place))
}

pub fn facts<'a>(events: impl Iterator<Item = &'a SessionEvent>, mask: &Mask) -> Vec<Fact> {
    let (mut facts, mut calls) = (Vec::new(), HashMap::new());
    // What holds until it is said again counts only when it changes.
    let (mut standing, mut preamble) = (HashMap::<String, String>::new(), BTreeMap::new());
    for SessionEvent { seq, event, .. } in events {
        let mut add = |seq, kind, what: String, text: &str, stands: bool| {
            let text = mask.apply(text);
            if !stands || standing.insert(what.clone(), text.clone()).as_ref() != Some(&text) {
                facts.push(Fact { seq, kind, what, text });
            }
        };
        match event {
            Event::RequestHeader(HeaderChange { header }) => {
                let RequestConfig { provider, model, reasoning_effort, .. } = &header.config;
                let effort = reasoning_effort.as_deref().unwrap_or_default();
                let tool = |it: &ToolSpec| {
                    format!("{}: {}\n{}\n", it.name, it.description, it.parameters.as_str())
                };
                preamble
                    .insert("the choice of model", (*seq, format!("{provider}/{model} {effort}")));
                preamble.insert("the tools", (*seq, header.tools.iter().map(tool).collect()));
            }
            Event::SystemMessage(system) => {
                preamble.insert("the system prompt", (*seq, system.message.text()));
            }
            Event::UserMessage(message) => {
                let (what, stands) = match &message.source {
                    // It is about the checkout and not the run, and comes whenever git has answered.
                    Source::Context { topic } if topic.starts_with("git-") => continue,
                    Source::Context { topic } => {
                        (format!("the context {}", mask.apply(topic)), true)
                    }
                    Source::Plugin { plugin } => (format!("a message from {plugin}"), false),
                    _ => ("the user's message".into(), false),
                };
                add(*seq, Kind::Request, what, &content(message), stands);
            }
            // A summary is full of event numbers, so its digits are left out.
            Event::Summary(summary) => {
                let text = summary.message.text().replace(|c: char| c.is_ascii_digit(), "");
                add(*seq, Kind::Request, "the summary".into(), &text, false);
            }
            Event::AssistantMessage(answer) => {
                for (what, (seq, text)) in std::mem::take(&mut preamble) {
                    add(seq, Kind::Request, what.into(), &text, true);
                }
                calls = answer.message.calls().map(|call| (&call.id, &call.name)).collect();
                add(
                    *seq,
                    Kind::Answer,
                    "the model's answer".into(),
                    &content(&answer.message),
                    false,
                );
            }
            Event::ToolResult(result @ ToolResult { message, meta, .. })
                if meta.within.is_none() =>
            {
                let name = message.tool_call_id.as_ref().and_then(|id| calls.get(id));
                let what = format!("the result of {}", name.map_or("a call", |name| name.as_str()));
                let text =
                    if result.is_cancelled() { "cancelled".into() } else { content(message) };
                add(*seq, Kind::Result, what, &text, false);
            }
            _ => {}
        }
    }
    facts
}

pub fn content(message: &Message) -> String {
    let block = |block: &Block| match block {
        Block::Text { text } | Block::Reasoning { text } => text.clone(),
        Block::Image { attachment } => format!("[image {}]", attachment.attachment_id),
        Block::ToolCall(call) => {
            let tidy = serde_json::from_str::<serde_json::Value>(&call.arguments);
            format!("{} {}", call.name, tidy.map_or(call.arguments.clone(), |it| it.to_string()))
        }
    };
    message.content.iter().map(block).collect::<Vec<_>>().join("\n")
}

/// Says for each path how it changed, and what it then held.
pub type Delta = BTreeMap<String, (ChangeKind, String)>;

/// The delta is empty if the home lacks either tree, as it does for a run that changed nothing.
pub fn delta(archive: &Archive, from: Option<&BlobId>, to: Option<&BlobId>, mask: &Mask) -> Delta {
    described(archive, &archive.between(from, to).unwrap_or_default(), mask)
}

fn described(archive: &Archive, differences: &[Difference], mask: &Mask) -> Delta {
    let text = |blob| match archive.content(&blob).map(String::from_utf8) {
        Ok(Ok(text)) => mask.apply(&text),
        _ => format!("content {blob}"),
    };
    let state = |entry| match entry {
        Some(Entry::File { content, mode, .. }) if mode & 0o100 != 0 => {
            text(content) + "\n(executable)"
        }
        Some(Entry::File { content, .. }) => text(content),
        Some(Entry::Link { target }) => format!("(a link to {})", text(target)),
        Some(Entry::Folder { .. }) => "(a folder)".into(),
        Some(Entry::Uncaptured(gap)) => format!("({})", gap.reason()),
        None | Some(Entry::Object) => "(deleted)".into(),
    };
    changes(differences).map(|it| (it.name(), (it.kind(), state(it.after)))).collect()
}

/// What a run's agents changed. Nothing that happens to the folder afterwards alters it.
pub fn own_delta(archive: &Archive, reader: &dsh_store::Reader, mask: &Mask) -> Delta {
    let work = Timeline::read(reader, archive).work(archive, 0..u32::MAX);
    described(archive, &work.map(|it| it.differences()).unwrap_or_default(), mask)
}

/// Compares the first snapshot of a root's workspace with the last that its run took, whoever made
/// the changes.
pub fn whole_delta(archive: &Archive, root: &dsh_store::Reader, mask: &Mask) -> Delta {
    let timeline = Timeline::read(root, archive);
    let snapshots = timeline.moments.iter().map(|it| &it.snapshot);
    let taken = snapshots.filter(|it| !matches!(it.occasion, Occasion::Rewind { .. }));
    let trees: Vec<_> = taken.filter_map(|it| it.tree.as_ref()).collect();
    delta(archive, trees.first().copied(), trees.last().copied(), mask)
}
