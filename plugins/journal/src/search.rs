//! Searches stored sessions by reading them through. There is no index to keep, or to go stale.

use std::ops::Range;

use anyhow::Result;
use dsh_actors::{
    Session,
    seams::{JournalSearch, SessionHits},
};
use dsh_events::{Member, Record, Seq, SessionId};
use dsh_projections::{Listing, Matches};
use dsh_records::{Reader, Store};

use crate::{index::listing, list};

/// The sessions with a match or a fault, in the order of `sessions`, until the limit is reached.
pub fn search(store: &Store, sessions: Vec<Listing>, search: &JournalSearch) -> Vec<SessionHits> {
    let (mut found, mut room) = (Vec::new(), search.most);
    for Listing { id, outline, cwd, .. } in sessions.into_iter().take(search.most_sessions) {
        if room == 0 {
            break;
        }
        let reader = store.tree(&id).and_then(|tree| tree.read()).map_err(anyhow::Error::from);
        let below = match &reader {
            Ok(root) if search.with_subagents && id.is_root() => subagents(root),
            _ => Vec::new(),
        };
        let below = below.into_iter().map(|it| (it.id().clone(), it.start(), Ok(it)));
        for (session, from, reader) in [(id, Seq::FIRST, reader)].into_iter().chain(below) {
            let mut matches = Matches::new(&search.query, room.min(search.most_per_session));
            let range = from..search.through.saturating_add(1);
            let read = reader.and_then(|reader| read_into(&mut matches, &reader, range));
            let (hits, more) = (Vec::from(matches.hits), matches.more);
            room -= hits.len();
            let error = read.err().map(|error| format!("{error:#}"));
            if !hits.is_empty() || error.is_some() {
                let (title, cwd) = (outline.title.clone(), cwd.clone());
                found.push(SessionHits { session, title, cwd, hits, more, error });
            }
        }
    }
    found
}

/// A subagent that was cut off before its first event is left out.
fn subagents(root: &Reader) -> Vec<Reader> {
    let members = Member::subagents_through(root.last_member().unwrap_or_default());
    members.filter_map(|member| root.relative(member).ok()).collect()
}

fn read_into(matches: &mut Matches, reader: &Reader, range: Range<Seq>) -> Result<()> {
    reader.scan(range, |_, record| {
        let record = Record::decode(record)?;
        if Matches::reads(record.kind) {
            matches.apply(&record.parse()?);
        }
        Ok(())
    })
}

/// The listing of a session's tree, under the session's own id, which may be a subagent's.
pub fn listing_for(store: &Store, id: &SessionId) -> Option<Listing> {
    let root = store.tree(&id.split().0).ok()?;
    Some(Listing { id: id.clone(), ..listing(&root)? })
}

/// The listings of `ids`, which must be in the asker's workspace. Without any ids, it gives the
/// asker and then every other session there.
pub(crate) fn within_reach(
    store: &Store,
    asker: &Session,
    ids: &[SessionId],
) -> Result<Vec<Listing>> {
    let own = asker.read(|state| Listing::of(asker.id(), state));
    if ids.is_empty() {
        let mut all = list(store, Some(&own.cwd))?;
        all.retain(|listing| listing.cwd == own.cwd && listing.id != own.id);
        all.insert(0, own);
        return Ok(all);
    }
    let find = |id: &SessionId| {
        let here = listing_for(store, id).filter(|listing| listing.cwd == own.cwd);
        here.ok_or_else(|| anyhow::anyhow!("there is no session {id} in this workspace"))
    };
    ids.iter().map(find).collect()
}
