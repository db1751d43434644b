//! The part of a rewind that concerns git: what the run destroyed or moved in each repository.
//!
//! No commit, branch or stash is ever deleted, and what only someone else changed is left as it is.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_events::{Author, Millis};
use dsh_projections::count;
use dsh_store::Hash;

use crate::{
    Archive, Entry,
    git::{HEAD, Pair, Part, RepairStep, Repository, branch_of},
};

/// One line of the plan.
#[derive(Debug)]
pub struct Repair {
    /// `place` and `own` name the repository, as in [`crate::git::Recorded`].
    pub(super) place: PathBuf,
    pub(super) own: PathBuf,
    pub(super) step: RepairStep,
    /// Such as "git: branch main, at 3f9c01d2".
    pub name: String,
    pub author: Author,
    /// It takes something away from where it is now, rather than bringing back what is gone.
    pub is_move: bool,
}

/// Who has changed each part of each repository since the moment that is being gone back to.
#[derive(Default)]
pub struct Authors(HashMap<(PathBuf, Part), Author>);

/// The stored lists of repositories at two moments.
type Lists = (Option<Hash>, Option<Hash>);

impl Authors {
    fn credit(&mut self, key: (PathBuf, Part), by: Author) {
        let known = self.0.get(&key).copied().unwrap_or(by);
        let joint = match key.1 {
            // Bringing something back harms nobody, so there it is enough that the agent had a part.
            Part::Files | Part::Stashes => by.min(known),
            // One index holds the work of all who staged something, so the user has to choose.
            Part::Index if by != known => Author::Unknown,
            _ => by.max(known),
        };
        self.0.insert(key, joint);
    }

    /// Takes in what changed from one list of repositories to the next.
    pub fn add(&mut self, archive: &Archive, (old, new): Lists, by: Author) -> Result<()> {
        for pair in archive.pairs(old, new)? {
            for part in pair.changed_parts() {
                self.credit((pair.old.place.join(&pair.old.own), part), by);
            }
        }
        Ok(())
    }

    /// Takes in what has changed since the last snapshot. What is now as an earlier rewind meant it
    /// to be, at `aim`, is that rewind's work. Returns who made the rest, if there is any.
    pub fn add_recent(
        &mut self,
        archive: &Archive,
        (old, new): Lists,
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

    /// The repairs that lead from the repositories as they are `now` to those of `then`, which were recorded at `time`.
    pub fn plan(
        &self,
        archive: &Archive,
        workspace: &Path,
        (then, now): Lists,
        time: Millis,
    ) -> Result<Vec<Repair>> {
        let mut repairs = Vec::new();
        for pair in archive.pairs(then, now)?.iter().filter(|pair| is_within_reach(workspace, pair))
        {
            repairs.extend(Planner { authors: self, pair, repairs: Vec::new() }.run());
        }
        for (recorded, spoilt) in archive.spoilt_objects(workspace, (then, now), time)? {
            let name = format!(
                "{}: {} that were overwritten",
                recorded.title(),
                count(spoilt.len(), "object file")
            );
            let (place, own, step) = (recorded.place, recorded.own, RepairStep::Files(spoilt));
            repairs.insert(
                0,
                Repair { place, own, step, name, author: Author::Agent, is_move: false },
            );
        }
        Ok(repairs)
    }
}

/// A session may have moved since, and must not mend the repository that it has left. Nor is one
/// gone that is merely no longer looked at.
fn is_within_reach(workspace: &Path, Pair { old, new, .. }: &Pair) -> bool {
    let is_around = || Repository::around(workspace).and_then(|it| it.folders());
    let checkout = old.place.ancestors().find(|it| it.ends_with(".git")).and_then(Path::parent);
    let is_near = old.place.is_relative()
        || checkout.is_some_and(|checkout| workspace.starts_with(checkout))
        || is_around().is_some_and(|(common, _)| old.place.starts_with(common));
    is_near && (new.is_some() || !workspace.join(&old.place).join(&old.own).join(HEAD).exists())
}

struct Planner<'a> {
    authors: &'a Authors,
    pair: &'a Pair,
    repairs: Vec<Repair>,
}

impl Planner<'_> {
    /// Who has changed this part, if anyone has.
    fn changer(&self, part: Part) -> Option<Author> {
        let key = (self.pair.old.place.join(&self.pair.old.own), part);
        self.authors.0.get(&key).copied()
    }

    fn author(&self, part: Part) -> Author {
        self.changer(part).unwrap_or(Author::Agent)
    }

    fn add(&mut self, author: Author, is_move: bool, step: RepairStep, what: &str) {
        let Pair { old, is_wrecked, .. } = self.pair;
        if author != Author::Others || *is_wrecked && !is_move {
            let (place, own, name) =
                (old.place.clone(), old.own.clone(), format!("{}: {what}", old.title()));
            self.repairs.push(Repair { place, own, step, name, author, is_move });
        }
    }

    fn run(mut self) -> Vec<Repair> {
        let Pair { old, new, .. } = self.pair;
        let index = new.as_ref().and_then(|it| it.index);
        if old.is_pointer() {
            if new.is_none() {
                self.add(
                    self.author(Part::Files),
                    false,
                    RepairStep::Pointer(old.files),
                    "its .git file",
                );
            }
        } else if !old.is_elsewhere {
            self.bring_back_files();
            self.refs_and_checkout();
            self.stashes();
        } else {
            self.bring_back_files();
        }
        let is_back = !old.is_elsewhere || self.pair.is_wrecked || !self.pair.lost.is_empty();
        if let Some(staged) = old.index.filter(|_| index.is_none() && is_back) {
            self.add(self.author(Part::Index), false, RepairStep::Index(staged), "the index");
        }
        self.repairs
    }

    fn bring_back_files(&mut self) {
        let Pair { lost, settings, is_wrecked, .. } = self.pair;
        if !lost.is_empty() {
            let what = match lost.iter().filter(|it| it.after == Some(Entry::Object)).count() {
                _ if *is_wrecked => "the repository".into(),
                0 if self.pair.old.is_elsewhere => "the worktree".into(),
                0 => "the tables of its branches".into(),
                objects => format!("history, in {}", count(objects, "object file")),
            };
            self.add(self.author(Part::Files), false, RepairStep::Files(lost.clone()), &what);
        }
        if !settings.is_empty() {
            self.add(
                self.author(Part::Settings),
                true,
                RepairStep::Files(settings.clone()),
                "its config",
            );
        }
    }

    /// `HEAD`, its branch, the index and a merge in progress only make sense together, so all of them move or none.
    fn refs_and_checkout(&mut self) {
        let Pair { old, new, refs: [then, now], operation, marks, is_wrecked, .. } = self.pair;
        if then.is_unknown {
            return;
        }
        let branches =
            [then, now].map(|refs| refs.targets.get(HEAD).and_then(|head| branch_of(head)));
        let in_checkout = |name: &str| name == HEAD || branches.contains(&Some(name));
        let is_taken = |name: &str| now.elsewhere.iter().any(|branch| branch == name);
        let refs = branches.into_iter().flatten().chain([HEAD]).map(|name| Part::Ref(name.into()));
        let mover = refs.filter_map(|part| self.changer(part)).max();
        // Staging a file does not make the user the owner of a branch that the agent has moved.
        let stager = match self.author(Part::Index) {
            Author::Others if mover.is_some() => Author::Unknown,
            stager => stager,
        };
        let checkouts = [stager, self.author(Part::Operation)]
            .into_iter()
            .chain(mover)
            .chain(branches[0].filter(|it| is_taken(it)).map(|_| Author::Others))
            .max()
            .unwrap_or(Author::Agent);
        for (name, to) in
            then.targets.iter().filter(|(name, to)| now.targets.get(*name) != Some(to))
        {
            let from = now.targets.get(name).cloned();
            // Where another repository or worktree stands is not for a rewind to say.
            if name.starts_with("refs/remotes/") && (from.is_some() || !is_wrecked)
                || from.is_some() && is_taken(name)
            {
                continue;
            }
            let is_move = from.is_some();
            let author = if is_move && in_checkout(name) {
                checkouts
            } else {
                self.author(Part::Ref(name.clone()))
            };
            let what = describe(name, from.as_deref(), to);
            self.add(
                author,
                is_move,
                RepairStep::Ref { name: name.clone(), from, to: to.clone() },
                &what,
            );
        }
        if !operation.is_empty() {
            self.add(
                checkouts,
                true,
                RepairStep::Files(operation.clone()),
                "the state of a merge, rebase or the like",
            );
        }
        if !marks.is_empty() {
            let names = Vec::from_iter(marks.iter().map(|(name, _)| name.as_str())).join(", ");
            self.add(checkouts, true, RepairStep::Marks(marks.clone()), &names);
        }
        // A branch that had no commit then is never deleted, so what is staged stays with it.
        let has_commit =
            |refs: &crate::git::Refs| branches[0].is_none_or(|it| refs.targets.contains_key(it));
        if let (Some(staged), Some(index)) = (old.index, new.as_ref().and_then(|it| it.index))
            && staged != index
            && (has_commit(then) || !has_commit(now))
        {
            self.add(checkouts, true, RepairStep::Index(staged), "the index");
        }
    }

    fn stashes(&mut self) {
        let [then, now] = &self.pair.refs;
        for (place, stash) in
            then.stashes.iter().enumerate().filter(|(_, it)| !now.stashes.contains(it))
        {
            let step =
                RepairStep::Stash { stash: stash.clone(), older: then.stashes[..place].into() };
            self.add(
                self.author(Part::Stashes),
                false,
                step,
                &format!("stash \"{}\"", stash.message()),
            );
        }
    }
}

fn describe(name: &str, from: Option<&str>, to: &str) -> String {
    let short = |target: &str| match branch_of(target) {
        Some(branch) => branch.trim_start_matches("refs/heads/").into(),
        None => target.chars().take(8).collect::<String>(),
    };
    let name = name.replacen("refs/heads/", "branch ", 1).replacen("refs/tags/", "tag ", 1);
    match from {
        Some(from) => format!("{name}, from {} to {}", short(from), short(to)),
        None => format!("{name}, at {}", short(to)),
    }
}
