//! Tells a person when another session is live in the folder that theirs works in.

use std::{collections::HashSet, sync::Arc};

use anyhow::Result;
use dsh_events::SessionId;
use dsh_projections::{Listing, SessionStatus, glimpse};
use parking_lot::Mutex;

use crate::{
    Scope, Session,
    seams::{ExitsWhenIdle, Journal, Library},
};

const TITLE_CHARS: usize = 40;

/// Pairs each session with every other one that its user has been told of.
#[derive(Clone, Default)]
pub(super) struct Neighbours(Arc<Mutex<HashSet<(SessionId, SessionId)>>>);

impl Neighbours {
    /// Looks for neighbours in the background. A run that ends by itself has nobody to tell, so it
    /// does not look.
    pub fn announce(&self, scope: &Scope, journal: &Journal, session: &Session) {
        let is_watched = scope.registered::<ExitsWhenIdle>().is_empty() && !session.is_elsewhere();
        if let Some(library) = scope.lookup::<Library>().filter(|_| is_watched) {
            let (own, journal, session) = (self.clone(), journal.clone(), session.clone());
            scope.spawn(async move { drop(own.look(&library, &journal, &session).await) });
        }
    }

    async fn look(&self, library: &Library, journal: &Journal, session: &Session) -> Result<()> {
        let (folder, is_copy) = session.read(|state| {
            (
                state.settings.address(&state.settings.workspace),
                state.family.worktree_of().is_some(),
            )
        });
        // A worktree lies in the dsh home, which no session in a folder above that can change.
        let is_near = |it: &Listing| if is_copy { it.is_in(&folder) } else { it.works_in(&folder) };
        let (live, ours) = (library.live().await?, journal.held().await?);
        // A server keeps a session open for a while after its turn, with nobody at it.
        let lingers = |it: &Listing| {
            it.status == SessionStatus::Idle && ours.iter().any(|own| *own.id() == it.id)
        };
        for other in live.iter().filter(|it| it.id != *session.id() && is_near(it)) {
            if !lingers(other) && self.0.lock().insert((session.id().clone(), other.id.clone())) {
                session.notify(format!(
                    "session {} ({:?}) is live in this folder too, so each may change the other's files. A new session with --worktree gets a copy of its own",
                    other.id,
                    glimpse(&other.outline.title, TITLE_CHARS)
                ))?;
            }
        }
        Ok(())
    }
}
