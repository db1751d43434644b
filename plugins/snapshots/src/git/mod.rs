//! The git repository around a workspace: where it stands, and a clone of it.

mod ask;
mod gather;
mod index;
pub mod listing;
mod pack_file;
mod pair;
mod recorded;
mod repair;
mod unpack;
mod work;

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use dsh_events::GitHead;
use dsh_store::real_path;
use parking_lot::Mutex;
use rustix::fs::CWD;

pub use self::{
    index::Index,
    pair::{Pair, Part},
    recorded::{HEAD, Objects, Recorded, Refs, STASH_LOG, Stash, encode},
    repair::{Mender, RepairStep},
};
use crate::{History, beneath::read_settings, scan::stamp::Stamp};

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
        let head = line(&self.own.join("HEAD"));
        let branch = head.strip_prefix("ref: refs/heads/");
        let commit = branch.map_or_else(|| head.clone(), |branch| self.tip(branch));
        GitHead {
            commit: Some(commit).filter(|commit| is_commit(commit)),
            // A repository that keeps its branches in a reftable has this in their place.
            branch: branch.filter(|branch| *branch != ".invalid").map(String::from),
        }
    }

    fn tip(&self, branch: &str) -> String {
        // The file of packed branches may hold megabytes, and is only ever replaced whole.
        static PACKED: Mutex<Option<(Option<Stamp>, String, String)>> = Mutex::new(None);
        let name = format!("refs/heads/{branch}");
        let loose = line(&self.common.join(&name));
        if !loose.is_empty() {
            return loose;
        }
        let (path, mut known) = (self.common.join("packed-refs"), PACKED.lock());
        let stamp = Stamp::of(CWD, &path);
        known.take_if(|known| known.0 != stamp || known.1 != name);
        let look_up = || {
            let packed = read_settings(CWD, &path);
            let commit =
                packed.lines().find_map(|line| line.strip_suffix(&name)?.strip_suffix(' '));
            (stamp, name.clone(), commit.unwrap_or_default().into())
        };
        known.get_or_insert_with(look_up).2.clone()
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
        let stashes = Stash::all_in(&line(&clone.common.join(STASH_LOG)));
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
