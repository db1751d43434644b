//! A tree as one trajectory in Harbor's format, ATIF.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use dsh_events::*;
use dsh_projections::{Projection, Spend, UsageTotals};
use dsh_store::Reader;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Dataset;

const VERSION: &str = "ATIF-v1.8";

/// The format names images by their paths.
pub struct ImageFolder {
    /// It is made when the first image is written.
    pub path: PathBuf,
    /// How the trajectory names it.
    pub named: PathBuf,
}

/// One session's trajectory so far.
struct Draft<'a> {
    dataset: &'a Dataset<'a>,
    images: &'a ImageFolder,
    reader: &'a Reader,
    steps: Vec<Value>,
    /// The step of the latest answer.
    answer: Option<usize>,
    header: Option<std::sync::Arc<RequestHeader>>,
    label: Option<String>,
    usage: UsageTotals,
    children: Vec<Member>,
    /// The children whose result will be that of an open call.
    awaited: Vec<(CallId, Value)>,
}

impl Dataset<'_> {
    pub fn atif(&self, images: &ImageFolder, out: &mut dyn Write) -> Result<()> {
        let mut trajectory = self.trajectory(&self.root, images)?;
        let tries: Vec<_> =
            self.state.attempts.tries.iter().map(|it| &it.started.session).collect();
        trajectory["extra"] = json!({
            "tags": self.tally.tags,
            "score": self.tally.score,
            "end": self.tally.end,
            "forked_from": self.state.outline.forked_from,
            "tries": tries,
        });
        Ok(writeln!(out, "{trajectory:#}")?)
    }

    fn trajectory(&self, reader: &Reader, images: &ImageFolder) -> Result<Value> {
        let (steps, answer, header, label, usage, children, awaited) = Default::default();
        let mut draft = Draft {
            dataset: self,
            images,
            reader,
            steps,
            answer,
            header,
            label,
            usage,
            children,
            awaited,
        };
        self.each(reader, |event, is_copied| draft.take(&event, is_copied))?;
        for (_, child) in std::mem::take(&mut draft.awaited) {
            draft.observe(json!({"subagent_trajectory_ref": [child]}));
        }
        if draft.steps.is_empty() {
            draft
                .steps
                .push(json!({"step_id": 1, "source": "system", "message": "Nothing was said."}));
        }
        let below =
            draft.children.iter().map(|child| self.trajectory(&reader.relative(*child)?, images));
        let below = below.collect::<Result<Vec<_>>>()?;
        let spend =
            if reader.member() == ROOT { self.state.tree_spend() } else { draft.usage.tree() };
        let header = draft.header.as_deref();
        let tool = |it: &ToolSpec| json!({"type": "function", "function": it});
        Ok(without_nulls(json!({
            "schema_version": VERSION,
            "session_id": self.root.id(),
            "trajectory_id": reader.id(),
            "agent": without_nulls(json!({
                "name": "dsh",
                "version": env!("CARGO_PKG_VERSION"),
                "model_name": header.map(|it| format!("{}/{}", it.config.provider, it.config.model)),
                "tool_definitions": header.map(|it| Vec::from_iter(it.tools.iter().map(tool))),
                "extra": draft.label.map(|label| json!({"label": label})),
            })),
            "final_metrics": without_nulls(json!({
                "total_prompt_tokens": spend.usage.prompt_tokens(),
                "total_completion_tokens": spend.usage.output_tokens,
                "total_cached_tokens": spend.usage.cache_read_tokens,
                "total_cost_usd": Spend::cost(&spend),
                "total_steps": draft.steps.len(),
            })),
            "steps": draft.steps,
            "subagent_trajectories": Some(below).filter(|below| !below.is_empty()),
        })))
    }
}

impl Draft<'_> {
    fn take(&mut self, whole: &SessionEvent, is_copied: bool) -> Result<()> {
        if !is_copied {
            self.usage.apply(whole);
        }
        let is_own = whole.seq >= self.reader.start();
        let mut step = match &whole.event {
            Event::SystemMessage(system) => {
                json!({"source": "system", "message": system.message.text()})
            }
            Event::UserMessage(message) => {
                let source = if matches!(message.source, Source::Context { .. }) {
                    "system"
                } else {
                    "user"
                };
                json!({"source": source, "message": self.content(message)?, "extra": {"from": message.source}})
            }
            Event::Summary(summary) => json!({
                "source": "system",
                "message": "The conversation was compacted.",
                "observation": {"results": [{"content": self.content(&summary.message)?}]},
                "extra": {
                    "context_management": {"type": "compaction", "boundary": "replace"},
                    "through_event": summary.through,
                    "kept_events": summary.kept,
                    "usage": summary.usage,
                },
            }),
            Event::Prune(prune) => json!({
                "source": "system",
                "message": format!("Earlier results were cut to {} bytes each.", prune.keep_bytes),
                "extra": {"context_management": {"type": "pruning", "boundary": "truncate"}, "through_event": prune.through},
            }),
            Event::AssistantMessage(answer) => {
                self.answer = Some(self.steps.len());
                self.answer_step(answer, is_copied)
            }
            Event::SubagentStarted(started) if is_own => {
                self.children.push(started.member);
                let child = json!({"trajectory_id": self.reader.id().relative(started.member)});
                if let Handover::Call(call) = &started.handover {
                    self.awaited.push((call.clone(), child));
                    return Ok(());
                }
                let results = [json!({"subagent_trajectory_ref": [child]})];
                json!({"source": "system", "message": format!("A subagent was started: {}", started.label), "observation": {"results": results}})
            }
            other => return self.note(other),
        };
        step["step_id"] = (self.steps.len() + 1).into();
        step["timestamp"] =
            json!(Timestamp::from_millisecond(whole.time).ok().map(|it| it.to_string()));
        step["is_copied_context"] = json!(is_copied.then_some(true));
        step["extra"]["event"] = json!(whole.seq);
        self.steps.push(without_nulls(step));
        Ok(())
    }

    /// Takes in an event that is no step of its own.
    fn note(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::RequestHeader(change) => self.header = Some(change.header.clone()),
            Event::SubagentDescriptor(made) if !made.label.is_empty() => {
                self.label = Some(made.label.clone())
            }
            Event::StepEnd(_) if self.awaited.is_empty() => self.answer = None,
            // A subagent does not see the answer that made it.
            Event::Branch(_) => self.steps.truncate(self.answer.take().unwrap_or(usize::MAX)),
            Event::ToolResult(ToolResult { message, meta, .. }) if meta.within.is_none() => {
                let call = &message.tool_call_id;
                let children = self.awaited.extract_if(.., |(id, _)| Some(&*id) == call.as_ref());
                let children: Vec<_> = children.map(|(_, child)| child).collect();
                let result = json!({
                    "source_call_id": call,
                    "content": self.content(message)?,
                    "subagent_trajectory_ref": Some(children).filter(|it| !it.is_empty()),
                    "extra": message.is_error.then(|| json!({"is_error": true})),
                });
                self.observe(without_nulls(result));
            }
            _ => {}
        }
        Ok(())
    }

    fn observe(&mut self, result: Value) {
        let Some(step) = self.answer.and_then(|place| self.steps.get_mut(place)) else { return };
        match &mut step["observation"]["results"] {
            Value::Array(results) => results.push(result),
            none => *none = json!([result]),
        }
    }

    /// What was copied has no metrics, as its parent paid for it.
    fn answer_step(&self, answer: &AssistantMessage, is_copied: bool) -> Value {
        let (message, config) = (&answer.message, self.header.as_ref().map(|it| &it.config));
        let call = |call: &ToolCall| {
            let parsed = serde_json::from_str(&call.arguments).ok().filter(Value::is_object);
            without_nulls(json!({
                "tool_call_id": call.id,
                "function_name": call.name,
                "extra": parsed.is_none().then(|| json!({"raw_arguments": call.arguments})),
                "arguments": parsed.unwrap_or(json!({})),
            }))
        };
        let metrics = |usage: Usage| {
            without_nulls(json!({
                "prompt_tokens": usage.prompt_tokens(),
                "completion_tokens": usage.output_tokens,
                "cached_tokens": usage.cache_read_tokens,
                "cost_usd": usage.cost,
            }))
        };
        let calls: Vec<_> = message.calls().map(call).collect();
        json!({
            "source": "agent",
            "model_name": config.map(|it| format!("{}/{}", it.provider, it.model)),
            "reasoning_effort": config.and_then(|it| it.reasoning_effort.as_ref()),
            "message": message.text(),
            "reasoning_content": Some(message.reasoning()).filter(|it| !it.is_empty()),
            "tool_calls": Some(calls).filter(|it| !it.is_empty()),
            "metrics": answer.usage.filter(|_| !is_copied).map(metrics),
            "llm_call_count": 1,
        })
    }

    /// A message is written as plain text, unless it has an image.
    fn content(&self, message: &Message) -> Result<Value> {
        if message.images().next().is_none() {
            return Ok(Vec::from_iter(message.texts()).join("\n\n").into());
        }
        let part = |block: &Block| match block {
            Block::Text { text } => Some(Ok(json!({"type": "text", "text": text}))),
            Block::Image { attachment } => Some(self.image(attachment)),
            _ => None,
        };
        message.content.iter().filter_map(part).collect()
    }

    fn image(
        &self,
        Attachment { attachment_id: id, media_type, .. }: &Attachment,
    ) -> Result<Value> {
        // The store refuses an id that is no hash, so nothing else comes to be in the file's name.
        let bytes = self.dataset.home.store.blob(id)?;
        let ending = ["jpeg", "gif", "webp"]
            .into_iter()
            .find(|it| media_type.ends_with(it))
            .unwrap_or("png");
        let (name, folder) = (format!("{id}.{ending}"), &self.images.path);
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(folder.join(&name), bytes))
            .with_context(|| format!("cannot write an image in {}", folder.display()))?;
        let source = json!({"media_type": format!("image/{ending}"), "path": self.images.named.join(name).to_string_lossy()});
        Ok(json!({"type": "image", "source": source}))
    }
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null()));
    object
}
