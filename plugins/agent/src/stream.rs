//! Journals an answer's chunks, with their timing, as they arrive.

use std::time::Duration;

use anyhow::Result;
use dsh_actors::{Session, SessionError, now, seams::ChunkStream};
use dsh_events::{AssistantChunks, Event, Packer, Step};
use dsh_projections::AnswerBuilder;
use futures_util::StreamExt;
use tokio::time::{Instant, sleep_until};

/// With the journal's own delay, this keeps what a crash can lose under 100 ms.
const HOLD: Duration = Duration::from_millis(50);

/// Keeps events small when chunks come faster than that.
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
