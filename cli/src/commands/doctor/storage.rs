//! The storage section: the room that is left, and every event of every session.

use std::{io::Write, path::Path};

use anyhow::Result;
use dsh_projections::{SessionStatus, bytes, printable};
use dsh_store::Store;

/// A first snapshot or a long command's output can take this much at once.
const LITTLE_ROOM: u64 = 100_000_000;

/// Returns whether sessions can be recorded, and none is damaged.
pub fn report(home: &Path, store: &Store, out: &mut impl Write) -> Result<bool> {
    writeln!(out, "Storage")?;
    let mut sound = true;
    let mut line = |mark: &str, name: &str, state: &str| {
        sound &= mark != "failed";
        writeln!(out, "  {mark:<8} {name:<13} {}", printable(state))
    };
    let (place, advice) = (home.display(), "\"dsh rm\" and \"dsh gc\" make room");
    match room(home) {
        Ok(free @ LITTLE_ROOM..) => {
            line("ok", "home", &format!("{place} has {} free", bytes(free as usize)))?
        }
        Ok(free) => {
            line("low", "home", &format!("{place} has {} free; {advice}", bytes(free as usize)))?
        }
        Err(error) => {
            let full = error.kind() == std::io::ErrorKind::StorageFull;
            let advice = if full { advice } else { "set DSH_HOME to a folder that you can write" };
            line("failed", "home", &format!("{place} cannot be written: {error}; {advice}"))?
        }
    }

    let (mut whole, mut reindexed) = (0, 0);
    for tree in store.trees()? {
        let Some((listing, was_indexed)) = dsh_journal::check(&tree) else { continue };
        let id = &listing.id;
        match &listing.error {
            None => (whole, reindexed) = (whole + 1, reindexed + u32::from(!was_indexed)),
            Some(error) if listing.status == SessionStatus::Damaged => {
                line("failed", id.as_str(), error)?
            }
            Some(error) => line(
                "failed",
                id.as_str(),
                &format!("{error}; \"dsh resume {id}\" goes on from what is left"),
            )?,
        }
    }
    line("ok", "sessions", &format!("{whole} read to the end, with every event valid"))?;
    match reindexed {
        0 => line("ok", "index", "up to date")?,
        count => line("ok", "index", &format!("rebuilt for {count} of them"))?,
    }
    if let count @ 1.. = store.leftovers()?.len() {
        line("note", "leftovers", &format!("crashes left {count}; \"dsh gc\" removes them"))?;
    }
    Ok(sound)
}

/// Writes and syncs a file where the home is or will be, and says how many bytes are free there.
fn room(home: &Path) -> std::io::Result<u64> {
    let folder = home.ancestors().find(|folder| folder.exists()).unwrap_or(home);
    let mut probe = tempfile::tempfile_in(folder)?;
    probe.write_all(b"probe").and_then(|()| probe.sync_data())?;
    let facts = rustix::fs::statvfs(folder)?;
    Ok(facts.f_bavail.saturating_mul(facts.f_frsize))
}
