//! The session index: a small summary beside each journal, so that listing opens no database.

use std::{cmp::Reverse, path::Path, thread};

use anyhow::{Result, bail};
use dsh_events::SessionId;
use dsh_projections::{Listing, SessionStatus};
use dsh_records::{Holder, Store, StoreError, Tree};

use crate::summary::{self, Summary};

/// Fewer are read sooner than a thread is started.
const TREES_PER_THREAD: usize = 256;

/// Sessions, the most recently active first. With a `workspace`: those in it, and damaged ones
/// whose workspace is unknown.
pub fn list(store: &Store, workspace: Option<&Path>) -> Result<Vec<Listing>> {
    newest_first(store, workspace, Trust::Unchanged)
}

/// The sessions that a process holds now, in no order.
pub fn list_live(store: &Store) -> Result<Vec<Listing>> {
    let live = store.at_home().trees()?.into_iter().filter(|tree| tree.holder() == Holder::Live);
    Ok(live.filter_map(|tree| listing(&tree)).collect())
}

/// Which trees' summaries are taken at their word, beside those of live ones.
#[derive(Clone, Copy, PartialEq)]
enum Trust {
    /// Those that were closed in good order. That is enough to put them in order.
    Closed,
    /// Of those, the ones whose files have not changed since.
    Unchanged,
}

fn newest_first(store: &Store, workspace: Option<&Path>, trust: Trust) -> Result<Vec<Listing>> {
    let read = |trees: &[Tree]| -> Vec<_> {
        trees.iter().filter_map(|tree| listing_in(tree, workspace, trust)).collect()
    };
    let trees = store.trees()?;
    let mut listings = if trees.len() <= TREES_PER_THREAD {
        read(&trees)
    } else {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let parts = trees.chunks(TREES_PER_THREAD.max(trees.len().div_ceil(threads)));
        thread::scope(|scope| {
            let parts: Vec<_> = parts.map(|part| scope.spawn(move || read(part))).collect();
            let parts = parts.into_iter().map(|part| part.join());
            parts.flat_map(|part| part.unwrap_or_else(|it| std::panic::resume_unwind(it))).collect()
        })
    };
    listings.sort_by_key(|listing| {
        (Reverse((listing.outline.updated_at, listing.outline.created_at)), listing.id.clone())
    });
    Ok(listings)
}

/// None for a tree that has no event yet.
pub(crate) fn listing(tree: &Tree) -> Option<Listing> {
    listing_in(tree, None, Trust::Unchanged)
}

fn listing_in(tree: &Tree, workspace: Option<&Path>, trust: Trust) -> Option<Listing> {
    let is_wanted = |listing: &Listing| {
        workspace.is_none_or(|it| listing.is_in(it) || listing.cwd.as_os_str().is_empty())
    };
    let (holder, stored) = (tree.holder(), tree.summary::<Summary>());
    let is_enough = |it: &Summary| {
        let closed = holder == Holder::Nobody && it.stamp.is_some();
        closed && (trust == Trust::Closed || !is_wanted(&it.listing)) || it.holds(tree, holder)
    };
    let mut listing = match (tree.published::<Summary>(), stored) {
        (Some(published), _) => published.listing,
        (_, Some(stored)) if is_enough(&stored) => stored.into_listing(),
        (_, stale) => {
            // After a crash the journal is merely ahead. Otherwise something else has been at it.
            let stamp = tree.stamp();
            let listing = summary::rebuild(tree, stale, holder == Holder::Nobody)?;
            if listing.status != SessionStatus::Damaged {
                summary::save(tree, &listing, stamp);
            }
            listing
        }
    };
    listing.id = tree.id().clone();
    if holder != Holder::Live {
        listing = listing.unheld();
    }
    Some(listing).filter(is_wanted)
}

/// Reads every event of the tree, and has the index say what was found. Also returns whether it
/// said so already.
pub fn check(tree: &Tree) -> Option<(Listing, bool)> {
    let (stamp, holder, stored) = (tree.stamp(), tree.holder(), tree.summary::<Summary>());
    let said =
        stored.as_ref().filter(|it| it.holds(tree, holder)).map(|it| it.listing.error.clone());
    let listing = summary::rebuild(tree, stored, true)?;
    // Without a summary that holds, a listing finds the damage by itself.
    let is_unlisted =
        said.is_none() && listing.status == SessionStatus::Damaged && holder == Holder::Nobody;
    let agrees = said.as_ref() == Some(&listing.error);
    if !agrees && !is_unlisted {
        summary::save(tree, &listing, stamp);
    }
    Some((listing, agrees))
}

/// The command that reaches the machine that a tree works on. Even a summary that lags knows it.
pub fn machine_of(tree: &Tree) -> Option<String> {
    tree.summary::<Summary>().map(Summary::into_listing).or_else(|| listing(tree))?.machine
}

/// The tree that a `SESSION` argument means: an id, a whole name, a unique prefix of an id, or the newest in `workspace`.
pub fn resolve(store: &Store, given: Option<&str>, workspace: &Path) -> Result<Tree> {
    let Some(given) = given else {
        let listings = newest_first(store, Some(workspace), Trust::Closed)?;
        let here = listings.iter().filter(|listing| listing.is_in(workspace));
        // The first of those that rank alike is the newest.
        let is_empty =
            |it: &Listing| it.blank && it.error.is_none() && it.outline.forked_from.is_none();
        let is_try = |it: &Listing| it.tally.tags.contains_key(dsh_events::TRY_OF);
        return match here.min_by_key(|it| (is_empty(it), is_try(it))) {
            Some(newest) => Ok(store.tree(&newest.id)?),
            None => bail!(
                "there is no session in {}; start one with \"dsh headless TASK\", or name one from \"dsh sessions --all\"",
                workspace.display()
            ),
        };
    };
    let named = dsh_actors::id_for(given);
    if let Some(tree) = (named.as_str() != given).then(|| store.tree(&named).ok()).flatten() {
        return Ok(tree);
    }
    match store.tree(&given.into()) {
        Err(StoreError::NoSession(_)) => {}
        exact => return Ok(exact?),
    }
    let ((prefix, member), mut matches) = (SessionId::from(given).split(), store.trees()?);
    matches.retain(|tree| tree.id().as_str().starts_with(prefix.as_str()) && tree.has_records());
    // The start of one name is often another name.
    matches.retain(|tree| listing(tree).is_none_or(|it| it.outline.name.is_none()));
    if matches.len() > 1 {
        let mut ids: Vec<_> = matches.iter().take(8).map(|tree| tree.id().as_str()).collect();
        ids.sort_unstable();
        bail!(
            "{} sessions start with {given}, such as {}; give more of the id",
            matches.len(),
            ids.join(", ")
        );
    }
    let root = matches.pop().ok_or_else(|| StoreError::NoSession(given.into()))?;
    Ok(store.tree(&root.id().relative(member))?)
}
