//! A home together with its bucket: what all the trees of one store share.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use dsh_events::SessionId;
use dsh_records::{Store, StoreError};
use parking_lot::Mutex;

use crate::{
    Packer, Result,
    catalogue::Catalogue,
    layout::{self, FORMAT, PROBE, Run, Writer},
    log::Log,
    objects::{Condition, Facts, Objects},
};

const SILENCE_SECONDS: u64 = 20;
const SILENCE_VARIABLE: &str = "DSH_TAKEOVER_SECONDS";

pub struct Site {
    pub address: String,
    pub home: PathBuf,
    pub disk: Store,
    pub objects: Objects,
    pub catalogue: Catalogue,
    pub packer: Box<dyn Fn() -> Box<dyn Packer> + Send + Sync>,
    pub memory: Memory,
}

/// What need be asked of the store only once.
#[derive(Default)]
pub struct Memory {
    can_fence: OnceLock<()>,
    /// A moment by the store's clock, and by ours.
    clocks: OnceLock<(SystemTime, SystemTime)>,
    /// The runs as the latest listing found them.
    runs: Mutex<Runs>,
}

/// Runs by their keys. One that cannot be read does not spoil the others.
pub type Runs = HashMap<String, Result<Arc<Found>>>;

pub struct Found {
    pub run: Run,
    pub facts: Facts,
}

impl Site {
    pub fn log<'a>(&'a self, name: &'a str) -> Log<'a> {
        Log { objects: &self.objects, name }
    }

    /// A new identity for this process. The home must have a tree by now, or its name would change later.
    pub fn writer(&self) -> Result<Writer> {
        let seconds = match std::env::var(SILENCE_VARIABLE).ok().filter(|it| !it.is_empty()) {
            None => SILENCE_SECONDS,
            Some(given) => (given.trim().parse().ok().filter(|it| (2..=86_400).contains(it)))
                .ok_or_else(|| {
                    self.objects.unfit(format!(
                        "{SILENCE_VARIABLE} should be a whole number from 2 to 86400"
                    ))
                })?,
        };
        Ok(Writer {
            token: layout::random_name(),
            home: home_name(&self.home),
            name: format!("process {} on {}", std::process::id(), host().trim()),
            silence_ms: seconds * 1000,
        })
    }

    /// Fails if the store would let two holders write the same segment.
    pub fn check_fencing(&self) -> Result<()> {
        let is_refused = || {
            Ok::<_, StoreError>(self.objects.put(PROBE, Bytes::new(), Condition::Absent)?.is_none())
        };
        if self.memory.can_fence.get().is_some() || is_refused()? || is_refused()? {
            self.memory.can_fence.set(()).ok();
            return Ok(());
        }
        Err(self.objects.unfit(
            "it ignores conditional writes (If-None-Match), so it could not keep two machines from \
             running the same command. Use a store that has them, such as Amazon S3 or MinIO",
        ))
    }

    /// The time by the store's clock, since the clocks of machines disagree.
    fn now(&self) -> Result<SystemTime> {
        let (there, here) = match self.memory.clocks.get() {
            Some(clocks) => *clocks,
            None => {
                self.objects.put(PROBE, Bytes::new(), Condition::None)?;
                let probe = self
                    .objects
                    .get(PROBE)?
                    .ok_or_else(|| self.objects.unfit("it has lost an object"))?;
                *self.memory.clocks.get_or_init(|| (probe.1.written, SystemTime::now()))
            }
        };
        Ok(there + here.elapsed().unwrap_or_default())
    }

    /// Fails unless the holder has been silent for long enough since `heard`. One of `own` home
    /// is dead, since the caller has that home's lock.
    pub fn check_silent(
        &self,
        id: &SessionId,
        holder: &Writer,
        heard: SystemTime,
        own: &Writer,
    ) -> Result<()> {
        if holder.home == own.home || is_silent(holder, heard, self.now()?) {
            Ok(())
        } else {
            Err(held(id, holder))
        }
    }

    fn parse(&self, (content, facts): (Vec<u8>, Facts)) -> Result<Arc<Found>> {
        let is_name = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_hexdigit());
        match serde_json::from_slice::<Run>(&content) {
            Ok(run) if run.format <= FORMAT && is_name(&run.log) => {
                Ok(Arc::new(Found { run, facts }))
            }
            _ => Err(self
                .objects
                .unfit(format!("{} is not a run that this dsh can read", facts.key))),
        }
    }

    pub fn run(&self, id: &SessionId) -> Result<Option<Arc<Found>>> {
        self.objects.get(&layout::run(id))?.map(|it| self.parse(it)).transpose()
    }

    /// The runs that are listed and still exist. Only the ones that have changed since the last call are fetched.
    pub fn runs(&self, listed: &[Facts]) -> Result<Runs> {
        let mut known = self.memory.runs.lock();
        let is_known = |it: &&Facts| matches!(known.get(&it.key), Some(Ok(found)) if found.facts.version == it.version);
        let (same, changed): (Vec<&Facts>, Vec<&Facts>) =
            listed.iter().filter(|it| layout::is_of_a_run(&it.key)).partition(is_known);
        let mut runs: HashMap<_, _> =
            same.iter().map(|it| (it.key.clone(), known[&it.key].clone())).collect();
        for found in self
            .objects
            .get_all(changed.iter().map(|it| (it.key.clone(), None)))?
            .into_iter()
            .flatten()
        {
            runs.insert(found.1.key.clone(), self.parse(found));
        }
        known.clone_from(&runs);
        Ok(runs)
    }

    /// Gives the new version, or `None` if the condition does not hold.
    pub fn write_run(
        &self,
        id: &SessionId,
        run: &Run,
        condition: Condition,
    ) -> Result<Option<Option<String>>> {
        let json =
            serde_json::to_vec(run).map_err(|error| self.objects.unfit(error.to_string()))?;
        self.objects.put(&layout::run(id), json.into(), condition)
    }
}

fn host() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default()
}

/// Tells a home from every other. One that is deleted and made again at the same path is another.
pub fn home_name(home: &Path) -> String {
    let folder = fs::metadata(home.join("journals")).map(|it| (it.ino(), it.created().ok()));
    blake3::hash(format!("{} {home:?} {:?}", host(), folder.ok()).as_bytes()).to_hex()[..16].into()
}

/// The error for a process whose segment another has written first.
pub fn taken_first(id: &SessionId, own: &Writer) -> StoreError {
    held(id, &Writer { name: "another process".into(), ..own.clone() })
}

fn held(id: &SessionId, holder: &Writer) -> StoreError {
    let (holder, seconds) = (holder.name.clone(), holder.silence().as_secs());
    StoreError::HeldElsewhere { id: id.clone(), holder, seconds }
}

pub fn is_silent(holder: &Writer, heard: SystemTime, now: SystemTime) -> bool {
    now.duration_since(heard).unwrap_or(Duration::ZERO) > holder.silence()
}
