//! The provider that a rerun has in place of each real one. It gives the recorded answers.

use std::{future::pending, sync::Arc, time::Duration};

use dsh_actors::{
    BoxFuture,
    seams::{Adapter, ChunkStream, LlmCall},
};
use dsh_events::*;
use futures_util::StreamExt;

use super::stage::{Rerun, step_of};

pub struct Recorded(pub Arc<Rerun>);

impl Adapter for Recorded {
    fn resolve(
        &self,
        wanted: ModelSelection,
    ) -> BoxFuture<'static, Result<RequestConfig, Failure>> {
        let ModelSelection { provider, model, reasoning_effort } = wanted;
        let script = self.0.script.lock();
        let same = script.configs.iter().filter(|it| it.provider == provider && it.model == model);
        let config = same.max_by_key(|it| it.reasoning_effort == reasoning_effort).cloned();
        let config = config.unwrap_or(RequestConfig { provider, model, ..Default::default() });
        Box::pin(async { Ok(config) })
    }

    fn stream(&self, call: LlmCall) -> BoxFuture<'static, ChunkStream> {
        Box::pin(std::future::ready(
            futures_util::stream::once(answer(self.0.clone(), call)).boxed(),
        ))
    }
}

async fn answer(
    rerun: Arc<Rerun>,
    LlmCall { session, request }: LlmCall,
) -> Result<Vec<Chunk>, Failure> {
    let member = session.split().1;
    let known = rerun.sessions.lock().get(&member).cloned();
    let Some((session, _)) = known else {
        return astray(&rerun, "a session of its own asks").await;
    };
    if request.hash() != session.read(|state| state.request().hash()) {
        let Some(summary) = rerun.part(&session, |part| part.summaries.pop_front()) else {
            return astray(&rerun, "it asks for a summary that the recording does not have").await;
        };
        let (text, usage) = summary?;
        return Ok(chunks(Message::user(text), Finish::Stop, usage));
    }
    let at = step_of(&session);
    if let Some(Some(failure)) = rerun.scene(&session, |scene| scene.failures.pop_front()) {
        return Err(failure);
    }
    rerun.enter(&session, at);
    let Some(Some((order, latency, answer))) = rerun.scene(&session, |it| it.answer.clone()) else {
        let was_cut = rerun.part(&session, |part| match part.turns.get(at.turn as usize - 1) {
            Some(turn) => turn.end.as_ref().is_none_or(|(_, why)| *why == TurnEndReason::Aborted),
            None => true,
        });
        if was_cut {
            return pending().await;
        }
        let Step { turn, step } = at;
        return astray(
            &rerun,
            &format!("it asks the model in turn {turn}, step {step}, and the recording did not"),
        )
        .await;
    };
    // A server that was started in the background had this long to come up.
    if session.read(|state| state.jobs.running.iter().any(|job| job.kind != "shell")) {
        tokio::time::sleep(Duration::from_millis(latency.clamp(0, 10_000) as u64)).await;
    }
    rerun.reach(order).await;
    Ok(chunks(rerun.relocate(&answer.message), answer.finish, answer.usage))
}

async fn astray<T>(rerun: &Rerun, why: &str) -> T {
    rerun.astray.lock().get_or_insert_with(|| why.into());
    pending().await
}

fn chunks(message: Message, reason: Finish, usage: Option<Usage>) -> Vec<Chunk> {
    let replay_state = match message.source {
        Source::Model { replay_state, .. } => replay_state,
        _ => None,
    };
    let blocks = (0..).zip(message.content).filter_map(|(index, block)| match block {
        Block::Text { text } => Some(Chunk::TextDelta { index, text }),
        Block::Reasoning { text } => Some(Chunk::ReasoningDelta { index, text }),
        Block::ToolCall(ToolCall { id, name, arguments }) => Some(Chunk::ToolCallDelta {
            index,
            id: Some(id),
            name: Some(name),
            arguments_delta: arguments,
        }),
        Block::Image { .. } => None,
    });
    let usage = usage.map(|usage| Chunk::Usage { usage: usage.into() });
    blocks.chain(usage).chain([Chunk::Finish { reason, replay_state }]).collect()
}
