//! What a snapshot holds of each git repository, and the branches and stashes that are read from that.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_events::{BlobId, Snapshot};
use dsh_store::{BlobStore, Hash, Naming};

use super::{branch_of, is_commit, is_target};
use crate::{
    Archive,
    archive::hash_of,
    listing::{Entry, format},
};

pub const STASH_LOG: &str = "logs/refs/stash";
pub const HEAD: &str = "HEAD";

/// One worktree of a repository, or a `.git` file.
#[derive(Clone, PartialEq)]
pub struct Recorded {
    /// The folder that holds its branches, relative to the workspace if it lies there.
    pub place: PathBuf,
    /// The folder in that which holds `HEAD`. It is empty but for a linked worktree.
    pub own: PathBuf,
    /// It is another worktree than the one that is worked in here.
    pub is_elsewhere: bool,
    /// The tree of the folder, or the content of the file.
    pub files: Hash,
    pub index: Option<Hash>,
}

/// The fields of [`Recorded`] as snapshots store them, so this form must never change.
type Row<'a> = (&'a [u8], &'a [u8], bool, [u8; 32], Option<[u8; 32]>);

pub fn encode(repositories: &[&Recorded]) -> Result<Vec<u8>> {
    let rows =
        repositories.iter().map(|Recorded { place, own, is_elsewhere, files, index }| -> Row {
            let [place, own] = [place, own].map(|path| path.as_os_str().as_bytes());
            (place, own, *is_elsewhere, *files.as_bytes(), index.map(|index| *index.as_bytes()))
        });
    Ok(bincode::encode_to_vec(rows.collect::<Vec<_>>(), format())?)
}

impl Recorded {
    pub fn is_pointer(&self) -> bool {
        self.files.naming() == Naming::GitBlob
    }

    /// Names the repository for the user, as in "git in vendor".
    pub fn title(&self) -> String {
        let submodule = self.place.ancestors().find(|it| it.ends_with("modules"));
        let inner = submodule.and_then(|modules| self.place.strip_prefix(modules).ok());
        let worktree = Some(&*self.own).filter(|it| self.is_elsewhere && *it != Path::new(""));
        match worktree
            .or(inner)
            .or(self.place.parent().filter(|it| it.is_relative() && *it != Path::new("")))
        {
            Some(folder) => format!("git in {}", folder.display()),
            None => "git".into(),
        }
    }
}

#[derive(Default)]
pub struct Refs {
    /// The commit of each ref, by its full name. `HEAD` may instead name a branch, as `ref: NAME`.
    pub targets: BTreeMap<String, String>,
    /// The branches that other worktrees have checked out.
    pub elsewhere: Vec<String>,
    /// The oldest stash comes first.
    pub stashes: Vec<Stash>,
}

#[derive(Clone, Debug)]
pub struct Stash {
    pub commit: String,
    /// Its line in git's log of stashes.
    pub line: String,
}

impl PartialEq for Stash {
    fn eq(&self, other: &Self) -> bool {
        self.commit == other.commit
    }
}

impl Stash {
    pub fn all_in(log: &str) -> Vec<Self> {
        let stash = |line: &str| {
            let commit = line.split(' ').nth(1).filter(|it| is_commit(it))?;
            Some(Self { commit: commit.into(), line: line.into() })
        };
        log.lines().filter_map(stash).collect()
    }

    pub fn message(&self) -> &str {
        self.line.split_once('\t').map_or("", |(_, message)| message)
    }
}

impl Archive {
    /// Gives no repositories if the list is not in this home.
    pub(crate) fn repositories(&self, list: Option<Hash>) -> Result<Vec<Recorded>> {
        let Some(bytes) = list.and_then(|list| self.content(&list).ok()) else {
            return Ok(Vec::new());
        };
        let (rows, _): (Vec<Row>, _) = bincode::borrow_decode_from_slice(&bytes, format())?;
        let recorded = |(place, own, is_elsewhere, files, index): Row| {
            let [place, own] = [place, own].map(|path| OsStr::from_bytes(path).into());
            Recorded { place, own, is_elsewhere, files: files.into(), index: index.map(Hash::from) }
        };
        Ok(rows.into_iter().map(recorded).collect())
    }

    pub(crate) fn refs(&self, Recorded { own, files, .. }: &Recorded) -> Result<Refs> {
        let text = |entry: Option<Entry>| {
            let content =
                entry.and_then(Entry::blob).map(|blob| self.content(&blob)).transpose()?;
            anyhow::Ok(String::from_utf8_lossy(&content.unwrap_or_default()).into_owned())
        };
        let read = |path: &Path| text(self.entry(*files, path)?);
        let (packed, mut targets) = (read("packed-refs".as_ref())?, BTreeMap::new());
        let packed = packed.lines().filter_map(|line| line.split_once(' '));
        targets.extend(packed.map(|(commit, name)| (name.to_owned(), commit.to_owned())));
        if let Some(Entry::Folder { tree, .. }) = self.entry(*files, "refs".as_ref())? {
            for it in self.compare(None, tree)? {
                targets
                    .insert(format!("refs/{}", it.path.display()), text(it.after)?.trim().into());
            }
        }
        targets.retain(|name, commit| {
            name.starts_with("refs/")
                && name != "refs/stash"
                && is_commit(commit)
                && !name.contains("..")
        });
        let mut holders = vec![PathBuf::new()];
        if let Some(Entry::Folder { tree, .. }) = self.entry(*files, "worktrees".as_ref())? {
            holders.extend(
                self.listing(&tree, 0)?.into_keys().map(|name| Path::new("worktrees").join(name)),
            );
        }
        let mut elsewhere = Vec::new();
        for holder in holders {
            let head = read(&holder.join(HEAD))?.trim().to_owned();
            match holder == *own {
                true => targets.extend(is_target(&head).then(|| (HEAD.into(), head))),
                false => elsewhere.extend(branch_of(&head).map(String::from)),
            }
        }
        Ok(Refs { targets, elsewhere, stashes: Stash::all_in(&read(STASH_LOG.as_ref())?) })
    }

    /// As [`Self::mark`], for what no export holds: the ignored files and the repositories.
    /// `objects` gets the places of git's own files.
    pub fn mark_private(
        &self,
        snapshot: &Snapshot,
        (alive, entered): (&mut HashSet<Hash>, &mut HashSet<Hash>),
        objects: &mut Objects,
    ) -> Result<()> {
        let list = hash_of(snapshot.repositories.as_ref())?.filter(|list| entered.insert(*list));
        let mut trees = Vec::from_iter(hash_of(snapshot.whole.as_ref())?);
        alive.extend(list);
        if let Some(work) = &snapshot.git_work {
            let mut is_known =
                |list: &BlobId| BlobStore::hash(list).is_ok_and(|it| !entered.insert(it));
            alive.extend(self.blobs_of_git_work(work, &mut is_known).into_iter().map(|it| it.0));
        }
        for Recorded { files, index, .. } in self.repositories(list)? {
            self.find_objects(Path::new(""), files, objects)?;
            alive.extend(index.into_iter().chain([files]));
            trees.extend(index.filter(|it| it.naming() == Naming::GitListing));
            trees.extend(Some(files).filter(|it| it.naming() != Naming::GitBlob));
        }
        trees.into_iter().try_for_each(|tree| self.mark_tree(tree, alive, entered))
    }

    fn find_objects(&self, folder: &Path, tree: Hash, objects: &mut Objects) -> Result<()> {
        // Only a listing in our own form names any.
        if tree.object_id().is_none() && !objects.entered.contains(&(folder.into(), tree)) {
            for (name, entry) in self.listing(&tree, 0)? {
                match entry {
                    Entry::Object => {
                        objects.places.extend([self.blobs.git.place(&folder.join(name))])
                    }
                    Entry::Folder { tree, .. } => {
                        self.find_objects(name.as_ref(), tree, objects)?
                    }
                    _ => {}
                }
            }
            objects.entered.insert((folder.into(), tree));
        }
        Ok(())
    }
}

/// The object files that some snapshots name.
#[derive(Default)]
pub struct Objects {
    pub places: HashSet<PathBuf>,
    entered: HashSet<(PathBuf, Hash)>,
}
