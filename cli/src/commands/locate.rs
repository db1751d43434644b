//! Finds the event that an `EVENT` argument means.

use anyhow::{Result, bail, ensure};
use dsh_events::{Event, Record, Seq};
use dsh_store::Reader;

use crate::args::EventRef;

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
