//! Opens the terminal interface: for `dsh [TASK]`, `dsh resume` and `dsh replay --interactive`.

use anyhow::{Result, ensure};
use dsh_events::SessionId;
use dsh_tui::{Config, EarlyFrame, Opening, is_interactive};

use crate::{args::Misuse, limits::require_budget, shell::Shell};

const ROW: &str = "tui";

/// Whether a person is at a terminal, and has named no profile that lacks the interface.
pub fn is_wanted(shell: &Shell) -> Result<bool> {
    let has_row = || {
        let rows = shell.compose(ROW)?.into_rows();
        anyhow::Ok(rows.iter().any(|row| row.plugin.name == ROW))
    };
    Ok(is_interactive() && (shell.launcher.profile.is_none() || has_row()?))
}

pub fn open(shell: &Shell, config: &Config) -> Result<u8> {
    let is_browsing = matches!(config.opening, Opening::Browse(_));
    let _editor = (!is_browsing).then(EarlyFrame::show).transpose()?;
    let rows = shell.compose(ROW)?.rows_for(ROW, config)?;
    require_budget(&config.options, &rows)?;
    shell.boot(rows)
}

pub fn browse(shell: &Shell, session: SessionId) -> Result<u8> {
    let usage = "--interactive needs a terminal; without it, the trajectory is printed";
    ensure!(is_interactive(), Misuse(usage.into()));
    open(shell, &Config { opening: Opening::Browse(session), ..Config::default() })
}
