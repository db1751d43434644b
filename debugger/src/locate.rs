//! Finds the event that an `EVENT` argument means, and those that an undo goes back to.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use dsh_actors::seams::Prompt;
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

/// The messages of the user's that began a turn, the oldest first.
pub fn prompts(reader: &Reader) -> Result<Vec<Prompt>> {
    let (mut turn, mut unprompted, mut found) = (0, None, Vec::new());
    reader.scan(reader.start()..Seq::MAX, |seq, record| {
        let record = Record::decode(record)?;
        match record.kind {
            "turn/start" => (turn, unprompted) = (turn + 1, Some(seq - 1)),
            "user/message" => {
                if let Some(before) = unprompted
                    && let Event::UserMessage(message) = record.parse()?.event
                    && message.source == Source::User
                {
                    let (text, images) = (message.text(), message.images().cloned().collect());
                    found.push(Prompt { turn, before, time: record.time, text, images });
                    unprompted = None;
                }
            }
            _ => {}
        }
        anyhow::Ok(())
    })?;
    Ok(found)
}

/// The last event before any task was given.
fn before_any_turn(reader: &Reader) -> Result<Seq> {
    let mut next = reader.start();
    while let Some(record) = reader.get(next)? {
        if matches!(Record::decode(&record)?.kind, "agent/inbox/spliced" | "turn/start") {
            break;
        }
        next += 1;
    }
    Ok(next.saturating_sub(1))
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
            Self::TurnEnd(0) => before_any_turn(reader),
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
