//! The importer of the original's session logs, which it only ever reads.

mod earlier;
mod inbox;
mod log;
mod message;
mod origin;
mod session;
mod stream;
mod surface;
mod tree;

use std::{
    collections::{HashMap, HashSet},
    io::{Write, stdout},
    path::Path,
};

use anyhow::{Context, Result, ensure};

use self::log::Log;
use crate::{Home, warn};

/// The original's folder of logs, in its home.
pub const SESSIONS: &str = "sessions";

/// Whether this is for [`import`], rather than an archive.
pub fn is_log_or_folder(path: &Path) -> bool {
    path.is_dir() || log::has_header(path)
}

/// Imports each tree that has a log at or under `path`, and prints its id. A log that cannot be
/// imported is reported, and does not hold up the others.
pub fn import(dsh: &Home, path: &Path) -> Result<()> {
    let path = &path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
    let wanted = log::find(path)?;
    ensure!(!wanted.is_empty(), "there is no log of the original under {}", path.display());
    let mut failed = 0;
    let mut report = |file: &Path, error: anyhow::Error| {
        warn(&format!("cannot import {}: {error:#}", file.display()));
        failed += 1;
    };
    let mut logs = Vec::new();
    for file in &wanted {
        logs.extend(Log::open(file).map_err(|error| report(file, error)).ok());
    }
    // A session's subagents and its parent are beside it, not under it.
    let all = path.ancestors().skip(1).take(3).find(|folder| folder.ends_with(SESSIONS));
    let others = all.map(log::find).transpose()?.unwrap_or_default();
    let others: Vec<_> = others.iter().filter_map(|file| Log::open(file).ok()).collect();
    let family = Family::new(others.iter().chain(&logs));

    let (mut seen, mut added, mut known) = (HashSet::new(), 0, 0);
    for root in logs.iter().map(|log| family.root_of(log)).filter(|root| seen.insert(&root.path)) {
        match tree::import(dsh, root, &family) {
            Ok((id, is_new)) => {
                writeln!(stdout(), "{id}")?;
                *(if is_new { &mut added } else { &mut known }) += 1;
            }
            Err(error) => report(&root.path, error),
        }
    }
    let tally = format!("sessions imported: {added}; imported before: {known}");
    ensure!(failed == 0, "{tally}; left out: {failed}");
    warn(&format!("{tally}. \"dsh sessions --all\" lists them"));
    Ok(())
}

/// Which logs are whose subagents. Of two logs with one id, the later counts.
struct Family<'a> {
    by_id: HashMap<&'a str, &'a Log>,
    children: HashMap<&'a str, Vec<&'a Log>>,
}

impl<'a> Family<'a> {
    fn new(logs: impl Iterator<Item = &'a Log>) -> Self {
        let by_id: HashMap<_, _> = logs.map(|log| (log.header.id.as_str(), log)).collect();
        let mut children = HashMap::<_, Vec<_>>::new();
        for (parent, log) in by_id.values().filter_map(|log| Some((log.header.parent()?, *log))) {
            children.entry(parent).or_default().push(log);
        }
        children.values_mut().for_each(|logs| logs.sort_by_key(|log| &log.header.id));
        Self { by_id, children }
    }

    /// A subagent whose parent's log is gone is a root.
    fn root_of(&self, log: &'a Log) -> &'a Log {
        let parent = |log: &&'a Log| self.by_id.get(log.header.parent()?).copied();
        std::iter::successors(Some(log), parent).take(self.by_id.len()).last().unwrap_or(log)
    }

    fn children_of(&self, log: &Log) -> &[&'a Log] {
        self.children.get(log.header.id.as_str()).map_or(&[], Vec::as_slice)
    }
}
