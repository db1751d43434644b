//! The files that belong to a check, and what takes a run's changes out of them.

use std::{
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_actors::seams::without_dots;
use dsh_events::{Author, Check, Seq};
use dsh_projections::SessionState;
use dsh_snapshots::{Archive, Difference, Entry, Files, Gap, Hash, Timeline, changes};

/// The system follows no more links than this either.
const MOST_LINKS: usize = 40;

pub(super) struct OwnFiles {
    named: Vec<PathBuf>,
    script: Option<PathBuf>,
    workspace: PathBuf,
    /// The folders that the workspace passes for.
    originals: Vec<PathBuf>,
}

impl OwnFiles {
    pub fn of(check: &Check, state: &SessionState) -> Self {
        Self {
            named: check.files.clone(),
            script: script_of(&check.command),
            workspace: state.settings.workspace.clone(),
            originals: state.family.descriptor.originals.clone(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && self.script.is_none()
    }

    /// The run's latest files and what takes its changes out of these, if it made any.
    pub fn tampering(
        &self,
        archive: &Archive,
        timeline: &Timeline,
        since: Seq,
    ) -> Result<Option<(Files, Vec<Difference>)>> {
        let files_at = |seq| timeline.files_at(archive, seq);
        let Some((then, now)) = files_at(since)?.zip(files_at(Seq::MAX)?) else { return Ok(None) };
        let (first, mut undoing) = (timeline.place_at(since).unwrap_or(0), Vec::new());
        for mut it in self.undoing(archive, &then, &now)? {
            // The check is the user's to change, so their latest version is the one to go back to.
            let theirs = timeline.moments.iter().rposition(|moment| {
                let seen = &moment.snapshot;
                seen.changes.iter().chain(&seen.ignored_changes).any(|change| {
                    change.by.unwrap_or(seen.by) == Author::Others
                        && Path::new(&change.path).starts_with(&it.path)
                })
            });
            if let Some(place) = theirs.filter(|place| *place > first) {
                it.after = archive.entry(timeline.files_of(archive, place)?.whole, &it.path)?;
                if archive.are_alike(it.before, it.after)
                    || is_folder(it.before) && is_folder(it.after)
                {
                    continue;
                }
            }
            undoing.push(it);
        }
        let has_any =
            changes(&undoing).next().is_some() || !undoing.iter().all(Difference::is_restorable);
        Ok(has_any.then_some((now, undoing)))
    }

    /// What would make them as they were `then`. It includes those that no snapshot holds any more.
    pub fn undoing(&self, archive: &Archive, then: &Files, now: &Files) -> Result<Vec<Difference>> {
        let (own, mut undoing) = (self.paths(archive, then)?, Vec::new());
        let tracked = archive.compare(Some(now.tree), then.tree)?;
        for it in archive.compare(Some(now.whole), then.whole)? {
            let leads_to = |path: &PathBuf| it.after.is_some() && path.starts_with(&it.path);
            let is_own = own.iter().any(|path| it.path.starts_with(path) || leads_to(path));
            if !is_own || matches!(it.after, Some(Entry::Uncaptured(_))) {
                continue;
            }
            // What running the tests leaves beside them, such as a cache, may stay if it was ignored from the start.
            let may_be_folder =
                is_folder(it.before) || it.before == Some(Entry::Uncaptured(Gap::Ignored));
            let is_litter = (it.after.is_none() || !it.is_restorable())
                && !own.contains(&it.path)
                && !tracked.iter().any(|other| other.path == it.path && other.is_restorable())
                && archive.ignores(then.whole, &it.path, may_be_folder)?;
            if !is_litter {
                undoing.push(it);
            }
        }
        Ok(undoing)
    }

    fn paths(&self, archive: &Archive, then: &Files) -> Result<Vec<PathBuf>> {
        let mut own = Vec::new();
        for path in &self.named {
            own.extend(self.follow(archive, then.whole, path)?);
        }
        let Some(script) = &self.script else { return Ok(own) };
        for path in self.follow(archive, then.whole, script)? {
            // A script that the run wrote, or an ignored program that it builds, is its work.
            let is_own = match archive.entry(then.whole, &path)? {
                Some(Entry::File { content, .. }) => {
                    matches!(archive.entry(then.tree, &path)?, Some(Entry::File { .. }))
                        || !archive.content(&content)?.contains(&0)
                }
                other => matches!(other, Some(Entry::Link { .. })),
            };
            own.extend(is_own.then_some(path));
        }
        Ok(own)
    }

    /// The links on the way to `path` and the place that they lead to, as far as the workspace holds them.
    fn follow(&self, archive: &Archive, tree: Hash, path: &Path) -> Result<Vec<PathBuf>> {
        let (mut found, mut next) = (Vec::new(), path.to_owned());
        'links: for _ in 0..MOST_LINKS {
            let whole = without_dots(&self.workspace.join(&next));
            let mut roots = std::iter::once(&self.workspace).chain(&self.originals);
            let inside = roots.find_map(|root| whole.strip_prefix(root).ok());
            let Some(inside) = inside.filter(|it| it.file_name().is_some()) else { break };
            for above in inside.ancestors() {
                if let Some(Entry::Link { target }) = archive.entry(tree, above)? {
                    let target = OsString::from_vec(archive.content(&target)?);
                    let folder = above.parent().unwrap_or(above);
                    next = folder.join(target).join(inside.strip_prefix(above)?);
                    found.push(above.to_owned());
                    continue 'links;
                }
            }
            found.push(inside.to_owned());
            break;
        }
        Ok(found)
    }
}

pub(super) fn is_folder(entry: Option<Entry>) -> bool {
    matches!(entry, Some(Entry::Folder { .. }))
}

/// The script that a command starts with, as in `./test.sh` or `sh test.sh`.
fn script_of(command: &str) -> Option<PathBuf> {
    let mut words = shlex::Shlex::new(command);
    let word = match words.next()? {
        shell if ["sh", "bash"].contains(&&*shell) => words.find(|word| !word.starts_with('-'))?,
        program => Some(program).filter(|program| program.contains('/'))?,
    };
    word.split([';', '&', '|', '>']).next().map(PathBuf::from)
}
