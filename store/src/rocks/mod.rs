//! The provider that keeps each tree in a RocksDB of its own, under `journals/` in the home.

mod database;
mod lock;
mod mark;
mod options;
mod salvage;
mod tree;
mod writer;

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

use dsh_events::{BlobId, SessionId};
use dsh_records::{
    At, Holder, Store, StoreError,
    provider::{StoreProvider, TreeProvider},
};

use self::tree::{Folder, LOCK, REMOVED};
pub use self::{options::warm_up, tree::KEPT_IN};
use crate::{BlobStore, files, is_settled, paths_in, removal::is_named};

const STAGED: &str = ".staged-";

pub fn on_disk(home: &Path) -> Store {
    Store::new(Disk { journals: home.join("journals"), blobs: BlobStore::new(home) })
}

struct Disk {
    journals: PathBuf,
    blobs: BlobStore,
}

impl Disk {
    fn folders(&self) -> Result<Vec<Folder>, StoreError> {
        let entries = match fs::read_dir(&self.journals) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => {
                entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).at(&self.journals)?
            }
        };
        let folder = |entry: &fs::DirEntry| {
            let name = entry.file_name().into_string().ok().filter(|name| !name.contains('.'))?;
            (!entry.file_type().ok()?.is_file())
                .then(|| Folder { id: name.into(), path: entry.path() })
        };
        Ok(entries.iter().filter_map(folder).collect())
    }
}

impl StoreProvider for Disk {
    fn trees(&self) -> Result<Vec<(SessionId, Arc<dyn TreeProvider>)>, StoreError> {
        Ok(self.folders()?.into_iter().map(|it| (it.id.clone(), Arc::new(it) as _)).collect())
    }

    fn tree(&self, id: &SessionId) -> Option<Arc<dyn TreeProvider>> {
        let path = self.journals.join(id.as_str());
        path.is_dir().then(|| Arc::new(Folder { id: id.clone(), path }) as _)
    }

    fn create(&self, id: &SessionId, staged: bool) -> Result<Arc<dyn TreeProvider>, StoreError> {
        let path = self.journals.join(format!("{}{id}", if staged { STAGED } else { "" }));
        files::create_spread(&self.journals)?;
        fs::create_dir(&path).at(&path)?;
        Ok(Arc::new(Folder { id: id.clone(), path }))
    }

    fn is_staging(&self) -> bool {
        let is_live = |path: &Path| lock::holder(&path.join(LOCK)) == Holder::Live;
        paths_in(&self.journals).iter().any(|path| is_named(path, STAGED) && is_live(path))
    }

    fn put_blob(&self, content: &[u8]) -> Result<BlobId, StoreError> {
        self.blobs.put(content)
    }

    fn blob(&self, id: &BlobId) -> Result<Vec<u8>, StoreError> {
        self.blobs.get(id)
    }

    /// Half-made forks, half-removed trees, trees that never got an event, and drafts of small files.
    fn leftovers(&self) -> Result<Vec<PathBuf>, StoreError> {
        let mut found = paths_in(&self.journals);
        found.retain(|path| is_named(path, REMOVED) || is_named(path, STAGED) && is_deserted(path));
        for tree in self.folders()?.into_iter().filter(|tree| tree.check_format().is_ok()) {
            if !tree.has_records() && is_deserted(&tree.path) && !tree.has_records() {
                found.push(tree.path);
            } else {
                let files = paths_in(&tree.path).into_iter();
                found.extend(files.filter(|path| is_named(path, ".tmp") && is_settled(path)));
            }
        }
        Ok(found)
    }
}

/// A folder whose lock is missing or empty may be a moment old.
fn is_deserted(folder: &Path) -> bool {
    let lock = folder.join(LOCK);
    let signed = fs::metadata(&lock).is_ok_and(|lock| lock.len() > 0);
    (signed || is_settled(folder)) && lock::holder(&lock) != Holder::Live
}
