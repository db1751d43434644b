//! Starts a fork's database from its parent's tables, which are copied without being unpacked.

use std::{
    fs::{self, File},
    path::Path,
};

use dsh_events::{ROOT, Seq};
use rocksdb::{DB, LiveFile};

use crate::{
    Claim, Reader, StoreError, Writer, error::At, keys, options::options, tree::DB_FOLDER,
};

impl Claim {
    /// A new journal that already holds some of the first `end` events of the parent's root, and
    /// how many. The caller appends the rest.
    pub fn seed_journal(&self, parent: &Reader, end: Seq) -> Result<(Writer, Seq), StoreError> {
        let folder = self.folder.join(DB_FOLDER);
        let (tables, count) = leading_tables(parent, end);
        if count > 0 {
            let seeded = copy(&parent.place.path, &tables, &folder)
                .and_then(|()| self.create_journal().ok())
                .filter(|writer| leading_tables(writer, end).1 == count);
            if let Some(writer) = seeded {
                return Ok((writer, count));
            }
            // A table was damaged, or a live parent has merged it into another since.
            fs::remove_dir_all(&folder).at(&folder)?;
        }
        Ok((self.create_journal()?, 0))
    }
}

/// The tables that hold the root's events from the first on and nothing else, and how many those are.
fn leading_tables(reader: &Reader, end: Seq) -> (Vec<String>, Seq) {
    let (mut names, mut next) = (Vec::new(), 0);
    let mut tables = reader.db.live_files().unwrap_or_default();
    tables.sort_by(|a, b| a.start_key.cmp(&b.start_key));
    for LiveFile { name, start_key, end_key, .. } in tables {
        match [start_key, end_key].map(|key| keys::seq_of(ROOT, &key?)) {
            [Some(first), Some(last)] if first == next && last < end && reader.loss.is_none() => {
                names.push(name.trim_start_matches('/').into());
                next = last + 1;
            }
            _ => break,
        }
    }
    (names, next)
}

fn copy(from: &Path, tables: &[String], to: &Path) -> Option<()> {
    fs::create_dir(to).ok()?;
    for table in tables {
        fs::copy(from.join(table), to.join(table)).ok()?;
    }
    // A repair checks every block, and writes a manifest of the tables that are sound.
    DB::repair(&options().ok()?, to).ok()?;
    tables.iter().try_for_each(|table| File::open(to.join(table))?.sync_all()).ok()
}
