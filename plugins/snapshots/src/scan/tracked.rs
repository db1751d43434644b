//! The files that git tracks, to which no ignore rule applies.

use std::{
    cmp::Ordering,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use dsh_store::Stamp;
use rustix::fs::CWD;

use crate::git::{Index, Repository};

#[derive(Default)]
pub struct Tracked {
    stamp: Option<Stamp>,
    /// The paths, relative to the workspace and in the order of their bytes, end to end.
    text: Vec<u8>,
    /// Where each starts and ends.
    spans: Vec<(u32, u32)>,
    /// The size of all the files, as git last saw them.
    pub bytes: u64,
}

impl Tracked {
    /// Calls `changed` with each path that has come to be tracked or has ceased to be.
    pub fn refresh(
        &mut self,
        repository: Option<&Repository>,
        workspace: &Path,
        mut changed: Option<impl FnMut(&Path)>,
    ) {
        let stamp = repository.and_then(|it| Stamp::of(CWD, &it.own.join("index")));
        if self.stamp == stamp {
            return;
        }
        let new = repository.and_then(|it| Self::read(it, workspace)).unwrap_or_default();
        let old = std::mem::replace(self, Self { stamp, ..new });
        let (mut old, mut new) = (old.paths().peekable(), self.paths().peekable());
        while let Some(changed) = &mut changed {
            let only = match (old.peek(), new.peek()) {
                (None, None) => break,
                (Some(a), Some(b)) => match a.cmp(b) {
                    Ordering::Equal => old.next().and(new.next()).and(None),
                    Ordering::Less => old.next(),
                    Ordering::Greater => new.next(),
                },
                _ => old.next().or_else(|| new.next()),
            };
            only.inspect(|path| changed(OsStr::from_bytes(path).as_ref()));
        }
    }

    fn read(repository: &Repository, workspace: &Path) -> Option<Self> {
        let below: PathBuf = workspace.strip_prefix(&repository.root).ok()?.join("");
        let mut new = Self::default();
        Index::read(&repository.own, &repository.common).visit(|staged| {
            if let Some(path) = staged.path.strip_prefix(below.as_os_str().as_bytes()) {
                let start = new.text.len().try_into().ok()?;
                new.text.extend_from_slice(path);
                new.spans.push((start, new.text.len().try_into().ok()?));
                new.bytes += u64::from(staged.size);
            }
            Some(())
        })?;
        Some(new)
    }

    fn path(&self, (start, end): &(u32, u32)) -> &[u8] {
        &self.text[*start as usize..*end as usize]
    }

    fn paths(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| self.path(span))
    }

    /// Whether `path` is a tracked one, or on the way to one.
    pub fn leads_through(&self, path: &Path) -> bool {
        let path = path.as_os_str().as_bytes();
        let from = |start: &[u8]| {
            let place = self.spans.partition_point(|it| self.path(it) < start);
            self.spans.get(place).map(|span| self.path(span))
        };
        let folder = [path, &b"/"[..]].concat();
        from(path) == Some(path) || from(&folder).is_some_and(|it| it.starts_with(&folder))
    }
}
