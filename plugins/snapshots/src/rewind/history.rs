//! The part of a rewind that concerns git: what the run destroyed or moved in each repository.
//!
//! Nothing is ever deleted, and what only someone else changed is left as it is.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_events::Author;
use dsh_projections::count;
use dsh_store::Hash;

use crate::{
    Archive, Difference, Entry,
    git::{HEAD, Recorded, Refs, STASH_LOG, Step},
};

/// One line of the plan.
#[derive(Debug)]
pub struct Repair {
    /// The `.git` folder, as in [`Recorded::place`].
    pub(super) place: PathBuf,
    pub(super) own: PathBuf,
    pub(super) step: Step,
    /// Such as "git: branch main, to 3f9c01d".
    pub name: String,
    pub author: Author,
}

/// A part of a repository that has an author of its own.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Part {
    Ref(String),
    Stashes,
    Index,
    /// Some of its files, such as objects, were removed.
    Files,
}

/// Who has changed each part since the moment that is being gone back to.
#[derive(Default)]
pub struct Authors(HashMap<(PathBuf, Part), Author>);

impl Repair {
    /// Whether it takes something away from where it is now, rather than bringing back what is gone.
    pub fn is_move(&self) -> bool {
        matches!(self.step, Step::Ref { from: Some(_), .. } | Step::Index { replaces: true, .. })
    }
}

/// A repository as two snapshots have it.
struct Pair {
    old: Recorded,
    new: Option<Recorded>,
    refs: [Refs; 2],
    /// What the old one's folder has and the new one's lacks.
    missing: Vec<Difference>,
}

fn pairs(archive: &Archive, old: Option<Hash>, new: Option<Hash>) -> Result<Vec<Pair>> {
    if old == new {
        return Ok(Vec::new());
    }
    let (mut pairs, later) = (Vec::new(), archive.repositories(new)?);
    for old in archive.repositories(old)?.into_iter().filter(|old| !later.contains(old)) {
        let new = later.iter().find(|new| new.place == old.place).cloned();
        let refs =
            [archive.refs(&old)?, new.as_ref().map_or(Ok(Refs::default()), |it| archive.refs(it))?];
        let mut missing = archive.compare(new.as_ref().map(|it| it.files), old.files)?;
        missing.retain(|it| it.before.is_none());
        pairs.push(Pair { old, new, refs, missing });
    }
    Ok(pairs)
}

impl Pair {
    fn changed_parts(&self) -> Vec<Part> {
        let [old, new] = &self.refs;
        let names: BTreeSet<_> = old.targets.keys().chain(new.targets.keys()).collect();
        let moved =
            names.into_iter().filter(|name| old.targets.get(*name) != new.targets.get(*name));
        let others = [
            (Part::Stashes, old.stashes.iter().any(|stash| !new.stashes.contains(stash))),
            (Part::Index, self.old.index != self.new.as_ref().and_then(|it| it.index)),
            (Part::Files, !self.lost_files().is_empty()),
        ];
        let others = others.into_iter().filter_map(|(part, changed)| changed.then_some(part));
        moved.map(|name| Part::Ref(name.clone())).chain(others).collect()
    }

    /// The folders without which git takes a repository, or that of a submodule, for none.
    fn wrecks(&self) -> Vec<&Path> {
        let paths = self.missing.iter().map(|it| &*it.path);
        let vital = paths.filter(|path| {
            [HEAD, "objects", "refs"].iter().any(|name| path.ends_with(name))
                && !path
                    .iter()
                    .rev()
                    .skip(1)
                    .any(|part| part == "refs" || part == "logs" || part == "lfs")
                && (!path.starts_with("worktrees")
                    || path.starts_with(&self.old.own) && self.old.own != Path::new(""))
        });
        vital.filter_map(Path::parent).collect()
    }

    /// Objects, and all that a wrecked repository lacks but for the refs, which have steps of their own.
    fn lost_files(&self) -> Vec<&Difference> {
        let wrecks = self.wrecks();
        let objects = self.missing.iter().filter(|it| it.after == Some(Entry::Object));
        let above_objects: BTreeSet<_> = objects.flat_map(|it| it.path.ancestors()).collect();
        let is_ref = |it: &Difference| {
            it.after.and_then(Entry::blob).is_some() && it.path.starts_with("refs")
                || it.path == Path::new(STASH_LOG)
        };
        let is_lost = |it: &&Difference| {
            above_objects.contains(&*it.path)
                || wrecks.iter().any(|wreck| it.path.starts_with(wreck)) && !is_ref(it)
        };
        self.missing.iter().filter(is_lost).collect()
    }
}

impl Authors {
    fn credit(&mut self, key: (PathBuf, Part), by: Author) {
        // Bringing something back harms nobody, so there it is enough that the agent had a part.
        let is_loss = matches!(key.1, Part::Files | Part::Stashes);
        let known = self.0.entry(key).or_insert(by);
        *known = if is_loss { by.min(*known) } else { by.max(*known) };
    }

    /// Takes in what changed from one list of repositories to the next.
    pub fn add(
        &mut self,
        archive: &Archive,
        (old, new): (Option<Hash>, Option<Hash>),
        by: Author,
    ) -> Result<()> {
        for pair in pairs(archive, old, new)? {
            for part in pair.changed_parts() {
                self.credit((pair.old.place.clone(), part), by);
            }
        }
        Ok(())
    }

    /// Takes in what has changed since the last snapshot. What is now as an earlier rewind meant it
    /// to be, at `aim`, is that rewind's work. Returns who made the rest, if there is any.
    pub fn add_recent(
        &mut self,
        archive: &Archive,
        (old, new): (Option<Hash>, Option<Hash>),
        aim: Option<Hash>,
        by: Author,
    ) -> Result<Option<Author>> {
        let (mut off_course, mut recent) = (Self::default(), Self::default());
        off_course.add(archive, (aim, new), by)?;
        recent.add(archive, (old, new), by)?;
        recent.0.retain(|key, _| aim.is_none() || off_course.0.contains_key(key));
        let maker = Some(by).filter(|_| !recent.0.is_empty());
        recent.0.into_iter().for_each(|(key, by)| self.credit(key, by));
        Ok(maker)
    }

    /// The repairs that lead from the repositories as they are `now` to those of `then`, in order.
    pub fn plan(
        &self,
        archive: &Archive,
        then: Option<Hash>,
        now: Option<Hash>,
    ) -> Result<Vec<Repair>> {
        Ok(pairs(archive, then, now)?.iter().flat_map(|pair| self.repairs(pair)).collect())
    }

    fn repairs(&self, pair: &Pair) -> Vec<Repair> {
        let (Pair { old, new, refs: [then, now], .. }, mut repairs) = (pair, Vec::new());
        let is_wrecked = !pair.wrecks().is_empty();
        let title = match old.place.parent().filter(|it| it.is_relative() && *it != Path::new("")) {
            Some(folder) => format!("git in {}", folder.display()),
            None => "git".into(),
        };
        let mut add = |part: Part, step: Step, what: String| {
            let author = self.0.get(&(old.place.clone(), part)).copied().unwrap_or(Author::Agent);
            let (place, own, name) =
                (old.place.clone(), old.own.clone(), format!("{title}: {what}"));
            let repair = Repair { place, own, step, name, author };
            let is_due = author != Author::Others || is_wrecked && !repair.is_move();
            repairs.extend(is_due.then_some(repair));
            is_due
        };
        let lost: Vec<_> = pair.lost_files().into_iter().cloned().collect();
        if !lost.is_empty() {
            let objects = count(
                lost.iter().filter(|it| it.after == Some(Entry::Object)).count(),
                "object file",
            );
            let what =
                if is_wrecked { "the repository".into() } else { format!("history, in {objects}") };
            add(Part::Files, Step::Files(lost), what);
        }
        let mut result = now.targets.clone();
        for (name, to) in &then.targets {
            let from = now.targets.get(name).cloned();
            // Where another repository stands is not for a rewind to say.
            let is_remote = name.starts_with("refs/remotes/") && (from.is_some() || !is_wrecked);
            if from.as_ref() == Some(to) || is_remote {
                continue;
            }
            let what = describe(name, from.as_deref(), to);
            if add(
                Part::Ref(name.clone()),
                Step::Ref { name: name.clone(), from, to: to.clone() },
                what,
            ) {
                result.insert(name.clone(), to.clone());
            }
        }
        for (commit, message) in then.stashes.iter().filter(|it| !now.stashes.contains(it)) {
            let step = Step::Stash { commit: commit.clone(), message: message.clone() };
            add(Part::Stashes, step, format!("stash \"{message}\""));
        }
        let index = new.as_ref().and_then(|it| it.index);
        // An index belongs with its commit.
        if let Some(staged) = old.index.filter(|it| Some(*it) != index)
            && (index.is_none() || head_commit(&result) == head_commit(&then.targets))
        {
            add(Part::Index, Step::Index { staged, replaces: index.is_some() }, "the index".into());
        }
        repairs
    }
}

fn head_commit(targets: &BTreeMap<String, String>) -> Option<&String> {
    let head = targets.get(HEAD)?;
    head.strip_prefix("ref: ").map_or(Some(head), |branch| targets.get(branch))
}

fn describe(name: &str, from: Option<&str>, to: &str) -> String {
    let short = |target: &str| match target.strip_prefix("ref: ") {
        Some(branch) => branch.trim_start_matches("refs/heads/").into(),
        None => target.chars().take(8).collect::<String>(),
    };
    let name = name.replacen("refs/heads/", "branch ", 1).replacen("refs/tags/", "tag ", 1);
    match from {
        Some(from) => format!("{name}, from {} to {}", short(from), short(to)),
        None => format!("{name}, at {}", short(to)),
    }
}
