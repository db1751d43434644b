//! Keeps the text of patches that an agent might be able to write, so that a reload does not take
//! its edit for the user's.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use parking_lot::Mutex;

use super::{Stamp, Watched, stamp};

#[derive(Default)]
pub struct Kept(Mutex<HashMap<PathBuf, (Option<Stamp>, String)>>);

impl Kept {
    /// The file is read the first time, and again only after [`Self::accept`].
    pub fn text(
        &self,
        path: &Path,
        read: fn(&Path) -> Result<String>,
        watched: &mut Watched,
    ) -> Result<String> {
        let mut files = self.0.lock();
        let seen = files.get(path).map_or_else(|| stamp(path), |(seen, _)| *seen);
        watched.0.push((path.into(), seen));
        if !files.contains_key(path) {
            files.insert(path.into(), (seen, read(path)?));
        }
        Ok(files[path].1.clone())
    }

    /// The files that have changed since this was last asked.
    pub fn take_edited(&self) -> Vec<PathBuf> {
        let mut edited = Vec::new();
        for (path, (seen, _)) in self.0.lock().iter_mut() {
            let now = stamp(path);
            edited.extend((std::mem::replace(seen, now) != now).then(|| path.clone()));
        }
        edited
    }

    pub fn accept(&self, path: &Path) {
        self.0.lock().remove(path);
    }
}
