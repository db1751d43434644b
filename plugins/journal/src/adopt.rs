//! Makes a tree out of events that were recorded elsewhere.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use dsh_actors::new_id;
use dsh_events::{Event, Member, Position, ROOT, Record, Seq, SessionEvent, SessionId};
use dsh_projections::Listing;
use dsh_records::{Append, Link, Store, Writer};

use crate::{load, summary};

/// Checks that events, in the order of their appends, make a tree. It keeps none of them.
#[derive(Default)]
pub struct TreeCheck(HashMap<Member, Position>);

impl TreeCheck {
    /// A subagent's first event comes with its `link`.
    pub fn admit(
        &mut self,
        member: Member,
        link: Option<Link>,
        event: &SessionEvent,
    ) -> Result<()> {
        let is_new = !self.0.contains_key(&member);
        ensure!(link.is_some() == (is_new && member != ROOT), "session {member} starts wrongly");
        let start = match link {
            Some(Link { parent, start }) => {
                let above = self.0.get(&parent).filter(|_| parent < member);
                let above = above.with_context(|| format!("subagent {member} has no parent"))?;
                let inherits = start == above.next_seq() && matches!(event.event, Event::Branch(_));
                ensure!(
                    start == Seq::FIRST || inherits,
                    "subagent {member} does not follow its parent"
                );
                inherits.then(|| above.clone())
            }
            None => None,
        };
        let position = self.0.entry(member).or_insert_with(|| start.unwrap_or_default());
        Ok(position.advance(event)?)
    }

    pub fn sessions(&self) -> usize {
        self.0.len()
    }
}

/// The tree appears under `id` only once `fill` has succeeded and its root has been loaded.
pub fn adopt(
    store: &Store,
    id: &SessionId,
    fill: impl FnOnce(&mut dyn FnMut(Append) -> Result<()>) -> Result<()>,
) -> Result<()> {
    // What an earlier, killed attempt left behind must not be in the way.
    let claim = store.stage(&new_id().into())?;
    let write = |writer: Writer| {
        // Only the history can tell whether a summary is valid, and `TreeCheck` keeps none.
        let mut summarised = HashSet::new();
        fill(&mut |append| {
            if append.member != ROOT && Record::decode(&append.record)?.kind == "compaction/summary"
            {
                summarised.insert(append.member);
            }
            Ok(writer.append(&[append], false)?)
        })?;
        writer.append(&[], true)?;
        for member in summarised {
            load(&claim, &writer.relative(member)?)?;
        }
        writer.tidy()?;
        anyhow::Ok(Listing::of(id, &load(&claim, &writer)?))
    };
    let written = claim.create_journal().map_err(Into::into).and_then(write);
    summary::publish(claim, id, written)
}
