//! Makes the event for a scan: what has changed since the session's last one, and who changed it.

use std::collections::HashSet;

use anyhow::Result;
use dsh_actors::seams::Secrets;
use dsh_events::{Author, BlobId, FileChange, Snapshot};
use dsh_projections::LatestSnapshot;
use dsh_store::{BlobStore, Hash};

use crate::{
    Archive, Difference,
    archive::hash_of,
    blame::Blame,
    changes,
    git::Pair,
    scan::{Scanner, View},
};

/// How many changes an event names.
pub const LISTED: usize = 500;
/// How many things a sentence names.
const NAMED: usize = 8;

pub fn some_of(items: &[String], separator: &str) -> String {
    let named = items[..items.len().min(NAMED)].join(separator);
    match items.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

impl View {
    fn whole_id(&self) -> Option<BlobId> {
        (self.whole != self.tree).then(|| BlobStore::id(&self.whole))
    }

    pub fn is_recorded(&self, latest: &LatestSnapshot) -> bool {
        latest.failure.is_none()
            && latest.head == self.head
            && latest.tree == Some(BlobStore::id(&self.tree))
            && latest.whole == self.whole_id()
            && latest.repositories == self.repositories.as_ref().map(BlobStore::id)
    }
}

impl Archive {
    /// Returns the event, without its occasion, and all that differs from `latest` if the home
    /// holds that snapshot. With the `scanner` that has just made the view, files are dated by its stamps.
    pub(crate) fn describe(
        &self,
        latest: &LatestSnapshot,
        (view, scanner): (&View, Option<&Scanner>),
        blame: &Blame,
        secrets: &Secrets,
    ) -> Result<(Snapshot, Option<Vec<Difference>>)> {
        let earlier = self.compare_if_held(latest.tree.as_ref(), view.tree)?;
        let mut snapshot = Snapshot {
            tree: Some(BlobStore::id(&view.tree)),
            whole: view.whole_id(),
            repositories: view.repositories.as_ref().map(BlobStore::id),
            parent: latest.tree.clone().filter(|_| earlier.is_some()),
            by: blame.by,
            head: view.head.clone(),
            ..Snapshot::default()
        };
        let Some(differences) = earlier else { return Ok((snapshot, None)) };
        let change = |it: &Difference| {
            let scanned = scanner.and_then(|scanner| scanner.stamp_at(&it.path));
            let (by, source) = blame.author(&it.path, it.kind(), scanned);
            FileChange { path: it.name(), kind: it.kind(), by: Some(by), source }
        };
        let (shown, mut ignored): (Vec<_>, _) =
            (changes(&differences).map(change).collect(), Vec::new());
        if latest.whole != snapshot.whole {
            let known: HashSet<_> = changes(&differences).map(|it| &it.path).collect();
            let all = match self.compare_if_held(latest.whole.as_ref(), view.whole)? {
                Some(all) => all,
                None => self.compare(hash_of(latest.tree.as_ref())?, view.whole)?,
            };
            ignored.extend(changes(&all).filter(|it| !known.contains(&it.path)).map(change));
        }
        credit(&mut snapshot, shown, ignored);
        if latest.repositories != snapshot.repositories {
            let witnesses = || {
                let pairs =
                    self.pairs(hash_of(latest.repositories.as_ref())?, view.repositories)?;
                Ok(pairs.iter().flat_map(Pair::witnesses).collect())
            };
            snapshot.repositories_by =
                Some(blame.repositories_author(witnesses)?).filter(|by| *by != snapshot.by);
        }
        snapshot.secret_lines = self.secret_lines(&differences, secrets)?;
        Ok((snapshot, Some(differences)))
    }

    /// Gives `None` if there is no earlier tree, or the home does not hold it.
    fn compare_if_held(
        &self,
        before: Option<&BlobId>,
        after: Hash,
    ) -> Result<Option<Vec<Difference>>> {
        let Some(before) = hash_of(before)? else { return Ok(None) };
        match self.compare(Some(before), after) {
            Err(_) if !self.holds(&before) => Ok(None),
            compared => compared.map(Some),
        }
    }
}

/// Lists the changes, each of which comes with its author. Most have the event's own, and those
/// that do not are the first to be listed.
fn credit(snapshot: &mut Snapshot, mut shown: Vec<FileChange>, mut ignored: Vec<FileChange>) {
    let count = |by: Author| shown.iter().chain(&ignored).filter(|it| it.by == Some(by)).count();
    let mut by = [Author::Agent, Author::Unknown, Author::Others, snapshot.by]
        .into_iter()
        .max_by_key(|by| count(*by));
    let overflows = |list: &Vec<FileChange>| list.iter().filter(|it| it.by != by).count() > LISTED;
    if overflows(&shown) || overflows(&ignored) {
        by = Some(Author::Unknown);
    }
    snapshot.by = by.unwrap_or(snapshot.by);
    shown
        .iter_mut()
        .chain(&mut ignored)
        .for_each(|change| change.by = change.by.filter(|own| Some(*own) != by));
    if shown.len() > LISTED {
        shown.sort_by_key(|change| change.by.is_none());
    }
    let mut places = 0..;
    ignored.retain(|it| it.by.is_some() || it.source.is_some() || places.next() < Some(NAMED));
    snapshot.unlisted = shown.len().saturating_sub(LISTED);
    [&mut shown, &mut ignored].into_iter().for_each(|list| list.truncate(LISTED));
    (snapshot.changes, snapshot.ignored_changes) = (shown, ignored);
}
