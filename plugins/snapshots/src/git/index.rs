//! Git's index: which files it tracks, and what is staged.
//!
//! It is read here because git, run in a repository that the agent wrote, could be made to hang.
//! A snapshot holds it as nested trees, most of which git has already.

use std::path::Path;

use anyhow::{Result, ensure};
use dsh_store::{Hash, Naming, ObjectId, Pack, high_first};
use memchr::memchr;
use rustix::fs::CWD;
use sha1::{Digest, Sha1};

use super::listing::{self, FOLDER, TreeEntry};
use crate::{
    Archive,
    archive::DEEPEST,
    beneath::{read_bytes, read_settings},
};

/// An entry starts with the file's times, device, inode, mode, owner and size.
const STAT_BYTES: usize = 40;
const MODE_AT: usize = 24;
/// This flag of an entry says that two more bytes of flags follow.
const EXTENDED: u16 = 0x4000;
/// The rest of the flags is the length of the path.
const LONGEST: u16 = 0xfff;

pub struct Index {
    bytes: Vec<u8>,
    id_bytes: usize,
}

pub struct Staged<'a> {
    pub path: &'a [u8],
    pub size: u32,
    /// Above the mode itself are its flags, and above those its extended flags.
    mode: u64,
    id: &'a [u8],
}

impl Index {
    /// `own` holds the index, and `common` the repository's settings.
    pub fn read(own: &Path, common: &Path) -> Self {
        let settings = read_settings(CWD, &common.join("config")).to_lowercase();
        let id_bytes = if settings.contains("objectformat = sha256") { 32 } else { 20 };
        Self { bytes: read_bytes(CWD, &own.join("index")), id_bytes }
    }

    /// Returns what follows the entries; `None` if it is damaged, or in a form that is not known.
    pub fn visit(&self, mut visit: impl FnMut(Staged) -> Option<()>) -> Option<&[u8]> {
        let (version, rest) = self.bytes.strip_prefix(b"DIRC")?.split_first_chunk::<4>()?;
        let (count, mut rest) = rest.split_first_chunk::<4>()?;
        let version = Some(u32::from_be_bytes(*version)).filter(|it| (2..=4).contains(it))?;
        let mut path = Vec::new();
        for _ in 0..u32::from_be_bytes(*count) {
            let (stat, mut field) = rest.split_first_chunk::<STAT_BYTES>()?;
            let id = field.split_off(..self.id_bytes)?;
            let mut flags = || Some(u16::from_be_bytes(*field.split_off(..2)?.first_chunk()?));
            let first = flags()? & !LONGEST;
            let extended = if first & EXTENDED == 0 { 0 } else { flags()? };
            // Version 4 gives a path as the one before, less some bytes and plus others.
            let dropped =
                if version == 4 { high_first(&mut field).ok()? as usize } else { path.len() };
            path.truncate(path.len().checked_sub(dropped)?);
            path.extend_from_slice(field.split_off(..memchr(0, field)?)?);
            let used = rest.len() - field.len() + 1;
            rest = rest.get(if version == 4 { used } else { used.next_multiple_of(8) }..)?;
            let number = |at: usize| stat[at..].first_chunk().copied().map(u32::from_be_bytes);
            let mode =
                u64::from(number(MODE_AT)?) | u64::from(first) << 32 | u64::from(extended) << 48;
            visit(Staged { path: &path, size: number(STAT_BYTES - 4)?, mode, id })?;
        }
        Some(rest)
    }

    /// Returns `None` if there is no index. One that trees cannot stand for is stored as it is.
    pub fn store(&self, pack: &Pack) -> Result<Option<Hash>> {
        let Some(listings) = self.listings() else {
            let is_there = self.bytes.starts_with(b"DIRC");
            return Ok(is_there.then(|| pack.add(Naming::Blake3, &self.bytes)).transpose()?);
        };
        Ok(listings.iter().try_fold(None, |_, it| pack.add(Naming::GitListing, it).map(Some))?)
    }

    /// Gives a listing for each folder of the index, with the top folder's last.
    fn listings(&self) -> Option<Vec<Vec<u8>>> {
        let mut folders = Folders { open: vec![Default::default()], closed: Vec::new() };
        let mut rest = self.visit(|staged| folders.add(staged))?;
        // An extension whose name starts in lower case changes what the entries mean.
        while rest.len() > self.id_bytes {
            let header = rest.split_off(..8)?;
            rest.split_off(..u32::from_be_bytes(*header.last_chunk()?) as usize)?;
            header[0].is_ascii_uppercase().then_some(())?;
        }
        while !folders.open.is_empty() {
            folders.close();
        }
        Some(folders.closed)
    }
}

/// Turns paths, which the index has in the order of git's trees, into those trees.
struct Folders {
    /// The name and the listing so far of each open folder, from the top down.
    open: Vec<(Vec<u8>, Vec<u8>)>,
    closed: Vec<Vec<u8>>,
}

impl Folders {
    fn add(&mut self, Staged { path, mode, id, .. }: Staged) -> Option<()> {
        let mut parts = path.split(|byte| *byte == b'/');
        let (name, id) = (parts.next_back()?, id.try_into().ok()?);
        let shared = parts.clone().zip(&self.open[1..]).take_while(|(a, b)| **a == b.0).count();
        while self.open.len() > shared + 1 {
            self.close();
        }
        self.open.extend(parts.skip(shared).map(|name| (name.to_vec(), Vec::new())));
        TreeEntry { mode, name, id }.encode(&mut self.open.last_mut()?.1);
        (mode != FOLDER).then_some(())
    }

    fn close(&mut self) {
        let Some((name, listing)) = self.open.pop() else { return };
        let id = Naming::GitListing.hash(&listing).object_id().copied().unwrap_or_default();
        if let Some((_, above)) = self.open.last_mut() {
            TreeEntry { mode: FOLDER, name: &name, id }.encode(above);
        }
        self.closed.push(listing);
    }
}

impl Archive {
    /// An index file for what [`Index::store`] stored. It knows no file's times, so git looks at each again.
    pub(crate) fn index_file(&self, index: &Hash) -> Result<Vec<u8>> {
        if index.naming() != Naming::GitListing {
            return self.content(index);
        }
        let mut entries = Vec::new();
        let count = self.index_entries(index, &[], &mut entries)?;
        let mut file = [b"DIRC", &3u32.to_be_bytes(), &count.to_be_bytes(), &entries[..]].concat();
        file.extend(Sha1::digest(&file));
        Ok(file)
    }

    fn index_entries(&self, tree: &Hash, folder: &[u8], entries: &mut Vec<u8>) -> Result<u32> {
        ensure!(folder.len() < 2 * DEEPEST, "an index's folders are nested too deeply");
        let (listing, mut count) = (self.content(tree)?, 0);
        for TreeEntry { mode, name, id } in listing::decode(&listing)? {
            if mode == FOLDER {
                let inner = [folder, name, b"/"].concat();
                count += self.index_entries(&Hash::of_tree(id), &inner, entries)?;
            } else {
                entries.extend(entry(mode, id, &[folder, name].concat()));
                count += 1;
            }
        }
        Ok(count)
    }
}

fn entry(mode: u64, id: ObjectId, path: &[u8]) -> Vec<u8> {
    let mut entry = vec![0; STAT_BYTES];
    entry[MODE_AT..][..4].copy_from_slice(&(mode as u32).to_be_bytes());
    entry.extend(id);
    let flags = (mode >> 32) as u16 | path.len().min(LONGEST.into()) as u16;
    entry.extend(flags.to_be_bytes());
    if flags & EXTENDED != 0 {
        entry.extend(((mode >> 48) as u16).to_be_bytes());
    }
    entry.extend(path);
    entry.resize((entry.len() + 1).next_multiple_of(8), 0);
    entry
}
