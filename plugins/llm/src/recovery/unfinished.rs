//! Keeps a turn going after an answer that was cut off, held nothing but reasoning, or was a call as text.

use anyhow::Result;
use dsh_actors::Session;
use dsh_events::{Event, Failure, Finish, Message, Queue};
use dsh_projections::call_written_as_text;

/// After this many such answers in a row, one more try would only spend more.
const MOST_IN_A_ROW: u32 = 3;

const CUT_OFF: &str = "Your reply was cut off at the output limit, and no tool call in it was run. \
    Go on from where it stopped. Split a large call into several smaller ones.";

const SILENT: &str =
    "Your reply held only reasoning. Make your next tool call, or give your answer.";

const AS_TEXT: &str = "Your last reply wrote a tool call as text, so nothing was run and it was \
    discarded. Make the call through the tool interface. To show such markup, put it in a code block.";

/// The same request would likely get the same text, so the next one says what went wrong.
pub fn tell_of_call_as_text(session: &Session, failure: &Failure) -> Result<()> {
    let is_told =
        || session.read(|it| it.history.last().is_some_and(|it| it.message.text() == AS_TEXT));
    if *failure == call_written_as_text() && !is_told() {
        session.append(Event::UserMessage(Message::plugin("llm-retry", AS_TEXT).into()))?;
    }
    Ok(())
}

pub async fn tell_the_model(session: Session) -> Result<()> {
    let (finish, in_a_row) =
        session.read(|state| (state.progress.finish, state.progress.unfinished));
    if finish == Some(Finish::Refusal) {
        session.notify("the model, or its provider's filter, declined to answer")?;
    } else if (1..MOST_IN_A_ROW).contains(&in_a_row) {
        let text = if finish == Some(Finish::MaxTokens) { CUT_OFF } else { SILENT };
        session.enqueue(Queue::NextStep, Message::plugin("llm-retry", text))?;
    }
    Ok(())
}
