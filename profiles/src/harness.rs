//! What every use of dsh starts from: the home, the current folder, and a way to boot a profile.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result};
use dsh_actors::{Kernel, Launch, Plugin, Row, block_on, stdio};
use dsh_events::Machine;
use dsh_store::Store;
use parking_lot::Mutex;

use crate::{
    configuration,
    profile::{Composition, Recipe, Watched, shipped_profiles},
};

pub struct Harness {
    pub launch: Launch,
    /// If it is set, this profile is booted in the place of the one that the caller names.
    pub profile: Option<String>,
    /// The patch files that are applied to the profile's rows.
    pub patches: Vec<PathBuf>,
    /// Where to work. Until it is set, the patches decide.
    pub machine: OnceLock<Machine>,
    own_plugins: Vec<Plugin>,
    recipe: Mutex<Option<Recipe>>,
    /// The latest composition, which a boot keeps in step with its files.
    composed: Mutex<Option<(Composition, Watched)>>,
    store: OnceLock<Store>,
}

impl Harness {
    /// For this folder and `$DSH_HOME`, with these plugins beside the built-in ones. Each gets a row, unless
    /// a shipped row provides one of its seams. One with a built-in plugin's name takes its place.
    pub fn new(own_plugins: Vec<Plugin>) -> Result<Self> {
        let cwd = std::env::current_dir().context("the current folder cannot be used")?;
        let user_home = std::env::home_dir().filter(|home| home.is_absolute());
        let given = std::env::var_os("DSH_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = given
            .or_else(|| Some(user_home.as_ref()?.join(".dsh")))
            .context("there is no home folder; set DSH_HOME")?;
        let (profile, patches, machine, recipe, composed, store) = Default::default();
        let launch = Launch { home: cwd.join(home), user_home, cwd, flags: Vec::new() };
        Ok(Self { launch, profile, patches, machine, own_plugins, recipe, composed, store })
    }

    /// The store that the configuration names. Sessions can be read even while that is broken.
    pub fn store(&self) -> Store {
        let open = || {
            let named = self.recipe("base").and_then(|recipe| recipe.store());
            named.unwrap_or_else(|_| dsh_debugger::open_store(&self.launch))
        };
        self.store.get_or_init(open).clone()
    }

    pub fn recipe(&self, default_profile: &str) -> Result<Recipe> {
        let profile = self.profile.as_deref().unwrap_or(default_profile);
        let mut first = self.recipe.lock();
        // A patch may be a pipe, which can be read only once.
        let recipe = match &*first {
            Some(first) => first.for_profile(profile)?,
            None => Recipe::new(profile, &self.launch, &self.patches, self.own_plugins.clone())?,
        };
        first.get_or_insert_with(|| recipe.clone());
        Ok(recipe.on(self.machine.get().cloned()))
    }

    /// The shipped profile that has this row. It is `base` if that has it, or if none has.
    pub fn profile_with(&self, row: &str) -> Result<&'static str> {
        for profile in ["base"].into_iter().chain(shipped_profiles()) {
            let recipe = self.recipe(profile)?;
            if recipe.defaults(&mut Watched::default())?.place_of(row).is_some() {
                return Ok(profile);
            }
        }
        Ok("base")
    }

    /// The rows of [`Self::profile`], else of `default_profile`, with every patch applied.
    pub fn compose(&self, default_profile: &str) -> Result<Composition> {
        self.compose_from(self.recipe(default_profile)?, None)
    }

    /// `settings` stands for the text of the settings file, if it is given.
    pub fn compose_from(&self, recipe: Recipe, settings: Option<String>) -> Result<Composition> {
        let mut watched = Watched::default();
        let composition = Arc::new(recipe).compose(settings, &mut watched)?;
        if self.composed.lock().replace((composition.clone(), watched)).is_none() {
            composition.warnings.iter().for_each(|warning| stdio::warn(warning));
        }
        Ok(composition)
    }

    /// Runs the rows until one of them ends the process. Returns its exit code.
    pub fn boot(&self, mut rows: Vec<Row>) -> Result<u8> {
        if let Some((composition, watched)) = self.composed.lock().clone() {
            rows = configuration::attach(rows, composition, watched);
        }
        let ended = block_on(Kernel::run(rows, self.launch.clone(), |it| stdio::warn_soon(&it)));
        stdio::finish();
        ended?
    }
}
