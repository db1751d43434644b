//! A session's own copy of a folder: making it, bringing its work back, and removing it.
//!
//! What the copy and the folder last had in common is kept in a file beside the copy, and in no
//! journal, since the forks of a session share one copy and it outlives them all.

mod apply;
mod losses;
mod merge;
mod row;

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    new_id,
    seams::{MOST_LENT, WorkspaceCopy},
};
use dsh_events::{BlobId, SessionId};
use dsh_projections::Listing;
use dsh_store::{BlobStore, Hash, Lease, create_private, paths_in, remove};
use serde::{Deserialize, Serialize};

pub(crate) use self::row::offer;
use crate::{
    Archive, History, changes,
    describe::some_of,
    git::Repository,
    scan::{Purpose, Scanner, View},
};

/// The folder in the dsh home that holds the worktrees.
const FOLDER: &str = "worktrees";

#[derive(Clone, Serialize, Deserialize)]
pub struct Worktree {
    /// The folder that it is a copy of.
    pub original: PathBuf,
    /// That folder's counterpart in the copy.
    pub workspace: PathBuf,
    /// The large ignored paths that it borrows from that folder.
    pub lent: Vec<PathBuf>,
    /// The files that the two last had in common.
    base: BlobId,
    /// All that it began with, ignored files too.
    start: BlobId,
    /// The files that were given conflict markers, or that hold the other side of a conflict.
    #[serde(default)]
    conflicts: BTreeSet<PathBuf>,
    /// The changes that could not be brought back.
    #[serde(default)]
    stranded: BTreeSet<PathBuf>,
    /// The folder that holds the copy.
    #[serde(skip)]
    place: PathBuf,
}

pub struct Removal {
    /// What to tell the user.
    pub said: String,
    /// How many bytes were freed.
    pub freed: u64,
}

/// A folder as it is now. Its trees can be read for as long as this lives.
struct Look {
    view: View,
    scanner: Scanner,
    _lease: Lease,
}

impl Look {
    fn at(archive: &Archive, folder: &Path) -> Result<Self> {
        ensure!(folder.is_dir(), "{} is gone", folder.display());
        let mut scanner = Scanner::new(archive, folder, Purpose::Draft);
        let (view, _lease) = scanner.scan()?;
        Ok(Self { view, scanner, _lease })
    }
}

impl Archive {
    /// Copies a folder as it is now, with what is not committed.
    pub(crate) fn make_worktree(&self, original: &Path) -> Result<WorkspaceCopy> {
        let (mut look, all) = (Look::at(self, original)?, self.home.join(FOLDER));
        create_private(&all)?;
        let place = all.canonicalize()?.join(&new_id()[..8]);
        std::fs::create_dir(&place)?;
        // Some tools take a project's name from its folder.
        let top = Repository::around(original).map_or(original.into(), |it| it.root);
        let into = place.join(top.file_name().unwrap_or("workspace".as_ref()));
        let make = || {
            let files = look.view.clone().into();
            let copy = self.materialise(&files, original, &into, History::Copied)?;
            look.scanner.keep();
            let worktree = Worktree {
                original: original.into(),
                workspace: copy.workspace.clone(),
                lent: copy.left_out.iter().take(MOST_LENT).cloned().collect(),
                base: copy.tree.clone(),
                start: BlobStore::id(&look.view.whole),
                conflicts: BTreeSet::new(),
                stranded: BTreeSet::new(),
                place: place.clone(),
            };
            worktree.save().map(|()| copy)
        };
        let copy = make().inspect_err(|_| drop(remove(&place)))?;
        look.scanner.save_stat_cache();
        Ok(copy)
    }

    /// All the worktrees of this home, in order of name.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let all = self.home.join(FOLDER);
        let mut records = paths_in(&all.canonicalize().unwrap_or(all));
        records.retain(|path| path.extension().is_some_and(|it| it == "json"));
        records.sort();
        let read = |path: &PathBuf| {
            let record = serde_json::from_slice(&std::fs::read(path)?)?;
            anyhow::Ok(Worktree { place: path.with_extension(""), ..record })
        };
        let named = |path| read(path).with_context(|| format!("cannot read {}", path.display()));
        records.iter().map(named).collect()
    }

    /// The one that a session with this workspace works in.
    pub fn worktree_at(&self, workspace: &Path) -> Result<Worktree> {
        let found = self.worktrees()?.into_iter().find(|it| it.workspace == workspace);
        found.context("the session has no worktree; \"dsh --worktree\" starts one that has")
    }

    /// As [`Self::mark`], for what the worktrees need to be merged.
    pub fn mark_worktrees(
        &self,
        alive: &mut HashSet<Hash>,
        entered: &mut HashSet<Hash>,
    ) -> Result<()> {
        for tree in self.worktrees()?.iter().flat_map(|it| [&it.base, &it.start]) {
            self.mark_tree(BlobStore::hash(tree)?, alive, entered)?;
        }
        Ok(())
    }
}

impl Worktree {
    pub fn name(&self) -> String {
        self.place.file_name().unwrap_or_default().to_string_lossy().into()
    }

    fn record(&self) -> PathBuf {
        self.place.with_extension("json")
    }

    fn save(&self) -> Result<()> {
        dsh_store::rewrite(&self.record(), |_| Ok(serde_json::to_string(self)?))
    }

    /// Whether it was made so lately that its session may not have been recorded yet.
    pub fn is_fresh(&self) -> bool {
        !dsh_store::is_settled(&self.record())
    }

    /// The paths whose changes the folder does not have yet.
    pub fn pending(&self, archive: &Archive) -> Result<Vec<String>> {
        if !self.workspace.is_dir() {
            return Ok(Vec::new());
        }
        let look = Look::at(archive, &self.workspace)?;
        let differences = archive.compare(Some(BlobStore::hash(&self.base)?), look.view.tree)?;
        let changed = changes(&differences).filter(|it| merge::is_a_change(it)).map(|it| it.name());
        let stranded = self.stranded.iter().filter(|it| self.workspace.join(it).exists());
        let unignored = self.unignored_changes(archive, &look)?;
        let apart = stranded.chain(&unignored).map(|it| it.display().to_string());
        let all: BTreeSet<_> = changed.chain(apart).collect();
        Ok(all.into_iter().collect())
    }

    /// Fails if one of the `live` sessions works here, other than `own`.
    pub fn require_alone(&self, live: &[Listing], own: Option<&SessionId>) -> Result<()> {
        let other = live.iter().find(|it| it.is_in(&self.workspace) && Some(&it.id) != own);
        other.map_or(Ok(()), |Listing { id, .. }| {
            anyhow::bail!("session {id} is open in this worktree; close it, or use /worktree there")
        })
    }

    /// Unless `force` is set, it refuses to lose a change, and keeps the commits as branches.
    pub fn remove(&self, archive: &Archive, force: bool) -> Result<Removal> {
        let mut said = vec![format!("The worktree {} is removed.", self.name())];
        if !force {
            let pending = self.pending(archive)?;
            ensure!(
                pending.is_empty(),
                "the worktree has changes that {} lacks: {}. Apply them first, or add --force to throw them away",
                self.original.display(),
                some_of(&pending, ", ")
            );
            said.extend(self.rescue(archive)?);
        }
        let freed = remove(&self.place)? + remove(&self.record())?;
        Ok(Removal { said: said.join("\n"), freed })
    }
}
