//! Which blob each file held under which stamp, kept so that a later process need not read it again.

use std::{collections::HashMap, ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use anyhow::Result;
use bincode::config::standard;
use blake3::Hash;
use dsh_store::BlobStore;

use super::{stamp::Stamp, walk::Folder};

/// Path, the stamp's fields, and the blob.
type Row<'a> = (&'a [u8], (u64, u64, i64, i64, u32), [u8; 32]);

#[derive(Default)]
pub struct StatCache(HashMap<Box<OsStr>, (Stamp, Hash)>);

fn name(workspace: &Path) -> String {
    format!("{}.stat", &blake3::hash(workspace.as_os_str().as_bytes()).to_hex()[..32])
}

impl StatCache {
    /// One that is missing or damaged is empty.
    pub fn load(blobs: &BlobStore, workspace: &Path) -> Self {
        let bytes = std::fs::read(blobs.hint(&name(workspace))).unwrap_or_default();
        let intact =
            bytes.split_first_chunk::<32>().filter(|(sum, rows)| blake3::hash(rows) == **sum);
        let rows =
            intact.and_then(|(_, rows)| bincode::borrow_decode_from_slice(rows, standard()).ok());
        let (rows, _): (Vec<Row>, _) = rows.unwrap_or_default();
        let known = rows.into_iter().map(|(path, (inode, size, modified, changed, mode), blob)| {
            let stamp = Stamp { inode, size, modified, changed, mode };
            (OsStr::from_bytes(path).into(), (stamp, blob.into()))
        });
        Self(known.collect())
    }

    pub fn save(blobs: &BlobStore, workspace: &Path, top: &mut Folder) -> Result<()> {
        let mut leaves = Vec::new();
        top.leaves(Path::new(""), &|leaf| leaf.settled, &mut leaves);
        let rows = leaves.iter().filter_map(|(path, leaf)| -> Option<Row> {
            let (Stamp { inode, size, modified, changed, mode }, blob) =
                (leaf.stamp?, leaf.entry?.blob()?);
            Some((path.as_os_str().as_bytes(), (inode, size, modified, changed, mode), blob.into()))
        });
        let rows = bincode::encode_to_vec(rows.collect::<Vec<_>>(), standard())?;
        Ok(blobs
            .write_hint(&name(workspace), &[blake3::hash(&rows).as_bytes(), &rows[..]].concat())?)
    }

    pub fn blob(&self, path: &Path, stamp: Stamp) -> Option<Hash> {
        self.0.get(path.as_os_str()).filter(|known| known.0 == stamp).map(|known| known.1)
    }
}
