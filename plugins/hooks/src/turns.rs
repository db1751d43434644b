//! The events of a session's life, its prompts, its compactions, and the ends of its turns.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{Next, Session, hooks::*};
use dsh_events::{Message, MessageId, Queue, Source, Step, Trigger};
use dsh_projections::{Owed, SessionState};
use futures_util::future::join_all;
use serde_json::json;

use crate::{
    engine::{AGENT_TYPE, Begun, Engine, PLUGIN, TreeHooks, halt, halted, word},
    file::Point,
};

/// All of a session's `SessionEnd` hooks together get this long.
const END_WAIT: Duration = Duration::from_millis(1500);

pub fn hook(engine: &Arc<Engine>) {
    let scope = &engine.scope;
    let [waking, stepping, stopping, compacting, delegating, closing, ending] =
        std::array::from_fn(|_| engine.clone());
    scope.on(AgentWake, move |session| waking.clone().wake(session));
    scope.around(PreStep, move |step, next| stepping.clone().before_step(step, next));
    scope.on(TurnStopping, move |session| stopping.clone().stopping(session));
    scope.around(Summarise, move |input, next| compacting.clone().before_summary(input, next));
    scope.on(SubagentStart, move |child| delegating.clone().subagent_starts(child));
    scope.on(SessionClose, move |root| {
        let engine = closing.clone();
        async move {
            let tree = engine.trees.lock().remove(root.id());
            engine.end(tree.unwrap_or_default()).await;
            engine.transcripts.lock().retain(|id, _| id.split().0 != *root.id());
            Ok(())
        }
    });
    scope.defer(async move {
        let trees = std::mem::take(&mut *ending.trees.lock());
        join_all(trees.into_values().map(|tree| ending.end(tree))).await;
    });
}

impl Engine {
    async fn wake(self: Arc<Self>, session: Session) -> Result<()> {
        if session.id().is_root() {
            self.reload(&session).await?;
        }
        Ok(())
    }

    async fn before_step(
        self: Arc<Self>,
        mut step: StepInput,
        next: Next<PreStep>,
    ) -> Result<Admission> {
        let session = step.session.clone();
        if session.id().is_root() {
            self.begin(&session, step.at).await?;
        }
        if self.book(&session).await?.has(Point::UserPromptSubmit) {
            let typed = step.messages.iter().filter(|message| message.source == Source::User);
            for message in typed.cloned().collect::<Vec<_>>() {
                let (point, fields) = (Point::UserPromptSubmit, json!({"prompt": message.text()}));
                for reply in self.fire(&session, point, None, fields).await? {
                    if let Some(why) = reply.block.or(reply.halt) {
                        // Left in the inbox, it would be sent with the next prompt.
                        session.withdraw(&message.id)?;
                        return Ok(Admission::Block(format!("a hook refused the prompt: {why}")));
                    }
                    step.messages.extend(reply.context.map(|text| word(point, &text).into()));
                }
            }
        }
        match halted(&session) {
            Some(why) => Ok(Admission::Block(why)),
            None => next.run(step).await,
        }
    }

    /// Runs the `SessionStart` hooks at this process's first step, and after each compaction.
    async fn begin(&self, root: &Session, at: Step) -> Result<()> {
        let summary = root.read(|state| state.compactions.summary);
        let begun = self.trees.lock().get(root.id()).and_then(|tree| tree.begun.clone());
        let (source, mut context) = match begun {
            Some(begun) if begun.summary == summary => (None, begun.context),
            Some(begun) => (Some("compact"), begun.context),
            None if at == (Step { turn: 1, step: 1 }) => (Some("startup"), String::new()),
            None => (Some("resume"), String::new()),
        };
        if let Some(source) = source {
            let (point, mut said) = (Point::SessionStart, Vec::new());
            for reply in self.fire(root, point, Some(source), json!({"source": source})).await? {
                said.extend(reply.context);
                reply.block.map(|why| root.notify(why)).transpose()?;
                reply.halt.map(|why| halt(root, &why)).transpose()?;
            }
            if !said.is_empty() {
                context = word(point, &said.join("\n\n")).text();
            }
            let begun = Begun { root: root.clone(), summary, context: context.clone() };
            self.trees.lock().entry(root.id().clone()).or_default().begun = Some(begun);
        }
        if !context.is_empty() {
            root.tell_context(PLUGIN, context)?;
        }
        Ok(())
    }

    async fn before_summary(
        self: Arc<Self>,
        input: SummaryInput,
        next: Next<Summarise>,
    ) -> Result<Option<String>> {
        let session = &input.session;
        let trigger = match session.read(|it| it.compactions.owed.as_ref().map(|it| it.trigger)) {
            Some(Trigger::User) => "manual",
            _ => "auto",
        };
        let fields = json!({"trigger": trigger, "custom_instructions": input.focus});
        for reply in self.fire(session, Point::PreCompact, Some(trigger), fields).await? {
            reply.block.map(|why| session.notify(why)).transpose()?;
        }
        next.run(input).await
    }

    async fn stopping(self: Arc<Self>, session: Session) -> Result<()> {
        if session.id().is_root() {
            self.watch_for_idleness(&session);
        }
        let (point, subject) = match session.id().is_root() {
            true => (Point::Stop, None),
            false => (Point::SubagentStop, Some(AGENT_TYPE)),
        };
        if !self.book(&session).await?.has(point) {
            return Ok(());
        }
        let Owed::EndTurn(end) = session.read(SessionState::owed) else { return Ok(()) };
        // The inbox keeps every id, so the count outlives a crash and a compaction.
        let id = |count: u32| MessageId::from(format!("hook-stop-{}-{count}", end.turn));
        let (blocks, answer) = session.read(|state| {
            let blocks = (0..u32::MAX).take_while(|count| state.inbox.has_accepted(&id(*count)));
            (blocks.count() as u32, state.progress.answer.clone())
        });
        let fields = json!({"stop_hook_active": blocks > 0, "last_assistant_message": answer});
        let replies = self.fire(&session, point, subject, fields).await?;
        let reasons: Vec<_> = replies.iter().filter_map(|reply| reply.block.as_deref()).collect();
        if let Some(why) = replies.iter().find_map(|reply| reply.halt.as_ref()) {
            session.notify(format!("a {point} hook let the turn end: {why}"))?;
        } else if !reasons.is_empty() && blocks >= self.config.max_stop_blocks {
            session.notify(format!(
                "the turn ends, though a {point} hook still objects after {blocks} more tries \
                 (maxStopBlocks of the row hooks): {}",
                reasons.join("; ")
            ))?;
        } else if !reasons.is_empty() {
            let message = Message { id: id(blocks), ..word(point, &reasons.join("\n\n")) };
            session.enqueue(Queue::NextStep, message)?;
        }
        Ok(())
    }

    async fn subagent_starts(self: Arc<Self>, child: Session) -> Result<()> {
        let (point, id) = (Point::SubagentStart, MessageId::from("hook-subagent-start"));
        if child.read(|it| it.family.descriptor.runner.is_some() || it.inbox.has_accepted(&id)) {
            return Ok(());
        }
        let replies = self.fire(&child, point, Some(AGENT_TYPE), json!({})).await?;
        let said: Vec<_> = replies.into_iter().filter_map(|reply| reply.context).collect();
        if !said.is_empty() {
            child.enqueue(Queue::NextStep, Message { id, ..word(point, &said.join("\n\n")) })?;
        }
        Ok(())
    }

    async fn end(&self, TreeHooks { book, begun }: TreeHooks) {
        let Some(Begun { root, .. }) = begun else { return };
        let all = async {
            let mut round = self.round(&root);
            for hook in book.at(Point::SessionEnd).filter(|hook| hook.matcher.matches("other")) {
                round.run(hook, json!({"reason": "other"})).await.ok();
            }
        };
        tokio::time::timeout(END_WAIT, all).await.ok();
    }
}
