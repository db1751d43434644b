//! `dsh import`.

use std::{
    io::{Write, stdout},
    path::PathBuf,
};

use anyhow::Result;
use dsh_actors::seams::Imported;
use dsh_debugger::original;
use dsh_events::Limits;
use serde::Deserialize;

use crate::{args::Misuse, shell::Shell, warn};

#[derive(clap::Args)]
pub struct Import {
    /// An archive from "dsh export", or a log or a folder of logs of the original [default: the home's sessions/]
    path: Option<PathBuf>,
}

impl Import {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let own = shell.launch.home.join(original::SESSIONS);
        let usage =
            format!("name an archive or a log; the original has left none in {}", own.display());
        let path = self.path.or(own.exists().then_some(own)).ok_or(Misuse(usage))?;
        if original::is_log_or_folder(&path) {
            return original::import(&shell.home_to_read(), &path).map(|()| 0);
        }
        let rows = shell.compose("headless")?.rows;
        let budget = rows.iter().find(|row| row.plugin.name == "budget");
        let own_limits = budget.and_then(|row| Limits::deserialize(&row.config).ok());
        let Imported { id, is_new, withheld } =
            shell.home()?.import(&path, own_limits.unwrap_or_default())?;
        writeln!(stdout(), "{id}")?;
        let lost = Vec::from_iter(["workspace"].into_iter().chain(withheld)).join(", ");
        warn(&match is_new {
            true => format!(
                "imported without its {lost}. Read it with \"dsh replay {id}\", and go on with \"dsh resume {id} --cwd DIR\""
            ),
            false => "this session was imported before".into(),
        });
        Ok(0)
    }
}
