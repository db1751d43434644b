//! Git's object files, kept in `blobs/git/` as hard links. They take no room while their repository
//! has them, and outlive `git gc` and the repository itself.
//!
//! Git names each of these files after its content and never changes it, so the files of all
//! repositories share one folder, as `pack/pack-ID.pack` and `AB/REST-OF-THE-ID`.

mod pack;

use std::{
    collections::{BTreeSet, HashSet},
    fs::File,
    io::{self, BufReader, Read},
    os::fd::BorrowedFd,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use flate2::bufread::ZlibDecoder;
use parking_lot::Mutex;
use rustix::{
    fs::{AtFlags, CWD, Mode, OFlags, linkat, openat, renameat, unlinkat},
    io::Errno,
};

pub use self::pack::high_first;
use self::pack::{GitPack, LARGEST, damaged};
use crate::{
    Hash, StoreError,
    error::At,
    files,
    hash::ObjectId,
    removal::{paths_in, remove},
};

/// Git does not sync a loose object. By this age the kernel has written it out.
const WRITTEN_OUT: Duration = Duration::from_secs(60);

/// All the object files of a home.
pub struct GitObjects {
    folder: PathBuf,
    /// The packs that have had an object which was asked for.
    useful: Mutex<Vec<Arc<GitPack>>>,
    /// The folders that have gained a name since they were synced.
    unsynced: Mutex<BTreeSet<PathBuf>>,
}

/// Some of those files, whose objects need not be stored again.
#[derive(Default)]
pub(crate) struct Borrowed {
    /// The largest first.
    packs: Vec<GitPack>,
    loose: HashSet<ObjectId>,
    indexes: HashSet<PathBuf>,
}

fn hex(id: &ObjectId) -> String {
    Hash::of_blob(*id).to_string()[..40].into()
}

impl GitObjects {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, useful: Mutex::default(), unsynced: Mutex::default() }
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

    /// Gives a repository one of its files back. It does nothing if the name is taken.
    pub fn give_back(&self, parent: BorrowedFd, file: &Path) -> io::Result<()> {
        let (name, place) = (file.file_name().unwrap_or_default(), self.place(file));
        if matches!(linkat(CWD, &place, parent, name, AtFlags::empty()), Ok(()) | Err(Errno::EXIST))
        {
            return Ok(());
        }
        // Git clears away a file of such a name if it is never finished.
        let (mut source, draft) = (File::open(place)?, "tmp_dsh");
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        unlinkat(parent, draft, AtFlags::empty()).ok();
        let mut copy = File::from(openat(parent, draft, flags, Mode::from_raw_mode(0o444))?);
        io::copy(&mut source, &mut copy)?;
        Ok(renameat(parent, draft, parent, name)?)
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
        in_useful().or_else(|| sound(self.read_loose(id))).or_else(in_any)
    }

    fn read_loose(&self, id: &ObjectId) -> io::Result<Vec<u8>> {
        let (name, mut object) = (hex(id), Vec::new());
        let file = File::open(self.folder.join(&name[..2]).join(&name[2..]))?;
        ZlibDecoder::new(BufReader::new(file)).take(LARGEST).read_to_end(&mut object)?;
        let header = object.iter().position(|byte| *byte == 0).ok_or_else(damaged)?;
        Ok(object.split_off(header + 1))
    }
}

fn is_index(place: &Path) -> bool {
    place.extension().is_some_and(|kind| kind == "idx")
}

/// Whether it is one of the files of a pack.
fn is_packed(place: &Path) -> bool {
    place.extension().is_some()
}

/// Whether the objects of this kept file would survive a power cut.
pub(crate) fn is_durable(place: &Path) -> bool {
    let age = || place.metadata().and_then(|file| file.modified()).ok()?.elapsed().ok();
    is_packed(place) || age().is_some_and(|age| age > WRITTEN_OUT)
}

impl Borrowed {
    /// A file that cannot be read adds nothing, so its objects are stored like any other.
    pub fn add(&mut self, place: &Path) {
        if is_packed(place) {
            let index = place.with_extension("idx");
            if !self.indexes.contains(&index)
                && let Ok(pack) = GitPack::open(&index)
            {
                self.indexes.insert(index);
                let rank = self.packs.partition_point(|other| other.count() > pack.count());
                self.packs.insert(rank, pack);
            }
            return;
        }
        let [rest, first] =
            [0, 1].map(|up| place.iter().nth_back(up).unwrap_or_default().display());
        if let Ok(padded) = Hash::from_hex(&format!("{first}{rest}{:024}", 0)) {
            self.loose.extend(padded.as_bytes().first_chunk::<20>());
        }
    }

    pub fn has(&self, hash: &Hash) -> bool {
        hash.object_id().is_some_and(|id| {
            self.packs.iter().any(|pack| pack.find(id).is_some()) || self.loose.contains(id)
        })
    }
}
