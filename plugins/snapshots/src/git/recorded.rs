//! What a snapshot holds of each git repository, and the branches and stashes that are read from that.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_events::{BlobId, Snapshot};
use dsh_store::{BlobStore, Hash, Naming};

use super::{
    branch_of, is_commit, is_target,
    reftable::{self, Tables},
};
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
    /// Whether they are kept in tables, and not in files.
    pub in_tables: bool,
    /// In tables: the other refs beside `HEAD`, such as `REBASE_HEAD`.
    pub marks: BTreeMap<String, String>,
    /// The folders of tables that cannot be read.
    pub damaged: Vec<PathBuf>,
    /// A file that holds refs was not captured, as when it is too large. Nothing is known of them then.
    pub is_unknown: bool,
}

impl Refs {
    /// Keeps only the form in which they are stored.
    pub fn forgotten(&self) -> Self {
        Self { in_tables: self.in_tables, is_unknown: true, ..Self::default() }
    }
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

    /// The name, the address and the time with its zone.
    pub fn maker(&self) -> Option<[&str; 3]> {
        let (name, rest) = self.line.split('\t').next()?.splitn(3, ' ').nth(2)?.split_once('<')?;
        rest.split_once('>').map(|(address, time)| [name.trim(), address, time.trim()])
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
        let is_unknown = Cell::new(false);
        let bytes = |entry: Option<Entry>| {
            is_unknown.update(|it| it || matches!(entry, Some(Entry::Uncaptured(_))));
            entry.and_then(Entry::blob).map_or(Ok(Vec::new()), |blob| self.content(&blob))
        };
        let text = |entry| anyhow::Ok(String::from_utf8_lossy(&bytes(entry)?).into_owned());
        let read = |path: &Path| text(self.entry(*files, path)?);
        let tables =
            |holder: &Path| Tables::read(|path| bytes(self.entry(*files, &holder.join(path))?));
        // Git puts a file in the place of the branches' folder, so that older versions keep out.
        let in_tables = self.entry(*files, reftable::FOLDER.as_ref())?.is_some()
            || self.entry(*files, "refs/heads".as_ref())?.and_then(Entry::blob).is_some();
        let (mut refs, mut targets) = (Refs { in_tables, ..Refs::default() }, BTreeMap::new());
        let mut open = |holder: &Path| {
            tables(holder)
                .inspect_err(|_| refs.damaged.push(holder.join(reftable::FOLDER)))
                .unwrap_or_default()
        };
        let mut shared = if in_tables { open("".as_ref()) } else { Tables::default() };
        let stash_log = if in_tables {
            targets.clone_from(&shared.refs);
            shared.stash_log()
        } else {
            let packed = read("packed-refs".as_ref())?;
            let packed = packed.lines().filter_map(|line| line.split_once(' '));
            targets.extend(packed.map(|(commit, name)| (name.to_owned(), commit.to_owned())));
            if let Some(Entry::Folder { tree, .. }) = self.entry(*files, "refs".as_ref())? {
                for it in self.compare(None, tree)? {
                    targets.insert(
                        format!("refs/{}", it.path.display()),
                        text(it.after)?.trim().into(),
                    );
                }
            }
            read(STASH_LOG.as_ref())?
        };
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
        for holder in holders {
            let mut head = read(&holder.join(HEAD))?.trim().to_owned();
            let mut marks = match in_tables && holder != Path::new("") {
                true => open(&holder).refs,
                false => std::mem::take(&mut shared.refs),
            };
            // Git sees no repository while that file is spoilt, wherever the refs are.
            if in_tables && is_target(&head) {
                head = marks.remove(HEAD).unwrap_or_default();
            }
            if holder == *own {
                targets.extend(is_target(&head).then(|| (HEAD.into(), head)));
                marks.retain(|name, commit| !name.contains('/') && is_commit(commit));
                refs.marks = marks;
            } else {
                refs.elsewhere.extend(branch_of(&head).map(String::from));
            }
        }
        if is_unknown.get() {
            return Ok(refs.forgotten());
        }
        Ok(Refs { targets, stashes: Stash::all_in(&stash_log), ..refs })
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
