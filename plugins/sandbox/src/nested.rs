//! Finds the repositories deeper in the workspace, which no rule covers, and checks what commands
//! have left in them for git to run.

use std::collections::VecDeque;
use std::fs;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use dsh_actors::seams::{PathAccess, PathRule, Policy};

use crate::git_config;
use crate::helper::review;

/// A sweep looks into this many folders, the shallowest first.
const MOST_FOLDERS: usize = 20_000;
/// File times come from a clock that lags by up to a tick.
const TICK: Duration = Duration::from_millis(10);

/// When commands were alive. What was made at any other time is the user's.
#[derive(Clone, Default)]
pub struct Lifetimes {
    past: Vec<Range<SystemTime>>,
    since: Option<SystemTime>,
    /// Changes before this have been looked at.
    pub swept: Option<SystemTime>,
}

impl Lifetimes {
    pub fn begin(&mut self) {
        self.since = Some(SystemTime::now() - TICK);
    }

    pub fn end(&mut self) {
        self.past.extend(self.since.take().map(|since| since..SystemTime::now()));
    }

    fn cover(&self, time: SystemTime) -> bool {
        self.since.is_some_and(|since| since <= time)
            || self.past.iter().any(|it| it.contains(&time))
    }

    fn saw_change(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|found| {
            let time = UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32);
            self.swept.is_none_or(|swept| swept - TICK <= time) && self.cover(time)
        })
    }
}

/// Returns a sentence for each thing set aside or found changed.
pub fn sweep(policy: &Policy, lifetimes: &Lifetimes) -> Vec<String> {
    let (mut notices, mut queue) = (Vec::new(), VecDeque::from([policy.workspace.clone()]));
    for _ in 0..MOST_FOLDERS {
        let Some(folder) = queue.pop_front() else { break };
        let (mut below, mut has_head, mut has_objects) = (Vec::new(), false, false);
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            has_head |= name == "HEAD";
            has_objects |= name == "objects" || name == "commondir";
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                below.push(entry.path());
            }
        }
        if has_head && has_objects {
            notices.extend(check(&folder, policy, lifetimes));
        } else {
            queue.extend(below.into_iter().filter(|it| is_open(it, policy)));
        }
    }
    notices
}

/// What the policy guards is dealt with elsewhere.
fn is_open(path: &Path, policy: &Policy) -> bool {
    PathRule::governing(&policy.rules, path).is_some_and(|rule| rule.access == PathAccess::Write)
}

fn check(store: &Path, policy: &Policy, lifetimes: &Lifetimes) -> Vec<String> {
    let born = store.metadata().and_then(|found| found.created());
    let is_new = born.is_ok_and(|time| lifetimes.cover(time));
    let written = |path: &Path| {
        let mut inside = fs::read_dir(path).into_iter().flatten().flatten();
        lifetimes.saw_change(path) || inside.any(|entry| lifetimes.saw_change(&entry.path()))
    };
    let parts = ["hooks", "config", "config.worktree", "commondir"].map(|name| store.join(name));
    let changed = parts.iter().filter(|path| is_open(path, policy) && written(path));
    let judge = |path: &PathBuf| {
        let shown = path.display();
        if is_new {
            let failed = |error| Some(format!("{shown} could not be checked: {error}"));
            return review::judge(path).unwrap_or_else(failed);
        }
        // Nothing tells the user's own hooks and settings from a command's.
        let is_small =
            path.metadata().is_ok_and(|it| it.is_file() && it.len() < review::LARGEST_CONFIG);
        let text = is_small.then(|| fs::read_to_string(path).ok()).flatten();
        let harmless = text.is_some_and(|text| git_config::without_commands(&text).is_none());
        (!harmless).then(|| {
            format!("{shown} changed while a command ran; check it before using git there")
        })
    };
    changed.filter_map(judge).collect()
}
