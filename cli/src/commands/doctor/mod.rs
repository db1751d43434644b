//! `dsh doctor`: one section for each thing that can be wrong with a set-up.

mod remote;
mod sandbox;
mod setup;
mod storage;

use std::io::stdout;

use anyhow::Result;

use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Doctor {}

impl Doctor {
    /// Exits with 1 if something would stop a run, or a session is damaged.
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let rows = shell.compose("headless")?.into_rows();
        let usable = match rows.iter().find(|row| row.plugin.name == dsh_remote::PLUGIN) {
            Some(row) => remote::report(&row.config, &mut stdout())?,
            None => {
                let is_usable = sandbox::report(&shell.launch, &rows, &mut stdout())?;
                setup::report(shell, &mut stdout()).map(|()| is_usable)?
            }
        };
        let sound = storage::report(&shell.launch.home, &shell.store().at_home(), &mut stdout())?;
        Ok(u8::from(!(usable && sound)))
    }
}
