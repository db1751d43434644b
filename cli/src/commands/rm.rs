//! `dsh rm`.

use std::io::{Write, stdout};

use anyhow::{Result, ensure};
use dsh_events::ROOT;
use dsh_projections::bytes;

use crate::{shell::Shell, warn};

#[derive(clap::Args)]
pub struct Rm {
    /// The sessions to delete, each with its subagents
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<String>,
}

impl Rm {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        // A slip in any name is found before anything is deleted.
        let trees = self.sessions.iter().map(|given| shell.session(Some(given)));
        let mut trees = trees.collect::<Result<Vec<_>>>()?;
        for id in trees.iter().map(|tree| tree.id()) {
            let (root, member) = id.split();
            ensure!(
                member == ROOT,
                "{id} is a subagent, which goes only with its whole session: dsh rm {root}"
            );
        }
        trees.sort_by(|a, b| a.id().cmp(b.id()));
        trees.dedup_by(|a, b| a.id() == b.id());

        let (mut freed, mut code) = (0, 0);
        for tree in trees {
            let id = tree.id().clone();
            match tree.remove() {
                Ok(size) => {
                    freed += size;
                    writeln!(stdout(), "{id}")?;
                }
                Err(error) => {
                    warn(&format!("not removed: {error}"));
                    code = 1;
                }
            }
        }
        if freed > 0 {
            let freed = bytes(freed as usize);
            warn(&format!("freed {freed}; \"dsh gc\" also frees snapshots that no session needs"));
        }
        Ok(code)
    }
}
