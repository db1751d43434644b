//! Tells of what a command meant for the user and put only in the layer. That covers programs,
//! files directly in the home, and any other path that a call names, but not caches.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use crate::rules::resolve;

const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct News {
    folders: Vec<Folder>,
    home: PathBuf,
    layer: PathBuf,
    told: BTreeSet<PathBuf>,
}

struct Folder {
    in_layer: PathBuf,
    in_home: PathBuf,
    is_top: bool,
    changed: Option<(i64, i64)>,
    known: BTreeSet<OsString>,
}

impl News {
    /// `layer` is the folder that takes what is written to `home`.
    pub fn new(home: &Path, layer: &Path) -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let on_path = std::env::split_paths(&path)
            .filter_map(|it| Some(it.strip_prefix(home).ok()?.to_owned()));
        let below: BTreeSet<_> = on_path.chain(["".into(), ".local/bin".into()]).collect();
        let folders = below.into_iter().map(|below| Folder {
            in_layer: layer.iter().chain(&below).collect(),
            in_home: home.join(&below),
            is_top: below.as_os_str().is_empty(),
            changed: None,
            known: BTreeSet::new(),
        });
        let mut news = Self {
            folders: folders.collect(),
            home: home.into(),
            layer: layer.into(),
            told: BTreeSet::new(),
        };
        news.take();
        news.told.clear();
        news
    }

    /// A sentence on what has come since the last time.
    pub fn take(&mut self) -> Option<String> {
        let new = self.folders.iter_mut().flat_map(Folder::take).collect();
        self.tell(new)
    }

    /// A sentence on those of `words` that are paths at which the layer has something of its own.
    pub fn about(&mut self, words: &[String]) -> Option<String> {
        let changed = |word: &String| {
            let below = ["~/", "$HOME/", "${HOME}/"]
                .iter()
                .find_map(|it| word.strip_prefix(it))
                .map(Path::new);
            let below = below.or_else(|| Path::new(word).strip_prefix(&self.home).ok())?;
            let is_plain = below.components().all(|part| matches!(part, Component::Normal(_)));
            let (own, real) =
                (self.layer.join(below).symlink_metadata().ok()?, self.home.join(below));
            // A folder that both the layer and the home have is only on the way to something.
            (is_plain && !(own.is_dir() && real.is_dir())).then_some(real)
        };
        self.tell(words.iter().filter_map(changed).collect())
    }

    fn tell(&mut self, mut new: Vec<PathBuf>) -> Option<String> {
        new.retain(|path| self.told.insert(path.clone()));
        let named: Vec<_> = new.iter().take(MOST_NAMED).map(|it| it.to_string_lossy()).collect();
        let more = if new.len() > MOST_NAMED { " and more" } else { "" };
        (!new.is_empty()).then(|| {
            format!(
                "{}{more} changed only for this workspace's commands, and the real home, which the file tools see, is as it was; to change that, a call needs sandbox_permissions \"danger-full-access\"",
                named.join(", ")
            )
        })
    }
}

impl Folder {
    fn take(&mut self) -> Vec<PathBuf> {
        // When an overlay copies a folder up, it puts the modification time above it back.
        let changed = self.in_layer.metadata().map(|it| (it.ctime(), it.ctime_nsec())).ok();
        // A stand-in links to the real folders.
        if std::mem::replace(&mut self.changed, changed) == changed
            || resolve(&self.in_layer) != self.in_layer
        {
            return Vec::new();
        }
        let entries = std::fs::read_dir(&self.in_layer).into_iter().flatten().flatten();
        let is_of_a_tool = |entry: &std::fs::DirEntry| {
            entry.file_name().as_encoded_bytes().starts_with(b".") && entry.path().is_dir()
        };
        let names =
            entries.filter(|it| !(self.is_top && is_of_a_tool(it))).map(|it| it.file_name());
        let new: BTreeSet<_> = names.filter(|name| !self.known.contains(name)).collect();
        self.known.extend(new.iter().cloned());
        new.iter().map(|name| self.in_home.join(name)).collect()
    }
}
