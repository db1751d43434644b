//! The git repositories in and around a workspace, each with a picture of its `.git` folder.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_store::{Hash, Naming, Stamp};
use rustix::fs::CWD;

use super::{capture::Capture, picture::Folder, rules::Rules, walk::Walk};
use crate::{
    beneath::Root,
    git::{self, HEAD, Index, Recorded},
};

/// A `.git` file holds one path.
const LONGEST_POINTER: u64 = 8192;

/// By the absolute path of each `.git`.
#[derive(Default)]
pub struct Repositories(BTreeMap<PathBuf, Picture>);

#[derive(Default)]
struct Picture {
    top: Folder,
    /// The folder in it that holds the workspace's `HEAD` and index. It is empty but for a linked worktree.
    own: PathBuf,
    /// Each index as it was stored, by its folder, with its stamp if that can be trusted.
    indexes: BTreeMap<PathBuf, (Option<Stamp>, Option<Hash>)>,
    /// Its own repository, its other worktrees, and the repositories of its submodules. Or just a `.git` file.
    recorded: Vec<Recorded>,
}

impl Repositories {
    pub fn add(&mut self, place: PathBuf, own: Option<&Path>) {
        let picture = self.0.entry(place).or_default();
        own.inspect(|own| picture.own = own.into());
    }

    /// `walk` and `capture` are the workspace's. Returns the stored list, if there is any repository.
    pub fn scan(&mut self, walk: &Walk, capture: &Capture) -> Result<Option<Hash>> {
        for (place, picture) in &mut self.0 {
            // A repository hears nothing when a folder above it is moved or replaced.
            let mut above = place.ancestors().skip(1);
            if above.any(|folder| walk.doubts.at(folder).is_some_and(|doubt| doubt.deep)) {
                *picture = Picture { own: std::mem::take(&mut picture.own), ..Picture::default() };
            }
            let is_pointer = picture.top.listed.is_none();
            let is_beside = || place.parent().is_some_and(|it| walk.doubts.at(it).is_some());
            let is_doubted =
                walk.doubts.total || walk.doubts.reach(place) || is_pointer && is_beside();
            if is_doubted || picture.recorded.is_empty() {
                picture.scan(place, walk, capture)?;
            }
        }
        self.0.retain(|_, picture| !picture.recorded.is_empty());
        let recorded: Vec<_> = self.0.values().flat_map(|picture| &picture.recorded).collect();
        let store = || anyhow::Ok(capture.pack.add(Naming::Blake3, &git::encode(&recorded)?)?);
        (!recorded.is_empty()).then(store).transpose()
    }
}

impl Picture {
    /// It records nothing if the repository has gone.
    fn scan(&mut self, place: &Path, walk: &Walk, capture: &Capture) -> Result<()> {
        self.recorded.clear();
        let named = place.strip_prefix(walk.top).unwrap_or(place);
        // A link may have taken the place of a folder on the way.
        let is_direct = place.canonicalize().is_ok_and(|real| real == *place);
        let Some(root) = Root::open(place).ok().filter(|_| is_direct) else {
            self.top = Folder::default();
            if let Ok(Some(text)) = walk.root.read(named, LONGEST_POINTER) {
                let files = capture.pack.add(Naming::GitBlob, &text)?;
                self.recorded.push(Recorded {
                    place: named.into(),
                    own: "".into(),
                    is_elsewhere: false,
                    files,
                    index: None,
                });
            }
            return Ok(());
        };
        let (root, findings) = (&root, Default::default());
        let inner = Walk { root, top: place, exceptions: None, findings, ..*walk };
        inner.run(&mut self.top, Rules::default(), false)?;
        Capture { root, ..*capture }.run(&mut self.top)?;

        let mut found = vec![(PathBuf::new(), &self.top)];
        submodules(&self.top, Path::new(""), &mut found);
        for (path, folder) in found {
            let Some(sealed) = folder.sealed else { continue };
            let worktrees = inner_folder(folder, "worktrees").into_iter().flat_map(Folder::folders);
            let worktrees = worktrees.map(|(name, _)| Path::new("worktrees").join(name));
            let here = if path.as_os_str().is_empty() { &self.own } else { Path::new("") };
            for own in [PathBuf::new()].into_iter().chain(worktrees) {
                let (common, holder) = (place.join(&path), place.join(&path).join(&own));
                let stamp = Stamp::of(CWD, &holder.join("index"));
                let known = self.indexes.entry(holder.clone()).or_default();
                if stamp.is_none() || stamp != known.0 {
                    *known = (
                        stamp.filter(|it| it.is_settled(walk.now)),
                        Index::read(&holder, &common).store(capture.pack)?,
                    );
                }
                let (place, is_elsewhere) = (named.iter().chain(&path).collect(), own != here);
                self.recorded.push(Recorded {
                    place,
                    own,
                    is_elsewhere,
                    files: sealed.tree,
                    index: known.1,
                });
            }
        }
        Ok(())
    }
}

fn inner_folder<'a>(folder: &'a Folder, name: &str) -> Option<&'a Folder> {
    folder.folders().find(|(own, _)| *own == name).map(|(_, inner)| inner)
}

/// Adds the repositories of this one's submodules, whose names may have slashes in them.
fn submodules<'a>(repository: &'a Folder, path: &Path, found: &mut Vec<(PathBuf, &'a Folder)>) {
    let mut due =
        Vec::from_iter(inner_folder(repository, "modules").map(|it| (path.join("modules"), it)));
    while let Some((path, folder)) = due.pop() {
        if folder.node(OsStr::new(HEAD)).is_some() {
            submodules(folder, &path, found);
            found.push((path, folder));
        } else {
            due.extend(folder.folders().map(|(name, inner)| (path.join(name), inner)));
        }
    }
}
