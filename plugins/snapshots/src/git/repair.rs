//! Carries out the repairs of a rewind in a repository. It is the only code that writes to one.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{Seek, Write},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use dsh_store::Hash;
use rustix::fs::CWD;

use super::{HEAD, STASH_LOG, git, line, recorded::stashes_in, run};
use crate::{Archive, Difference, beneath::read_settings, describe::some_of};

const REASON: &str = "dsh rewind";

#[derive(Debug)]
pub enum Step {
    /// Relative to the `.git` folder. All are missing there.
    Files(Vec<Difference>),
    /// `from` is where it stood when the plan was made.
    Ref {
        name: String,
        from: Option<String>,
        to: String,
    },
    Stash {
        commit: String,
        message: String,
    },
    Index {
        staged: Hash,
        replaces: bool,
    },
}

pub struct Mender<'a> {
    pub archive: &'a Archive,
    /// The `.git` folder, and the one in it that holds `HEAD`.
    pub common: &'a Path,
    pub own: &'a Path,
}

impl Mender<'_> {
    /// A step that has been done already is passed over, so a rewind that was killed can be run again.
    pub fn apply(&self, steps: &[&Step]) -> Result<()> {
        let mut refs = Vec::new();
        for step in steps {
            match step {
                Step::Files(missing) => self.bring_back(missing)?,
                Step::Ref { name, from, to } => refs.push((&**name, from.as_deref(), &**to)),
                _ => {}
            }
        }
        self.move_refs(&refs)?;
        for step in steps {
            match step {
                Step::Stash { commit, message } => self.stash(commit, message)?,
                Step::Index { staged, .. } => self.write_index(staged)?,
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

    fn bring_back(&self, missing: &[Difference]) -> Result<()> {
        fs::create_dir_all(self.common)?;
        let failures = self.archive.restore(self.common, missing)?;
        ensure!(failures.is_empty(), "{}", some_of(&failures, "; "));
        Ok(())
    }

    fn move_refs(&self, refs: &[(&str, Option<&str>, &str)]) -> Result<()> {
        if refs.is_empty() {
            return Ok(());
        }
        let listed = run(self.git().args(["for-each-ref", "--format=%(refname) %(objectname)"]))?;
        let mut current: HashMap<_, _> =
            listed.lines().filter_map(|it| it.split_once(' ')).collect();
        let (head, mut orders) = (line(&self.own.join(HEAD)), tempfile::tempfile()?);
        current.insert(HEAD, &head);
        let mut new_head = None;
        for (name, from, to) in refs.iter().filter(|(name, _, to)| current.get(name) != Some(to)) {
            let now = current.get(name).copied();
            // One that was missing may have come back with an older file of packed refs.
            ensure!(
                from.is_none() || now == *from,
                "{name} has just changed again, so it is left as it is"
            );
            match *name {
                HEAD => new_head = Some(*to),
                _ => write!(orders, "update {name}\0{to}\0{}\0", now.unwrap_or_default())?,
            }
        }
        orders.rewind()?;
        run(self
            .git()
            .args(["update-ref", "--no-deref", "-m", REASON, "-z", "--stdin"])
            .stdin(orders))?;
        match new_head.map(|to| (to, to.strip_prefix("ref: "))) {
            Some((_, Some(branch))) => {
                run(self.git().args(["symbolic-ref", "-m", REASON, "--", HEAD, branch]))?
            }
            Some((commit, None)) => run(self.git().args([
                "update-ref",
                "--no-deref",
                "-m",
                REASON,
                "--",
                HEAD,
                commit,
            ]))?,
            None => return Ok(()),
        };
        Ok(())
    }

    fn stash(&self, commit: &str, message: &str) -> Result<()> {
        let stashes = stashes_in(&read_settings(CWD, &self.common.join(STASH_LOG)));
        if stashes.is_empty() {
            // It may have come back among the packed refs, and git logs only a ref that moves.
            run(self.git().args(["update-ref", "-d", "refs/stash"]))?;
        }
        if !stashes.iter().any(|(known, _)| known == commit) {
            let message = if message.is_empty() { REASON } else { message };
            run(self.git().args([
                "update-ref",
                "--create-reflog",
                "-m",
                message,
                "--",
                "refs/stash",
                commit,
            ]))?;
        }
        Ok(())
    }

    /// It takes git's own lock.
    fn write_index(&self, staged: &Hash) -> Result<()> {
        let (content, lock) = (self.archive.index_file(staged)?, self.own.join("index.lock"));
        let in_use =
            || format!("cannot lock the index; remove {} if no git is running", lock.display());
        let mut file = File::create_new(&lock).with_context(in_use)?;
        let written =
            file.write_all(&content).and_then(|()| fs::rename(&lock, self.own.join("index")));
        Ok(written.inspect_err(|_| drop(fs::remove_file(&lock)))?)
    }
}
