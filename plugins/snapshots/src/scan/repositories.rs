//! The git repositories in and around a workspace, each with a picture of its `.git` folder.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_store::{Hash, Naming};
use rustix::fs::CWD;

use super::{capture::Capture, picture::Folder, rules::Rules, stamp::Stamp, walk::Walk};
use crate::{
    beneath::Root,
    git::{self, Index, Recorded},
};

/// By the absolute path of the folder that holds the branches.
#[derive(Default)]
pub struct Repositories(BTreeMap<PathBuf, Picture>);

#[derive(Default)]
struct Picture {
    top: Folder,
    /// The folder in it that holds the workspace's `HEAD` and index. It is empty but for a linked worktree.
    own: PathBuf,
    /// The index as it was stored, with its stamp if that can be trusted.
    index: (Option<Stamp>, Option<Hash>),
}

impl Repositories {
    pub fn add(&mut self, place: PathBuf, own: Option<&Path>) {
        let picture = self.0.entry(place).or_default();
        own.inspect(|own| picture.own = own.into());
    }

    /// `walk` and `capture` are the workspace's. Returns the stored list, if there is any repository.
    pub fn scan(&mut self, walk: &Walk, capture: &Capture) -> Result<Option<Hash>> {
        let (mut recorded, mut gone) = (Vec::new(), Vec::new());
        for (place, picture) in &mut self.0 {
            if walk.doubts.total || walk.doubts.reach(place) || picture.top.listed.is_none() {
                // A link may have taken the place of a folder on the way.
                let is_direct = place.canonicalize().is_ok_and(|real| real == *place);
                let Some(root) = Root::open(place).ok().filter(|_| is_direct) else {
                    gone.push(place.clone());
                    continue;
                };
                let (root, findings) = (&root, Default::default());
                let walk = Walk { root, top: place, exceptions: None, findings, ..*walk };
                walk.run(&mut picture.top, Rules::default(), false)?;
                Capture { root, ..*capture }.run(&mut picture.top)?;

                let own = place.join(&picture.own);
                let stamp = Stamp::of(CWD, &own.join("index"));
                if stamp.is_none() || stamp != picture.index.0 {
                    let stored = Index::read(&own, place).store(capture.pack)?;
                    picture.index = (stamp.filter(|it| it.is_settled(walk.now)), stored);
                }
            }
            recorded.extend(picture.top.sealed.map(|sealed| Recorded {
                place: place.strip_prefix(walk.top).unwrap_or(place).into(),
                own: picture.own.clone(),
                files: sealed.tree,
                index: picture.index.1,
            }));
        }
        self.0.retain(|place, _| !gone.contains(place));
        let store = || anyhow::Ok(capture.pack.add(Naming::Blake3, &git::encode(&recorded)?)?);
        (!recorded.is_empty()).then(store).transpose()
    }
}
