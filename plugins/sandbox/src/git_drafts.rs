//! Lets commands change git's harmless settings. In the sandbox a repository's `config` is a link to
//! a draft, which git rewrites as it would the file. The real one takes over only what runs nothing.
//!
//! The draft's folder is mounted inside the repository, so that a copy of that gets a config of its own.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use dsh_actors::seams::{PathAccess, PathRule};
use dsh_store::Stamp;
use rustix::fs::{Mode, OFlags, openat};

use crate::git_config;
use crate::helper::path_of;
use crate::helper::review::{LARGEST_CONFIG, pinned};

/// Each draft is looked at around every command. Any further repository has a read-only config.
const MOST_DRAFTS: usize = 16;
/// The link leads here. Most repositories have a folder `branches`, and git has long had no use for
/// it.
pub const DRAFT: &str = "branches/.config";
const FILE: &str = ".config";

/// The files that get a draft, those of the workspace's own repository first.
pub fn choose(rules: &[PathRule], workspace: &Path) -> Vec<PathBuf> {
    let is_config = |path: &Path| {
        path.ends_with(".git/config")
            || path.ends_with("config") && path.with_file_name("HEAD").exists()
    };
    let protected =
        rules.iter().filter(|it| it.access == PathAccess::Protect && is_config(&it.path));
    let mut files: Vec<_> = protected.map(|rule| rule.path.clone()).collect();
    files
        .sort_by_key(|it| it.strip_prefix(workspace).map_or(0, |below| below.components().count()));
    files.truncate(MOST_DRAFTS);
    files
}

/// Names a draft's folder, which lies in the sandbox's own `/dev/shm`.
pub fn name(index: usize) -> String {
    format!(".git-config-{index}")
}

#[derive(Default)]
pub struct Drafts {
    all: Vec<Draft>,
}

struct Draft {
    real: PathBuf,
    draft: PathBuf,
    /// The draft's path leads through this descriptor, so no link that a command makes can redirect
    /// it.
    folder: OwnedFd,
    /// The stamps that the real file and the draft had when they last agreed.
    seen: [Option<Stamp>; 2],
}

impl Drafts {
    /// Call it before any command has run.
    pub fn new(files: Vec<PathBuf>, private: OwnedFd) -> Self {
        let draft = |(index, real)| {
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let folder = openat(&private, name(index), flags, Mode::empty()).ok()?;
            Some(Draft { real, draft: path_of(&folder).join(FILE), folder, seen: [None; 2] })
        };
        Self { all: files.into_iter().enumerate().filter_map(draft).collect() }
    }

    /// Makes each file and its draft agree. Returns a sentence for each change that was dropped.
    pub fn reconcile(&mut self) -> Vec<String> {
        let reconcile = |it: &mut Draft| {
            it.reconcile().unwrap_or_else(|error| {
                Some(format!("the change to {} is not saved yet: {error}", it.real.display()))
            })
        };
        self.all.iter_mut().filter_map(reconcile).collect()
    }
}

impl Draft {
    fn stamps(&self) -> [Option<Stamp>; 2] {
        [&self.real, Path::new(FILE)].map(|path| Stamp::of_entry(&self.folder, path))
    }

    fn reconcile(&mut self) -> io::Result<Option<String>> {
        let now = self.stamps();
        if now == self.seen {
            return Ok(None);
        }
        let Ok(mut text) = pinned(&self.real, read) else {
            self.seen = now;
            return Ok(None);
        };
        let (shown, mut notice) = (self.real.display(), None);
        let wanted = read(&self.draft).ok().filter(|it| now[1] != self.seen[1] && *it != text);
        let [old, new] =
            [Some(&text), wanted.as_ref()].map(|it| it.map(|it| String::from_utf8_lossy(it)));
        match old.zip(new) {
            Some(_) if now[0] != self.seen[0] => {
                notice = Some(format!(
                    "{shown} was changed from outside, so the command's change to it was dropped"
                ));
            }
            Some((old, new)) if git_config::run_the_same(&old, &new) => {
                text = git_config::with_file_mode_of(&text, wanted.as_deref().unwrap_or_default());
                pinned(&self.real, |real| overwrite(real, &text))?;
            }
            Some((old, new)) => {
                let (harmless, keys) = git_config::harmless_change(&old, &new);
                let mut place = shown.to_string();
                if git_config::run_the_same(&old, &harmless)
                    && str::from_utf8(&text).is_ok()
                    && !keys.is_empty()
                {
                    text = git_config::with_file_mode_of(&text, harmless.as_bytes());
                    pinned(&self.real, |real| overwrite(real, &text))?;
                    place = format!("{} in {place}", keys.join(", "));
                }
                notice = Some(format!(
                    "the change to {place} was dropped, because it could make git run a program; a call with sandbox_permissions \"danger-full-access\" can make it"
                ));
            }
            None => {}
        }
        let next = self.draft.with_extension("next");
        std::fs::remove_file(&next).ok();
        File::create_new(&next)?.write_all(&text)?;
        std::fs::rename(next, &self.draft)?;
        self.seen = self.stamps();
        Ok(notice)
    }
}

/// Makes a plain file of the config of a repository that a command has copied. `found` is `path`, pinned.
pub fn settle_copy(path: &Path, found: &Path) -> io::Result<()> {
    if found.read_link().is_ok_and(|target| target == Path::new(DRAFT))
        && pinned(&path.with_file_name(DRAFT), |draft| {
            draft.symlink_metadata().map(|it| it.is_file())
        })
        .unwrap_or(false)
    {
        pinned(&path.with_file_name(DRAFT), |draft| std::fs::rename(draft, found))?;
    }
    Ok(())
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file =
        File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    let mut bytes = Vec::new();
    match file.take(LARGEST_CONFIG).read_to_end(&mut bytes)? as u64 {
        LARGEST_CONFIG => Err(io::ErrorKind::FileTooLarge.into()),
        _ => Ok(bytes),
    }
}

/// Writes in place, under git's own lock. Replacing the file would take away the mounts that guard
/// it.
fn overwrite(real: &Path, text: &[u8]) -> io::Result<()> {
    let lock = real.with_extension("lock");
    File::create_new(&lock)?;
    let opened = File::options().write(true).custom_flags(libc::O_NOFOLLOW).open(real);
    let written = opened.and_then(|mut file| {
        file.write_all(text)?;
        file.set_len(text.len() as u64)
    });
    written.and(std::fs::remove_file(lock))
}
