//! Imports an archive. It checks all of an archive before it stores any of it.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::Imported;
use dsh_events::{Event, Limits, SessionEvent, SessionId, Snapshot};
use dsh_journal::TreeCheck;
use dsh_snapshots::{Extents, Hash};
use dsh_store::{Append, BlobStore};

use super::{
    format::{Item, MOST_BLOB_BYTES, images, unpack},
    trust::{disarm, power, tightened},
};
use crate::Home;

const MOST_SESSIONS: usize = 10_000;
const MOST_SNAPSHOT_FILES: u64 = 1_000_000;

/// What reading an archive through has shown.
#[derive(Default)]
struct Survey {
    tree: TreeCheck,
    digest: blake3::Hasher,
    images: HashSet<Hash>,
    snapshots: Vec<Snapshot>,
    extents: Extents,
    /// The user's default budget, which no imported one may exceed.
    own_limits: Limits,
    withheld: BTreeSet<&'static str>,
}

impl Survey {
    /// Returns the record to store for an event.
    fn take(&mut self, item: Item) -> Result<Option<Append>> {
        let (member, link, mut event) = match item {
            Item::Blob(naming, content) => {
                self.extents.sizes.insert(naming.hash(&content), content.len() as u64);
                return Ok(None);
            }
            Item::Event(member, link, event) => (member, link, *event),
        };
        self.withheld.extend(power(&event.event));
        if let Event::BudgetLimits(limits) = &mut event.event {
            *limits = tightened(*limits, self.own_limits);
        }
        let (record, event) =
            SessionEvent { event: disarm(event.event)?, ..event }.seal(|json| json)?;
        self.tree.admit(member, link, &event)?;
        ensure!(
            self.tree.sessions() <= MOST_SESSIONS,
            "it is over the limit of {MOST_SESSIONS} sessions"
        );
        self.digest.update(&member.get().to_le_bytes()).update(&record);
        for image in images(&event.event) {
            self.images.insert(BlobStore::hash(image)?);
        }
        if let Event::Snapshot(snapshot) = event.event {
            self.snapshots.push(Snapshot {
                parent: snapshot.parent,
                tree: snapshot.tree,
                ..Snapshot::default()
            });
        }
        Ok(Some(Append { member, seq: event.seq, record, link }))
    }

    /// It comes from the events, so the same archive always gives the same session, and no other.
    fn id(&self) -> SessionId {
        self.digest.finalize().to_hex()[..12].into()
    }
}

impl Home {
    /// `own_limits` is the user's default budget.
    pub fn import(&self, file: &Path, own_limits: Limits) -> Result<Imported> {
        let mut survey = Survey { own_limits, ..Survey::default() };
        let stored = self.store_archive(file, &mut survey);
        let (id, is_new) = stored.with_context(|| format!("cannot import {}", file.display()))?;
        Ok(Imported { id, is_new, withheld: survey.withheld })
    }

    fn store_archive(&self, file: &Path, survey: &mut Survey) -> Result<(SessionId, bool)> {
        unpack(file, |item| survey.take(item).map(drop))?;
        let (id, store, blobs) =
            (survey.id(), self.store.clone(), BlobStore::new(&self.launch.home));
        let brought: HashSet<_> = survey.extents.sizes.keys().copied().collect();
        ensure!(survey.tree.sessions() > 0, "it holds no events");
        ensure!(survey.images.is_subset(&brought), "it lacks an image that its events show");

        // Unless it is kept, the pack goes again.
        let (_lease, pack, archive) = (blobs.lease()?, blobs.draft(), self.archive.clone());
        unpack(file, |item| match item {
            Item::Blob(naming, content) => Ok(pack.add(naming, &content).map(drop)?),
            Item::Event(..) => Ok(()),
        })?;
        pack.commit()?;
        let (mut named, mut entered) = (survey.images.clone(), HashSet::new());
        for snapshot in &survey.snapshots {
            survey.extents.check(&archive, snapshot, (MOST_SNAPSHOT_FILES, MOST_BLOB_BYTES))?;
            archive.mark(snapshot, &mut named, &mut entered)?;
        }
        ensure!(brought.is_subset(&named), "it holds a file that none of its events names");
        // The pack is where snapshots are kept. Images are the store's, which need not look there.
        for image in survey.images.iter().filter(|it| store.blob(&BlobStore::id(it)).is_err()) {
            store.put_blob(&blobs.read(image)?)?;
        }

        if store.tree(&id).is_ok() {
            pack.keep();
            return Ok((id, false));
        }
        dsh_journal::adopt(&store, &id, |append| {
            let mut again = Survey { own_limits: survey.own_limits, ..Survey::default() };
            unpack(file, |item| again.take(item)?.map_or(Ok(()), &mut *append))?;
            ensure!(again.id() == id, "it changed while it was read");
            pack.keep();
            Ok(())
        })?;
        Ok((id, true))
    }
}
