//! Has a worker scan its workspace, and brings the blobs of what it saw into this home.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use dsh_actors::remote::{Content, Remote};
use dsh_events::Millis;
use dsh_store::{BlobStore, Hash, Pack};

use super::{Fetch, Ignores, Scan, Site, WrittenSince};
use crate::{Archive, Entry, listing, scan::View};

/// How many blobs one request names.
const ASKED: usize = 4096;

pub struct RemoteScanner {
    remote: Remote,
    site: Site,
    /// The trees that are stored here with all beneath them.
    whole: HashSet<Hash>,
    latest: Option<[Hash; 2]>,
}

impl RemoteScanner {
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

    /// `paths` are the pinned and the wanted ones. With `afresh`, blobs may have been removed from this home since the last call.
    pub fn scan(
        &mut self,
        paths: [&BTreeSet<PathBuf>; 2],
        blobs: &BlobStore,
        pack: &Pack,
        afresh: bool,
    ) -> Result<View> {
        if afresh {
            (self.whole, self.latest) = Default::default();
        }
        let [pins, wanted] = paths.map(|paths| paths.iter().map(Into::into).collect());
        let request = Scan { site: self.site.clone(), pins, wanted, known: self.latest };
        let (tops, head, sent) = self.remote.ask_blocking(&request)?;
        let sent = sent.into_iter().map(|(hash, Content(content))| (hash, content));
        let mut arrived: HashMap<_, _> =
            sent.filter(|(hash, content)| hash.names(content)).collect();

        let (mut level, mut entered, mut leaves) = (tops.to_vec(), HashSet::new(), HashSet::new());
        while !level.is_empty() {
            level.retain(|tree| !self.whole.contains(tree) && entered.insert(*tree));
            let missing = level.iter().filter(|it| !arrived.contains_key(it) && !pack.has(it));
            self.fetch(&missing.copied().collect::<Vec<_>>(), |hash, content| {
                arrived.insert(hash, content);
                Ok(())
            })?;
            for tree in std::mem::take(&mut level) {
                let listing = match arrived.get(&tree) {
                    Some(content) => listing::decode(tree.naming(), content, 0)?,
                    None => listing::decode(tree.naming(), &blobs.read(&tree)?, 0)?,
                };
                for entry in listing.into_values() {
                    match entry {
                        Entry::Folder { tree, .. } => level.push(tree),
                        leaf => leaves.extend(leaf.blob()),
                    }
                }
            }
        }
        for (hash, content) in &arrived {
            pack.add(hash.naming(), content)?;
        }
        let missing: Vec<_> = leaves.into_iter().filter(|blob| !pack.has(blob)).collect();
        self.fetch(&missing, |hash, content| Ok(pack.add(hash.naming(), &content).map(drop)?))?;
        pack.commit()?;
        self.whole.extend(entered);
        self.latest = Some(tops);
        Ok(View { tree: tops[0], whole: tops[1], repositories: None, head })
    }

    fn fetch(
        &self,
        mut due: &[Hash],
        mut take: impl FnMut(Hash, Bytes) -> Result<()>,
    ) -> Result<()> {
        while !due.is_empty() {
            let blobs = due.iter().take(ASKED).copied().collect();
            let contents = self.remote.ask_blocking(&Fetch { blobs })?;
            ensure!(!contents.is_empty(), "the worker sent no file");
            for (hash, Content(content)) in contents {
                let is_right = due.split_off_first() == Some(&hash) && hash.names(&content);
                ensure!(is_right, "the worker sent the wrong file");
                take(hash, content)?;
            }
        }
        Ok(())
    }
}
