//! `dsh changes`: what the agent changed, as a patch.

use std::io::{IsTerminal, Write, stdout};

use anyhow::Result;
use dsh_projections::printable;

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
        let tree = shell.session(self.session.as_deref())?;
        let work = shell.home()?.work(&tree, &tree.read()?, self.turn.map(u32::from))?;
        let (patch, mut out) = (work.patch()?, stdout().lock());
        // To a file or a pipe go the very bytes, or the patch would not apply.
        match out.is_terminal() {
            true => out.write_all(printable(&String::from_utf8_lossy(&patch.bytes)).as_bytes())?,
            false => out.write_all(&patch.bytes)?,
        }
        out.flush()?;

        patch.omissions.iter().chain(&work.notes).for_each(|note| warn(note));
        Ok(0)
    }
}
