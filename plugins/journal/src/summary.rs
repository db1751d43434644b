//! The file that holds a tree's line of the index, and how it is made again when it cannot be trusted.

use anyhow::Result;
use dsh_actors::seams::Consultation;
use dsh_events::{Seq, SessionId};
use dsh_projections::{Listing, SessionState, SessionStatus};
use dsh_records::{Claim, Holder, Loss, Reader, StoreError, Tree};
use serde::{Deserialize, Serialize};

use crate::{audit::audit, fold, load};

#[derive(Serialize, Deserialize)]
pub struct Summary {
    #[serde(flatten)]
    pub listing: Listing,
    /// The stamp of the database's files, taken once its writer had closed it.
    #[serde(default)]
    pub stamp: Option<u64>,
    #[serde(default)]
    pub crashed: bool,
    /// It is false in a summary of 0.1.0, which lacks the tree's figures and so is made again.
    #[serde(default)]
    tallied: bool,
}

impl Summary {
    pub fn into_listing(self) -> Listing {
        Listing { crashed: self.crashed, ..self.listing }
    }

    /// Whether it still describes the tree, which is then not opened.
    pub fn holds(&self, tree: &Tree, holder: Holder) -> bool {
        holder == Holder::Live
            || holder == Holder::Nobody && self.tallied && self.stamp == Some(tree.stamp())
    }
}

/// Writes the summary with the database's stamp. Call it once the writer is dropped.
pub fn seal(claim: &Claim, listing: Listing) -> Result<(), StoreError> {
    claim.write_summary(&Summary {
        crashed: listing.crashed,
        listing,
        stamp: Some(claim.stamp()),
        tallied: true,
    })
}

/// Gives a staged tree its summary and this id. If it could not be `filled`, or sealed, it is deleted.
pub fn publish(claim: Claim, id: &SessionId, filled: Result<Listing>) -> Result<()> {
    match filled.and_then(|listing| Ok(seal(&claim, listing)?)) {
        Ok(()) => Ok(claim.publish(id)?),
        Err(error) => {
            claim.discard().ok();
            Err(error)
        }
    }
}

/// Makes a tree's listing from its journal. Returns `None` for a tree that has no event yet.
pub fn rebuild(tree: &Tree, stale: Option<Summary>, thorough: bool) -> Option<Listing> {
    let (examined, holder) = (examine(tree, thorough), tree.holder());
    // It may have been read while its writer was sealing it.
    let stale = stale.or_else(|| tree.summary());
    let crashed = holder == Holder::Dead
        || stale.as_ref().is_none_or(|stale| stale.stamp.is_none() || stale.crashed);
    let listing = match examined {
        Ok(listing) => listing?,
        Err(error) => Listing {
            status: SessionStatus::Damaged,
            error: Some(format!("{error:#}")),
            ..stale.map(Summary::into_listing).or_else(|| prefix(tree)).unwrap_or_default()
        },
    };
    Some(Listing { crashed, id: tree.id().clone(), ..listing })
}

/// Spares the next listing the work, unless the database has changed since it had this `stamp`.
/// The claim is brief, so a writer waits it out.
pub fn save(tree: &Tree, listing: &Listing, stamp: u64) {
    if tree.holder() != Holder::Live
        && let Ok(claim) = tree.clone().claim()
    {
        if claim.stamp() == stamp {
            seal(&claim, listing.clone()).ok();
        }
        claim.release();
    }
}

fn examine(tree: &Tree, thorough: bool) -> Result<Option<Listing>> {
    let reader = match tree.read() {
        Err(StoreError::NoSession(_)) => return Ok(None),
        reader => reader?,
    };
    if reader.loss().is_none() && reader.end()? == Seq::FIRST && !tree.was_synced() {
        return Ok(None);
    }
    if thorough {
        audit(&reader)?;
    }
    let error = reader.loss().filter(|loss| **loss != Loss::Torn).map(ToString::to_string);
    let state = load(tree, &reader)?;
    let mut listing = Listing { error, ..Listing::of(tree.id(), &state) };
    if listing.status == SessionStatus::Running && !waiting(tree, &reader, &state).is_empty() {
        listing.status = SessionStatus::Waiting;
    }
    Ok(Some(listing))
}

/// What a session and its subagents have asked of the user, and have had no answer to.
pub fn waiting(
    tree: &Tree,
    reader: &Reader,
    state: &SessionState,
) -> Vec<(SessionId, Consultation)> {
    let approvals = state.approvals.open.iter().map(|it| Consultation::Approval(it.clone().into()));
    let own =
        approvals.chain(state.approvals.questions.iter().cloned().map(Consultation::Questions));
    let below = state.family.running.iter().filter_map(|member| {
        let child = reader.relative(*member).ok()?;
        Some(waiting(tree, &child, &load(tree, &child).ok()?))
    });
    own.map(|request| (reader.id().clone(), request)).chain(below.flatten()).collect()
}

/// What the readable events of a damaged tree say about it.
fn prefix(tree: &Tree) -> Option<Listing> {
    let mut state = SessionState::default();
    fold(&tree.read().ok()?, &mut state, Seq::MAX, |_, _, _| Ok(())).ok();
    Some(Listing::of(tree.id(), &state))
}
