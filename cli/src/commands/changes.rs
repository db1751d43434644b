//! `dsh changes`: what the agent changed, as a patch.

use std::io::{IsTerminal, Write, stdout};

use anyhow::{Result, ensure};
use dsh_projections::{count, printable};
use dsh_snapshots::{Timeline, Verbatim};

use crate::{shell::Shell, warn};

#[derive(clap::Args)]
#[command(after_help = "Example: dsh changes --turn 2 | git apply --reverse")]
pub struct Changes {
    /// The session [default: this folder's newest]
    session: Option<String>,
    /// Only what it changed in this turn, counted from 1
    #[arg(long, value_name = "N")]
    turn: Option<std::num::NonZeroU32>,
}

impl Changes {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let (tree, archive) = (shell.session(self.session.as_deref())?, shell.home()?.archive);
        let (reader, id) = (tree.read()?, tree.id());
        let (state, timeline) =
            (dsh_journal::load(&tree, &reader)?, Timeline::read(&reader, &archive));
        let (turn, last) = (self.turn.map(u32::from), state.position.at().turn);
        ensure!(turn <= Some(last), "session {id} has had only {}", count(last as usize, "turn"));
        let turns = turn.map_or(0..u32::MAX, |turn| turn..turn + 1);
        let work = timeline.work(&archive, turns.clone())?;

        let differences = work.differences();
        let mut hidden = archive.secret_lines(&differences, &dsh_access::secrets(&shell.launch))?;
        // The keys that the run knew may be unknown by now.
        for (blob, lines) in timeline.moments.iter().flat_map(|it| &it.snapshot.secret_lines) {
            hidden.entry(blob.clone()).or_default().extend(lines);
        }
        let original = state.family.descriptor.originals.first();
        let workspace = original.unwrap_or(&state.settings.workspace).clone();
        let remote = timeline.machine.remote.as_deref().map(dsh_remote::reach).transpose()?;
        let below = archive.reaching(remote).place_in_repository(workspace)?;
        let (patch, mut out) =
            (archive.appliable(&differences, &below, &hidden, Verbatim::AnyText)?, stdout().lock());
        // To a file or a pipe go the very bytes, or the patch would not apply.
        match out.is_terminal() {
            true => out.write_all(printable(&String::from_utf8_lossy(&patch.bytes)).as_bytes())?,
            false => out.write_all(&patch.bytes)?,
        }
        out.flush()?;

        patch.omissions.iter().chain(&work.doubt()).for_each(|note| warn(note));
        let is_unseen = state.snapshot.unwatched_call.is_some() && turns.contains(&last);
        if is_unseen {
            warn(
                "its last command has not been seen to end, so what that changed is missing; \"dsh resume\" takes it in",
            );
        }
        let failures = timeline.moments.iter().filter(|it| turns.contains(&it.turn));
        match failures.filter_map(|it| it.snapshot.failure.as_ref()).next() {
            Some(failure) => {
                warn(&format!("changes may be missing, since a snapshot failed: {failure}"))
            }
            None if differences.is_empty() && !is_unseen => warn(&format!(
                "session {id} changed no file{}",
                turn.map(|turn| format!(" in turn {turn}")).unwrap_or_default()
            )),
            None => {}
        }
        Ok(0)
    }
}
