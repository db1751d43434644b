//! The stored listing of one folder.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
};

use anyhow::{Result, bail, ensure};
use bincode::config::{Config, standard};
use blake3::Hash;

pub type Listing = BTreeMap<OsString, Entry>;

/// What a name stands for. A name without an entry did not exist.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    File {
        content: Hash,
        mode: u32,
    },
    Link {
        target: Hash,
    },
    Folder {
        tree: Hash,
        mode: u32,
    },
    /// Something was there, and the snapshot holds no copy of it.
    Uncaptured(Gap),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    /// By an ignore rule; or it is the dsh home, a pipe, a socket or a device.
    Ignored,
    /// `version` is made from its size and modification time.
    TooLarge {
        version: Hash,
    },
    Unreadable,
}

pub const IGNORED: Entry = Entry::Uncaptured(Gap::Ignored);
/// No restored file is ever set-user-id.
pub const FILE_MODE: u32 = 0o777;
pub const FOLDER_MODE: u32 = 0o7777;

/// Name, kind, mode and hash. It never changes; a new meaning takes a new kind.
type Row<'a> = (&'a [u8], u8, u32, Option<[u8; 32]>);

fn format() -> impl Config {
    standard().with_limit::<{ 1 << 30 }>()
}

impl Gap {
    /// Completes "it is …".
    pub fn reason(self) -> &'static str {
        match self {
            Self::Ignored => "ignored",
            Self::TooLarge { .. } => "too large",
            Self::Unreadable => "unreadable",
        }
    }
}

/// `entries` come in order of name.
pub fn encode<'a>(entries: impl Iterator<Item = (&'a OsStr, Entry)>) -> Result<Vec<u8>> {
    let row = |(name, entry): (&'a OsStr, Entry)| -> Row<'a> {
        let (kind, mode, hash) = match entry {
            Entry::File { content, mode } => (b'f', mode, Some(content)),
            Entry::Link { target } => (b'l', 0, Some(target)),
            Entry::Folder { tree, mode } => (b'd', mode, Some(tree)),
            Entry::Uncaptured(Gap::Ignored) => (b'i', 0, None),
            Entry::Uncaptured(Gap::TooLarge { version }) => (b's', 0, Some(version)),
            Entry::Uncaptured(Gap::Unreadable) => (b'u', 0, None),
        };
        (name.as_bytes(), kind, mode, hash.map(Into::into))
    };
    Ok(bincode::encode_to_vec(entries.map(row).collect::<Vec<_>>(), format())?)
}

pub fn encode_listing(listing: &Listing) -> Result<Vec<u8>> {
    encode(listing.iter().map(|(name, entry)| (name.as_os_str(), *entry)))
}

/// A tree may come from someone else's archive, so no name may lead elsewhere or into a repository.
pub fn decode(bytes: &[u8]) -> Result<Listing> {
    let (rows, _): (Vec<Row>, _) = bincode::borrow_decode_from_slice(bytes, format())?;
    let entry = |(name, kind, mode, hash): Row| {
        let special = matches!(name, b"" | b"." | b"..") || name.eq_ignore_ascii_case(b".git");
        let (has_slash, name) = (name.contains(&b'/'), OsStr::from_bytes(name));
        ensure!(!special && !has_slash, "a snapshot may not hold the name {name:?}");
        let entry = match (kind, hash.map(Hash::from_bytes)) {
            (b'f', Some(content)) => Entry::File { content, mode: mode & FILE_MODE },
            (b'l', Some(target)) => Entry::Link { target },
            (b'd', Some(tree)) => Entry::Folder { tree, mode: mode & FOLDER_MODE },
            (b'i', None) => IGNORED,
            (b's', Some(version)) => Entry::Uncaptured(Gap::TooLarge { version }),
            (b'u', None) => Entry::Uncaptured(Gap::Unreadable),
            _ => bail!("a snapshot holds {name:?} in a form that only a newer dsh can read"),
        };
        Ok((name.to_owned(), entry))
    };
    rows.into_iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_frozen() {
        let file = Entry::File { content: Hash::from_bytes([7; 32]), mode: 0o644 };
        let entries = [(OsStr::new("a"), file), (OsStr::new("b"), IGNORED)];
        let bytes = encode(entries.into_iter()).unwrap();
        assert_eq!(bytes, [&b"\x02\x01af\xfb\xa4\x01\x01"[..], &[7; 32], b"\x01bi\0\0"].concat());
        assert!(decode(&bytes).unwrap().into_values().eq([file, IGNORED]));
    }

    #[test]
    fn a_name_that_leads_elsewhere_is_refused() {
        for name in ["..", "", "a/b", "/etc", ".git", ".GIT"] {
            let bytes = encode([(OsStr::new(name), IGNORED)].into_iter()).unwrap();
            assert!(decode(&bytes).is_err(), "{name}");
        }
    }
}
