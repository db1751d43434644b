//! Opens a database for reading, and finds out what it has lost. It never changes the database.

use std::{fmt, fs, path::Path, sync::Arc};

use dsh_events::{Member, ROOT, Seq, SessionId};
use rocksdb::DB;
use tempfile::TempDir;

use crate::{
    Reader, StoreError, keys,
    mark::Mark,
    options::{options, up_to_the_fault},
    tree::DB_FOLDER,
};

/// The writer may delete a file between a secondary's seeing it and opening it.
pub const SECONDARY_ATTEMPTS: u32 = 5;

#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    /// Garbage follows the last record, as a power cut can leave it. All that was synced is there.
    Torn,
    /// The files are sound, but end before this event, which had been synced.
    Cut(SessionId, Seq),
    /// What can be read is followed by something that cannot.
    Damage(String),
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Torn => {
                f.write_str("the journal ends in a torn write, which had not been synced")
            }
            Self::Cut(id, seq) => write!(
                f,
                "the end of the journal is lost: session {id} had been recorded up to event {seq}"
            ),
            Self::Damage(detail) => f.write_str(detail),
        }
    }
}

/// A reader of the root. Only a secondary is safe beside a `live` writer, which has checked already.
pub fn open(id: &SessionId, folder: &Path, live: impl Fn() -> bool) -> Result<Reader, StoreError> {
    let (path, synced) = (folder.join(DB_FOLDER), Mark::read(folder));
    let reader = |db: Result<DB, _>, loss| Ok(Reader { loss, ..Reader::root(id, &path, db)? });
    let secondary = || DB::open_as_secondary(&options()?, &path, &path.join("unused"));
    let (mut db, mut attempts) = (secondary(), 1);
    loop {
        if db.as_ref().is_ok_and(|db| reaches(db, synced)) {
            return reader(db, None);
        }
        if attempts == SECONDARY_ATTEMPTS || !live() {
            break;
        }
        (db, attempts) = (secondary(), attempts + 1);
    }
    if live() {
        return reader(db, None);
    }

    // A secondary passes over some damage in silence, taking it for a write that is under way.
    let strict = options().and_then(|options| DB::open_for_read_only(&options, &path, false));
    let error = match strict {
        Ok(db) => {
            let lost = synced.filter(|_| !reaches(&db, synced));
            return reader(Ok(db), lost.map(|(member, seq)| Loss::Cut(id.relative(member), seq)));
        }
        Err(error) => error,
    };
    let damage = Some(Loss::Damage(match synced {
        Some((ROOT, seq)) => format!("{error}; it had been recorded up to event {seq}"),
        _ => error.to_string(),
    }));
    if let Ok(db) = up_to_the_fault().and_then(|it| DB::open_for_read_only(&it, &path, false)) {
        let only_torn = synced.is_some() && reaches(&db, synced);
        return reader(Ok(db), if only_torn { Some(Loss::Torn) } else { damage });
    }
    match repaired_copy(&path) {
        Some(copy) => {
            let root = Reader::root(id, &path, Ok(copy.0.clone()))?;
            Ok(Reader { loss: damage, copy: Arc::new(Some(copy).into()), ..root })
        }
        None => reader(Err(error), None),
    }
}

/// A record that fails its checksum is there, and is found out when it is read.
fn reaches(db: &DB, synced: Option<(Member, Seq)>) -> bool {
    synced.is_none_or(|(member, seq)| !matches!(db.get_pinned(keys::event(member, seq)), Ok(None)))
}

/// For a database whose manifest, or one of whose tables, is beyond use.
pub fn repaired_copy(path: &Path) -> Option<(Arc<DB>, TempDir)> {
    let copy = tempfile::Builder::new().prefix("dsh-salvage-").tempdir().ok()?;
    for file in fs::read_dir(path).ok()?.flatten() {
        if file.path().extension().is_some_and(|kind| kind == "log" || kind == "sst") {
            fs::copy(file.path(), copy.path().join(file.file_name())).ok()?;
        }
    }
    let options = options().ok()?;
    // RocksDB repairs nothing in a folder without files.
    fs::write(copy.path().join("LOCK"), "").ok()?;
    DB::repair(&options, copy.path()).ok()?;
    Some((DB::open_for_read_only(&options, copy.path(), false).ok()?.into(), copy))
}
