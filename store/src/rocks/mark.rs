//! The file `synced` names the last event that was synced.
//!
//! RocksDB takes a log that ends early for one that was never finished. Only a witness outside it
//! can tell that something is gone. It is written after each sync and is not synced itself, so it
//! may lag and is never ahead.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
};

use dsh_events::{Member, Seq};
use dsh_records::keys;

const NAME: &str = "synced";

/// Without room for it the journal works as well, so no failure here is passed on.
pub struct Mark(Option<File>);

impl Mark {
    pub fn open(folder: &Path) -> Self {
        Self(File::options().write(true).create(true).truncate(false).open(folder.join(NAME)).ok())
    }

    pub fn set(&self, (member, seq): (Member, Seq)) {
        let pair = keys::pair(member, seq);
        if let Some(file) = &self.0 {
            file.write_all_at([pair, pair.map(|byte| !byte)].as_flattened(), 0).ok();
        }
    }

    pub fn read(folder: &Path) -> Option<(Member, Seq)> {
        let content = fs::read(folder.join(NAME)).ok()?;
        let (pair, check) = content.split_first_chunk::<12>()?;
        keys::unpair(pair).filter(|_| *check == pair.map(|byte| !byte))
    }
}
