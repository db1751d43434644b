//! The session index: a small summary beside each journal, so that listing opens no database.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use dsh_events::{Event, Phase, Seq, SessionId};
use dsh_projections::{Outline, Owed, SessionState};
use dsh_store::{Holder, Store, StoreError, Tree};
use serde::{Deserialize, Serialize};

use crate::load;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Running,
    /// For the user to answer.
    Waiting,
    Idle,
    /// `dsh resume` would go on with it.
    Interrupted,
    #[default]
    Damaged,
}

/// One line of the index. Stored, its status is what it would be with a live writer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub id: SessionId,
    #[serde(flatten)]
    pub outline: Outline,
    pub cwd: PathBuf,
    pub status: Status,
    pub model: Option<String>,
    pub turns: u32,
    pub events: Seq,
    /// What is wrong with a damaged session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Status {
    fn of(state: &SessionState) -> Self {
        if state.approvals.waiting() {
            Self::Waiting
        } else if state.position.phase() != Phase::Idle
            || state.owed() != Owed::Nothing
            || state.family.is_busy()
            || !state.schedules.pending.is_empty()
        {
            Self::Running
        } else if state.stopped_short() || !state.family.paused.is_empty() {
            Self::Interrupted
        } else {
            Self::Idle
        }
    }
}

impl Listing {
    /// The counts and the time may lag while a turn runs; nothing else may.
    pub(crate) fn is_outdated_by(&self, event: &Event, state: &SessionState) -> bool {
        matches!(
            event,
            Event::TurnStart(_)
                | Event::TurnEnd(_)
                | Event::ModelSelection(_)
                | Event::WorkspaceMove(_)
        ) || self.status != Status::of(state)
    }

    pub(crate) fn of(id: &SessionId, state: &SessionState) -> Self {
        Self {
            id: id.clone(),
            outline: state.outline.clone(),
            cwd: state.settings.workspace.clone(),
            status: Status::of(state),
            model: state.settings.model.as_ref().map(ToString::to_string),
            turns: state.position.at().turn,
            events: state.position.next_seq(),
            error: None,
        }
    }
}

/// Sessions, the most recently active first. With a `workspace`: those in it, and damaged ones
/// whose workspace is unknown.
pub fn list(store: &Store, workspace: Option<&Path>) -> Result<Vec<Listing>> {
    let mut listings: Vec<_> = store.trees()?.iter().filter_map(listing).collect();
    listings.retain(|listing| {
        workspace
            .is_none_or(|workspace| listing.cwd == workspace || listing.cwd.as_os_str().is_empty())
    });
    listings.sort_by_key(|listing| {
        (Reverse((listing.outline.updated_at, listing.outline.created_at)), listing.id.clone())
    });
    Ok(listings)
}

/// None for a tree that has no event yet.
pub(crate) fn listing(tree: &Tree) -> Option<Listing> {
    let holder = tree.holder();
    let mut listing = match tree.summary::<Listing>() {
        Some(summary) if holder != Holder::Dead => summary,
        None if !tree.has_records() => return None,
        stale => rebuild(tree, holder).unwrap_or_else(|error| Listing {
            status: Status::Damaged,
            error: Some(format!("{error:#}")),
            ..stale.unwrap_or_default()
        }),
    };
    listing.id = tree.id().clone();
    if holder != Holder::Live && matches!(listing.status, Status::Running | Status::Waiting) {
        listing.status = Status::Interrupted;
    }
    Some(listing)
}

fn rebuild(tree: &Tree, holder: Holder) -> Result<Listing> {
    let reader = tree.read()?;
    let listing = Listing::of(tree.id(), &load(tree, &reader)?);
    // Saving it only spares the next listing this work. The claim is brief, so a writer waits it out.
    if holder != Holder::Live
        && let Ok(claim) = tree.clone().claim()
        && reader.catch_up().and_then(|()| reader.end()).is_ok_and(|end| end == listing.events)
        && claim.write_summary(&listing).is_ok()
    {
        claim.release();
    }
    Ok(listing)
}

/// The tree that a `SESSION` argument means: an id, a unique prefix, or the newest in `workspace`.
pub fn resolve(store: &Store, given: Option<&str>, workspace: &Path) -> Result<Tree> {
    let Some(given) = given else {
        return match list(store, Some(workspace))?.iter().find(|listing| listing.cwd == workspace) {
            Some(newest) => Ok(store.tree(&newest.id)?),
            None => bail!(
                "there is no session in {}; start one with \"dsh headless TASK\", or name one from \"dsh sessions --all\"",
                workspace.display()
            ),
        };
    };
    match store.tree(&given.into()) {
        Err(StoreError::NoSession(_)) => {}
        exact => return Ok(exact?),
    }
    let ((prefix, member), mut matches) = (SessionId::from(given).split(), store.trees()?);
    matches.retain(|tree| tree.id().as_str().starts_with(prefix.as_str()));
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
