//! The `fs` seam on this machine's disks.

mod at_hand;
mod guard;
mod lines;
mod read;
mod search;
mod spills;
#[cfg(test)]
mod tests;
mod walk;
mod write;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use dsh_actors::{Reply, Stopped, seams::*, tool::ToolError};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::{
    read::Started,
    walk::Progress,
    write::{Gate, Writer},
};
use crate::text::SAMPLE;

/// How long a search may take, or the way to a line far into a file.
const TIME_LIMIT: Duration = Duration::from_secs(30);

type Answer<T> = Reply<Result<T, ToolError>>;

pub struct LocalFs {
    /// Writes go one at a time, so that two agents cannot both find a file as they expect it.
    writer: Arc<Mutex<Writer>>,
    searches: HashMap<u64, Weak<Progress>>,
}

impl LocalFs {
    pub fn new(home: &Path) -> Self {
        let writer = Writer { staging: home.join("staging") };
        Self { writer: Arc::new(Mutex::new(writer)), searches: HashMap::new() }
    }

    fn begin_search(&mut self, id: u64) -> Arc<Progress> {
        let progress = Arc::new(Progress::new());
        self.searches.retain(|_, search| search.strong_count() > 0);
        self.searches.insert(id, Arc::downgrade(&progress));
        progress
    }
}

/// Gives `finish` the file, of which more than `wanted` bytes have been read if it has them.
fn reading<T: Send + 'static>(
    policy: Arc<Policy>,
    path: PathBuf,
    wanted: u64,
    finish: impl FnOnce(Started) -> Result<T, ToolError> + Send + 'static,
) -> Answer<T> {
    match at_hand::read(&policy, &path) {
        Some(file) => Reply::Now(finish(file)),
        None => Reply::blocking(move || read::start(&policy, &path, wanted).and_then(finish)),
    }
}

impl Drop for LocalFs {
    fn drop(&mut self) {
        self.searches.values().filter_map(Weak::upgrade).for_each(|search| search.stop());
    }
}

impl FsProvider for LocalFs {
    fn stat(&mut self, policy: Arc<Policy>, path: PathBuf) -> Answer<Stat> {
        match at_hand::stat(&policy, &path) {
            Some(stat) => Reply::Now(Ok(stat)),
            None => Reply::blocking(move || read::stat(&policy, &path)),
        }
    }

    fn stat_all(
        &mut self,
        policy: Arc<Policy>,
        paths: Vec<PathBuf>,
    ) -> Answer<Vec<Result<Stat, ToolError>>> {
        if let Some(stats) = at_hand::stat_all(&policy, &paths) {
            return Reply::Now(Ok(stats.into_iter().map(Ok).collect()));
        }
        Reply::blocking(move || Ok(paths.iter().map(|path| read::stat(&policy, path)).collect()))
    }

    fn read(&mut self, policy: Arc<Policy>, path: PathBuf, limit: u64) -> Answer<FileBytes> {
        reading(policy, path, limit, move |file| Ok(file.bytes(limit)))
    }

    fn read_text(&mut self, policy: Arc<Policy>, path: PathBuf, limit: u64) -> Answer<FileText> {
        reading(policy, path, limit, move |file| file.text(limit))
    }

    fn read_lines(
        &mut self,
        policy: Arc<Policy>,
        path: PathBuf,
        window: LineWindow,
    ) -> Answer<LinePage> {
        reading(policy, path, SAMPLE as u64, move |file| lines::page(file, window))
    }

    fn list(
        &mut self,
        policy: Arc<Policy>,
        path: PathBuf,
        depth: usize,
    ) -> Answer<Vec<FolderEntry>> {
        Reply::blocking(move || read::list(&policy, &path, depth))
    }

    fn write(
        &mut self,
        policy: Arc<Policy>,
        path: PathBuf,
        expected: Option<String>,
        content: Bytes,
    ) -> Answer<String> {
        let writer = self.writer.clone();
        Reply::blocking(move || {
            writer.lock().write(&mut Gate::Open, &policy, &path, expected, &content)
        })
    }

    fn write_when(
        &mut self,
        ready: oneshot::Receiver<()>,
        policy: Arc<Policy>,
        path: PathBuf,
        expected: Option<String>,
        content: Bytes,
    ) -> Answer<String> {
        let (writer, mut gate) = (self.writer.clone(), Gate::Until(ready));
        Reply::blocking(move || writer.lock().write(&mut gate, &policy, &path, expected, &content))
    }

    fn settle_write(&mut self, policy: Arc<Policy>, path: PathBuf, hash: String) -> Answer<()> {
        let writer = self.writer.clone();
        Reply::blocking(move || writer.lock().settle(&policy, &path, &hash))
    }

    fn spill(&mut self, policy: Arc<Policy>, text: String) -> Answer<PathBuf> {
        Reply::blocking(move || spills::spill(&policy, &text))
    }

    fn spills(&mut self) -> Answer<Arc<dyn Spills>> {
        Reply::Now(Ok(Arc::new(spills::LocalSpills)))
    }

    fn remove_folder(&mut self, policy: Arc<Policy>, path: PathBuf) -> Answer<()> {
        Reply::blocking(move || write::remove_folder(&policy, &path))
    }

    fn glob(&mut self, policy: Arc<Policy>, query: Search) -> Answer<Found<PathBuf>> {
        let progress = self.begin_search(query.id);
        Reply::blocking(move || search::glob(&policy, &query, &progress))
    }

    fn grep(&mut self, policy: Arc<Policy>, query: Search) -> Answer<Found<FileMatches>> {
        let progress = self.begin_search(query.id);
        Reply::blocking(move || search::grep(&policy, &query, &progress))
    }

    fn cancel_search(&mut self, id: u64) -> Reply<Result<(), Stopped>> {
        if let Some(search) = self.searches.remove(&id).as_ref().and_then(Weak::upgrade) {
            search.stop();
        }
        Reply::Now(Ok(()))
    }
}
