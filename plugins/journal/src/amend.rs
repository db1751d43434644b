//! Adds events to a session that no agent is running.

use anyhow::Result;
use dsh_actors::now;
use dsh_events::{Event, SessionEvent};
use dsh_projections::{Listing, SessionState};
use dsh_records::{Append, Claim, Reader, Tree, Writer};

use crate::{load, summary, take_over::take_over};

/// While it is held, no other process can run the session.
pub struct Amendment {
    pub state: SessionState,
    pub reader: Reader,
    writer: Writer,
    claim: Claim,
}

impl Amendment {
    pub fn open(tree: Tree) -> Result<Self> {
        let (claim, (writer, _)) = take_over(tree)?;
        let reader = writer.relative(claim.id().split().1)?;
        Ok(Self { state: load(&claim, &reader)?, reader, writer, claim })
    }

    /// The event is durable when this returns.
    pub fn append(&mut self, event: Event) -> Result<()> {
        extend(&self.writer, &self.reader, &mut self.state, vec![event])?;
        Ok(self.writer.append(&[], true)?)
    }

    pub fn close(self) -> Result<()> {
        let Self { reader, writer, claim, .. } = self;
        let listing = Listing::of(&claim.id().split().0, &load(&claim, &writer)?);
        drop((reader, writer));
        summary::seal(&claim, listing)?;
        claim.release();
        Ok(())
    }
}

/// Appends events to a session, and folds them into its `state`. It does not sync them.
pub fn extend(
    writer: &Writer,
    session: &Reader,
    state: &mut SessionState,
    events: Vec<Event>,
) -> Result<()> {
    for mut event in events {
        let seq = state.position.next_seq();
        event.name_messages(seq);
        let (record, event) = SessionEvent { seq, time: now(), event }.seal(|json| json)?;
        state.apply(&event)?;
        writer.append(&[Append { member: session.member(), seq, record, link: None }], false)?;
    }
    Ok(())
}
