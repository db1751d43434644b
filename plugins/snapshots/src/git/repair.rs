//! Changes a repository's files, refs, stashes and index, for a rewind or for a run that has moved.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{Seek, Write},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use dsh_store::{Hash, is_pack_file};

use super::{
    HEAD, STASH_LOG, Stash, branch_of, git, head_in, is_target, line,
    reftable::{self, Tables},
    run, stashes_in,
};
use crate::{Archive, Difference, describe::some_of};

#[derive(Debug)]
pub enum RepairStep {
    /// The paths are relative to the `.git` folder.
    Files(Vec<Difference>),
    /// The content of a `.git` file.
    Pointer(Hash),
    /// `from` is where it stood when the plan was made.
    Ref {
        name: String,
        from: Option<String>,
        to: String,
    },
    /// Sets or deletes refs in tables that would otherwise be files beside `HEAD`.
    Marks(Vec<(String, Option<String>)>),
    /// It goes back above those of `older` that are still there.
    Stash {
        stash: Stash,
        older: Vec<Stash>,
    },
    Index(Hash),
}

pub struct Mender<'a> {
    pub archive: &'a Archive,
    /// The `.git` folder, and the one in it that holds `HEAD`.
    pub common: &'a Path,
    pub own: &'a Path,
}

impl Mender<'_> {
    /// A step that has been done already is passed over, so a rewind that was killed can be run again.
    pub fn apply(&self, steps: &[&RepairStep]) -> Result<()> {
        let mut refs = Vec::new();
        for step in steps {
            match step {
                RepairStep::Files(differences) => self.restore(differences)?,
                RepairStep::Pointer(text) => {
                    File::create_new(self.common)?.write_all(&self.archive.content(text)?)?
                }
                RepairStep::Ref { name, from, to } => refs.push((&**name, from.as_deref(), &**to)),
                _ => {}
            }
        }
        self.move_refs(&refs)?;
        for step in steps {
            match step {
                RepairStep::Marks(marks) => {
                    marks.iter().try_for_each(|(name, to)| self.set(name, to.as_deref()))?
                }
                RepairStep::Stash { stash, older } => self.stash(stash, older)?,
                RepairStep::Index(staged) => {
                    replace(&self.own.join("index"), &self.archive.index_file(staged)?)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn git(&self) -> Command {
        let mut command = git(self.common);
        command.arg("--git-dir").arg(self.own);
        command
    }

    fn has_tables(&self) -> bool {
        self.common.join(reftable::LIST).exists()
    }

    /// Has git give a ref this target, or delete it.
    fn set(&self, name: &str, to: Option<&str>) -> Result<()> {
        let mut git = self.git();
        match to.map(|to| (to, branch_of(to))) {
            Some((_, Some(branch))) => git.args(["symbolic-ref", "-m", "dsh", "--", name, branch]),
            Some((to, None)) => git.args(["update-ref", "--no-deref", "-m", "dsh", "--", name, to]),
            None => git.args(["update-ref", "--no-deref", "-d", "--", name]),
        };
        run(&mut git).map(drop)
    }

    fn restore(&self, differences: &[Difference]) -> Result<()> {
        fs::create_dir_all(self.common)?;
        // A snapshot may have caught git between two sets of tables. Sound ones are never replaced.
        let is_sound =
            |folder: &&Path| Tables::on_disk(folder).is_some_and(|it| !it.refs.is_empty());
        let sound: Vec<_> = [self.common, self.own]
            .into_iter()
            .filter(is_sound)
            .map(|it| it.join(reftable::FOLDER))
            .collect();
        let is_needed = |it: &&Difference| {
            !sound.iter().any(|tables| self.common.join(&it.path).starts_with(tables))
        };
        let differences = &Vec::from_iter(differences.iter().filter(is_needed).cloned());
        let failures = self.archive.restore(self.common, differences)?;
        ensure!(failures.is_empty(), "{}", some_of(&failures, "; "));
        // Git's caches of a pack may have suffered with it. No snapshot holds them, and git makes them again.
        for pack in differences.iter().map(|it| &it.path).filter(|path| is_pack_file(path)) {
            let own = ["rev", "bitmap"].map(|kind| pack.with_extension(kind));
            let shared =
                ["multi-pack-index", "../info/commit-graph"].map(|it| pack.with_file_name(it));
            for cache in own.into_iter().chain(shared).map(|it| self.common.join(it)) {
                if !cache.ancestors().any(Path::is_symlink) {
                    fs::remove_file(cache).ok();
                }
            }
        }
        Ok(())
    }

    fn move_refs(&self, refs: &[(&str, Option<&str>, &str)]) -> Result<()> {
        // A ref that was missing is not checked, as an older file of packed refs may have restored it.
        let check = |name: &str, from: Option<&str>, now: Option<&str>| {
            ensure!(
                from.is_none() || now == from,
                "{name} has just changed again, so it is left as it is"
            );
            Ok(())
        };
        let (head, refs): (Vec<_>, Vec<_>) =
            refs.iter().copied().partition(|(name, ..)| *name == HEAD);
        // Git does nothing while `HEAD` is spoilt, so that comes first.
        let (place, mut orders) = (self.own.join(HEAD), tempfile::tempfile()?);
        if !head.is_empty() && self.has_tables() && !is_target(&line(&place)) {
            replace(&place, format!("{}\n", reftable::NO_HEAD).as_bytes())?;
        }
        for (name, from, to) in head.into_iter().filter(|(.., to)| head_in(self.own) != *to) {
            check(name, from, Some(&head_in(self.own)))?;
            match self.has_tables() {
                true => self.set(HEAD, Some(to))?,
                false => replace(&place, format!("{to}\n").as_bytes())?,
            }
        }
        if refs.is_empty() {
            return Ok(());
        }
        for loose in refs.iter().map(|(name, ..)| self.common.join(name)) {
            if loose.is_file()
                && !is_target(&line(&loose))
                && !loose.ancestors().any(Path::is_symlink)
            {
                fs::remove_file(loose)?;
            }
        }
        let listed = run(self.git().args(["for-each-ref", "--format=%(refname) %(objectname)"]))?;
        let current: HashMap<_, _> = listed.lines().filter_map(|it| it.split_once(' ')).collect();
        for (name, from, to) in
            refs.into_iter().filter(|(name, _, to)| current.get(name) != Some(to))
        {
            let now = current.get(name).copied();
            check(name, from, now)?;
            write!(orders, "update {name}\0{to}\0{}\0", now.unwrap_or_default())?;
        }
        orders.rewind()?;
        run(self
            .git()
            .args(["update-ref", "--no-deref", "-m", "dsh", "-z", "--stdin"])
            .stdin(orders))
        .map(drop)
    }

    /// Git has no command that puts a stash anywhere but on top.
    fn stash(&self, stash: &Stash, older: &[Stash]) -> Result<()> {
        let mut stashes = stashes_in(self.common);
        if !stashes.contains(stash) {
            let place =
                stashes.iter().rposition(|it| older.contains(it)).map_or(0, |place| place + 1);
            stashes.insert(place, stash.clone());
            if self.has_tables() {
                // With its log expired, the ref may have the commit already, and git would log nothing.
                if stashes.len() == 1 {
                    self.set("refs/stash", None)?;
                }
                return self.restack(&stashes[place..], place, stashes.len() - 1 - place);
            }
        } else if self.has_tables() {
            return Ok(());
        }
        let (log, top): (String, _) = (
            stashes.iter().map(|it| format!("{}\n", it.line)).collect(),
            stashes.last().unwrap_or(stash),
        );
        replace(&self.common.join(STASH_LOG), log.as_bytes())?;
        replace(&self.common.join("refs/stash"), format!("{}\n", top.commit).as_bytes())
    }

    /// Puts these on top, and only then drops the `old` entries above `place`, so that none is ever missing.
    fn restack(&self, stashes: &[Stash], place: usize, old: usize) -> Result<()> {
        for stash in stashes {
            let mut push = self.git();
            let maker = ["GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_DATE"];
            push.envs(maker.into_iter().zip(stash.maker().into_iter().flatten()));
            push.args(["update-ref", "--create-reflog"]);
            if !stash.message().is_empty() {
                push.args(["-m", stash.message()]);
            }
            run(push.args(["refs/stash", &stash.commit]))?;
        }
        // Git counts from the top, and logs nothing for a commit that is on top already.
        for above in (place..stashes_in(self.common).len()).rev().take(old) {
            let entry = format!("refs/stash@{{{}}}", above - place);
            run(self.git().args(["reflog", "delete", "--rewrite", &entry]))?;
        }
        Ok(())
    }
}

/// Replaces a file's content under git's own lock on it.
fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let (lock, folder) = (path.with_added_extension("lock"), path.parent().unwrap_or(path));
    ensure!(
        !folder.ancestors().any(Path::is_symlink),
        "a link is in the way of {}",
        path.display()
    );
    fs::create_dir_all(folder)?;
    let in_use =
        || format!("cannot lock {}; remove its .lock file if no git is running", path.display());
    let mut file = File::create_new(&lock).with_context(in_use)?;
    let written = file.write_all(content).and_then(|()| fs::rename(&lock, path));
    Ok(written.inspect_err(|_| drop(fs::remove_file(&lock)))?)
}
