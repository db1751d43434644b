//! Finds the event that an `EVENT` argument means, or that `dsh undo` goes back to.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use dsh_events::{Event, Record, Seq, Source};
use dsh_store::Reader;

/// An `EVENT` argument.
#[derive(Clone, Copy)]
pub enum EventRef {
    Seq(Seq),
    TurnEnd(u32),
}

impl FromStr for EventRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.strip_prefix("turn:") {
            Some(turn) => turn.parse().map(Self::TurnEnd),
            None => text.parse().map(Self::Seq),
        };
        parsed.map_err(|_| "give an event's number, as \"dsh replay\" shows it, or turn:N")
    }
}

/// The start of the latest turn that a message of the user's began, and that message.
pub fn last_prompt(reader: &Reader) -> Result<(Seq, String)> {
    let (mut unprompted, mut found) = (None, None);
    reader.scan(reader.start()..Seq::MAX, |seq, record| {
        let record = Record::decode(record)?;
        match record.kind {
            "turn/start" => unprompted = Some(seq),
            "user/message" if unprompted.is_some() => {
                if let Event::UserMessage(message) = record.parse()?.event
                    && message.source == Source::User
                {
                    found = unprompted.take().map(|start| (start, message.text()));
                }
            }
            _ => {}
        }
        anyhow::Ok(())
    })?;
    found.with_context(|| format!("session {} has no turn of yours to take back", reader.id()))
}

impl EventRef {
    pub fn locate(self, reader: &Reader) -> Result<Seq> {
        let id = reader.id();
        match self {
            Self::Seq(seq) => {
                let end = reader.end()?;
                ensure!(
                    seq < end,
                    "session {id} has no event {seq}: its last is {}. \"dsh replay {id}\" shows their numbers",
                    end.saturating_sub(1)
                );
                Ok(seq)
            }
            Self::TurnEnd(turn) => {
                let (mut found, mut ended) = (None, 0);
                let scanned = reader.scan(reader.start()..Seq::MAX, |seq, record| {
                    let record = Record::decode(record)?;
                    if record.kind == "turn/end"
                        && let Event::TurnEnd(end) = record.parse()?.event
                    {
                        (found, ended) = (found.or((end.turn == turn).then_some(seq)), end.turn);
                    }
                    anyhow::Ok(())
                });
                // Damage further on does not matter.
                if let Some(seq) = found {
                    return Ok(seq);
                }
                scanned?;
                bail!(
                    "turn {turn} of session {id} has no end: {ended} of its turns have ended. Give an event's number from \"dsh replay {id}\""
                )
            }
        }
    }
}
