//! What becomes of the sessions of a worktree that has been removed.

use std::path::Path;

use anyhow::Result;
use dsh_actors::SessionOptions;
use dsh_events::SessionId;
use dsh_journal::Amendment;

use crate::Home;

impl Home {
    /// Moves the worktree's sessions back to their folder, but for one that is `open`. Returns a
    /// line about each.
    pub fn leave_worktree(&self, worktree: &Path, open: Option<&SessionId>) -> Result<Vec<String>> {
        let (mut sessions, mut said) =
            (dsh_journal::list(&self.store, Some(worktree))?, Vec::new());
        sessions.retain(|it| it.worktree.is_some() && Some(&it.id) != open);
        for listing in sessions {
            let mut session = Amendment::open(self.store.tree(&listing.id)?)?;
            let back = SessionOptions { cwd: Some(listing.cwd.clone()), ..Default::default() };
            back.changes(&session.state)?
                .into_iter()
                .try_for_each(|event| session.append(event))?;
            session.close()?;
            said.push(format!("Session {} now works in {}.", listing.id, listing.cwd.display()));
        }
        Ok(said)
    }
}
