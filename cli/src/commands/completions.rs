//! `dsh completions`.

use std::{
    io::{Write, stdout},
    path::PathBuf,
};

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::args::Args;

#[derive(clap::Args)]
#[command(after_help = "For bash, add this line to ~/.bashrc: source <(dsh completions bash)")]
pub struct Completions {
    /// The shell that is to complete dsh's commands and flags
    #[arg(required_unless_present = "man")]
    shell: Option<clap_complete::Shell>,
    /// Write a manual page for each command into this folder
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

impl Completions {
    pub fn run(self) -> Result<u8> {
        if let Some(folder) = &self.man {
            std::fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(Args::command(), folder))
                .with_context(|| format!("cannot write the manual into {}", folder.display()))?;
        }
        if let Some(shell) = self.shell {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "dsh", &mut script);
            stdout().write_all(&script)?;
        }
        Ok(0)
    }
}
