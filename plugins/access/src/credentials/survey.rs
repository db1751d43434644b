//! Finds the `.env` files of a workspace, and their like, on a thread of its own, so that no start waits for it.

use std::{
    collections::{BTreeSet, VecDeque},
    ffi::OsStr,
    fs::{self, ReadDir},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use dsh_store::tells_of_changes;
use parking_lot::Mutex;
use rustix::{fs::statfs, io::Errno};
use tokio::{sync::watch, time::timeout_at};

use super::arrivals::Arrivals;

/// A search looks into this many folders, the shallowest first.
const MOST_FOLDERS: usize = 200_000;
const MOST_ENV_FILES: usize = 500;
/// How long a call waits for a search. What is found later is hidden from then on.
const SURVEY_WAIT: Duration = Duration::from_secs(5);
/// Looking at so few entries costs less than a thread, or than watching their folders.
const FEW_ENTRIES: usize = 200;
/// What cannot be watched is searched again after a rest of this many times the length of its last search.
const REST: u32 = 30;
/// A call waits for such a repeat only if the last search took less than this.
const BRIEF: Duration = Duration::from_millis(25);
/// These hold other people's files, and most of a workspace's folders.
const SKIPPED: [&str; 4] = [".git", "node_modules", "site-packages", "__pycache__"];

/// It is started by the first large workspace, and is `None` if the user has no inotify instance left.
pub type SharedArrivals = Arc<LazyLock<Option<Mutex<Arrivals>>>>;

pub fn shared_arrivals() -> SharedArrivals {
    Arc::new(LazyLock::new(|| Arrivals::start().map(Mutex::new)))
}

/// Whether the name is like `.env`, `.env.local`, `.envrc` or `prod.env`.
pub fn is_env_file(name: &str) -> bool {
    name.starts_with(".env") || name.ends_with(".env")
}

pub fn may_hold_secrets(name: &OsStr) -> bool {
    name == ".npmrc" || is_env_file(&name.to_string_lossy())
}

pub struct Survey {
    workspace: PathBuf,
    arrivals: Option<SharedArrivals>,
    found: Mutex<BTreeSet<PathBuf>>,
    progress: watch::Sender<Progress>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Progress {
    Unknown,
    Running { awaited_until: Instant },
    Small,
    Watched,
    Resting { until: Instant, was_brief: bool },
}

/// A search that can be left off between two folders, and go on in another thread.
struct Search {
    /// Each folder to list, and whether all those in it are to follow, or only the `new` ones.
    queue: VecDeque<(PathBuf, bool)>,
    new: BTreeSet<PathBuf>,
    /// Whether every folder so far is being watched.
    is_watched: bool,
}

impl Search {
    fn of_all(workspace: &Path, is_watched: bool) -> Self {
        Self { queue: [(workspace.into(), true)].into(), new: BTreeSet::new(), is_watched }
    }

    fn of_new(new: BTreeSet<PathBuf>) -> Self {
        let above: BTreeSet<_> = new.iter().filter_map(|it| it.parent()).collect();
        let queue = above.into_iter().map(|it| (it.into(), false)).collect();
        Self { queue, new, is_watched: true }
    }
}

impl Survey {
    pub fn new(workspace: PathBuf, arrivals: Option<SharedArrivals>) -> Arc<Self> {
        let progress = watch::Sender::new(Progress::Unknown);
        Arc::new(Self { workspace, arrivals, found: Mutex::default(), progress })
    }

    /// Looks at what may be new. If that is much, it only starts to.
    pub fn renew(self: &Arc<Self>) {
        let (progress, mut patience, mut begun) = (*self.progress.borrow(), SURVEY_WAIT, None);
        match progress {
            Progress::Running { .. } => return,
            Progress::Unknown => {}
            Progress::Small if self.search_if_small() => return,
            Progress::Small => {}
            Progress::Watched => {
                let mut search = self.what_is_new();
                if self.go_on(&mut search, FEW_ENTRIES) && search.is_watched {
                    return;
                }
                begun = Some(search);
            }
            Progress::Resting { until, .. } if Instant::now() < until => return,
            Progress::Resting { was_brief, .. } => {
                patience = if was_brief { BRIEF * 4 } else { Duration::ZERO };
            }
        }
        self.progress.send_replace(Progress::Running { awaited_until: Instant::now() + patience });
        let survey = self.clone();
        // Tokio's pool would hold up the end of the process until the search was over.
        if std::thread::Builder::new().spawn(move || survey.search(begun)).is_err() {
            self.search(None);
        }
    }

    /// Waits for a search that is under way, and then for one of what has come meanwhile.
    pub async fn settle(self: &Arc<Self>) {
        self.wait().await;
        self.renew();
        self.wait().await;
    }

    async fn wait(&self) {
        let mut progress = self.progress.subscribe();
        let Progress::Running { awaited_until } = *progress.borrow() else { return };
        let ended = progress.wait_for(|it| !matches!(it, Progress::Running { .. }));
        timeout_at(awaited_until.into(), ended).await.ok();
    }

    pub fn found(&self) -> Vec<PathBuf> {
        self.found.lock().iter().cloned().collect()
    }

    /// Searches the whole workspace on this thread.
    pub fn search_all(&self) {
        self.search(None);
    }

    fn search(&self, begun: Option<Search>) {
        let began = Instant::now();
        let progress = if begun.is_none() && self.search_if_small() {
            Progress::Small
        } else {
            let mut search = begun.unwrap_or_else(|| {
                // What has piled up is about to be seen anyway.
                self.with_arrivals(|it| it.take(&self.workspace));
                Search::of_all(&self.workspace, true)
            });
            self.go_on(&mut search, usize::MAX);
            let took = began.elapsed();
            if search.is_watched {
                Progress::Watched
            } else {
                self.stop_watching();
                Progress::Resting { until: began + took * REST, was_brief: took < BRIEF }
            }
        };
        self.progress.send_replace(progress);
    }

    fn search_if_small(&self) -> bool {
        self.go_on(&mut Search::of_all(&self.workspace, false), FEW_ENTRIES)
    }

    fn what_is_new(&self) -> Search {
        let new = self.with_arrivals(|it| it.take(&self.workspace)).flatten();
        new.map_or_else(|| Search::of_all(&self.workspace, true), Search::of_new)
    }

    fn with_arrivals<T>(&self, act: impl FnOnce(&mut Arrivals) -> T) -> Option<T> {
        Some(act(&mut Option::as_ref(self.arrivals.as_ref()?)?.lock()))
    }

    /// A folder that has gone meanwhile needs no watch.
    fn watch(&self, folder: &Path) -> bool {
        statfs(folder).is_ok_and(tells_of_changes)
            && self.with_arrivals(|it| it.watch(&self.workspace, folder)) == Some(true)
            || !folder.is_dir()
    }

    /// Gives back the watches, which other workspaces may need.
    pub fn stop_watching(&self) {
        self.with_arrivals(|it| it.forget(&self.workspace));
    }

    /// Returns whether it came to the end within so many entries.
    fn go_on(&self, search: &mut Search, mut entries: usize) -> bool {
        for _ in 0..MOST_FOLDERS {
            let Some((folder, is_deep)) = search.queue.pop_front() else { break };
            let listing = match fs::read_dir(&folder) {
                Ok(listing) => listing,
                Err(error) => {
                    // For these, the folder above tells when this one can be listed.
                    let known = [Errno::NOENT, Errno::NOTDIR, Errno::LOOP, Errno::ACCESS];
                    search.is_watched &=
                        Errno::from_io_error(&error).is_some_and(|it| known.contains(&it));
                    continue;
                }
            };
            search.is_watched = search.is_watched && (!is_deep || self.watch(&folder));
            let Some(below) = self.look_into(&folder, listing, &mut entries) else {
                search.queue.push_front((folder, is_deep));
                return false;
            };
            let wanted = below.into_iter().filter(|it| is_deep || search.new.contains(it));
            search.queue.extend(wanted.map(|it| (it, true)));
        }
        true
    }

    /// Returns the folders to search next, unless it has more entries than are `left`.
    fn look_into(&self, folder: &Path, listing: ReadDir, left: &mut usize) -> Option<Vec<PathBuf>> {
        let (mut below, mut is_cache) = (Vec::new(), false);
        for entry in listing.flatten() {
            *left = left.checked_sub(1)?;
            let name = entry.file_name();
            is_cache |= name == "CACHEDIR.TAG" && folder != self.workspace;
            let file = if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                below.extend(SKIPPED.iter().all(|it| name != *it).then(|| entry.path()));
                // The address of a remote may hold a token.
                (name == ".git" && folder == self.workspace).then(|| entry.path().join("config"))
            } else {
                may_hold_secrets(&name).then(|| entry.path())
            };
            if let Some(file) = file.filter(|_| self.found.lock().len() < MOST_ENV_FILES) {
                self.found.lock().insert(file);
            }
        }
        Some(if is_cache { Vec::new() } else { below })
    }
}

#[cfg(test)]
mod tests {
    use rustix::fs::{CWD, RenameFlags, renameat_with};

    use super::*;

    fn large_workspace() -> (tempfile::TempDir, PathBuf) {
        let outer = tempfile::tempdir().unwrap();
        let workspace = outer.path().join("workspace");
        fill(&workspace);
        (outer, workspace)
    }

    fn fill(workspace: &Path) {
        fs::create_dir_all(workspace.join("many")).unwrap();
        (0..=FEW_ENTRIES).for_each(|n| fs::write(workspace.join(format!("many/{n}")), "").unwrap());
    }

    fn settle(survey: &Arc<Survey>) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(survey.settle());
    }

    #[test]
    fn a_watched_workspace_yields_all_that_a_full_search_finds() {
        for seed in 0..20 {
            let (mut rng, (outer, workspace)) = (fastrand::Rng::with_seed(seed), large_workspace());
            let survey = Survey::new(workspace.clone(), Some(shared_arrivals()));
            let spare = outer.path().join("spare");
            fill(&spare);
            let place = |rng: &mut fastrand::Rng| {
                let top = if rng.u8(..5) == 0 { &spare } else { &workspace };
                let names = (0..rng.u8(1..4)).map(|_| rng.choice(["a", "b", "c"]).unwrap());
                top.join(names.collect::<PathBuf>())
            };
            for step in 0..150 {
                let (one, other) = (place(&mut rng), place(&mut rng));
                match rng.u8(..40) {
                    0..12 => fs::create_dir_all(&one),
                    12..24 => fs::write(one.join(format!("{step}.env")), ""),
                    24..32 => fs::rename(&one, &other),
                    32..34 => std::os::unix::fs::symlink(&one, &other),
                    34..38 => fs::remove_dir_all(&one),
                    _ => renameat_with(CWD, &workspace, CWD, &spare, RenameFlags::EXCHANGE)
                        .map_err(Into::into),
                }
                .ok();
                if rng.bool() {
                    settle(&survey);
                    let full = Survey::new(workspace.clone(), None);
                    full.search_all();
                    let (all, found) = (full.found.lock(), survey.found.lock());
                    assert!(all.is_subset(&found), "seed {seed}, step {step}: {all:?} {found:?}");
                    assert_eq!(*survey.progress.borrow(), Progress::Watched);
                }
            }
        }
    }

    #[test]
    fn without_watches_a_workspace_is_searched_again_after_a_rest() {
        let (_outer, workspace) = large_workspace();
        let arrivals: SharedArrivals =
            Arc::new(LazyLock::new(|| Arrivals::with_watches(1).map(Mutex::new)));
        let survey = Survey::new(workspace.clone(), Some(arrivals));
        survey.search_all();
        assert!(matches!(*survey.progress.borrow(), Progress::Resting { .. }));
        fs::write(workspace.join("many/.env"), "").unwrap();
        survey.progress.send_replace(Progress::Resting { until: Instant::now(), was_brief: true });
        survey.renew();
        while matches!(*survey.progress.borrow(), Progress::Running { .. }) {
            std::thread::yield_now();
        }
        assert_eq!(survey.found(), [workspace.join("many/.env")]);
    }
}
