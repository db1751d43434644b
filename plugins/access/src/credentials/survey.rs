//! Finds the `.env` files of a workspace, and their like, on a thread of its own, so that no start waits for it.

use std::{
    collections::{BTreeSet, VecDeque},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};

/// A search looks into this many folders, the shallowest first.
const MOST_FOLDERS: usize = 200_000;
const MOST_ENV_FILES: usize = 500;
/// How long a call waits for the first search. What is found later is hidden from then on.
const SURVEY_WAIT: Duration = Duration::from_secs(5);
/// A workspace with no more entries than this is searched anew whenever that is asked for.
const FEW_ENTRIES: usize = 200;
/// A larger one is searched again after a rest of this many times the length of its last search.
const REST: u32 = 30;
/// A call waits for such a repeat only if the last search took less than this.
const BRIEF: Duration = Duration::from_millis(25);
/// These hold other people's files, and most of a workspace's folders.
const SKIPPED: [&str; 4] = [".git", "node_modules", "site-packages", "__pycache__"];

/// Whether the name is like `.env`, `.env.local`, `.envrc` or `prod.env`.
pub fn is_env_file(name: &str) -> bool {
    name.starts_with(".env") || name.ends_with(".env")
}

pub struct Survey {
    workspace: PathBuf,
    found: Mutex<BTreeSet<PathBuf>>,
    progress: watch::Sender<Progress>,
}

#[derive(Clone, Copy)]
struct Progress {
    is_running: bool,
    /// When the latest search began.
    began: Instant,
    /// How long the last finished one took.
    took: Option<Duration>,
    is_small: bool,
}

impl Survey {
    pub fn new(workspace: PathBuf) -> Arc<Self> {
        let progress =
            Progress { is_running: false, began: Instant::now(), took: None, is_small: false };
        Arc::new(Self {
            workspace,
            found: Mutex::default(),
            progress: watch::Sender::new(progress),
        })
    }

    /// Starts a search, if one is due.
    pub fn renew(self: &Arc<Self>) {
        let Progress { is_running, began, took, is_small } = *self.progress.borrow();
        match took {
            _ if is_running => {}
            _ if is_small => self.search(),
            Some(took) if began.elapsed() < took * REST => {}
            _ => {
                self.progress.send_modify(|it| (it.is_running, it.began) = (true, Instant::now()));
                let survey = self.clone();
                // Tokio's pool would hold up the end of the process until the search was over.
                if std::thread::Builder::new().spawn(move || survey.search()).is_err() {
                    self.search();
                }
            }
        }
    }

    pub async fn settle(&self) {
        let mut progress = self.progress.subscribe();
        let Progress { began, took, .. } = *progress.borrow();
        let patience = match took {
            None => SURVEY_WAIT.saturating_sub(began.elapsed()),
            Some(took) if took < BRIEF => BRIEF * 4,
            Some(_) => return,
        };
        timeout(patience, progress.wait_for(|it| !it.is_running)).await.ok();
    }

    pub fn found(&self) -> Vec<PathBuf> {
        self.found.lock().iter().cloned().collect()
    }

    pub fn search(&self) {
        let (began, mut queue) = (Instant::now(), VecDeque::from([self.workspace.clone()]));
        let mut entries = 0;
        for _ in 0..MOST_FOLDERS {
            let Some(folder) = queue.pop_front() else { break };
            queue.extend(self.look_into(&folder, &mut entries));
        }
        let (took, is_small) = (Some(began.elapsed()), entries <= FEW_ENTRIES);
        self.progress.send_replace(Progress { is_running: false, began, took, is_small });
    }

    /// Returns the folders to search next.
    fn look_into(&self, folder: &Path, entries: &mut usize) -> Vec<PathBuf> {
        let (mut below, mut is_cache) = (Vec::new(), false);
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            *entries += 1;
            let name = entry.file_name();
            let name = name.to_string_lossy();
            is_cache |= name == "CACHEDIR.TAG" && folder != self.workspace;
            let file = if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                below.extend((!SKIPPED.contains(&&*name)).then(|| entry.path()));
                // The address of a remote may hold a token.
                (name == ".git" && folder == self.workspace).then(|| entry.path().join("config"))
            } else {
                (is_env_file(&name) || name == ".npmrc").then(|| entry.path())
            };
            if let Some(file) = file.filter(|_| self.found.lock().len() < MOST_ENV_FILES) {
                self.found.lock().insert(file);
            }
        }
        if is_cache { Vec::new() } else { below }
    }
}
