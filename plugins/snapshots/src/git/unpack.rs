//! Gives the repository on another machine what a run has done in git, as `work.rs` describes it.
//!
//! A ref moves only to a commit whose history is whole, and never away from someone else's commit.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::Write,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use dsh_events::BlobId;
use dsh_store::{BlobStore, StoreError, remove};

use super::{
    HEAD, Mender, RepairStep, Repository, Stash, branch_of, git, head_in, is_commit, is_target,
    line,
    pack_file::PackFile,
    run,
    work::{GitWork, Kind},
};
use crate::Archive;

/// The model is told no more than this of what did not come, as a fetch may bring thousands of tags.
const MOST_NOTES: usize = 20;
const WHY: &str = "needs history that this folder lacks, or a file that is ignored, very large or \
                   holds a secret";

impl Archive {
    /// Makes a repository if the folder has none. Gives a sentence on each thing that did not come,
    /// and may be called again once the folder has more of the history.
    pub(crate) fn unpack_git_work(&self, workspace: &Path, work: &BlobId) -> Result<Vec<String>> {
        let place = workspace.join(".git");
        let is_new = place.symlink_metadata().is_err();
        self.unpack(workspace, work, is_new).or_else(|error| {
            if is_new {
                remove(&place)?;
            }
            // To go on without the commits would lose them, and waiting mends this.
            match error.downcast_ref::<StoreError>() {
                Some(StoreError::Unreachable { .. }) => Err(error),
                _ => Ok(vec![format!("The git repository did not come along: {error:#}.")]),
            }
        })
    }

    fn unpack(&self, workspace: &Path, work: &BlobId, is_new: bool) -> Result<Vec<String>> {
        let work = self.read_git_work(work)?;
        if is_new {
            let format = ["init.defaultRefFormat=files", "init.defaultObjectFormat=sha1"];
            let format = format.into_iter().flat_map(|it| ["-c", it]);
            run(git(workspace).args(format).args(["init", "--quiet", "--template="]))?;
        }
        let repository = Repository::at(workspace).context("its .git is damaged")?;
        let (common, own) = repository.folders().context("its .git is damaged")?;
        let mender = Mender { archive: self, common: &common, own: &common.join(own) };
        let mut unpacking = Unpacking { repository, work, mender, notes: Vec::new() };
        unpacking.add_objects()?;
        let placed = unpacking.move_refs()?;
        let has_head = unpacking.check_out(&placed)?;
        ensure!(has_head || !is_new, "the commit that was checked out {WHY}");
        unpacking.add_stashes()?;
        let mut notes = unpacking.notes;
        if notes.len() > MOST_NOTES {
            let more = notes.drain(MOST_NOTES..).count();
            notes.push(format!("There are {more} more such differences in git."));
        }
        Ok(notes)
    }
}

struct Unpacking<'a> {
    repository: Repository,
    work: GitWork,
    mender: Mender<'a>,
    notes: Vec<String>,
}

impl Unpacking<'_> {
    /// Whether the repository lacks each of these objects.
    fn lacks(&self, ids: &[&str]) -> Result<Vec<bool>> {
        Ok(self.repository.look_up(ids)?.iter().map(Option::is_none).collect())
    }

    fn add_objects(&mut self) -> Result<()> {
        let (archive, all) = (self.mender.archive, &self.work.objects);
        let ids: Vec<_> = all.iter().map(|it| it.id.as_str()).collect();
        let mut due = Vec::new();
        for (object, is_lacking) in all.iter().zip(self.lacks(&ids)?) {
            let content = object.content()?;
            if is_lacking && !archive.blobs.is_withheld(&content) {
                due.push((object, content));
            }
        }
        archive.blobs.fetch(due.iter().map(|it| it.1))?;
        due.retain(|it| it.0.kind != Kind::Staged);

        let (mut pack, mut parents) = (PackFile::of(due.len())?, Vec::<(&str, &str)>::new());
        let own: HashSet<_> = ids.into_iter().collect();
        for (object, content) in &due {
            pack.add(object, &archive.content(content)?)?;
            let found = object.parents.iter().filter(|it| !own.contains(it.as_str()));
            parents.extend(found.map(|parent| (object.id.as_str(), parent.as_str())));
        }
        // Git is told first where the history ends, so that a crash leaves nothing half done.
        let shallow = self.mender.common.join("shallow");
        let ids: Vec<_> = parents.iter().map(|it| it.1).collect();
        for ((commit, _), _) in parents.iter().zip(self.lacks(&ids)?).filter(|it| it.1) {
            ensure!(!shallow.is_symlink(), "its list of shallow commits is a link");
            if !line(&shallow).contains(commit) {
                writeln!(File::options().create(true).append(true).open(&shallow)?, "{commit}")?;
            }
        }
        if !due.is_empty() {
            self.repository.feed(&["index-pack", "--stdin"], pack.finish()?)?;
        }
        let ends = line(&shallow);
        if let Some(commit) = ends.lines().find(|it| own.contains(*it)) {
            let note = format!(
                "The git history before commit {commit:.8} did not come along. `git fetch --unshallow` can get it."
            );
            self.notes.push(note);
        }
        Ok(())
    }

    fn is_whole(&self, commit: &str) -> bool {
        let walk = ["rev-list", "--objects", "--quiet", commit, "--not", "--all"];
        is_commit(commit) && self.repository.ask(&walk, &[]).is_ok()
    }

    /// The commit itself, or else the latest whole one that it follows.
    fn latest_whole(&self, commit: &str) -> Option<String> {
        if self.is_whole(commit) {
            return Some(commit.to_owned());
        }
        let objects = self.work.objects.iter();
        let mut parents: HashMap<&str, &str> =
            objects.filter_map(|it| Some((it.id.as_str(), it.parents.first()?.as_str()))).collect();
        let (mut earlier, mut at) = (Vec::new(), commit);
        while let Some(parent) = parents.remove(at) {
            earlier.push(parent);
            at = parent;
        }
        // The oldest may be beyond the end of a shallow history.
        earlier.pop_if(|it| !self.is_whole(it));
        // All that a whole commit follows is whole too.
        let first = earlier.partition_point(|it| !self.is_whole(it));
        earlier.get(first).map(|it| (*it).to_owned())
    }

    /// Whether a ref can go from one commit to the other, and undo nobody else's work. A branch that
    /// is anywhere the run never had it was put there by someone else, even if the commit is the run's.
    fn may_move(&self, name: &str, from: &str, to: &str) -> bool {
        let GitWork { manifest, base, objects } = &self.work;
        let mut places = manifest.refs.iter().chain(&manifest.former);
        let is_known = if name == HEAD {
            base.values().any(|it| it == from) || objects.iter().any(|it| it.id == from)
        } else {
            base.get(name).is_some_and(|it| it == from)
                || places.any(|it| it.0 == name && it.1 == from)
        };
        is_known || self.repository.ask(&["merge-base", "--is-ancestor", from, to], &[]).is_ok()
    }

    /// Where a ref that is at `from` is to go, if the run had it at `wanted`. It notes any shortfall.
    fn aim(&mut self, name: &str, from: Option<&str>, wanted: &str) -> Option<String> {
        let to = match name.starts_with("refs/tags/") {
            true => self.is_whole(wanted).then(|| wanted.to_owned()),
            false => self.latest_whole(wanted),
        };
        let Some(to) = to else {
            self.notes.push(format!("Git's {name} did not come along: commit {wanted:.8} {WHY}."));
            return None;
        };
        if from.is_some_and(|from| from != to && !self.may_move(name, from, &to)) {
            self.notes.push(format!(
                "Git's {name} has other commits here, and is left as it was found. The run had it at {to}."
            ));
            return None;
        }
        if to != wanted {
            self.notes.push(format!(
                "Git's {name} is back at {to:.8}, since a later commit {WHY}. The later work is in the files, uncommitted."
            ));
        }
        Some(to)
    }

    /// Gives the commit of each branch or tag that is now where the run had it, or as near as can be.
    fn move_refs(&mut self) -> Result<HashMap<String, String>> {
        let list = ["for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)"];
        let listed = self.repository.ask_text(&list, &[])?;
        let head = head_in(self.mender.own);
        let (mut placed, mut steps) = (HashMap::new(), Vec::new());
        for (name, wanted) in self.work.manifest.refs.clone() {
            if !name.starts_with("refs/") || name.contains("..") {
                continue;
            }
            let start = format!("{name} ");
            let found = listed.lines().find_map(|it| it.strip_prefix(&start)?.split_once(' '));
            let from = found.map(|it| it.0);
            if found.is_some_and(|it| !it.1.is_empty()) && branch_of(&head) != Some(name.as_str()) {
                self.notes.push(format!(
                    "Git's {name} is checked out in another worktree, and is left as it was found. The run had it at {wanted}."
                ));
            } else if let Some(to) = self.aim(&name, from, &wanted) {
                placed.insert(name.clone(), to.clone());
                steps.push(RepairStep::Ref { name, from: from.map(String::from), to });
            }
        }
        self.mender.apply(&Vec::from_iter(&steps))?;
        Ok(placed)
    }

    /// Sets `HEAD` and the index, which only make sense together. It is false if both are left alone.
    fn check_out(&mut self, placed: &HashMap<String, String>) -> Result<bool> {
        let (head, found) = (self.work.manifest.head.clone(), self.repository.head());
        ensure!(is_target(&head), "its HEAD is damaged");
        let detached = found.commit.as_deref().filter(|_| found.branch.is_none());
        let (wanted, commit) = match branch_of(&head) {
            None => (Some(head.clone()), self.aim(HEAD, detached, &head)),
            Some(branch) => {
                let wanted = self.work.manifest.refs.iter().find(|it| it.0 == branch);
                (wanted.map(|it| it.1.clone()), placed.get(branch).cloned())
            }
        };
        let fits = match &commit {
            Some(commit) => detached.is_none_or(|from| self.may_move(HEAD, from, commit)),
            None => wanted.is_none() && found.commit.is_none(),
        };
        if !fits {
            self.notes.push("Git's HEAD and index are left as they were found.".into());
            return Ok(false);
        }
        let to = commit.clone().filter(|_| is_commit(&head)).unwrap_or(head);
        self.mender.apply(&[&RepairStep::Ref { name: HEAD.into(), from: None, to }])?;
        let index = self.work.manifest.index.clone();
        if let Some(index) = index.filter(|_| commit == wanted) {
            if self.stage(&index).is_ok() {
                return Ok(true);
            }
            self.notes.push("What was staged in git is no longer staged.".into());
        }
        if commit.is_some() {
            self.repository.unstage()?;
        }
        Ok(true)
    }

    fn stage(&self, index: &BlobId) -> Result<()> {
        let index = BlobStore::hash(index)?;
        let staged = self.mender.archive.staged(index, &|_| false)?;
        let files = staged.iter().filter(|it| it.kind == Kind::Blob);
        let ids: Vec<_> = files.map(|it| it.id.as_str()).collect();
        ensure!(!self.lacks(&ids)?.contains(&true), "a staged file is missing");
        self.mender.apply(&[&RepairStep::Index(index)])
    }

    fn add_stashes(&mut self) -> Result<()> {
        let (archive, mut stashes) = (self.mender.archive, Vec::new());
        for blob in &self.work.manifest.stashes {
            let blob = BlobStore::hash(blob)?;
            if archive.blobs.is_withheld(&blob) {
                self.notes
                    .push("A git stash did not come along: its message holds a secret.".into());
            } else {
                archive.blobs.fetch(std::iter::once(blob))?;
                stashes.extend(Stash::all_in(&String::from_utf8_lossy(&archive.content(&blob)?)));
            }
        }
        for (place, stash) in stashes.iter().enumerate() {
            if self.is_whole(&stash.commit) {
                let step =
                    RepairStep::Stash { stash: stash.clone(), older: stashes[..place].into() };
                self.mender.apply(&[&step])?;
            } else {
                let message = stash.message();
                self.notes.push(format!("Git's stash \"{message}\" did not come along: it {WHY}."));
            }
        }
        Ok(())
    }
}
