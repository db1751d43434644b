//! Opens a database for reading, and finds out what it has lost. It never changes the database.

use std::fs;

use dsh_events::{Member, ROOT, Seq};
use dsh_records::{Loss, StoreError, keys};
use rocksdb::DB;

use super::{
    database::{Database, Place},
    mark::Mark,
    options::{options, up_to_the_fault},
    tree::Folder,
};

/// The writer may delete a file between a secondary's seeing it and opening it.
pub const SECONDARY_ATTEMPTS: u32 = 5;

/// Only a secondary is safe beside a `live` writer, which has checked already.
pub fn open(
    tree: &Folder,
    live: &dyn Fn() -> bool,
) -> Result<(Database, Option<Loss>), StoreError> {
    let (id, place, synced) = (&tree.id, Place::of(tree), Mark::read(&tree.path));
    let path = place.path.clone();
    let reader = |db: Result<DB, _>, loss| {
        Ok((place.holding(db.map_err(|it| place.explain(it))?, None), loss))
    };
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
    match repaired(&place) {
        Some(copy) => Ok((copy, damage)),
        None => reader(Err(error), None),
    }
}

/// A record that fails its checksum is there, and is found out when it is read.
fn reaches(db: &DB, synced: Option<(Member, Seq)>) -> bool {
    synced.is_none_or(|(member, seq)| !matches!(db.get_pinned(keys::event(member, seq)), Ok(None)))
}

/// Opens a repaired copy of a database whose manifest, or one of whose tables, is beyond use.
pub fn repaired(place: &Place) -> Option<Database> {
    let copy = tempfile::Builder::new().prefix("dsh-salvage-").tempdir().ok()?;
    for file in fs::read_dir(&place.path).ok()?.flatten() {
        if file.path().extension().is_some_and(|kind| kind == "log" || kind == "sst") {
            fs::copy(file.path(), copy.path().join(file.file_name())).ok()?;
        }
    }
    let options = options().ok()?;
    // RocksDB repairs nothing in a folder without files.
    fs::write(copy.path().join("LOCK"), "").ok()?;
    DB::repair(&options, copy.path()).ok()?;
    Some(place.holding(DB::open_for_read_only(&options, copy.path(), false).ok()?, Some(copy)))
}
