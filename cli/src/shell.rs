//! What every command starts from: the home, the current folder, and a way to boot a profile.

use std::{
    io::Write,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result};
use dsh_actors::{Kernel, Launch, Plugin, Row, block_on};
use dsh_events::Machine;
use dsh_snapshots::Archive;
use dsh_store::{Store, Tree};
use parking_lot::Mutex;

use crate::{
    args::Launcher,
    configuration,
    profile::{Composition, Recipe, Watched, dump},
    warn,
};

pub struct Shell {
    pub launch: Launch,
    pub launcher: Launcher,
    own_plugins: fn() -> Vec<Plugin>,
    /// The latest composition, which a boot keeps in step with its files.
    composed: Mutex<Option<(Composition, Watched)>>,
    /// Where the session that was looked up works.
    pub session_machine: OnceLock<Machine>,
}

impl Shell {
    pub fn new(launcher: Launcher, own_plugins: fn() -> Vec<Plugin>) -> Result<Self> {
        let cwd = std::env::current_dir().context("the current folder cannot be used")?;
        let user_home = std::env::home_dir().filter(|home| home.is_absolute());
        let given = std::env::var_os("DSH_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = given
            .or_else(|| Some(user_home.as_ref()?.join(".dsh")))
            .context("there is no home folder; set DSH_HOME")?;
        Ok(Self {
            launch: Launch { home: cwd.join(home), user_home, cwd },
            launcher,
            own_plugins,
            composed: Mutex::default(),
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
        self.compose_from(self.recipe(default_profile)?)
    }

    fn recipe(&self, default_profile: &str) -> Result<Recipe> {
        let profile = self.launcher.profile.as_deref().unwrap_or(default_profile);
        let mut recipe =
            Recipe::new(profile, &self.launch, &self.launcher.patch, (self.own_plugins)())?;
        recipe.machine = self.machine().cloned();
        Ok(recipe)
    }

    fn compose_from(&self, recipe: Recipe) -> Result<Composition> {
        let mut watched = Watched::default();
        let composition = Arc::new(recipe).compose(None, &mut watched)?;
        if self.composed.lock().replace((composition.clone(), watched)).is_none() {
            composition.warnings.iter().for_each(|warning| warn(warning));
        }
        Ok(composition)
    }

    /// Returns whether one of the `--dump` flags was given.
    pub fn dump_if_asked(&self) -> Result<bool> {
        let Launcher { dump_config, dump_default_config, dump_config_schema, .. } = self.launcher;
        if !(dump_config || dump_default_config || dump_config_schema) {
            return Ok(false);
        }
        let recipe = self.recipe(self.launcher.own_profile.unwrap_or("headless"))?;
        let draft = if dump_config {
            recipe.draft(None, &mut Watched::default())
        } else {
            recipe.defaults(&mut Watched::default())
        };
        let rows = draft?.rows;
        let text = match dump_config_schema {
            true => format!("{:#}\n", dump::schema(&rows, &recipe.catalogue)?),
            false => dump::rows(&rows, &dsh_access::secrets(&self.launch))?,
        };
        std::io::stdout().write_all(text.as_bytes())?;
        if dump_config {
            // The rows come first, as they help to mend whatever is wrong with them.
            self.compose_from(recipe)?;
        }
        Ok(true)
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
    pub fn boot(&self, mut rows: Vec<Row>) -> Result<u8> {
        if let Some((composition, watched)) = self.composed.lock().clone() {
            rows = configuration::attach(rows, composition, watched);
        }
        block_on(Kernel::run(rows, self.launch.clone(), |problem| warn(&problem)))?
    }
}
