//! How a repository differs from one snapshot to a later one.

use std::{
    collections::BTreeSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_events::Millis;
use dsh_store::{Hash, Naming, TICK};

use super::{HEAD, Recorded, Refs, STASH_LOG, reftable};
use crate::{Archive, Difference, Entry};

/// While a merge, a rebase or the like is under way, git keeps files beside `HEAD` whose names
/// start like these.
const OPERATION: [&str; 8] = [
    "MERGE_",
    "AUTO_MERGE",
    "SQUASH_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "rebase-",
    "sequencer",
];

fn is_of_operation(name: &str) -> bool {
    OPERATION.iter().any(|start| name.starts_with(start))
}

/// A part of a repository that has an author of its own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Part {
    Ref(String),
    Stashes,
    Index,
    Operation,
    Settings,
    /// Some of its files, such as objects, were removed.
    Files,
}

/// The differences lead from the new one's `.git` folder back to the old one's.
pub struct Pair {
    pub old: Recorded,
    pub new: Option<Recorded>,
    pub refs: [Refs; 2],
    /// Whether so much is missing that git would no longer see a repository.
    pub is_wrecked: bool,
    /// The objects that have gone. Of a wrecked repository, it is all that has gone but for the
    /// refs and the submodules, which have steps of their own.
    pub lost: Vec<Difference>,
    pub operation: Vec<Difference>,
    /// The refs in tables that belong to an operation, each with its old commit if it had one.
    pub marks: Vec<(String, Option<String>)>,
    pub settings: Vec<Difference>,
}

impl Archive {
    /// Gives a pair for each repository of the list `old` that is no longer the same in `new`.
    pub(crate) fn pairs(&self, old: Option<Hash>, new: Option<Hash>) -> Result<Vec<Pair>> {
        if old == new {
            return Ok(Vec::new());
        }
        let later = self.repositories(new)?;
        let changed = self.repositories(old)?.into_iter().filter(|old| !later.contains(old));
        let key = |it: &Recorded| (it.place.join(&it.own), it.is_pointer());
        changed
            .map(|old| (later.iter().find(|new| key(new) == key(&old)).cloned(), old))
            .map(|(new, old)| self.pair(old, new, &later))
            .collect()
    }

    fn pair(&self, old: Recorded, new: Option<Recorded>, later: &[Recorded]) -> Result<Pair> {
        // A worktree that has gone leaves the rest of its repository.
        let rest = later.iter().find(|it| it.place == old.place && !it.is_pointer());
        let (refs, lost, operation, marks, settings) = Default::default();
        let mut pair =
            Pair { is_wrecked: rest.is_none(), old, new, refs, lost, operation, marks, settings };
        if pair.old.is_pointer() {
            return Ok(pair);
        }
        let (old, own) = (&pair.old, &pair.old.own);
        let all = self.compare(rest.map(|it| it.files), old.files)?;
        let is_vital = |path: &Path| {
            [own.join(HEAD), "objects".into(), "refs".into()].iter().any(|it| it == path)
        };
        pair.is_wrecked |= all.iter().any(|it| {
            it.before.is_none()
                && is_vital(&it.path)
                && !(old.is_elsewhere && it.path.starts_with("worktrees"))
        });
        if old.is_elsewhere {
            // Of another worktree, all that counts is that it has been removed.
            let is_removed = pair.new.is_none() && !pair.is_wrecked;
            let is_its = |it: &Difference| it.path.starts_with(own) || own.starts_with(&it.path);
            pair.lost = all
                .into_iter()
                .filter(|it| is_removed && it.before.is_none() && is_its(it))
                .collect();
            return Ok(pair);
        }
        let now = rest
            .map(|rest| self.refs(&Recorded { own: own.clone(), ..rest.clone() }))
            .transpose()?;
        pair.refs = [self.refs(old)?, now.unwrap_or_default()];
        if pair.refs.iter().any(|it| it.is_unknown) {
            pair.refs = pair.refs.each_ref().map(Refs::forgotten);
        }
        let [then, now] = &pair.refs;
        let mendable = [reftable::FOLDER.into(), own.join(reftable::FOLDER)];
        let is_mendable = |it: &&PathBuf| now.damaged.contains(it) && !then.damaged.contains(it);
        let is_converted = rest.is_some() && then.in_tables != now.in_tables;
        let names: BTreeSet<_> = then.marks.keys().chain(now.marks.keys()).collect();
        pair.marks = names
            .into_iter()
            .filter(|name| is_of_operation(name) && then.marks.get(*name) != now.marks.get(*name))
            .map(|name| (name.clone(), then.marks.get(name).cloned()))
            .collect();
        let all: Vec<_> = all.into_iter().filter(|it| !it.path.starts_with("modules")).collect();
        let objects = all.iter().filter(|it| (it.before, it.after) == (None, Some(Entry::Object)));
        let above_objects: BTreeSet<_> = objects.flat_map(|it| it.path.ancestors()).collect();
        for it in &all {
            let name = it.path.strip_prefix(own).ok().and_then(|it| it.iter().next()?.to_str());
            let is_ref = it.after.and_then(Entry::blob).is_some() && it.path.starts_with("refs")
                || it.path == Path::new(STASH_LOG);
            let is_damaged =
                mendable.iter().filter(is_mendable).any(|folder| it.path.starts_with(folder));
            if it.before.is_none()
                && (above_objects.contains(&*it.path)
                    || pair.is_wrecked && (!is_ref || then.in_tables))
                || is_damaged && it.after.is_some()
            {
                pair.lost.push(it.clone());
            } else if name.is_some_and(is_of_operation) {
                pair.operation.push(it.clone());
            } else if it.path == Path::new("config") && it.after.is_some() {
                let mut config = it.clone();
                // The refs stay in the form that they have now.
                if let Some(Entry::File { content, .. }) =
                    config.after.as_mut().filter(|_| is_converted)
                {
                    let fitted = reftable::fit_config(&self.content(content)?, now.in_tables);
                    *content = self.make(Naming::GitBlob, fitted);
                }
                pair.settings.push(config);
            }
        }
        Ok(pair)
    }

    /// For each repository of the list `then`, the object files that have been replaced since `time`
    /// by others of the same name, and of which a sound copy is kept.
    pub(crate) fn spoilt_objects(
        &self,
        workspace: &Path,
        (then, now): (Option<Hash>, Option<Hash>),
        time: Millis,
    ) -> Result<Vec<(Recorded, Vec<Difference>)>> {
        let (mut found, present) = (Vec::new(), self.repositories(now)?);
        for recorded in
            self.repositories(then)?.into_iter().filter(|it| !it.is_elsewhere && !it.is_pointer())
        {
            let Some(Entry::Folder { tree, .. }) =
                self.entry(recorded.files, "objects".as_ref())?
            else {
                continue;
            };
            let objects =
                self.compare(None, tree)?.into_iter().filter(|it| it.after == Some(Entry::Object));
            let objects =
                objects.map(|it| Difference { path: Path::new("objects").join(&it.path), ..it });
            let is_spoilt = |it: &Difference| {
                let place = workspace.join(&recorded.place).join(&it.path);
                let is_newer = place
                    .symlink_metadata()
                    .is_ok_and(|it| it.ctime() * 1000 + it.ctime_nsec() / 1_000_000 + TICK > time);
                is_newer && self.blobs.git.could_mend(&place)
            };
            let spoilt: Vec<_> = objects.filter(is_spoilt).collect();
            if !spoilt.is_empty() && present.iter().any(|it| it.place == recorded.place) {
                found.push((recorded, spoilt));
            }
        }
        Ok(found)
    }
}

impl Pair {
    fn moved_refs(&self) -> impl Iterator<Item = &String> {
        let [old, new] = &self.refs;
        let names: BTreeSet<_> = old.targets.keys().chain(new.targets.keys()).collect();
        names.into_iter().filter(|name| old.targets.get(*name) != new.targets.get(*name))
    }

    pub fn changed_parts(&self) -> Vec<Part> {
        let [old, new] = &self.refs;
        let others = [
            (Part::Stashes, old.stashes.iter().any(|stash| !new.stashes.contains(stash))),
            (Part::Index, self.old.index != self.new.as_ref().and_then(|it| it.index)),
            (Part::Operation, !self.operation.is_empty() || !self.marks.is_empty()),
            (Part::Settings, !self.settings.is_empty()),
            (Part::Files, !self.lost.is_empty() || self.new.is_none()),
        ];
        let others = others.into_iter().filter_map(|(part, changed)| changed.then_some(part));
        self.moved_refs().map(|name| Part::Ref(name.clone())).chain(others).collect()
    }

    /// For each changed part, a path whose time says when it changed. It is relative to the workspace if it lies there.
    /// There is none for a ref in tables if others have changed too, as the tables have one time for all.
    pub fn witnesses(&self) -> Vec<Option<PathBuf>> {
        let (place, own) = (&self.old.place, &self.old.own);
        let first =
            |list: &[Difference]| list.first().map(|it| it.path.clone()).unwrap_or_default();
        let in_tables = self.refs[1].in_tables;
        let witness = |part: Part| match part {
            Part::Ref(name) if in_tables && name == HEAD => own.join(reftable::LIST),
            Part::Ref(_) | Part::Stashes if in_tables => reftable::LIST.into(),
            Part::Operation if self.operation.is_empty() => own.join(reftable::LIST),
            Part::Ref(name) if name == HEAD => own.join(HEAD),
            Part::Ref(name) => name.into(),
            Part::Stashes => STASH_LOG.into(),
            Part::Index => own.join("index"),
            Part::Operation => first(&self.operation),
            Part::Settings => first(&self.settings),
            Part::Files => first(&self.lost),
        };
        // Whoever works in another worktree moves its branch all the time.
        let is_elsewhere =
            |part: &Part| matches!(part, Part::Ref(name) if self.refs[1].elsewhere.contains(name));
        let parts = self.changed_parts().into_iter().filter(|part| {
            !self.old.is_elsewhere && !is_elsewhere(part)
                || *part == Part::Files && !self.lost.is_empty()
        });
        let [old, new] = &self.refs;
        let changes = self.moved_refs().count() + usize::from(old.stashes != new.stashes);
        let is_dated = |part: &Part| {
            !in_tables || changes < 2 || !matches!(part, Part::Ref(_) | Part::Stashes)
        };
        parts.map(|part| is_dated(&part).then(|| place.join(witness(part)))).collect()
    }
}
