//! What every command starts from: the home, the current folder, and a way to boot a profile.

use std::{path::PathBuf, sync::OnceLock};

use anyhow::{Context, Result};
use dsh_actors::{Kernel, Launch, Plugin, Row, block_on};
use dsh_events::Machine;
use dsh_snapshots::Archive;
use dsh_store::{Store, Tree};

use crate::{args::Launcher, profile::Composition, warn};

pub struct Shell {
    pub launch: Launch,
    pub launcher: Launcher,
    pub catalogue: fn() -> Vec<Plugin>,
    /// Where the session that was looked up works.
    pub session_machine: OnceLock<Machine>,
}

impl Shell {
    pub fn new(launcher: Launcher, catalogue: fn() -> Vec<Plugin>) -> Result<Self> {
        let cwd = std::env::current_dir().context("the current folder cannot be used")?;
        let user_home = std::env::home_dir().filter(|home| home.is_absolute());
        let given = std::env::var_os("DSH_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = given
            .or_else(|| Some(user_home.as_ref()?.join(".dsh")))
            .context("there is no home folder; set DSH_HOME")?;
        Ok(Self {
            launch: Launch { home: cwd.join(home), user_home, cwd },
            launcher,
            catalogue,
            session_machine: OnceLock::new(),
        })
    }

    pub fn store(&self) -> Store {
        Store::new(&self.launch.home)
    }

    /// The tree that a `SESSION` argument means. Whatever is composed next keeps to its machine.
    pub fn session(&self, given: Option<&str>) -> Result<Tree> {
        let tree = dsh_journal::resolve(&self.store(), given, self.place())?;
        self.session_machine.get_or_init(|| Machine { remote: dsh_journal::machine_of(&tree) });
        Ok(tree)
    }

    /// The rows of `--profile`, else of `default_profile`, with every patch applied.
    pub fn compose(&self, default_profile: &str) -> Result<Composition> {
        let profile = self.launcher.profile.as_deref().unwrap_or(default_profile);
        let (home, patches) = (&self.launch.home, &self.launcher.patch);
        Composition::load(profile, home, patches, self.machine(), (self.catalogue)())
    }

    /// The home's snapshots, with the limits that a run would have.
    pub fn archive(&self) -> Result<Archive> {
        let rows = self.compose("headless")?.into_rows();
        let row = rows.into_iter().find(|row| row.plugin.name == dsh_snapshots::PLUGIN);
        let config: Option<_> =
            serde_json::from_value(row.map(|row| row.config).unwrap_or_default())?;
        Ok(Archive::new(&self.launch.home, config.unwrap_or_default()))
    }

    /// Runs the rows until one of them ends the process. Returns its exit code.
    pub fn boot(&self, rows: Vec<Row>) -> Result<u8> {
        block_on(Kernel::run(rows, self.launch.clone(), |problem| warn(&problem)))?
    }
}
