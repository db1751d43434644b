//! Runs as data for other tools: Harbor's trajectories, and examples to train on.

mod atif;
mod messages;

use anyhow::Result;
pub use atif::ImageFolder;
use dsh_actors::seams::{ConfiguredKey, Secrets};
use dsh_events::{ROOT, Seq, SessionEvent};
use dsh_projections::{SessionState, Tally};
use dsh_store::Reader;

use crate::{Home, library::export::scan};

/// A stored tree that is being written out.
pub struct Dataset<'a> {
    home: &'a Home,
    root: Reader,
    state: SessionState,
    tally: Tally,
    secrets: Option<Secrets>,
}

impl Home {
    /// With the configuration's `keys`, no secret is written. With `None`, all goes as it is stored.
    pub fn dataset(
        &self,
        session: &Reader,
        keys: Option<Vec<ConfiguredKey>>,
    ) -> Result<Dataset<'_>> {
        let root = session.relative(ROOT)?;
        let state = dsh_journal::load(&self.store.tree(root.id())?, &root)?;
        let workspace = state.settings.machine.is_none().then_some(&*state.settings.workspace);
        let secrets = keys.map(|keys| dsh_access::secrets_of(&self.launch, keys, workspace));
        let mut tally = dsh_journal::listing_for(&self.store, root.id())
            .map_or_else(|| Tally::of(&state), |it| it.tally);
        if let Some(secrets) = &secrets {
            let tags = std::mem::take(&mut tally.tags).into_iter();
            tally.tags =
                tags.map(|(key, value)| (secrets.redact(key), secrets.redact(value))).collect();
        }
        Ok(Dataset { home: self, root, state, tally, secrets })
    }
}

impl Dataset<'_> {
    /// Visits each event of a session, and says whether it was copied: from a subagent's parent, or by a fork.
    fn each(
        &self,
        reader: &Reader,
        mut visit: impl FnMut(SessionEvent, bool) -> Result<()>,
    ) -> Result<()> {
        let outline = &self.state.outline;
        scan(reader, Seq::ALL, self.secrets.as_ref(), |event, _| {
            // A subagent's events are numbered apart from the root's, so only their times tell.
            let is_forked =
                outline.forked_from.as_ref().is_some_and(|fork| match reader.member() {
                    ROOT => event.seq <= fork.seq,
                    _ => event.time < outline.created_at,
                });
            let is_copied = is_forked || event.seq < reader.start();
            visit(event, is_copied)
        })
    }
}
