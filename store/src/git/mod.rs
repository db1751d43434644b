//! Git's object files, kept in `blobs/git/` as hard links. They take no room while their repository
//! has them, and outlive `git gc` and the repository itself.
//!
//! Git names each of these files after its content and never changes it, so the files of all
//! repositories share one folder, as `pack/pack-ID.pack` and `AB/REST-OF-THE-ID`.

mod guard;
mod pack;

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File},
    io::{self, BufReader},
    os::{fd::BorrowedFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use flate2::bufread::ZlibDecoder;
use parking_lot::Mutex;
use rustix::{
    fs::{AtFlags, CWD, Mode, OFlags, linkat, openat, renameat, unlinkat},
    io::Errno,
};

use self::pack::GitPack;
pub use self::{
    guard::{Guard, LEASE_SIGNAL},
    pack::high_first,
};
use crate::{
    At, Hash, StoreError, files,
    removal::{paths_in, remove},
};

/// All the object files of a home.
pub struct GitObjects {
    folder: PathBuf,
    pub guard: Guard,
    /// The packs that have had an object which was asked for.
    useful: Mutex<Vec<Arc<GitPack>>>,
    /// The folders that have gained a name since they were synced.
    unsynced: Mutex<BTreeSet<PathBuf>>,
}

/// Some of the packs, whose objects need not be stored again. Loose objects are not relied on: git
/// does not sync them, and they are too many to guard.
#[derive(Default)]
pub(crate) struct Borrowed {
    /// The largest pack comes first, as it is the likeliest to have an object.
    packs: Vec<GitPack>,
    indexes: HashSet<PathBuf>,
}

impl GitObjects {
    pub(crate) fn new(folder: PathBuf) -> Self {
        let (guard, useful, unsynced) = Default::default();
        Self { folder, guard, useful, unsynced }
    }

    /// Where the object file with this path in a repository is kept.
    pub fn place(&self, file: &Path) -> PathBuf {
        let folder = file.parent().and_then(Path::file_name).unwrap_or_default();
        self.folder.join(folder).join(file.file_name().unwrap_or_default())
    }

    /// Keeps `file`, which is in the open folder `parent`. From another file system it is copied,
    /// if `may_copy` agrees to its size. Returns whether it is kept; see also [`Self::sync`].
    pub fn keep(
        &self,
        parent: BorrowedFd,
        file: &Path,
        may_copy: impl FnOnce(u64) -> bool,
    ) -> Result<bool, StoreError> {
        let (name, place) = (file.file_name().unwrap_or_default(), self.place(file));
        if place.symlink_metadata().is_ok_and(|kept| kept.is_file() && kept.len() > 0) {
            return Ok(true);
        }
        let folder = place.parent().unwrap_or(&self.folder);
        files::create_private(folder)?;
        remove(&place)?;
        self.unsynced.lock().extend(folder.ancestors().take(3).map(Path::to_owned));
        match linkat(parent, name, CWD, &place, AtFlags::empty()) {
            Ok(()) | Err(Errno::EXIST) => Ok(place.symlink_metadata().at(&place)?.is_file()),
            Err(_) => {
                let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let Ok(mut source) = openat(parent, name, flags, Mode::empty()).map(File::from)
                else {
                    return Ok(false);
                };
                if !source.metadata().is_ok_and(|it| it.is_file() && may_copy(it.len())) {
                    return Ok(false);
                }
                files::copy_into(&mut source, &place).map(|()| true)
            }
        }
    }

    /// Makes the names of the kept files survive a power cut.
    pub fn sync(&self) -> Result<(), StoreError> {
        let mut unsynced = self.unsynced.lock();
        unsynced.iter().try_for_each(|folder| files::sync_folder(folder))?;
        unsynced.clear();
        Ok(())
    }

    /// Gives a repository one of its files back, in the place of any that has its name.
    pub fn give_back(&self, parent: BorrowedFd, file: &Path) -> io::Result<()> {
        // Git clears away a file of such a name if it is never finished.
        let (name, place, draft) =
            (file.file_name().unwrap_or_default(), self.place(file), "tmp_dsh");
        let clear = || unlinkat(parent, draft, AtFlags::empty()).ok();
        clear();
        if linkat(CWD, &place, parent, draft, AtFlags::empty()).is_err() {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut copy = File::from(openat(parent, draft, flags, Mode::from_raw_mode(0o444))?);
            io::copy(&mut File::open(place)?, &mut copy)?;
        }
        let renamed = renameat(parent, draft, parent, name);
        clear();
        Ok(renamed?)
    }

    /// Whether this file of a repository differs from the one that is kept under its name, and that one is sound.
    pub fn could_mend(&self, file: &Path) -> bool {
        let place = self.place(file);
        let identity = |path: &Path| {
            path.symlink_metadata()
                .ok()
                .filter(fs::Metadata::is_file)
                .map(|it| (it.dev(), it.ino()))
        };
        let digest = |path: &Path| {
            blake3::Hasher::new().update_reader(File::open(path)?).map(|it| it.finalize())
        };
        let is_sound = || match is_pack_file(&place) {
            true => GitPack::open(&place.with_extension("idx")).is_ok(),
            false => File::open(&place)
                .and_then(|it| io::copy(&mut ZlibDecoder::new(BufReader::new(it)), &mut io::sink()))
                .is_ok_and(|size| size > 0),
        };
        identity(file).zip(identity(&place)).is_some_and(|(a, b)| a != b)
            && is_sound()
            && digest(file).ok() != digest(&place).ok()
    }

    /// Every kept file.
    pub(crate) fn places(&self) -> Vec<PathBuf> {
        paths_in(&self.folder).iter().flat_map(|folder| paths_in(folder)).collect()
    }

    /// `None` if no kept file has it.
    pub(crate) fn read(&self, hash: &Hash) -> Option<Vec<u8>> {
        let id = hash.object_id()?;
        let sound = |read: io::Result<Vec<u8>>| read.and_then(|it| hash.verified(it)).ok();
        let useful = self.useful.lock().clone();
        let in_useful = || {
            useful.iter().filter(|pack| pack.find(id).is_some()).find_map(|it| sound(it.read(id)))
        };
        let in_any = || {
            let paths = paths_in(&self.folder.join("pack"));
            let packs = paths.iter().filter(|it| is_index(it)).flat_map(|it| GitPack::open(it));
            packs.filter(|pack| pack.find(id).is_some()).find_map(|pack| {
                let content = sound(pack.read(id))?;
                self.useful.lock().push(pack.into());
                Some(content)
            })
        };
        in_useful().or_else(in_any)
    }
}

fn is_index(place: &Path) -> bool {
    place.extension().is_some_and(|kind| kind == "idx")
}

/// Whether it is a pack, or a pack's index.
pub fn is_pack_file(place: &Path) -> bool {
    is_index(place) || place.extension().is_some_and(|kind| kind == "pack")
}

impl Borrowed {
    /// A file that is no readable pack adds nothing, so its objects are stored like any other.
    pub fn add(&mut self, place: &Path) {
        let index = place.with_extension("idx");
        if is_pack_file(place)
            && !self.indexes.contains(&index)
            && let Ok(pack) = GitPack::open(&index)
        {
            self.indexes.insert(index);
            let rank = self.packs.partition_point(|other| other.count() > pack.count());
            self.packs.insert(rank, pack);
        }
    }

    pub fn has(&self, hash: &Hash) -> bool {
        hash.object_id().is_some_and(|id| self.packs.iter().any(|pack| pack.find(id).is_some()))
    }
}
