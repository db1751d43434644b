//! One request for a summary: of as much as fits the window, recorded before it is sent.

use anyhow::Result;
use dsh_actors::{
    Session,
    seams::{Llm, LlmCall},
};
use dsh_events::*;
use dsh_projections::{AnswerBuilder, SessionState, estimate_tokens, is_call_written_as_text};
use futures_util::StreamExt;

use crate::{
    plan::{Cut, after_summary},
    window::{Window, bytes},
};

const INSTRUCTIONS: &str = include_str!("instructions.md");
const MOST_FOCUS_BYTES: usize = 4000;

/// This leaves room for the model's reasoning as well as its summary.
const MOST_OUTPUT_TOKENS: u64 = 16_000;

/// The JSON around the instructions and the transcript takes about this much.
const FRAME_TOKENS: u64 = 150;

const LEAST_CLIP_BYTES: usize = 200;

pub fn check_focus(focus: &str) -> Result<()> {
    anyhow::ensure!(
        focus.len() <= MOST_FOCUS_BYTES,
        "what the summary should keep may take {MOST_FOCUS_BYTES} bytes, and this is {}",
        focus.len()
    );
    Ok(())
}

/// The request for the next piece of `cut`; none if not even one step fits.
pub fn next_piece(
    state: &SessionState,
    cut: &Cut,
    window: Window,
    config: &RequestConfig,
    focus: &str,
) -> Option<SummaryRequest> {
    let words = cut.summary_tokens / 3;
    let mut instructions = format!("{INSTRUCTIONS}\nUse at most {words} words.");
    if !focus.is_empty() {
        instructions += &format!(" Above all, keep this: {focus}");
    }
    let output = config.max_tokens.unwrap_or(u64::MAX).min(MOST_OUTPUT_TOKENS).min(window.size / 4);
    let room = window.brim().checked_sub(output + tokens_of(&instructions) + FRAME_TOKENS)?;
    let mut clip = Clip { speech_bytes: bytes(room / 3), work_bytes: window.result_bytes() };
    let through = loop {
        if let Some(through) = reach(state, cut, clip, room) {
            break through;
        }
        let mut limits = [&mut clip.work_bytes, &mut clip.speech_bytes].into_iter();
        *limits.find(|bytes| **bytes > LEAST_CLIP_BYTES)? /= 2;
    };
    let config = RequestConfig { max_tokens: Some(output), ..config.clone() };
    let mut asked = SummaryRequest { config, instructions, through, clip, hash: String::new() };
    asked.hash = state.history.summary_request(&asked).hash();
    Some(asked)
}

fn tokens_of(text: &str) -> u64 {
    estimate_tokens(serde_json::to_string(text).map_or(text.len(), |json| json.len()), 0) + 1
}

/// The last message of the longest piece whose transcript fits in `room`.
fn reach(state: &SessionState, cut: &Cut, clip: Clip, mut room: u64) -> Option<Seq> {
    let (history, fresh, mut last) = (&state.history, after_summary(state), None);
    for (place, entry) in history.iter().enumerate() {
        let Some(left) = room.checked_sub(tokens_of(&entry.transcript(clip))) else { break };
        room = left;
        if entry.seq == cut.through {
            return Some(entry.seq);
        }
        let is_whole = history.get(place + 1).is_none_or(|next| next.message.role != Role::Tool);
        if is_whole && place >= fresh && !cut.kept.contains(&entry.seq) {
            last = Some(entry.seq);
        }
    }
    last
}

/// A request whose outcome is not recorded yet. One that is dropped was still paid for.
struct Open<'a> {
    session: &'a Session,
    usage: Option<Usage>,
    failure: Option<Failure>,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if let Some(failure) = self.failure.take() {
            let failed = SummaryFailure { failure, usage: self.usage };
            self.session.append(Event::SummaryFailure(failed)).ok();
        }
    }
}

/// The summary's text and usage, or the failure, which is then in the journal.
pub async fn send(
    llm: &Llm,
    session: &Session,
    asked: SummaryRequest,
) -> Result<Result<(String, Option<Usage>), Failure>> {
    let request = session.read(|state| state.history.summary_request(&asked));
    let config = asked.config.clone();
    let seq = session.append(Event::SummaryRequest(asked))?;
    session.sync().await?;
    let cancelled = Failure::new(FailureCode::Internal, "the request was cancelled");
    let mut open = Open { session, usage: None, failure: Some(cancelled) };
    let text = async {
        let mut chunks = llm.stream(LlmCall { session: session.id().clone(), request }).await?;
        let mut answer = AnswerBuilder::default();
        while let Some(batch) = chunks.next().await {
            for chunk in batch? {
                if let Chunk::Usage { usage } = &chunk {
                    open.usage = Some(**usage);
                }
                answer.push(&chunk);
            }
        }
        let answer = answer.finish(&config, seq.get())?;
        let header = session.read(|state| state.preamble.header().clone());
        let calls = answer.message.calls().next().is_some()
            || is_call_written_as_text(&answer.message.text(), &header.tools);
        match answer.message.text() {
            text if text.trim().is_empty() || calls || answer.finish == Finish::Refusal => {
                Err(Failure::new(FailureCode::EmptyResponse, "the model wrote no summary"))
            }
            text => Ok(text),
        }
    }
    .await;
    open.failure = text.as_ref().err().cloned();
    Ok(text.map(|text| (text, open.usage)))
}
