//! The git repository around a workspace: where it stands, and a clone of it.

mod ask;
mod gather;
mod index;
pub mod listing;
mod pack_file;
mod pair;
mod recorded;
mod reftable;
mod repair;
mod unpack;
mod work;

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use dsh_events::GitHead;
use dsh_store::{Stamp, real_path};
use parking_lot::Mutex;
use rustix::fs::CWD;

use self::reftable::Tables;
pub use self::{
    index::Index,
    pair::{Pair, Part},
    recorded::{HEAD, Objects, Recorded, Refs, STASH_LOG, Stash, encode},
    repair::{Mender, RepairStep},
};
use crate::{History, beneath::read_settings};

#[derive(PartialEq)]
pub struct Repository {
    /// The top of the checkout.
    pub root: PathBuf,
    /// The folder that holds `HEAD`.
    pub own: PathBuf,
    /// The folder that holds the branches. It differs from `own` in a linked worktree.
    pub common: PathBuf,
}

fn line(path: &Path) -> String {
    read_settings(CWD, path).trim().into()
}

fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The branch that a `HEAD` with this text names.
pub fn branch_of(head: &str) -> Option<&str> {
    head.strip_prefix("ref: ").filter(|name| name.starts_with("refs/"))
}

/// Whether a ref may have this text.
fn is_target(text: &str) -> bool {
    is_commit(text) || branch_of(text).is_some()
}

/// What the file `HEAD` in this folder says, or would say if the refs were kept in files.
fn head_in(own: &Path) -> String {
    in_tables(own, HEAD).unwrap_or_else(|| line(&own.join(HEAD)))
}

fn stashes_in(common: &Path) -> Vec<Stash> {
    let log = Tables::on_disk(common).map(|tables| tables.stash_log());
    Stash::all_in(&log.unwrap_or_else(|| read_settings(CWD, &common.join(STASH_LOG))))
}

/// Gives `None` if the folder has no tables.
fn in_tables(folder: &Path, name: &str) -> Option<String> {
    looked_up(&folder.join(reftable::LIST), name, || Tables::on_disk(folder)?.refs.remove(name))
}

/// Remembers a ref's target while `file` stays the same. It may stand for megabytes of refs, and is
/// only ever replaced whole. Gives `None` if there is no such file.
fn looked_up(file: &Path, name: &str, look_up: impl FnOnce() -> Option<String>) -> Option<String> {
    const MOST: usize = 8;
    static KNOWN: Mutex<Vec<(Stamp, String, String)>> = Mutex::new(Vec::new());
    let (stamp, mut known) = (Stamp::of(CWD, file)?, KNOWN.lock());
    let place = known.iter().position(|it| it.0 == stamp && it.1 == name).unwrap_or_else(|| {
        known.insert(0, (stamp, name.into(), look_up().unwrap_or_default()));
        known.truncate(MOST);
        0
    });
    Some(known[place].2.clone())
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(|root| {
            let link = root.join(".git");
            let own = match link.metadata().ok()?.is_dir() {
                true => link,
                false => root.join(line(&link).strip_prefix("gitdir:")?.trim()),
            };
            let common = own.join(line(&own.join("commondir")));
            own.join("HEAD").exists().then(|| Self { root: root.into(), own, common })
        })
    }

    /// The real path of `common`, and that of `own` within it.
    pub fn folders(&self) -> Option<(PathBuf, PathBuf)> {
        let (common, own) = (real_path(&self.common).ok()?, real_path(&self.own).ok()?);
        let own = own.strip_prefix(&common).ok()?.into();
        // A pointer that the agent wrote must not have some other folder captured.
        ["HEAD", "config"].iter().all(|name| common.join(name).is_file()).then_some((common, own))
    }

    pub fn head(&self) -> GitHead {
        let head = head_in(&self.own);
        let branch = head.strip_prefix("ref: refs/heads/");
        let commit = branch.map_or_else(|| head.clone(), |branch| self.tip(branch));
        GitHead {
            commit: Some(commit).filter(|commit| is_commit(commit)),
            // A repository that has lost its tables is left with this.
            branch: branch.filter(|_| head != reftable::NO_HEAD).map(String::from),
        }
    }

    fn tip(&self, branch: &str) -> String {
        let (name, packed) = (format!("refs/heads/{branch}"), self.common.join("packed-refs"));
        let in_packed = || {
            let text = read_settings(CWD, &packed);
            Some(text.lines().find_map(|line| line.strip_suffix(&name)?.strip_suffix(' '))?.into())
        };
        Some(line(&self.common.join(&name)))
            .filter(|loose| !loose.is_empty())
            .or_else(|| in_tables(&self.common, &name))
            .or_else(|| looked_up(&packed, &name, in_packed))
            .unwrap_or_default()
    }

    /// Fetches each branch of `clone`, each stash and a detached `HEAD`, if this repository lacks
    /// its commit, to a branch under `prefix`. Returns those branches. None loses a commit.
    pub fn fetch_new(&self, clone: &Self, prefix: &str) -> Result<Vec<String>> {
        let mut list = git(&self.root);
        list.arg("ls-remote").arg(&clone.root).args(["refs/heads/*", "refs/stash", "HEAD"]);
        let (listed, mut branches) = (run(&mut list)?, Vec::new());
        let mut refs: Vec<_> = listed.lines().filter_map(|line| line.split_once('\t')).collect();
        refs.retain(|(commit, name)| is_commit(commit) && !name.starts_with("refs/remotes/"));
        refs.sort_by_key(|(_, name)| *name == "HEAD");
        // Only the newest stash has a ref.
        let stashes = stashes_in(&clone.common);
        refs.extend(stashes.iter().map(|it| (it.commit.as_str(), it.commit.as_str())));
        for (commit, name) in refs {
            if run(git(&self.root).args(["cat-file", "-e", commit])).is_ok() {
                continue;
            }
            let fetch = |branch: String| {
                let flags = ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
                let mut fetch = git(&self.root);
                // Older protocols give no commit by its id.
                fetch.args(["-c", "protocol.version=2"]);
                fetch
                    .args(["-c", "gc.auto=0", "-c", "maintenance.auto=false", "fetch"])
                    .args(flags);
                run(fetch.arg(&clone.root).arg(format!("{name}:refs/heads/{branch}")))
                    .map(|_| branch)
            };
            let short = name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/"));
            let branch = match name == commit {
                true => format!("{prefix}/stash-{commit:.7}"),
                false => format!("{prefix}/{}", short.unwrap_or("detached")),
            };
            // The branch of an earlier fetch may have been built on, or the clone's rewritten.
            branches
                .push(fetch(branch.clone()).or_else(|_| fetch(format!("{branch}-{commit:.7}")))?);
        }
        Ok(branches)
    }

    /// Clones into an empty folder at `head`, with its files only if `check_out`.
    ///
    /// The agent may have written this repository, so nothing that it names is run: the clone has
    /// none of its settings or hooks, and the checkout knows of no filter for an attribute to ask for.
    pub fn clone_into(
        &self,
        into: &Path,
        head: &GitHead,
        history: History,
        check_out: bool,
    ) -> Result<()> {
        // With hard links, a command in the clone could spoil the original's objects.
        let objects = if history == History::Copied { "--no-hardlinks" } else { "--shared" };
        let clone = ["clone", "--quiet", "--no-checkout", "--template=", objects, "--"];
        run(git(into).args(clone).arg(&self.root).arg("."))?;
        let in_clone = |args: &[&str]| {
            let no_settings = [("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")];
            run(git(into).envs(no_settings).args(args)).map(drop)
        };
        let branch = head.branch.as_ref().map(|branch| format!("refs/heads/{branch}"));
        if let Some(branch) = &branch {
            in_clone(&["symbolic-ref", "HEAD", branch])?;
        }
        match (&head.commit, &branch) {
            (Some(commit), _) => {
                ensure!(is_commit(commit), "{commit:?} is not a commit");
                in_clone(&[
                    "update-ref",
                    "--no-deref",
                    branch.as_deref().unwrap_or("HEAD"),
                    commit,
                ])?
            }
            (None, Some(branch)) => return in_clone(&["update-ref", "--no-deref", "-d", branch]),
            (None, None) => {}
        }
        in_clone(&["read-tree", "--reset", if check_out { "-u" } else { "-i" }, "HEAD"])
    }
}

/// The workspace's path within its repository. It is empty at the top of one, and outside any.
pub fn place_in_repository(workspace: &Path) -> PathBuf {
    let repository = Repository::around(workspace);
    repository.and_then(|it| workspace.strip_prefix(it.root).ok()).unwrap_or("".as_ref()).into()
}

/// What the last commit has at this path below the folder.
pub fn committed(folder: &Path, path: &Path) -> Option<Vec<u8>> {
    let name = Path::new("HEAD:.").join(path);
    let output = git(folder).args(["cat-file", "blob"]).arg(name).output().ok()?;
    output.status.success().then_some(output.stdout)
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // If dsh runs in a git hook, these variables would aim every command at the user's repository.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|it| it.starts_with("GIT_") && it != "GIT_EXEC_PATH") {
            git.env_remove(name);
        }
    }
    git.current_dir(folder).stdin(Stdio::null());
    git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "file");
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
    git
}

/// Returns what git printed.
fn run(git: &mut Command) -> Result<String> {
    let output = git.output().context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git says: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
