//! Knows where in the bucket the blobs of the trees that have been read are, and fetches them when they are wanted.

use std::{
    collections::{HashMap, HashSet},
    io,
    path::Path,
    sync::Arc,
};

use dsh_events::BlobId;
use dsh_store::{BlobStore, Pack};
use parking_lot::Mutex;

use crate::{
    Result, layout,
    objects::Objects,
    segment::{Block, Header, format},
};

/// No more than this is fetched before it is stored.
const BATCH_BYTES: u64 = 64 << 20;

pub struct Catalogue {
    blobs: BlobStore,
    /// Fetched blobs go to a pack of this process's own, as a reader may hold the turn at the shared one.
    fetched: Pack,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    places: HashMap<BlobId, Place>,
    withheld: HashSet<BlobId>,
    /// The headers of each log, from its first segment on.
    logs: HashMap<Arc<str>, Vec<Arc<Header>>>,
}

#[derive(Clone)]
struct Place {
    log: Arc<str>,
    header: Arc<Header>,
    block: usize,
}

impl Place {
    fn block(&self) -> &Block {
        &self.header.blocks[self.block]
    }
}

impl Catalogue {
    pub fn new(home: &Path) -> Self {
        let blobs = BlobStore::new(home);
        let fetched = blobs.draft();
        fetched.keep();
        Self { blobs, fetched, known: Mutex::default() }
    }

    /// `headers` are all of the log's so far.
    pub fn learn(&self, log: &str, headers: &[Arc<Header>]) {
        let (Known { places, withheld, logs }, log) =
            (&mut *self.known.lock(), Arc::<str>::from(log));
        let learnt = logs.entry(log.clone()).or_default();
        for header in headers.iter().skip(learnt.len()) {
            for (block, Block { blobs, .. }) in header.blocks.iter().enumerate() {
                let place = || Place { log: log.clone(), header: header.clone(), block };
                places.extend(blobs.iter().map(|blob| (blob.clone(), place())));
            }
            withheld.extend(header.withheld.iter().cloned());
            learnt.push(header.clone());
        }
    }

    pub fn has(&self, blob: &BlobId) -> bool {
        self.known.lock().places.contains_key(blob)
    }

    pub fn lacks(&self, blob: &BlobId) -> bool {
        let known = self.known.lock();
        known.withheld.contains(blob) && !known.places.contains_key(blob)
    }

    /// A log that has this blob, with its segments up to that one. They have all that the blob names.
    pub fn source_of(&self, blob: &BlobId) -> Option<(Arc<str>, Vec<Arc<Header>>)> {
        let known = self.known.lock();
        let Place { log, header, .. } = known.places.get(blob)?;
        let earlier = known.logs.get(log)?.iter().take_while(|it| it.number <= header.number);
        Some((log.clone(), earlier.cloned().collect()))
    }

    pub fn read(&self, objects: &Objects, blob: &BlobId) -> Result<Vec<u8>> {
        self.fetch(objects, std::slice::from_ref(blob))?;
        self.blobs.get(blob)
    }

    pub fn fetch(&self, objects: &Objects, blobs: &[BlobId]) -> Result<()> {
        let _lease = self.blobs.lease()?;
        let lacking =
            blobs.iter().filter(|it| BlobStore::hash(it).is_ok_and(|it| !self.fetched.has(&it)));
        let mut due: Vec<_> =
            lacking.filter_map(|it| self.known.lock().places.get(it).cloned()).collect();
        let order = |it: &Place| (it.log.clone(), it.header.number, it.block);
        due.sort_by_key(order);
        due.dedup_by_key(|it| order(it));
        while !due.is_empty() {
            let mut bytes = 0;
            let has_room = |it: &&Place| {
                let before = bytes;
                bytes += it.block().length;
                before < BATCH_BYTES
            };
            let count = due.iter().take_while(has_room).count();
            self.fetch_blocks(objects, &Vec::from_iter(due.drain(..count)))?;
        }
        Ok(())
    }

    fn fetch_blocks(&self, objects: &Objects, places: &[Place]) -> Result<()> {
        let key = |it: &Place| layout::pack(&it.log, &it.block().pack);
        let range = |Block { offset, length, .. }: &Block| *offset..offset + length;
        let found = objects.get_all(places.iter().map(|it| (key(it), Some(range(it.block())))))?;
        for (place, found) in places.iter().zip(found) {
            let damaged =
                |why: io::Error| objects.unfit(format!("{} cannot be read: {why}", key(place)));
            let plain = found
                .ok_or(io::Error::other("it is gone"))
                .and_then(|it| zstd::decode_all(&it.0[..]));
            let plain = plain.map_err(damaged)?;
            let (contents, _): (Vec<&[u8]>, _) =
                bincode::borrow_decode_from_slice(&plain, format())
                    .map_err(|error| damaged(io::Error::other(error)))?;
            // A pack names each content itself, so a wrong one cannot pass for the blob.
            for (blob, content) in place.block().blobs.iter().zip(contents) {
                self.fetched.add(BlobStore::hash(blob).map_err(damaged)?.naming(), content)?;
            }
        }
        self.fetched.commit()
    }
}
