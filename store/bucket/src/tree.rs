//! A tree that is in the home, in the bucket, or in both. Its records are fetched when it is first read.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::{Duration, Instant, SystemTime},
};

use dsh_events::SessionId;
use dsh_records::{
    Holder, Loss, StoreError,
    provider::{ClaimProvider, Note, Records, TreeProvider, Visit},
};
use parking_lot::Mutex;

use crate::{
    Result,
    claim::Claim,
    copy::Copy,
    layout,
    objects::Facts,
    removal,
    site::{Found, Runs, Site, is_silent},
};

/// How long what the bucket has said is believed.
const FRESH: Duration = Duration::from_secs(1);

type Lookup = Result<Option<Arc<Found>>>;

/// The runs of one listing, which are fetched together when the first is wanted.
pub struct Listed {
    pub all: Vec<Facts>,
    pub runs: OnceLock<Result<Runs>>,
}

#[derive(Clone)]
pub struct BucketTree {
    site: Arc<Site>,
    id: SessionId,
    /// The home's copy, once there is one. While the tree is staged, its id alone would not find it.
    copy: OnceLock<Copy>,
    folder: Option<PathBuf>,
    listed: Option<Arc<Listed>>,
    latest: Arc<Mutex<Option<(Instant, Lookup)>>>,
}

impl BucketTree {
    pub fn new(
        site: &Arc<Site>,
        id: &SessionId,
        copy: Option<Copy>,
        listed: Option<Arc<Listed>>,
    ) -> Self {
        let folder = copy.as_ref().and_then(|it| it.tree.folder().map(Into::into));
        let copy = copy.map(OnceLock::from).unwrap_or_default();
        Self { site: site.clone(), id: id.clone(), copy, folder, listed, latest: Arc::default() }
    }

    pub fn look_up(&self) -> Lookup {
        if let Some(listed) = &self.listed {
            let runs = listed.runs.get_or_init(|| self.site.runs(&listed.all));
            let runs = runs.as_ref().map_err(Clone::clone)?;
            return runs.get(&layout::run(&self.id)).cloned().transpose();
        }
        let mut latest = self.latest.lock();
        latest.take_if(|(time, _)| time.elapsed() > FRESH);
        let ask = || {
            let found = self.site.run(&self.id);
            (Instant::now(), found)
        };
        latest.get_or_insert_with(ask).1.clone()
    }

    fn run(&self) -> Option<Arc<Found>> {
        (!self.is_apart()).then(|| self.look_up().ok()?).flatten()
    }

    /// Whether it is a session of the home that has not been sent to this store. A run with its id is another.
    fn is_apart(&self) -> bool {
        let is_apart = |it: &dyn TreeProvider| match it.kept_in() {
            Some(address) => address != self.site.address,
            None => it.has_records(),
        };
        self.at_home().is_some_and(is_apart)
    }

    fn at_home(&self) -> Option<&dyn TreeProvider> {
        self.copy.get().map(|copy| &*copy.tree)
    }

    fn copy(&self) -> Result<&Copy> {
        let copy = self
            .copy
            .get()
            .cloned()
            .map_or_else(|| Copy::find_or_make(&self.site, &self.id), Ok)?;
        Ok(self.copy.get_or_init(|| copy))
    }

    fn is_held_here(&self) -> bool {
        self.at_home().is_some_and(|it| it.holder() == Holder::Live)
    }

    /// Whether a writer of this home has the tree. A reader that is catching up is waited for.
    fn is_held_for_long(&self) -> Result<bool> {
        self.copy.get().map(Copy::lock).transpose().map(|_no_reader| self.is_held_here())
    }

    /// Brings the home's copy up to date, unless a process of this home is its writer.
    fn refresh(&self) -> Result<()> {
        if self.is_apart() || self.is_held_for_long()? {
            return Ok(());
        }
        let Some(found) = self.look_up()? else { return Ok(()) };
        let copy = self.copy()?;
        let _alone = copy.lock()?;
        let right = match copy.tree.claim() {
            Err(StoreError::Held { .. }) => return Ok(()),
            right => right?,
        };
        let pulled = copy.pull(&*right, &found.run).map(drop);
        right.release();
        pulled
    }
}

impl TreeProvider for BucketTree {
    /// Silence is judged by this machine's clock here, since no takeover rests on the answer.
    fn holder(&self) -> Holder {
        if self.is_held_here() {
            return Holder::Live;
        }
        let Some(found) = self.run() else {
            return self.at_home().map_or(Holder::Nobody, TreeProvider::holder);
        };
        let is_own = |home: &str| self.site.writer().is_ok_and(|own| own.home == home);
        match &found.run.holder {
            None if found.run.is_sealed => Holder::Nobody,
            None => Holder::Dead,
            Some(it)
                if is_silent(it, found.facts.written, SystemTime::now()) || is_own(&it.home) =>
            {
                Holder::Dead
            }
            Some(_) => Holder::Live,
        }
    }

    /// If the bucket cannot say, reading it tells the user why.
    fn has_records(&self) -> bool {
        self.at_home().is_some_and(TreeProvider::has_records)
            || !self.is_held_here()
                && self
                    .look_up()
                    .map_or(true, |found| found.is_some_and(|it| it.run.summary.is_some()))
    }

    fn was_synced(&self) -> bool {
        self.at_home().is_some_and(TreeProvider::was_synced)
    }

    fn stamp(&self) -> u64 {
        self.at_home().map_or(0, TreeProvider::stamp)
    }

    fn read(&self, has_writer: &dyn Fn() -> bool) -> Result<(Arc<dyn Records>, Option<Loss>)> {
        self.refresh()?;
        let copy = self.copy.get().ok_or_else(|| StoreError::NoSession(self.id.clone()))?;
        copy.learn_blobs();
        let stamp = copy.stamp();
        let (records, loss) = copy.tree.read(&|| self.is_held_here() && has_writer())?;
        let tree = Self { listed: None, ..self.clone() };
        let state = Mutex::new((Instant::now(), stamp));
        Ok((Arc::new(Followed { tree, records: records.into(), state }), loss))
    }

    fn note(&self, note: Note) -> Option<Vec<u8>> {
        self.at_home()?.note(note)
    }

    fn claim(&self) -> Result<Box<dyn ClaimProvider>> {
        if self.copy.get().is_none() {
            self.look_up()?;
        }
        Ok(Claim::take(self.copy()?.clone())?)
    }

    fn remove(&self) -> Result<u64> {
        let right = self.at_home().map(TreeProvider::claim).transpose()?;
        let freed = if self.is_apart() { Ok(0) } else { removal::remove(&self.site, &self.id) };
        right.into_iter().for_each(|right| right.release());
        Ok(freed? + self.at_home().map_or(Ok(0), TreeProvider::remove)?)
    }

    /// A dead holder may have sent events after its last summary, so only its log can say how it ended.
    fn published(&self) -> Option<Vec<u8>> {
        let is_current = !self.is_held_here() && self.holder() != Holder::Dead;
        let found = is_current.then(|| self.run()).flatten()?;
        serde_json::to_vec(found.run.summary.as_ref()?).ok()
    }

    fn kept_in(&self) -> Option<String> {
        self.at_home()?.kept_in()
    }

    fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }
}

/// The records of the home's copy, which catch up with the bucket.
struct Followed {
    tree: BucketTree,
    records: Mutex<Arc<dyn Records>>,
    /// When the bucket was last asked, and the copy's stamp when the records were opened.
    state: Mutex<(Instant, u64)>,
}

impl Followed {
    fn records(&self) -> Arc<dyn Records> {
        self.records.lock().clone()
    }
}

impl Records for Followed {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.records().get(key)
    }

    fn key_at_or_before(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.records().key_at_or_before(key)
    }

    fn scan(&self, from: &[u8], visit: Visit) -> Result<()> {
        self.records().scan(from, visit)
    }

    fn catch_up(&self) -> Result<()> {
        let (mut state, copy) = (self.state.lock(), self.tree.copy()?);
        // Whoever has seen that a run is over must then find its last events.
        let seen = self.tree.latest.lock().as_ref().map(|it| it.0);
        if state.0.elapsed() > FRESH || seen > Some(state.0) {
            match self.tree.refresh() {
                Err(StoreError::Unreachable { .. }) => {}
                refreshed => refreshed?,
            }
            state.0 = Instant::now();
        }
        let stamp = copy.stamp();
        if self.tree.is_held_here() || std::mem::replace(&mut state.1, stamp) == stamp {
            return self.records().catch_up();
        }
        copy.learn_blobs();
        *self.records.lock() = copy.tree.read(&|| self.tree.is_held_here())?.0;
        Ok(())
    }

    fn salvaged(&self) -> Option<Arc<dyn Records>> {
        self.records().salvaged()
    }
}
