//! The stored listing of one folder. It is in git's form if that can say all there is to say, so
//! that a folder which git holds costs nothing, and else in our own.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
};

use anyhow::{Result, bail, ensure};
use bincode::config::{Config, standard};
use dsh_store::{Hash, Naming};

use crate::git::listing as git;

pub type Listing = BTreeMap<OsString, Entry>;
/// A listing whose names are borrowed from its stored form.
pub type Entries<'a> = Vec<(&'a OsStr, Entry)>;

/// What a name stands for. A name without an entry did not exist.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    File {
        content: Hash,
        mode: u32,
        /// An ignored file keeps its time, in nanoseconds, or an old build would come back looking fresh.
        modified: Option<i64>,
    },
    Link {
        target: Hash,
    },
    Folder {
        tree: Hash,
        mode: u32,
    },
    /// One of git's object files, which [`dsh_store::GitObjects`] keeps under its name.
    Object,
    /// Something was there, and the snapshot holds no copy of it.
    Uncaptured(Gap),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    /// An ignore rule covers it, and in a whole tree it is too large as well. Or it is the dsh home, a pipe,
    /// a socket or a device.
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

pub fn format() -> impl Config {
    standard().with_limit::<{ 1 << 30 }>()
}

impl Entry {
    /// A file's content, or a link's target.
    pub fn blob(self) -> Option<Hash> {
        match self {
            Self::File { content: blob, .. } | Self::Link { target: blob } => Some(blob),
            _ => None,
        }
    }
}

pub fn is_folder(entry: Option<Entry>) -> bool {
    matches!(entry, Some(Entry::Folder { .. }))
}

/// Whether it is a file that is captured though it is ignored. Only those keep their times.
pub fn is_ignored_file(entry: Option<Entry>) -> bool {
    matches!(entry, Some(Entry::File { modified: Some(_), .. }))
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

/// The modes of a file, a program and a folder, in a folder of this mode whose listing is in git's form.
fn usual_modes(folder: u32) -> [u32; 3] {
    [folder & 0o666, folder & FILE_MODE, folder]
}

/// `entries` come in order of name. `mode` is the folder's own, if whoever reads it will know that.
pub fn encode(entries: &[(&OsStr, Entry)], mode: Option<u32>) -> Result<(Naming, Vec<u8>)> {
    if let Some(listing) = mode.and_then(|mode| encode_as_git(entries, mode)) {
        return Ok((Naming::GitListing, listing));
    }
    let rows = entries.iter().map(|(name, entry)| -> Row {
        let bytes = |hash: Hash| Some(*hash.as_bytes());
        let (kind, mode, hash) = match *entry {
            Entry::File { content, mode, modified } => match content.object_id().zip(modified) {
                Some((id, time)) => {
                    (b't', mode, [&id[..], &[0; 4], &time.to_le_bytes()].concat().try_into().ok())
                }
                None => (b'f', mode, bytes(content)),
            },
            Entry::Link { target } => (b'l', 0, bytes(target)),
            Entry::Folder { tree, mode } => (b'd', mode, bytes(tree)),
            Entry::Object => (b'o', 0, None),
            Entry::Uncaptured(Gap::Ignored) => (b'i', 0, None),
            Entry::Uncaptured(Gap::TooLarge { version }) => (b's', 0, bytes(version)),
            Entry::Uncaptured(Gap::Unreadable) => (b'u', 0, None),
        };
        (name.as_bytes(), kind, mode, hash)
    });
    Ok((Naming::Blake3, bincode::encode_to_vec(rows.collect::<Vec<_>>(), format())?))
}

fn encode_as_git(entries: &[(&OsStr, Entry)], mode: u32) -> Option<Vec<u8>> {
    let [file, program, folder] = usual_modes(mode);
    let rows = entries.iter().map(|(name, entry)| {
        let (mode, hash) = match *entry {
            Entry::File { content, mode, modified: None } if mode == file => (git::FILE, content),
            Entry::File { content, mode, modified: None } if mode == program => {
                (git::PROGRAM, content)
            }
            Entry::Link { target } => (git::LINK, target),
            Entry::Folder { tree, mode } if mode == folder => (git::FOLDER, tree),
            _ => return None,
        };
        Some(git::TreeEntry { mode, name: name.as_bytes(), id: *hash.object_id()? })
    });
    let (mut rows, mut listing) = (rows.collect::<Option<Vec<_>>>()?, Vec::new());
    rows.sort_by(git::TreeEntry::order);
    rows.iter().for_each(|row| row.encode(&mut listing));
    Some(listing)
}

/// Encodes a listing in our own form, never in git's.
pub fn encode_listing(listing: &Listing) -> Result<Vec<u8>> {
    let entries: Vec<_> = listing.iter().map(|(name, entry)| (name.as_os_str(), *entry)).collect();
    Ok(encode(&entries, None)?.1)
}

/// `mode` is the folder's own. Without it, the modes of the entries mean nothing.
pub fn decode(naming: Naming, bytes: &[u8], mode: u32) -> Result<Listing> {
    let entries = decode_in_order(naming, bytes, mode)?;
    Ok(entries.into_iter().map(|(name, entry)| (name.into(), entry)).collect())
}

/// As [`decode`], without copying a name. Of two entries with one name, the first holds.
pub fn decode_in_order(naming: Naming, bytes: &[u8], mode: u32) -> Result<Entries<'_>> {
    let mut entries = decode_as_stored(naming, bytes, mode)?;
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        entries.sort_by_key(|(name, _)| *name);
        entries.dedup_by_key(|(name, _)| *name);
    }
    Ok(entries)
}

fn decode_as_stored<'a>(naming: Naming, bytes: &'a [u8], mode: u32) -> Result<Entries<'a>> {
    if naming == Naming::GitListing {
        let [file, program, folder] = usual_modes(mode);
        let entry = |git::TreeEntry { mode, name, id }| {
            let (content, modified) = (Hash::of_blob(id), None);
            let entry = match mode & git::KIND {
                git::FOLDER => Entry::Folder { tree: Hash::of_tree(id), mode: folder },
                git::LINK => Entry::Link { target: content },
                _ => Entry::File {
                    content,
                    mode: if mode & 0o100 == 0 { file } else { program },
                    modified,
                },
            };
            Ok((safe_name(name)?, entry))
        };
        return git::decode(bytes)?.into_iter().map(entry).collect();
    }
    let (rows, _): (Vec<Row>, _) = bincode::borrow_decode_from_slice(bytes, format())?;
    let entry = |(name, kind, mode, hash): Row<'a>| {
        let name = safe_name(name)?;
        let timed =
            hash.and_then(|it| Some((*it.first_chunk()?, i64::from_le_bytes(*it.last_chunk()?))));
        let file = |content, modified| Entry::File { content, mode: mode & FILE_MODE, modified };
        let entry = match (kind, hash.map(Hash::from), timed) {
            (b'f', Some(content), _) => file(content, None),
            (b't', _, Some((id, time))) => file(Hash::of_blob(id), Some(time)),
            (b'l', Some(target), _) => Entry::Link { target },
            (b'd', Some(tree), _) => Entry::Folder { tree, mode: mode & FOLDER_MODE },
            (b'o', None, _) => Entry::Object,
            (b'i', None, _) => IGNORED,
            (b's', Some(version), _) => Entry::Uncaptured(Gap::TooLarge { version }),
            (b'u', None, _) => Entry::Uncaptured(Gap::Unreadable),
            _ => bail!("a snapshot holds {name:?} in a form that only a newer dsh can read"),
        };
        Ok((name, entry))
    };
    rows.into_iter().map(entry).collect()
}

/// A tree may come from someone else's archive, so no name may lead elsewhere or into a repository.
fn safe_name(name: &[u8]) -> Result<&OsStr> {
    let special = matches!(name, b"" | b"." | b"..") || name.eq_ignore_ascii_case(b".git");
    let (has_slash, name) = (name.contains(&b'/'), OsStr::from_bytes(name));
    ensure!(!special && !has_slash, "a snapshot may not hold the name {name:?}");
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(mode: u32, modified: Option<i64>) -> Entry {
        Entry::File { content: Hash::of_blob([7; 20]), mode, modified }
    }

    #[test]
    fn the_format_is_frozen() {
        let file = Entry::File { content: Hash::from([7; 32]), mode: 0o644, modified: None };
        let (naming, bytes) =
            encode(&[(OsStr::new("a"), file), (OsStr::new("b"), IGNORED)], None).unwrap();
        assert_eq!(bytes, [&b"\x02\x01af\xfb\xa4\x01\x01"[..], &[7; 32], b"\x01bi\0\0"].concat());
        assert!(decode(naming, &bytes, 0).unwrap().into_values().eq([file, IGNORED]));
    }

    #[test]
    fn gits_form_is_used_just_when_it_loses_nothing() {
        for (folder, entry, expected) in [
            (0o755, file(0o644, None), Naming::GitListing),
            (0o2775, file(0o775, None), Naming::GitListing),
            (0o755, file(0o600, None), Naming::Blake3),
            (0o755, file(0o644, Some(-5)), Naming::Blake3),
            (0o755, Entry::Folder { tree: Hash::of_tree([1; 20]), mode: 0o700 }, Naming::Blake3),
            (0o755, Entry::Object, Naming::Blake3),
        ] {
            let (naming, bytes) = encode(&[(OsStr::new("a"), entry)], Some(folder)).unwrap();
            assert_eq!(naming, expected, "{entry:?}");
            assert!(decode(naming, &bytes, folder).unwrap().into_values().eq([entry]));
        }
    }

    #[test]
    fn a_listing_from_elsewhere_is_put_in_order_with_each_name_once() {
        let [a, b] = ["a", "b"].map(OsStr::new);
        let stored = [(b, IGNORED), (a, Entry::Object), (b, Entry::Object)];
        let (naming, bytes) = encode(&stored, None).unwrap();
        assert_eq!(decode_in_order(naming, &bytes, 0).unwrap(), [(a, Entry::Object), (b, IGNORED)]);
    }

    #[test]
    fn a_name_that_leads_elsewhere_is_refused_in_either_form() {
        for name in ["..", "", "a/b", "/etc", ".git", ".GIT"] {
            for mode in [None, Some(0o755)] {
                let (naming, bytes) =
                    encode(&[(OsStr::new(name), file(0o644, None))], mode).unwrap();
                assert!(decode(naming, &bytes, 0o755).is_err(), "{name}");
            }
        }
    }
}
