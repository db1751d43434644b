//! The keys of a tree's records. Numbers are big-endian, so that keys sort as they do.
//!
//! | Key | Value |
//! |---|---|
//! | `e`, member, seq | an event's record |
//! | `m`, member | a subagent's parent, and the seq of its first event of its own |
//! | `o`, count | the member and seq at which the tree's events passed to another session |
//!
//! No key names a session id, so a fork copies them unchanged.

use dsh_events::{Member, Seq};

pub const EVENT: u8 = b'e';
pub const LINK: u8 = b'm';
pub const ORDER: u8 = b'o';

pub fn pair(member: Member, seq: Seq) -> [u8; 12] {
    let mut pair = [0; 12];
    pair[..4].copy_from_slice(&member.get().to_be_bytes());
    pair[4..].copy_from_slice(&seq.get().to_be_bytes());
    pair
}

pub fn unpair(pair: &[u8]) -> Option<(Member, Seq)> {
    let (member, seq) = pair.split_first_chunk()?;
    let seq = u64::from_be_bytes(seq.try_into().ok()?);
    Some((Member::new(u32::from_be_bytes(*member)), Seq::new(seq)))
}

pub fn event(member: Member, seq: Seq) -> [u8; 13] {
    let mut key = [EVENT; 13];
    key[1..].copy_from_slice(&pair(member, seq));
    key
}

/// The event that a key is that of, if any.
pub fn event_in(key: &[u8]) -> Option<(Member, Seq)> {
    unpair(key.strip_prefix(&[EVENT])?)
}

/// The seq in a key, if it is that of one of the member's events.
pub fn seq_of(member: Member, key: &[u8]) -> Option<Seq> {
    event_in(key).filter(|(owner, _)| *owner == member).map(|(_, seq)| seq)
}

pub fn link(member: Member) -> Vec<u8> {
    [&[LINK][..], &member.get().to_be_bytes()].concat()
}

pub fn order(count: u64) -> Vec<u8> {
    [&[ORDER][..], &count.to_be_bytes()].concat()
}
