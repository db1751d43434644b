//! `dsh gc`.

use std::io::{Write, stdout};

use anyhow::Result;
use dsh_projections::bytes;

use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Gc {
    /// Also empty the package caches and saved output of every workspace where nothing is running
    #[arg(long)]
    caches: bool,
}

impl Gc {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let report =
            |what: &str, freed: u64| writeln!(stdout(), "{:>9}  {what}", bytes(freed as usize));
        Ok(u8::from(!shell.home()?.collect_garbage(self.caches, report)?))
    }
}
