//! What a run has done in the git repository at the top of its workspace, in a form that can go to a bucket.
//!
//! Each object is a plain blob, so it is searched for secrets as any file is, and a file that a
//! snapshot holds too is stored once. Of the history that the run found, only the commits that it
//! builds on are kept. `gather.rs` writes this form, and `unpack.rs` reads it into a repository.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use dsh_events::{BlobId, GitHead};
use dsh_store::{BlobStore, Hash};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    HEAD, is_commit,
    listing::{self, FOLDER, KIND, TreeEntry},
};
use crate::{Archive, Timeline};

const SUBMODULE: u64 = 0o160_000;

/// The blob that a snapshot names.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Lists the refs as the run found them. Their history is a clone's to supply.
    pub base: BlobId,
    /// The text of `HEAD`.
    pub head: String,
    /// The branch that is checked out, and each branch, tag or stash that the run has made or moved.
    pub refs: Vec<(String, String)>,
    /// Each name with each commit that it has had in `refs`, and has since left.
    #[serde(default)]
    pub former: BTreeSet<(String, String)>,
    /// Each holds the line of git's log for one of those stashes. They are blobs of their own, so
    /// that a secret in one's message keeps only that stash out of a bucket.
    pub stashes: Vec<BlobId>,
    pub index: Option<BlobId>,
    /// Each lists the objects that one snapshot added.
    pub parcels: Vec<BlobId>,
    /// The size of the objects that have been read from the repository.
    pub bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Commit,
    Tree,
    Blob,
    Tag,
    /// A folder of the index, which is no object of git's.
    Staged,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Object {
    pub kind: Kind,
    pub id: String,
    /// The blob that holds a commit or a tag. Snapshots name the other kinds as git does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored_as: Option<BlobId>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// A commit's parents are listed here too, since its own text may be kept out of the bucket.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<String>,
    /// Whether it is a file that the workspace's rules ignored when the run added it to git.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_ignored: bool,
}

impl Object {
    pub fn new(kind: Kind, id: String, path: String) -> Self {
        Self { kind, id, stored_as: None, path, parents: Vec::new(), is_ignored: false }
    }

    pub fn content(&self) -> Result<Hash> {
        if let Some(blob) = &self.stored_as {
            return Ok(BlobStore::hash(blob)?);
        }
        ensure!(self.id.len() == 40, "only a repository that uses SHA-1 can move");
        let padded = Hash::from_hex(&format!("{:0<64}", self.id))?;
        let id = *padded.as_bytes().first_chunk().context("an id is too short")?;
        Ok(if self.kind == Kind::Blob { Hash::of_blob(id) } else { Hash::of_tree(id) })
    }
}

/// A manifest with the lists that it names.
#[derive(Default)]
pub(super) struct GitWork {
    pub manifest: Manifest,
    pub base: BTreeMap<String, String>,
    pub objects: Vec<Object>,
}

impl Timeline {
    /// The latest git work that has the `HEAD` of the latest snapshot, which a rewind may have moved.
    pub fn git_work(&self) -> Option<BlobId> {
        let head = &self.before(self.moments.len())?.head;
        let snapshots = self.moments.iter().rev().map(|moment| &moment.snapshot);
        snapshots.filter(|it| it.head == *head).find_map(|it| it.git_work.clone())
    }
}

impl Archive {
    fn json<T: DeserializeOwned>(&self, blob: &BlobId) -> Result<T> {
        Ok(serde_json::from_slice(&self.content(&BlobStore::hash(blob)?)?)?)
    }

    fn base(&self, manifest: &Manifest) -> Result<BTreeMap<String, String>> {
        Ok(self.json::<Vec<(String, String)>>(&manifest.base)?.into_iter().collect())
    }

    pub(super) fn read_git_work(&self, work: &BlobId) -> Result<GitWork> {
        let (manifest, mut objects) = (self.json::<Manifest>(work)?, Vec::new());
        let lists = manifest.parcels.iter().chain([&manifest.base]);
        self.blobs.fetch(lists.flat_map(BlobStore::hash))?;
        for parcel in &manifest.parcels {
            objects.extend(self.json::<Vec<Object>>(parcel)?);
        }
        Ok(GitWork { base: self.base(&manifest)?, manifest, objects })
    }

    /// Where the repository stood when the run found it.
    pub(crate) fn head_before(&self, work: &BlobId) -> Option<GitHead> {
        let base = self.base(&self.json::<Manifest>(work).ok()?).ok()?;
        let head = base.get(HEAD)?;
        let commit = base.get(head.trim_start_matches("ref: ")).unwrap_or(head);
        Some(GitHead {
            commit: Some(commit.clone()).filter(|it| is_commit(it)),
            branch: head.strip_prefix("ref: refs/heads/").map(String::from),
        })
    }

    /// The blobs that a snapshot's `git_work` needs, with the path of each that is a file, and
    /// whether that was ignored. A list that `is_known`, or that the home lacks, is not looked into.
    pub fn blobs_of_git_work(
        &self,
        work: &BlobId,
        is_known: &mut dyn FnMut(&BlobId) -> bool,
    ) -> Vec<(Hash, Option<(String, bool)>)> {
        let Ok(manifest) = self.json::<Manifest>(work) else { return Vec::new() };
        let mut found = Vec::new();
        for parcel in manifest.parcels.iter().filter(|it| !is_known(it)) {
            for it in self.json::<Vec<Object>>(parcel).unwrap_or_default() {
                let content = it.content();
                let path = (it.kind == Kind::Blob).then_some((it.path, it.is_ignored));
                found.extend(content.ok().map(|content| (content, path)));
            }
        }
        let lists = manifest.parcels.iter().chain(&manifest.stashes).chain([&manifest.base, work]);
        found.extend(lists.flat_map(BlobStore::hash).map(|list| (list, None)));
        found
    }

    /// The folders and files of a stored index, but for the folders whose id `is_known`.
    pub(super) fn staged(
        &self,
        index: Hash,
        is_known: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Object>> {
        let (mut due, mut found) = (vec![(index, String::new())], Vec::new());
        while let Some((tree, folder)) = due.pop() {
            let own = format!("{tree:.40}");
            if is_known(&own) {
                continue;
            }
            let rows = self.content(&tree)?;
            for TreeEntry { mode, name, id } in listing::decode(&rows)? {
                let path = format!("{folder}{}", String::from_utf8_lossy(name));
                if mode == FOLDER {
                    due.push((Hash::of_tree(id), path + "/"));
                } else if mode & KIND != SUBMODULE {
                    found.push(Object::new(Kind::Blob, format!("{:.40}", Hash::of_blob(id)), path));
                }
            }
            found.push(Object::new(Kind::Staged, own, String::new()));
        }
        Ok(found)
    }
}
