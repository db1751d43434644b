//! Keeps a turn going after an answer that was cut off, or that held nothing but reasoning.

use anyhow::Result;
use dsh_actors::Session;
use dsh_events::{Finish, Message, Queue};

/// After this many such answers in a row, one more try would only spend more.
const MOST_IN_A_ROW: u32 = 3;

const CUT_OFF: &str = "Your reply was cut off at the output limit, and no tool call in it was run. \
    Go on from where it stopped. Split a large call into several smaller ones.";

const SILENT: &str =
    "Your reply held only reasoning. Make your next tool call, or give your answer.";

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
