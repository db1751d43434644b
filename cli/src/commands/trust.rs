//! `dsh trust`.

use std::{io::Write, path::PathBuf};

use anyhow::{Result, ensure};
use dsh_projections::printable;

use crate::{profile::trust, shell::Shell};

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
            for (folder, trusted) in trust::answers(home)? {
                writeln!(out, "{:<11}  {}", word(Some(trusted)), printable(&folder))?;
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
        trust::record(home, &folder, answer)?;
        let folder = trust::resolved(&folder);
        writeln!(out, "{} is {}", printable(&folder.to_string_lossy()), word(answer))?;
        Ok(0)
    }
}
