//! `dsh trust`.

use std::{
    io::{IsTerminal, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use dsh_profiles::profile::trust::{self, Standing};
use dsh_projections::printable;

use super::ask::confirm;
use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Trust {
    /// The folder [default: this one]
    folder: Option<PathBuf>,
    /// Stop trusting it, and do not ask again
    #[arg(long)]
    revoke: bool,
    /// Forget the answer, so that it is asked again
    #[arg(long, conflicts_with = "revoke")]
    forget: bool,
    /// List the folders that have an answer
    #[arg(long, conflicts_with_all = ["folder", "revoke", "forget"])]
    list: bool,
}

impl Trust {
    /// It boots nothing, so it works whatever is wrong with the folder's configuration.
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let (home, mut out) = (&shell.launch.home, std::io::stdout());
        let word = |answer| match answer {
            Some(true) => "trusted",
            Some(false) => "not trusted",
            None => "forgotten",
        };
        if self.list {
            for (folder, answer) in trust::answers(home)? {
                writeln!(out, "{:<11}  {}", word(Some(answer.is_yes())), printable(&folder))?;
            }
            return Ok(0);
        }
        let folder = self.folder.unwrap_or_else(|| shell.launch.cwd.clone());
        let answer = (!self.forget).then_some(!self.revoke);
        let is_remote = folder.to_string_lossy().contains(":/");
        ensure!(
            answer != Some(true) || is_remote || folder.is_dir(),
            "{} is not a folder",
            folder.display()
        );
        let standing = Standing::of(home, &folder)?;
        let (found, mut with) = (standing.describe(), String::new());
        if answer == Some(true) && !found.brings.is_empty() {
            with = format!(", with {}", found.brings.join(", "));
            let changes = dsh_access::secrets(&shell.launch).redact(found.changes);
            write!(out, "{}", printable(&changes))?;
            let is_approved = changes.is_empty() || !std::io::stdin().is_terminal() || confirm()?;
            ensure!(is_approved, "the change was not approved, so the earlier files stay in force");
        }
        standing.record(answer)?;
        let line = format!("{} is {}{with}", found.folder.display(), word(answer));
        writeln!(out, "{}", printable(&line))?;
        Ok(0)
    }
}
