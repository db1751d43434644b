//! Whose work each line of a rewind's plan undoes, and how the work of others is spared.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_events::{Author, ChangeSource, SessionId};

use super::{Repair, Rewind};
use crate::{
    Archive, Difference, Entry, changes,
    describe::some_of,
    edits::Edit,
    listing::{IGNORED, is_folder},
};

const INSEPARABLE: &str = "by both the agent and someone else, in ways that cannot be parted";

/// Whose work a line of the plan undoes.
pub struct Credit {
    /// The least trusted of those who have changed it.
    pub author: Author,
    /// Another session that has changed it, if any.
    pub session: Option<SessionId>,
    /// Whether both the agent and someone else have changed it.
    pub both: bool,
}

impl Rewind {
    /// A path's own changes, those of its companions, and the making of any folder above it that was left out at the time.
    pub(super) fn history_of<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Edit> {
        let above = path.ancestors().skip(1).filter_map(|folder| self.edits.get(folder)).flatten();
        let own = companions(path).filter_map(|path| self.edits.get(&path)).flatten();
        above.filter(|edit| edit.difference.after == Some(IGNORED)).chain(own)
    }

    pub fn credit(&self, difference: &Difference) -> Credit {
        let edits = || self.history_of(&difference.path);
        let author = edits().map(|edit| edit.by).max().unwrap_or(Author::Agent);
        let session = edits().find_map(|edit| match &edit.source {
            Some(ChangeSource::Session(id)) => Some(id.clone()),
            _ => None,
        });
        Credit {
            author,
            session,
            both: author != Author::Agent && edits().any(|edit| edit.by == Author::Agent),
        }
    }

    /// Takes out of the plan what anyone but the agent may have changed, and returns how many paths
    /// that is. From a file that both changed, only the agent's lines go.
    pub fn spare_others(&mut self, archive: &Archive) -> Result<usize> {
        let mut all = std::mem::take(&mut self.differences);
        let (mut own, mut merged, mut spared) =
            (HashSet::new(), HashMap::new(), BTreeMap::<_, Vec<_>>::new());
        let theirs = changes(&all).filter(|it| self.credit(it).author != Author::Agent);
        let obstacles = Obstacles::among(theirs);
        for it in changes(&all).filter(|it| it.is_restorable()) {
            let why = match self.credit(it) {
                Credit { author: Author::Agent, .. } if obstacles.block(it) => INSEPARABLE.into(),
                Credit { author: Author::Agent, .. } => {
                    // A folder that only came or went with what is in it follows those files.
                    own.extend(it.path.ancestors().map(Path::to_owned));
                    continue;
                }
                Credit { both: true, .. } => {
                    let edits = self.edits.get(&it.path).into_iter().flatten();
                    let mut companions = companions(&it.path).filter(|path| *path != it.path);
                    if companions.all(|path| !self.edits.contains_key(&path))
                        && let Some(without) =
                            archive.without(it.before, edits.filter(|it| it.by == Author::Agent))?
                    {
                        merged.extend(
                            Some((it.path.clone(), without)).filter(|_| Some(without) != it.before),
                        );
                        continue;
                    }
                    INSEPARABLE.into()
                }
                Credit { session: Some(id), .. } => ChangeSource::Session(id).to_string(),
                Credit { author, .. } => author.to_string(),
            };
            spared.entry(why).or_default().push(it.name());
        }
        all.retain_mut(|it| {
            let without = merged.get(&it.path).inspect(|without| it.after = Some(**without));
            // A folder that someone else has removed is made again for the agent's files to go in.
            let is_due = || it.before.is_none() || self.credit(it).author == Author::Agent;
            without.is_some() || own.contains(&it.path) && is_due() && !obstacles.block(it)
        });
        self.differences = all;
        let is_others = |it: &mut Repair| {
            it.author == Author::Others || it.author == Author::Unknown && it.is_move
        };
        for repair in self.repairs.extract_if(.., is_others) {
            spared.entry(repair.author.to_string()).or_default().push(repair.name);
        }
        let notes = spared
            .iter()
            .map(|(why, names)| format!("kept, as changed {why}: {}", some_of(names, ", ")));
        self.notes.extend(notes);
        Ok(spared.values().map(Vec::len).sum())
    }
}

/// What is spared for others, where it may stand in the way of what the agent removed.
#[derive(Default)]
struct Obstacles {
    /// Nothing can be put beneath a file or a link.
    files: HashSet<PathBuf>,
    /// A folder that still holds something cannot give way to a file.
    folders: HashSet<PathBuf>,
}

impl Obstacles {
    fn among<'a>(spared: impl Iterator<Item = &'a Difference>) -> Self {
        let mut found = Self::default();
        for it in spared.filter(|it| it.before.is_some()) {
            found.files.extend(it.before.and_then(Entry::blob).map(|_| it.path.clone()));
            found.folders.extend(it.path.ancestors().skip(1).map(Path::to_owned));
        }
        found
    }

    fn block(&self, it: &Difference) -> bool {
        let is_beneath_file = it.path.ancestors().skip(1).any(|above| self.files.contains(above));
        it.after.is_some()
            && (is_beneath_file || !is_folder(it.after) && self.folders.contains(&it.path))
    }
}

/// A database and its logs make sense only together, so they share their authors. It includes `path` itself.
fn companions(path: &Path) -> impl Iterator<Item = PathBuf> {
    const LOGS: [&str; 4] = ["-wal", "-shm", "-journal", ".wal"];
    let path = path.as_os_str().as_bytes();
    let database = LOGS.iter().find_map(|log| path.strip_suffix(log.as_bytes())).unwrap_or(path);
    LOGS.into_iter()
        .chain([""])
        .map(move |log| OsStr::from_bytes(&[database, log.as_bytes()].concat()).into())
}
