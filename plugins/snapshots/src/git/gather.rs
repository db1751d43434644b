//! Records what a run has added to its repository, as `work.rs` describes it.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    path::Path,
};

use anyhow::{Context, Result};
use dsh_events::{Author, BlobId, Snapshot};
use dsh_projections::LatestSnapshot;
use dsh_store::{BlobStore, Hash, Naming, Pack};
use memchr::memchr;

use super::{
    HEAD, Recorded, Refs, Repository, branch_of, is_commit,
    work::{GitWork, Kind, Manifest, Object},
};
use crate::{Archive, archive::hash_of};

/// No more than this is read from a repository in one run.
const MOST_BYTES: u64 = 100_000_000;
const STASH: &str = "stash ";

/// The refs by name, among which each stash has one.
fn tips(refs: &Refs) -> BTreeMap<String, String> {
    let stashes =
        refs.stashes.iter().map(|it| (format!("{STASH}{}", it.commit), it.commit.clone()));
    refs.targets.clone().into_iter().chain(stashes).collect()
}

fn can_move(name: &str) -> bool {
    ["refs/heads/", "refs/tags/", STASH].iter().any(|start| name.starts_with(start))
}

fn store(pack: &Pack, content: &[u8]) -> Result<BlobId> {
    Ok(BlobStore::id(&pack.add(Naming::Blake3, content)?))
}

impl Archive {
    /// The `git_work` for a snapshot that follows `earlier`. The caller holds a lease.
    /// `ignores` says whether the workspace's rules ignore a file at a path.
    pub(crate) fn gather_git_work(
        &self,
        workspace: &Path,
        earlier: &LatestSnapshot,
        snapshot: &Snapshot,
        ignores: &dyn Fn(&Path) -> bool,
    ) -> Result<Option<BlobId>> {
        let Some(repository) = Repository::at(workspace) else { return Ok(None) };
        let Some(recorded) = self.recorded(&repository, snapshot.repositories.as_ref())? else {
            return Ok(None);
        };
        let refs = self.refs(&recorded)?;
        let now = tips(&refs);
        let Some(head) = now.get(HEAD) else { return Ok(None) };
        // Snapshots name their blobs by SHA-1, so the objects of any other repository cannot be kept.
        if now.values().any(|it| is_commit(it) && it.len() != 40) {
            return Ok(None);
        }
        let old = earlier.git_work.as_ref().and_then(|it| self.read_git_work(it).ok());
        let is_first = old.is_none();
        let GitWork { manifest: old, mut base, objects } = old.unwrap_or_default();
        let is_own = |name: &str| {
            branch_of(head) == Some(name) || old.refs.iter().any(|(known, _)| known == name)
        };
        let by = snapshot.repositories_by.unwrap_or(snapshot.by);
        if earlier.tree.is_none() || by == Author::Others {
            // The clone on a later machine has branches of its own, which are not the run's to send.
            let found = now.iter().filter(|(name, _)| is_first || *name != HEAD && !is_own(name));
            base.extend(found.map(|(name, target)| (name.clone(), target.clone())));
        } else if is_first
            && let Some(before) = self.recorded(&repository, earlier.repositories.as_ref())?
        {
            base = tips(&self.refs(&before)?);
        }

        let is_due = |name: &str, target: &String| {
            can_move(name) && (is_own(name) || base.get(name) != Some(target))
        };
        let own: Vec<_> = now.clone().into_iter().filter(|it| is_due(&it.0, &it.1)).collect();
        let stashes = refs.stashes.iter().filter(|it| own.iter().any(|own| own.1 == it.commit));
        let (pack, index) =
            (self.blobs.draft(), recorded.index.filter(|it| it.naming() == Naming::GitListing));
        let mut manifest = Manifest {
            base: store(&pack, &serde_json::to_vec(&Vec::from_iter(&base))?)?,
            head: head.clone(),
            stashes: stashes.map(|it| store(&pack, it.line.as_bytes())).collect::<Result<_>>()?,
            refs: own,
            index: index.as_ref().map(BlobStore::id),
            ..old.clone()
        };
        let left = old.refs.iter().filter(|(name, commit)| now.get(name) != Some(commit));
        manifest.former.extend(left.cloned());
        if manifest == old {
            return Ok(earlier.git_work.clone());
        }

        // What has been fetched can be fetched again.
        let fetched = now.iter().filter(|(name, _)| name.starts_with("refs/remotes/"));
        let found = base.values().chain(fetched.map(|it| it.1)).filter(|it| is_commit(it));
        let found: Vec<_> = found.map(|it| format!("^{it}")).collect();
        let mut gathering = Gathering::after(self, &repository, &pack, &objects);
        let tip = now.get(branch_of(head).unwrap_or(HEAD));
        gathering.list_history(&manifest, tip, &found, hash_of(snapshot.tree.as_ref())?)?;
        index.map(|index| gathering.list_index(index)).transpose()?;
        let tops = [hash_of(earlier.tree.as_ref())?, hash_of(snapshot.tree.as_ref())?];
        // One command can make an ignored file, commit or stash it, and delete it, unseen by any snapshot.
        let is_private = |path: &Path| {
            let mut entries =
                tops.iter().flatten().filter_map(|top| self.entry(*top, path).ok()?);
            ignores(path) && !entries.any(|it| it.blob().is_some())
        };
        let added = gathering.read(&mut manifest.bytes, &is_private)?;
        if !added.is_empty() {
            manifest.parcels.push(store(&pack, &serde_json::to_vec(&added)?)?);
        }
        let work = store(&pack, &serde_json::to_vec(&manifest)?)?;
        pack.commit()?;
        pack.keep();
        Ok(Some(work))
    }

    /// What a snapshot's list of repositories has of this one.
    fn recorded(&self, repository: &Repository, list: Option<&BlobId>) -> Result<Option<Recorded>> {
        let Some((common, own)) = repository.folders() else { return Ok(None) };
        let is_it = |it: &Recorded| {
            !it.is_pointer() && it.own == own && repository.root.join(&it.place) == common
        };
        Ok(self.repositories(hash_of(list)?)?.into_iter().find(is_it))
    }
}

/// The objects that one snapshot adds.
struct Gathering<'a> {
    archive: &'a Archive,
    repository: &'a Repository,
    pack: &'a Pack,
    /// The ids of git's objects that are listed, and those of the index's folders.
    known: HashSet<String>,
    folders: HashSet<String>,
    /// The ids that are yet to be read, each with its path.
    due: Vec<(String, String)>,
    /// The places in `due` of what the run has found, rather than added.
    footing: Range<usize>,
    /// The snapshot's own blobs, which need not be read.
    held: HashSet<Hash>,
    added: Vec<Object>,
}

impl<'a> Gathering<'a> {
    fn after(
        archive: &'a Archive,
        repository: &'a Repository,
        pack: &'a Pack,
        earlier: &[Object],
    ) -> Self {
        let ids = |is_staged: bool| -> HashSet<String> {
            let objects = earlier.iter().filter(|it| (it.kind == Kind::Staged) == is_staged);
            objects.map(|it| it.id.clone()).collect()
        };
        let (known, folders) = (ids(false), ids(true));
        let (due, footing, held, added) = Default::default();
        Self { archive, repository, pack, known, folders, due, footing, held, added }
    }

    /// Takes a line of `git rev-list --objects`.
    fn want(&mut self, line: &str) {
        let (id, path) = line.split_once(' ').unwrap_or((line, ""));
        if self.known.insert(id.into()) {
            self.due.push((id.into(), path.into()));
        }
    }

    /// Lists all that the run's refs have and the `found` ones lack, and the commits on which that
    /// stands. `tip` is the commit that is checked out, and `files` is the snapshot's tree.
    fn list_history(
        &mut self,
        manifest: &Manifest,
        tip: Option<&String>,
        found: &[String],
        files: Option<Hash>,
    ) -> Result<()> {
        let tips = manifest.refs.iter().map(|it| &it.1).chain(tip);
        let range: Vec<_> = tips.chain(found).map(String::as_str).collect();
        let list = ["rev-list", "--objects", "--boundary", "--ignore-missing", "--stdin"];
        let listed = self.repository.ask_text(&list, &range)?;
        let mut footing = Vec::from_iter(tip.map(String::as_str));
        for line in listed.lines() {
            match line.strip_prefix('-') {
                Some(commit) => footing.push(commit),
                None => self.want(line),
            }
        }
        footing.retain(|commit| !self.known.contains(*commit));
        if !footing.is_empty() {
            let list = ["rev-list", "--objects", "--no-walk", "--stdin"];
            let start = self.due.len();
            self.repository.ask_text(&list, &footing)?.lines().for_each(|line| self.want(line));
            self.footing = start..self.due.len();
            if let Some(files) = files {
                self.archive.mark_tree(files, &mut self.held, &mut HashSet::new())?;
            }
        }
        Ok(())
    }

    fn list_index(&mut self, index: Hash) -> Result<()> {
        let is_known = |id: &str| self.known.contains(id) || self.folders.contains(id);
        let staged = self.archive.staged(index, &is_known)?;
        for object in staged {
            match object.kind {
                Kind::Staged => self.added.push(object),
                _ => self.want(&format!("{} {}", object.id, object.path)),
            }
        }
        Ok(())
    }

    /// Stores what is due, and adds its size to `bytes`. What is too large is left out, and so
    /// the commits that need it do not arrive. An added file whose path `is_private` is marked as ignored.
    fn read(mut self, bytes: &mut u64, is_private: &dyn Fn(&Path) -> bool) -> Result<Vec<Object>> {
        if self.due.is_empty() {
            return Ok(self.added);
        }
        let ids: Vec<_> = self.due.iter().map(|it| it.0.as_str()).collect();
        let (facts, mut unread) = (self.repository.look_up(&ids)?, Vec::new());
        let largest = u64::from(self.archive.config.max_file_bytes);
        for (place, ((id, path), facts)) in self.due.into_iter().zip(facts).enumerate() {
            let Some((kind, size)) = facts else { continue };
            let is_added_file = kind == Kind::Blob && !self.footing.contains(&place);
            let is_ignored = is_added_file && is_private(Path::new(&path));
            let object = Object { is_ignored, ..Object::new(kind, id, path) };
            if self.held.contains(&object.content()?) {
                self.added.push(object);
            } else if (kind != Kind::Blob || size <= largest) && *bytes + size <= MOST_BYTES {
                *bytes += size;
                unread.push((object, size as usize));
            }
        }
        let ids: Vec<_> = unread.iter().map(|it| it.0.id.as_str()).collect();
        let printed = self.repository.ask(&["cat-file", "--batch"], &ids)?;
        let mut rest = &printed[..];
        for (mut object, size) in unread {
            let content = next_content(&mut rest, size).context("an object has gone")?;
            let naming = match object.kind {
                Kind::Blob => Naming::GitBlob,
                Kind::Tree | Kind::Staged => Naming::GitListing,
                Kind::Commit | Kind::Tag => Naming::Blake3,
            };
            if object.kind == Kind::Commit {
                let text = String::from_utf8_lossy(content);
                let parents = text.lines().skip(1).map_while(|it| it.strip_prefix("parent "));
                object.parents = parents.map(String::from).collect();
            }
            let blob = self.pack.add(naming, content)?;
            object.stored_as = (naming == Naming::Blake3).then(|| BlobStore::id(&blob));
            self.added.push(object);
        }
        Ok(self.added)
    }
}

/// `git cat-file --batch` prints a line before each content, and a line break after it.
fn next_content<'a>(printed: &mut &'a [u8], size: usize) -> Option<&'a [u8]> {
    let all = *printed;
    let start = memchr(b'\n', all)? + 1;
    *printed = all.get(start + size + 1..)?;
    all.get(start..start + size)
}
