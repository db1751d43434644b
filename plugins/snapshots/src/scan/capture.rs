//! Reads what a walk found changed into a pack, and stores the listings above it.

use std::{
    ffi::OsStr,
    io,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use dsh_store::{Hash, Naming, Pack, Stamp, is_pack_file};
use rustix::{fs::FileType, io::Errno};

use super::{
    Patience, parallel,
    picture::{Content, Folder, Leaf, Node, Sealed, Standing},
    stat_cache::{Key, StatCache},
};
use crate::{
    Archive,
    beneath::{Root, is_denied, is_gone, read_file, read_link},
    git::HEAD,
    listing::{self, Entry, FILE_MODE, Gap, IGNORED, Listing},
};

const WORTH_THREADS: usize = 64;
/// A large folder is shared among threads in parts of this many files.
const PART: usize = 512;
/// What the smallest ignored file counts for, so that their number is bounded too.
const LEAST_BYTES: u64 = 8192;

pub struct Capture<'a> {
    pub archive: &'a Archive,
    pub root: &'a Root,
    pub pack: &'a Pack,
    pub cache: &'a StatCache,
    pub patience: Patience<'a>,
    /// Without this, files are only given their names.
    pub stores_contents: bool,
    /// Whether commands are going to run that could spoil the git packs that it borrows.
    pub guards_packs: bool,
}

/// Files of one folder that have to be read.
struct Job<'a> {
    folder: PathBuf,
    /// The folder's listing when its files last had these stamps.
    earlier: Option<Hash>,
    leaves: Vec<(&'a OsStr, &'a mut Leaf)>,
}

/// A path, and where to note whether that object file is kept.
type Object<'a> = (PathBuf, &'a mut Option<bool>);

impl Capture<'_> {
    /// Returns how many files it had to read. If it runs out of patience, a later call goes on from there.
    pub fn run(&self, top: &mut Folder) -> Result<(Sealed, usize)> {
        let (mut jobs, mut objects) = (Vec::new(), Vec::new());
        self.gather(top, Path::new(""), &mut jobs, &mut objects);
        self.keep_objects(objects)?;
        self.make_room(&mut jobs);
        let worth_threads = jobs.iter().map(|job| job.leaves.len()).sum::<usize>() > WORTH_THREADS;
        let read = parallel::map(jobs, worth_threads, |job| self.read_all(job))?.iter().sum();
        Ok((self.seal(top, true)?, read))
    }

    fn gather<'a>(
        &self,
        folder: &'a mut Folder,
        path: &Path,
        jobs: &mut Vec<Job<'a>>,
        objects: &mut Vec<Object<'a>>,
    ) {
        let (earlier, mut leaves) = (self.cache.listing(|| Key::of(path, folder)), Vec::new());
        let mut job = |leaves| Job { folder: path.into(), earlier, leaves };
        for (name, node) in &mut folder.nodes {
            match node {
                Node::Folder(inner) if inner.is_open => {
                    self.gather(inner, &path.join(&**name), jobs, objects)
                }
                Node::Leaf(leaf) if leaf.content.is_none() => leaves.push((&**name, leaf)),
                Node::Object(kept @ None) => objects.push((path.join(&**name), kept)),
                _ => {}
            }
            if leaves.len() == PART && earlier.is_none() {
                jobs.push(job(std::mem::take(&mut leaves)));
            }
        }
        jobs.extend(Some(leaves).filter(|leaves| !leaves.is_empty()).map(&mut job));
    }

    fn keep_objects(&self, objects: Vec<Object>) -> Result<()> {
        let git = &self.archive.blobs.git;
        for (path, kept) in objects {
            let mut postponed = Ok(());
            let may_copy = |size: u64| {
                postponed = self.patience.check(self.pack.added_bytes() + size);
                postponed.is_ok() && size <= self.archive.config.max_total_bytes
            };
            let is_kept = match self.root.parent(&path) {
                Ok(parent) => git.keep(parent.as_fd(), &path, may_copy)?,
                Err(_) => false,
            };
            postponed?;
            *kept = Some(is_kept);
            if is_kept && is_pack_file(&path) {
                let place = git.place(&path);
                if self.guards_packs {
                    git.guard.add(&place);
                }
                self.pack.borrow(&place);
            }
        }
        Ok(())
    }

    /// A build can leave gigabytes of ignored files. The smallest are the likeliest to be someone's work.
    fn make_room(&self, jobs: &mut [Job]) {
        let leaves = jobs.iter_mut().flat_map(|job| &mut job.leaves).map(|(_, leaf)| leaf);
        let mut ignored: Vec<_> =
            leaves.filter(|leaf| leaf.standing == Standing::Ignored).collect();
        let size = |leaf: &Leaf| leaf.stamp.map_or(0, |stamp| stamp.size).max(LEAST_BYTES);
        ignored.sort_by_key(|leaf| size(leaf));
        let mut total = 0u64;
        for leaf in ignored {
            total = total.saturating_add(size(leaf));
            if total > self.archive.config.max_ignored_bytes {
                leaf.content = Some(Content::Crowded);
            }
        }
    }

    fn read_all(&self, Job { folder, earlier, leaves }: Job) -> Result<usize> {
        let earlier = earlier.and_then(|it| self.archive.listing(&it, 0).ok()).unwrap_or_default();
        let (handle, mut read) = (self.root.folder(&folder), 0);
        for (name, leaf) in leaves.into_iter().filter(|(_, leaf)| leaf.content.is_none()) {
            let content = match (leaf.stamp, self.known(&earlier, name)) {
                (None, _) => Content::Gone,
                (_, Some(blob)) => Content::Blob(blob),
                (Some(stamp), None) => {
                    self.patience.check(self.pack.added_bytes())?;
                    read += usize::from(stamp.size > 0);
                    self.read(handle.as_ref().map_err(|error| *error), name, stamp).with_context(
                        || format!("cannot capture {}", folder.join(name).display()),
                    )?
                }
            };
            leaf.settled &= !matches!(content, Content::Gone);
            leaf.content = Some(content);
        }
        Ok(read)
    }

    fn known(&self, earlier: &Listing, name: &OsStr) -> Option<Hash> {
        earlier.get(name)?.blob().filter(|blob| !self.stores_contents || self.pack.has(blob))
    }

    /// Git's object is the file only if their ids agree, so no filter or line ending can mislead.
    fn read(&self, folder: Result<&OwnedFd, Errno>, name: &OsStr, stamp: Stamp) -> Result<Content> {
        let most = self.archive.config.max_file_bytes.into();
        let content = match stamp.kind() {
            FileType::Symlink => {
                folder.map_err(Into::into).and_then(|it| read_link(it, name)).map(Some)
            }
            _ if stamp.size > most => return Ok(Content::TooLarge),
            FileType::RegularFile if stamp.size == 0 => Ok(Some(Vec::new())),
            _ => folder.map_err(Into::into).and_then(|it| read_file(it, name, most)),
        };
        let says =
            |error: &io::Error, it: fn(Errno) -> bool| Errno::from_io_error(error).is_some_and(it);
        Ok(match content {
            Ok(Some(content)) if self.stores_contents => {
                Content::Blob(self.store(Naming::GitBlob, &content)?)
            }
            Ok(Some(content)) => Content::Blob(Naming::GitBlob.hash(&content)),
            Err(error) if says(&error, is_gone) => Content::Gone,
            Err(error) if !says(&error, is_denied) => return Err(error.into()),
            _ => Content::Unreadable,
        })
    }

    fn store(&self, naming: Naming, content: &[u8]) -> Result<Hash> {
        let blob = self.pack.add(naming, content)?;
        self.archive.remember(blob, content);
        Ok(blob)
    }

    fn seal(&self, folder: &mut Folder, is_top: bool) -> Result<Sealed> {
        for (_, node) in &mut folder.nodes {
            if let Node::Folder(inner) = node
                && inner.is_open
            {
                let before = inner.sealed;
                if before != Some(self.seal(inner, false)?) {
                    folder.sealed = None;
                }
            }
        }
        folder.is_open = false;
        if let Some(sealed) = folder.sealed {
            return Ok(sealed);
        }
        // Git's form of a listing leans on the folder's mode, which no entry holds for the top of a
        // workspace or of a submodule's repository.
        let is_top = is_top || folder.node(HEAD.as_ref()).is_some();
        let store = |entries: &[_]| {
            let (naming, listing) =
                listing::encode(entries, Some(folder.mode).filter(|_| !is_top))?;
            self.store(naming, &listing)
        };
        let [shown, all] = [false, true].map(|whole| {
            folder
                .nodes
                .iter()
                .filter_map(|(name, node)| Some((&**name, entry(node, whole)?)))
                .collect::<Vec<_>>()
        });
        let whole = store(&all)?;
        let is_needless = shown == all || !folder.standing.is_shown();
        let tree = if is_needless { whole } else { store(&shown)? };
        Ok(*folder.sealed.insert(Sealed { tree, whole }))
    }
}

/// `None` if it has gone since it was listed. Unless `whole`, ignored files are only named.
pub fn entry(node: &Node, whole: bool) -> Option<Entry> {
    Some(match node {
        Node::LeftOut | Node::Object(None | Some(false)) => IGNORED,
        Node::Object(Some(true)) => Entry::Object,
        Node::Folder(it)
            if !it.standing.is_shown() && (!whole || it.unreadable || it.is_left_out()) =>
        {
            IGNORED
        }
        Node::Folder(it) if it.unreadable => Entry::Uncaptured(Gap::Unreadable),
        Node::Folder(it) => {
            let sealed = it.sealed?;
            Entry::Folder { tree: if whole { sealed.whole } else { sealed.tree }, mode: it.mode }
        }
        Node::Leaf(leaf) => {
            let (stamp, is_shown) = (leaf.stamp?, leaf.standing.is_shown());
            match leaf.content? {
                Content::Gone => return None,
                _ if !is_shown && !whole => IGNORED,
                Content::Blob(target) if stamp.kind() == FileType::Symlink => {
                    Entry::Link { target }
                }
                Content::Blob(content) => {
                    let modified = Some(stamp.modified).filter(|_| !is_shown);
                    Entry::File { content, mode: stamp.mode & FILE_MODE, modified }
                }
                Content::TooLarge if leaf.standing != Standing::Ignored => {
                    let version = format!("{} {}", stamp.size, stamp.modified);
                    Entry::Uncaptured(Gap::TooLarge {
                        version: Naming::Blake3.hash(version.as_bytes()),
                    })
                }
                Content::Unreadable if is_shown => Entry::Uncaptured(Gap::Unreadable),
                _ => IGNORED,
            }
        }
    })
}
