//! Has a worker scan its workspace, and brings the blobs of what it saw into this home.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use blake3::Hash;
use bytes::Bytes;
use dsh_actors::remote::{Content, Remote};
use dsh_events::Millis;
use dsh_store::{BlobStore, Pack};

use super::{Fetch, Ignores, Scan, Site, WrittenSince};
use crate::{Archive, Entry, scan::View, tree};

/// How many blobs one request names.
const ASKED: usize = 4096;

pub struct Mirror {
    remote: Remote,
    site: Site,
    /// The trees that are stored here with all beneath them.
    whole: HashSet<Hash>,
    latest: Option<Hash>,
}

impl Mirror {
    /// `None` for an archive that works on this machine.
    pub fn of(archive: &Archive, workspace: &Path) -> Option<Self> {
        let remote = archive.remote.clone()?;
        let site = Site { workspace: workspace.into(), config: archive.config };
        Some(Self { remote, site, whole: HashSet::new(), latest: None })
    }

    /// If that cannot be found out it says yes: a file that is pinned needlessly is only captured.
    pub fn ignores(&self, path: &Path) -> bool {
        let request = Ignores { site: self.site.clone(), path: path.into() };
        self.remote.ask_blocking(&request).unwrap_or(true)
    }

    pub fn written_since(&self, time: Millis) -> Result<Vec<PathBuf>> {
        let paths = self.remote.ask_blocking(&WrittenSince { site: self.site.clone(), time })?;
        Ok(paths.into_iter().map(PathBuf::from).collect())
    }

    /// With `afresh`, blobs may have been removed from this home since the last call.
    pub fn scan(
        &mut self,
        pins: &BTreeSet<PathBuf>,
        blobs: &BlobStore,
        pack: &Pack,
        afresh: bool,
    ) -> Result<View> {
        if afresh {
            (self.whole, self.latest) = Default::default();
        }
        let (site, pins) = (self.site.clone(), pins.iter().map(Into::into).collect());
        let (top, head, sent) =
            self.remote.ask_blocking(&Scan { site, pins, known: self.latest.map(Into::into) })?;
        let mut arrived: HashMap<_, _> =
            sent.into_iter().map(|Content(content)| (blake3::hash(&content), content)).collect();

        let (top, mut entered, mut leaves) = (Hash::from(top), HashSet::new(), HashSet::new());
        let mut level = vec![top];
        while !level.is_empty() {
            level.retain(|tree| !self.whole.contains(tree) && entered.insert(*tree));
            let missing = level.iter().filter(|it| !arrived.contains_key(it) && !pack.has(it));
            self.fetch(&missing.copied().collect::<Vec<_>>(), |hash, content| {
                arrived.insert(hash, content);
                Ok(())
            })?;
            for tree in std::mem::take(&mut level) {
                let listing = match arrived.get(&tree) {
                    Some(content) => tree::decode(content)?,
                    None => tree::decode(&blobs.read(&tree)?)?,
                };
                for entry in listing.into_values() {
                    match entry {
                        Entry::Folder { tree, .. } => level.push(tree),
                        leaf => leaves.extend(leaf.blob()),
                    }
                }
            }
        }
        for content in arrived.values() {
            pack.add(content)?;
        }
        let missing: Vec<_> = leaves.into_iter().filter(|blob| !pack.has(blob)).collect();
        self.fetch(&missing, |_, content| Ok(pack.add(&content).map(drop)?))?;
        pack.commit()?;
        // Even if nothing comes to change, or the next run would have to bring it all again.
        pack.keep();
        self.whole.extend(entered);
        self.latest = Some(top);
        Ok(View { tree: top, head })
    }

    fn fetch(
        &self,
        mut due: &[Hash],
        mut take: impl FnMut(Hash, Bytes) -> Result<()>,
    ) -> Result<()> {
        while !due.is_empty() {
            let blobs = due.iter().take(ASKED).map(|blob| *blob.as_bytes()).collect();
            let contents = self.remote.ask_blocking(&Fetch { blobs })?;
            ensure!(!contents.is_empty(), "the worker sent no file");
            for Content(content) in contents {
                let hash = blake3::hash(&content);
                ensure!(due.split_off_first() == Some(&hash), "the worker sent the wrong file");
                take(hash, content)?;
            }
        }
        Ok(())
    }
}
