//! Decides which durable runs go on unasked, and records each decision before it is acted on.

use anyhow::{Result, ensure};
use dsh_actors::seams::PickedUp;
use dsh_events::{Event, Machine, Member, PickUp, Record, Seq, SessionId};
use dsh_projections::{Listing, SessionStatus};
use dsh_records::{Holder, Reader, Store, StoreError, Tree};

use crate::{Amendment, list, listing_for, load};

const MOST_CRASHES: u32 = 3;

/// Every durable run that was cut off and that no process holds. The caller resumes them.
pub fn pick_up_all(store: &Store) -> Result<Vec<PickedUp>> {
    pick_up_on(store, None)
}

/// As [`pick_up_all`], but only the runs on `machine`, if one is given. A try at a run on a machine
/// that this process cannot reach would count against that run.
pub(crate) fn pick_up_on(store: &Store, machine: Option<&Machine>) -> Result<Vec<PickedUp>> {
    let own = list(&store.at_home(), None)?
        .into_iter()
        .filter(|listing| machine.is_none_or(|it| it.remote == listing.machine));
    Ok(own.filter_map(|listing| consider(store, &listing)).collect())
}

/// As [`pick_up_all`], for one session.
pub fn pick_up(store: &Store, id: &SessionId) -> Option<PickedUp> {
    consider(store, &listing_for(store, id)?)
}

fn consider(store: &Store, listing: &Listing) -> Option<PickedUp> {
    if !listing.durable
        || !matches!(
            listing.status,
            SessionStatus::Interrupted | SessionStatus::Waiting | SessionStatus::Damaged
        )
    {
        return None;
    }
    let refusal = match record(store.tree(&listing.id).ok()?, listing) {
        Ok(false) => return None,
        Ok(true) => None,
        Err(error)
            if matches!(
                error.downcast_ref(),
                Some(StoreError::Held { .. } | StoreError::HeldElsewhere { .. })
            ) =>
        {
            return None;
        }
        Err(error) => Some(format!("{error:#}")),
    };
    Some(PickedUp { session: listing.id.clone(), workspace: listing.cwd.clone(), refusal })
}

/// Records that the run is picked up. Returns false if it was not cut off, but was cancelled or failed.
fn record(tree: Tree, listing: &Listing) -> Result<bool> {
    let (id, reader) = (&listing.id, tree.read()?);
    let state = load(&tree, &reader)?;
    let was_working =
        matches!(SessionStatus::of(&state), SessionStatus::Running | SessionStatus::Waiting);
    if !was_working || state.stopped_short() || tree.holder() == Holder::Live {
        return Ok(false);
    }
    let by_hand = format!("\"dsh resume {id}\" tries all the same");
    if let Some(error) = &listing.error {
        anyhow::bail!("{error}; {by_hand}");
    }
    ensure!(
        listing.machine.is_some() || listing.cwd.is_dir(),
        "its workspace, {}, is gone; if it has moved, run \"dsh resume {id} --cwd DIR\"",
        listing.cwd.display()
    );
    let pick_up = PickUp { steps: finished_steps(&reader)?, crashed: listing.crashed };
    ensure!(
        // A run that was waiting for the user did not crash on its own work.
        listing.status == SessionStatus::Waiting
            || state.crashes.with(pick_up).count < MOST_CRASHES,
        "it has crashed {MOST_CRASHES} times at step {} of turn {}; {by_hand}",
        state.position.at().step,
        state.position.at().turn
    );
    let mut amendment = Amendment::open(tree)?;
    amendment.append(Event::PickUp(pick_up))?;
    amendment.close().map(|()| true)
}

/// Counts the steps of the whole tree, as a root may wait at one step for days while its subagents get on.
fn finished_steps(root: &Reader) -> Result<u64> {
    let mut steps = 0;
    for reader in
        Member::through(root.last_member()?).filter_map(|member| root.relative(member).ok())
    {
        let counted = reader.scan(reader.start()..Seq::MAX, |_, record| {
            steps += u64::from(Record::decode(record)?.kind == "step/end");
            anyhow::Ok(())
        });
        // Damage in a subagent stops that subagent only.
        counted.ok();
    }
    Ok(steps)
}
