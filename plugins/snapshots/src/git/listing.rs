//! Git's own form of a folder's listing.

use std::{cmp::Ordering, io::Write};

use anyhow::{Context, Result};
use dsh_store::ObjectId;
use memchr::memchr;

pub const KIND: u64 = 0o170_000;
pub const FOLDER: u64 = 0o040_000;
pub const FILE: u64 = 0o100_644;
pub const PROGRAM: u64 = 0o100_755;
pub const LINK: u64 = 0o120_000;

#[derive(Clone, Copy)]
pub struct TreeEntry<'a> {
    pub mode: u64,
    pub name: &'a [u8],
    pub id: ObjectId,
}

impl TreeEntry<'_> {
    /// Git sorts a folder as if its name ended in a slash.
    pub fn order(&self, other: &Self) -> Ordering {
        let key = |row: &Self| row.name.iter().chain((row.mode == FOLDER).then_some(&b'/'));
        key(self).cmp(key(other))
    }

    pub fn encode(&self, bytes: &mut Vec<u8>) {
        // Writing to memory cannot fail.
        write!(bytes, "{:o} ", self.mode).ok();
        bytes.extend_from_slice(self.name);
        bytes.push(0);
        bytes.extend_from_slice(&self.id);
    }
}

pub fn decode(mut bytes: &[u8]) -> Result<Vec<TreeEntry<'_>>> {
    let mut rows = Vec::new();
    while !bytes.is_empty() {
        rows.push(next(&mut bytes).context("a snapshot holds a damaged listing")?);
    }
    Ok(rows)
}

fn next<'a>(bytes: &mut &'a [u8]) -> Option<TreeEntry<'a>> {
    let (space, end) = (memchr(b' ', bytes)?, memchr(0, bytes)?);
    let mode = u64::from_str_radix(str::from_utf8(&bytes[..space]).ok()?, 8).ok()?;
    let (name, (id, rest)) = (bytes.get(space + 1..end)?, bytes[end + 1..].split_first_chunk()?);
    *bytes = rest;
    Some(TreeEntry { mode, name, id: *id })
}
