//! Which listing each folder had while its files had these stamps, kept so that a later process
//! need not read them again. It takes 48 bytes a folder.

use std::{collections::HashMap, os::unix::ffi::OsStrExt, path::Path};

use anyhow::Result;
use dsh_store::{BlobStore, Hash, Stamp};

use super::picture::Folder;
use crate::hint_name;

#[derive(PartialEq, Eq, Hash)]
pub struct Key([u8; 16]);

#[derive(Default)]
pub struct StatCache(HashMap<Key, Hash>);

const KIND: &str = "folders";

impl Key {
    /// `None` while one of the stamps cannot be trusted.
    pub fn of(path: &Path, folder: &Folder) -> Option<Self> {
        let mut bytes = path.as_os_str().as_bytes().to_vec();
        for (name, leaf) in folder.leaves() {
            let Stamp { inode, size, modified, changed, mode } =
                leaf.stamp.filter(|_| leaf.settled)?;
            let numbers = [inode, size, modified as u64, changed as u64, mode.into()];
            bytes.extend([b"\0", name.as_bytes(), b"\0"].into_iter().flatten());
            bytes.extend(numbers.map(u64::to_le_bytes).as_flattened());
        }
        blake3::hash(&bytes).as_bytes().first_chunk().copied().map(Self)
    }
}

impl StatCache {
    /// A cache that is missing or damaged loads as an empty one.
    pub fn load(blobs: &BlobStore, workspace: &Path) -> Self {
        let bytes = std::fs::read(blobs.hint(&hint_name(workspace, KIND))).unwrap_or_default();
        let intact =
            bytes.split_first_chunk::<32>().filter(|(sum, rows)| blake3::hash(rows) == **sum);
        let rows = intact.map_or(&[][..], |(_, rows)| rows.as_chunks::<48>().0);
        let row = |row: &[u8; 48]| Some((Key(*row.first_chunk()?), Hash::from(*row.last_chunk()?)));
        Self(rows.iter().filter_map(row).collect())
    }

    pub fn save(blobs: &BlobStore, workspace: &Path, top: &Folder) -> Result<()> {
        fn add(path: &Path, folder: &Folder, rows: &mut Vec<u8>) {
            if let Some(sealed) = folder.sealed.filter(|_| folder.leaves().next().is_some())
                && let Some(key) = Key::of(path, folder)
            {
                rows.extend(key.0.iter().chain(sealed.whole.as_bytes()));
            }
            folder.folders().for_each(|(name, inner)| add(&path.join(name), inner, rows));
        }
        let mut rows = Vec::new();
        add(Path::new(""), top, &mut rows);
        let bytes = [blake3::hash(&rows).as_bytes(), &rows[..]].concat();
        Ok(blobs.write_hint(&hint_name(workspace, KIND), &bytes)?)
    }

    pub fn discard(blobs: &BlobStore, workspace: &Path) -> Result<()> {
        Ok(blobs.write_hint(&hint_name(workspace, KIND), &[])?)
    }

    pub fn listing(&self, key: impl FnOnce() -> Option<Key>) -> Option<Hash> {
        self.0.get(&(!self.0.is_empty()).then(key)??).copied()
    }
}
