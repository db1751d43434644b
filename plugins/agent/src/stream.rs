//! Journals an answer's chunks, with their timing, as they arrive.

use std::time::Duration;

use anyhow::Result;
use dsh_actors::{Session, SessionError, now, seams::ChunkStream};
use dsh_events::{AssistantChunks, Event, Packer, Step};
use dsh_projections::AnswerBuilder;
use futures_util::StreamExt;
use tokio::time::{Instant, sleep_until};

/// How long chunks are held. With the journal's own delay, this keeps what a crash can lose under 100 ms.
const HOLD: Duration = Duration::from_millis(50);

/// At most this many chunks are held, so that events stay small however fast they come.
const MOST_HELD: usize = 4096;

/// Chunks that are not in the journal yet. They go in even when the step is cancelled.
struct Held<'a> {
    session: &'a Session,
    at: Step,
    packer: Packer,
    count: usize,
}

impl Held<'_> {
    fn flush(&mut self) -> Result<(), SessionError> {
        if std::mem::take(&mut self.count) > 0 {
            let Step { turn, step } = self.at;
            self.session.append(Event::AssistantChunks(AssistantChunks {
                turn,
                step,
                stream: self.packer.take(),
            }))?;
        }
        Ok(())
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.flush().ok();
    }
}

pub async fn record(session: &Session, at: Step, mut chunks: ChunkStream) -> Result<AnswerBuilder> {
    let mut answer = AnswerBuilder::default();
    let mut held = Held { session, at, packer: Packer::default(), count: 0 };
    let mut deadline = Instant::now();
    loop {
        let batch = tokio::select! {
            biased;
            () = sleep_until(deadline), if held.count > 0 => {
                held.flush()?;
                continue;
            }
            batch = chunks.next() => batch,
        };
        let Some(batch) = batch.transpose()? else { break };
        if held.count == 0 {
            deadline = Instant::now() + HOLD;
        }
        let time = now();
        for chunk in batch {
            answer.push(&chunk);
            held.packer.push(time, chunk);
            held.count += 1;
            if held.count == MOST_HELD {
                held.flush()?;
            }
        }
    }
    held.flush()?;
    Ok(answer)
}
