//! Writes a run's latest files into a folder of the machine that has taken it over.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::seams::Arrived;
use dsh_store::Hash;

use crate::{
    Archive, Difference, Entry, Timeline,
    archive::hash_of,
    beneath::Root,
    describe::some_of,
    git::Repository,
    listing::IGNORED,
    scan::{Purpose, Scanner},
};

/// A path, whether anything is there, and the content of that if it is no folder.
type Version = (PathBuf, bool, Option<Hash>);

fn version(path: &Path, entry: Option<Entry>) -> Version {
    (path.into(), entry.is_some(), entry.and_then(Entry::blob))
}

fn names<'a>(differences: impl IntoIterator<Item = &'a Difference>) -> String {
    some_of(&Vec::from_iter(differences.into_iter().map(Difference::name)), ", ")
}

impl Archive {
    /// Fills the first of `folders` that fits. Returns `None` if the run has no snapshot.
    ///
    /// Only a file that some snapshot holds is ever replaced, so nothing is lost. A folder with
    /// other files fits only if it `is_own`: the run has just worked there, as on a disk that machines share.
    /// If that one `is_ready`, as its filling was not cut short, it is newer than any snapshot and is left alone.
    pub(crate) fn bring(
        &self,
        timeline: &Timeline,
        folders: &[PathBuf],
        is_own: bool,
        is_ready: bool,
    ) -> Result<Option<Arrived>> {
        let snapshots = || timeline.moments.iter().map(|moment| &moment.snapshot);
        let trees = snapshots().filter_map(|it| hash_of(it.tree.as_ref()).transpose());
        let trees = trees.collect::<Result<Vec<_>>>()?;
        let Some(&latest) = trees.last() else { return Ok(None) };
        let mut refusal = String::new();
        for folder in folders {
            let shown = folder.display();
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot make the folder {shown}"))?;
            let (workspace, is_empty) =
                (folder.canonicalize()?, dsh_store::paths_in(folder).is_empty());
            let mut scanner = Scanner::new(self, &workspace, Purpose::Compare);
            scanner.pin(timeline.pinned());
            let (view, _lease) = match scanner.scan() {
                Ok(scanned) => scanned,
                Err(error) => {
                    refusal = format!("{shown} cannot be used: {error:#}");
                    continue;
                }
            };
            let differences = self.compare(Some(view.tree), latest)?;
            self.save_withheld(&workspace, &differences)?;
            let (differences, mut notes) = self.within_reach(differences);
            let is_newer = is_own && is_ready && !is_empty;
            let known = if is_empty || is_newer { HashSet::new() } else { self.versions(&trees)? };
            let (stale, own): (Vec<_>, Vec<_>) = differences.into_iter().partition(|it| {
                let found = version(&it.path, it.before);
                !is_newer
                    && (is_empty || known.contains(&found) || found == version(&it.path, it.after))
            });
            let is_foreign = own.iter().any(|it| it.before.is_some());
            if is_foreign && !is_own {
                refusal = format!(
                    "{shown} holds other files than the run's, such as {}",
                    names(own.iter().filter(|it| it.before.is_some()))
                );
                continue;
            }
            // Whatever is missing is written, which can lose nothing.
            let (missing, own): (Vec<_>, Vec<_>) =
                own.into_iter().partition(|it| it.before.is_none() && !is_newer);
            let mut due = [stale, missing].concat();
            due.sort_by(|a, b| a.path.cmp(&b.path));
            let failures = self.restore(&workspace, &due)?;
            ensure!(failures.is_empty(), "cannot write into {shown}: {}", some_of(&failures, "; "));

            notes.insert(0, "The workspace has the files of the latest snapshot.".into());
            if !own.is_empty() {
                notes.push(format!(
                    "These differ from it, and are left as they were found: {}.",
                    names(&own)
                ));
            }
            if let Some(why) = snapshots().next_back().and_then(|it| it.failure.as_ref()) {
                notes.push(format!("Later changes are lost, as their snapshot failed: {why}."));
            }
            let head = snapshots().rfind(|it| it.tree.is_some()).and_then(|it| it.head.as_ref());
            let git_work = timeline.git_work().filter(|_| !is_newer);
            if let Some(head) = head.filter(|it| {
                git_work.is_none()
                    && Repository::around(&workspace).map(|found| found.head()).as_ref() != Some(it)
            }) {
                let at = head.commit.as_ref().map(|it| format!(", which was at commit {it},"));
                notes.push(format!(
                    "The git repository{} did not come along.",
                    at.unwrap_or_default()
                ));
            }
            return Ok(Some(Arrived { workspace, has_written: !due.is_empty(), git_work, notes }));
        }
        bail!(
            "{refusal}, so nothing was restored; run this in an empty folder, or name one with --cwd"
        )
    }

    /// The differences that can be written, and a sentence on each kind of file that is missing and cannot.
    fn within_reach(&self, differences: Vec<Difference>) -> (Vec<Difference>, Vec<String>) {
        let (within, rest): (Vec<_>, Vec<_>) =
            differences.into_iter().partition(|it| it.is_restorable() && !self.is_withheld(it));
        let note = |what: &str, is_it: &dyn Fn(&Difference) -> bool| {
            let found: Vec<_> = rest.iter().filter(|it| is_it(it)).collect();
            (!found.is_empty()).then(|| format!("{what} did not come along: {}.", names(found)))
        };
        let is_absent = |it: &Difference| it.before.is_none() && !self.is_withheld(it);
        let notes = [
            note("Ignored files", &|it| is_absent(it) && it.after == Some(IGNORED)),
            note("Files that were ignored at first or hold secrets", &|it| self.is_withheld(it)),
            note("Very large or unreadable files", &|it| {
                is_absent(it) && it.after != Some(IGNORED)
            }),
        ];
        (within, notes.into_iter().flatten().collect())
    }

    /// Gives the home the contents that the bucket lacks and this folder has, before any is replaced.
    fn save_withheld(&self, folder: &Path, differences: &[Difference]) -> Result<()> {
        let (root, pack) = (Root::open(folder)?, self.blobs.draft());
        let mut has_saved = false;
        for it in differences {
            let blob = it.before.and_then(Entry::blob).filter(|it| self.blobs.is_withheld(it));
            let Some(blob) = blob else { continue };
            let content = match it.before {
                Some(Entry::Link { .. }) => Some(root.read_link(&it.path)?),
                _ => root.read(&it.path, self.config.max_file_bytes.into())?,
            };
            let content = content.with_context(|| format!("cannot save {}", it.name()))?;
            pack.add(blob.naming(), &content)?;
            has_saved = true;
        }
        if has_saved {
            pack.commit()?;
            pack.keep();
        }
        Ok(())
    }

    /// What each path held before it changed.
    fn versions(&self, trees: &[Hash]) -> Result<HashSet<Version>> {
        self.blobs.fetch(trees.iter().copied())?;
        let mut known = HashSet::new();
        for pair in trees.windows(2) {
            let differences = self.compare(Some(pair[0]), pair[1])?;
            known.extend(differences.iter().map(|it| version(&it.path, it.before)));
        }
        Ok(known)
    }

    /// Whether its new content was kept out of the bucket that the run has come from.
    pub(crate) fn is_withheld(&self, difference: &Difference) -> bool {
        difference.after.and_then(Entry::blob).is_some_and(|it| self.blobs.is_withheld(&it))
    }
}
