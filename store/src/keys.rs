//! The keys of a tree's database: `kind | member | seq`, big-endian so that they sort by seq.

use dsh_events::Seq;

const EVENT: u8 = b'e';

/// The number of the root session within its tree. A key names no session id, so records copy unchanged into a fork.
const ROOT: u32 = 0;

const PREFIX: usize = 5;

pub fn event(seq: Seq) -> [u8; 13] {
    let mut key = [EVENT; 13];
    key[1..PREFIX].copy_from_slice(&ROOT.to_be_bytes());
    key[PREFIX..].copy_from_slice(&seq.to_be_bytes());
    key
}

pub fn seq_of(key: &[u8]) -> Option<Seq> {
    Some(Seq::from_be_bytes(key.strip_prefix(&event(0)[..PREFIX])?.try_into().ok()?))
}
