//! What a snapshot holds of each git repository, and the branches and stashes that are read from that.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_events::Snapshot;
use dsh_store::Hash;

use crate::{
    Archive,
    archive::hash_of,
    tree::{Entry, format},
};

pub const STASH_LOG: &str = "logs/refs/stash";
pub const HEAD: &str = "HEAD";

#[derive(Clone, PartialEq)]
pub struct Recorded {
    /// Its `.git` folder, relative to the workspace if it lies there.
    pub place: PathBuf,
    /// The folder in that which holds `HEAD`. It is empty but for a linked worktree.
    pub own: PathBuf,
    /// The tree of the `.git` folder.
    pub files: Hash,
    pub index: Option<Hash>,
}

/// The fields of [`Recorded`]. It never changes.
type Row<'a> = (&'a [u8], &'a [u8], [u8; 32], Option<[u8; 32]>);

pub fn encode(repositories: &[Recorded]) -> Result<Vec<u8>> {
    let rows = repositories.iter().map(|Recorded { place, own, files, index }| -> Row {
        let [place, own] = [place, own].map(|path| path.as_os_str().as_bytes());
        (place, own, *files.as_bytes(), index.map(|index| *index.as_bytes()))
    });
    Ok(bincode::encode_to_vec(rows.collect::<Vec<_>>(), format())?)
}

#[derive(Default)]
pub struct Refs {
    /// By full name, the commit of each. `HEAD` may instead name a branch, as `ref: NAME`.
    pub targets: BTreeMap<String, String>,
    /// Each one's commit and message, the oldest first.
    pub stashes: Vec<(String, String)>,
}

pub fn stashes_in(log: &str) -> Vec<(String, String)> {
    let stash = |line: &str| {
        let (fields, message) = line.split_once('\t').unwrap_or((line, ""));
        Some((fields.split(' ').nth(1)?.into(), message.into()))
    };
    log.lines().filter_map(stash).collect()
}

impl Archive {
    /// None, if the list is not in this home.
    pub(crate) fn repositories(&self, list: Option<Hash>) -> Result<Vec<Recorded>> {
        let Some(bytes) = list.and_then(|list| self.content(&list).ok()) else {
            return Ok(Vec::new());
        };
        let (rows, _): (Vec<Row>, _) = bincode::borrow_decode_from_slice(&bytes, format())?;
        let recorded = |(place, own, files, index): Row| {
            let [place, own] = [place, own].map(|path| OsStr::from_bytes(path).into());
            Recorded { place, own, files: files.into(), index: index.map(Hash::from) }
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
            name.starts_with("refs/") && name != "refs/stash" && super::is_commit(commit)
        });
        let head = read(&own.join(HEAD))?;
        targets.extend(
            Some(head.trim()).filter(|it| !it.is_empty()).map(|it| (HEAD.into(), it.into())),
        );
        Ok(Refs { targets, stashes: stashes_in(&read(STASH_LOG.as_ref())?) })
    }

    /// As [`Self::mark`], for what stays in this home: the ignored files and the repositories.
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
        for Recorded { files, index, .. } in self.repositories(list)? {
            self.find_objects(Path::new(""), files, objects)?;
            alive.extend(index);
            trees.extend(
                index.filter(|index| index.object_id().is_some()).into_iter().chain([files]),
            );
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
