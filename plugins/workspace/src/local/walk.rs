//! Visiting the files that a search covers, on all cores, within its limits.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::Instant,
};

use dsh_actors::{
    seams::{FileKind, Found, PathAccess, Policy},
    tool::ToolError,
};
use dsh_events::ToolCode;
use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::{TIME_LIMIT, guard, read};

const VERSION_CONTROL: [&str; 6] = [".git", ".svn", ".hg", ".bzr", ".jj", ".sl"];
/// How many bytes of results a search may hold.
const CAPACITY: usize = 20_000_000;

/// What the threads of one search share.
pub struct Progress {
    deadline: Instant,
    stopped: AtomicBool,
    held: AtomicUsize,
    unreadable: AtomicUsize,
}

impl Progress {
    pub fn new() -> Self {
        let deadline = Instant::now() + TIME_LIMIT;
        Self { deadline, stopped: false.into(), held: 0.into(), unreadable: 0.into() }
    }

    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// Counts a result of this size, and says whether there is room for more.
    pub fn hold(&self, bytes: usize) -> bool {
        self.held.fetch_add(bytes + size_of::<(u64, String)>(), Relaxed) < CAPACITY
    }

    fn is_full(&self) -> bool {
        self.held.load(Relaxed) >= CAPACITY
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed) || Instant::now() > self.deadline
    }
}

/// A file that can no longer be read once its search has stopped.
pub struct Interruptible<'a, R>(pub R, pub &'a Progress);

impl<R: Read> Read for Interruptible<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_stopped() { Err(io::ErrorKind::TimedOut.into()) } else { self.0.read(buffer) }
    }
}

/// The files under a folder that match a glob.
pub struct Selection {
    root: PathBuf,
    glob: Option<GlobMatcher>,
    /// The glob has no slash, so it is for base names at any depth.
    by_name: bool,
    depth: Option<usize>,
}

impl Selection {
    pub fn new(policy: &Policy, root: &Path, glob: Option<&str>) -> Result<Self, ToolError> {
        let found = read::stat(policy, root)?;
        if found.kind == FileKind::Missing {
            return Err(guard::failed("search", &found.path)(io::ErrorKind::NotFound.into()));
        }
        let Some(glob) = glob else {
            return Ok(Self { root: found.path, glob: None, by_name: false, depth: None });
        };
        let by_name = !glob.contains('/') || found.kind != FileKind::Folder;
        // The walk starts below the glob's plain folders, which may be absolute or begin with dots.
        let plain = &glob[..glob.find(['*', '?', '[', '{', '\\']).unwrap_or(glob.len())];
        let (folders, glob) = glob.split_at(plain.rfind('/').map_or(0, |slash| slash + 1));
        let root = if by_name { found.path } else { guard::readable(policy, &root.join(folders))? };
        let depth = (!by_name && !glob.contains("**")).then(|| glob.split('/').count());
        let glob = GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build();
        let glob = glob.map_err(|error| ToolError::new(ToolCode::SEARCH_INVALID_PATTERN, error))?;
        Ok(Self { root, glob: Some(glob.compile_matcher()), by_name, depth })
    }

    fn covers(&self, entry: &DirEntry) -> bool {
        self.glob.as_ref().is_none_or(|glob| match self.by_name {
            true => glob.is_match(entry.file_name()),
            false => entry.path().strip_prefix(&self.root).is_ok_and(|path| glob.is_match(path)),
        })
    }

    /// Gathers what the visitors, one for each thread, make of each entry that is not a folder.
    /// Links are not followed, so every path is canonical and the policy applies to it as it is.
    pub fn walk<T: Send, V: FnMut(&DirEntry) -> io::Result<Option<T>> + Send>(
        &self,
        policy: &Policy,
        skip_ignored: bool,
        progress: &Progress,
        visitor: impl Fn() -> V,
    ) -> Result<Found<T>, ToolError> {
        // The root is allowed, so only what is hidden below it need be compared with every path.
        let mut policy = policy.clone();
        policy.rules.retain(|it| it.access == PathAccess::Hide && it.path.starts_with(&self.root));
        let mut walk = WalkBuilder::new(&self.root);
        walk.standard_filters(skip_ignored).hidden(false).max_depth(self.depth);
        walk.filter_entry(move |entry| {
            let name = entry.file_name();
            !VERSION_CONTROL.iter().any(|folder| name == *folder)
                && policy.check_read(entry.path()).is_ok()
        });
        let items = Mutex::new(Vec::new());
        walk.build_parallel().run(|| {
            let (mut visit, items) = (visitor(), &items);
            Box::new(move |entry| {
                let item = match entry {
                    Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => Ok(None),
                    Ok(entry) if self.covers(&entry) => visit(&entry),
                    Ok(_) => Ok(None),
                    Err(error) => error.into_io_error().map_or(Ok(None), Err),
                };
                match item {
                    Ok(Some(item)) => items.lock().push(item),
                    Err(error) if !guard::is_missing(&error) => {
                        progress.unreadable.fetch_add(1, Relaxed);
                    }
                    _ => {}
                }
                let is_over = progress.is_full() || progress.is_stopped();
                if is_over { WalkState::Quit } else { WalkState::Continue }
            })
        });
        if progress.is_stopped() {
            let message = format!(
                "the search of {} was stopped, or took more than {TIME_LIMIT:?}. Give a narrower path",
                self.root.display()
            );
            return Err(ToolError::new("SEARCH_ABORTED", message));
        }
        let (overflowed, unreadable) = (progress.is_full(), progress.unreadable.load(Relaxed));
        Ok(Found { items: items.into_inner(), overflowed, unreadable })
    }
}
