//! Builds the list of rows from layers: the profile's bundles, the installed plugins, the patches of
//! the profile, the home and a trusted project, each `--patch`, and last the settings.

pub mod draft;
pub mod dump;
mod expressions;
pub mod files;
mod kept;
mod layers;
mod original;
mod patch;
pub mod presets;
mod resolve;
pub mod secrets;
pub mod settings;
pub mod trust;
pub mod yaml;

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use dsh_actors::{Launch, Plugin, Row, seams::OpenStore};
use dsh_events::Machine;
use dsh_projections::nearest;
use dsh_store::Store;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::layers::shipped_profiles;
use self::{
    draft::{Draft, Written},
    expressions::Outcomes,
    kept::Kept,
    layers::{Layer, USER_PATCH},
    patch::{Fields, Patch},
    resolve::Resolver,
};

/// All that a composition is made from, besides the files that are read anew each time.
#[derive(Clone)]
pub struct Recipe {
    pub launch: Launch,
    pub catalogue: Vec<Plugin>,
    /// Where the command line, or the session that it names, says to work.
    machine: Option<Machine>,
    profile: String,
    bundles: Vec<Layer>,
    /// The plugins of a crate that builds its own `dsh`.
    own: Vec<Plugin>,
    patches: Vec<Layer>,
    pub kept: Arc<Kept>,
}

#[derive(Clone)]
pub struct Composition {
    pub recipe: Arc<Recipe>,
    pub written: Arc<[Written]>,
    /// The rows that are enabled, ready to run.
    pub rows: Arc<[Row]>,
    pub warnings: Vec<String>,
    /// Why plugins could not be loaded.
    pub broken: Vec<String>,
}

/// Files that a composition depends on, each as it was before it was read.
#[derive(Clone, Default, PartialEq)]
pub struct Watched(Vec<(PathBuf, Option<Stamp>)>);

/// Inode, size and time of change.
type Stamp = (u64, u64, i64, i64);

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}

impl Watched {
    fn add(&mut self, path: PathBuf) {
        let found = stamp(&path);
        self.0.push((path, found));
    }

    fn read(&mut self, path: &Path) -> Result<Layer> {
        let found = stamp(path);
        self.0.push((path.into(), found));
        let text = found.map(|_| files::read_if_there(path)).transpose()?;
        Ok(Layer::new(path, text.unwrap_or_default()))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(path, _)| path.as_path())
    }

    pub fn now(&self) -> Self {
        Self(self.paths().map(|path| (path.into(), stamp(path))).collect())
    }
}

impl Recipe {
    pub fn new(
        profile: &str,
        launch: &Launch,
        patches: &[PathBuf],
        own: Vec<Plugin>,
    ) -> Result<Self> {
        let mut catalogue = crate::built_in_plugins();
        catalogue.retain(|built_in| own.iter().all(|plugin| plugin.name != built_in.name));
        catalogue.extend(own.iter().cloned());
        Ok(Self {
            launch: launch.clone(),
            catalogue,
            machine: None,
            profile: profile.into(),
            bundles: layers::bundles(profile, &launch.home)?,
            own,
            patches: patches.iter().map(|path| Layer::named(path)).collect::<Result<_>>()?,
            kept: Arc::default(),
        })
    }

    pub fn for_profile(&self, profile: &str) -> Result<Self> {
        let bundles = layers::bundles(profile, &self.launch.home)?;
        Ok(Self { profile: profile.into(), bundles, ..self.clone() })
    }

    pub fn on(self, machine: Option<Machine>) -> Self {
        Self { machine, ..self }
    }

    fn apply(&self, layers: &[Layer], draft: &mut Draft, watched: &mut Watched) -> Result<()> {
        layers.iter().try_for_each(|layer| {
            let Some(file) = &layer.file else { return draft.apply_file(layer) };
            let text = self.kept.text(file, files::read, watched)?.into();
            draft.apply_file(&Layer { text, ..layer.clone() })
        })
    }

    /// The rows before any of the user's changes.
    pub fn defaults(&self, watched: &mut Watched) -> Result<Draft<'_>> {
        let mut draft =
            Draft { rows: Vec::new(), warnings: Vec::new(), catalogue: &self.catalogue };
        self.apply(&self.bundles, &mut draft, watched)?;
        for plugin in &self.own {
            // One that could take a shipped row's place waits for a patch to say so.
            let is_rival = |other: &Plugin| {
                draft.rows.iter().any(|row| row.name == other.name)
                    && (other.name == plugin.name
                        || other.provides.iter().any(|it| plugin.provides.contains(it)))
            };
            if !self.catalogue.iter().any(is_rival) {
                add(&mut draft, plugin.name, plugin.name, Path::new("this build"))?;
            }
        }
        Ok(draft)
    }

    /// `settings` stands for the text of the settings file, if it is given.
    pub fn draft(&self, settings: Option<String>, watched: &mut Watched) -> Result<Draft<'_>> {
        let (mut draft, Launch { home, cwd, .. }) = (self.defaults(watched)?, &self.launch);
        original::apply_variables(&mut draft)?;
        watched.add(home.join(trust::FILE));
        let is_here = self.machine.as_ref().is_none_or(|machine| machine.remote.is_none());
        let copy = trust::approved_copy(home, cwd)?.filter(|_| is_here);
        let project = copy.as_deref();
        for loader in self.catalogue.iter().filter_map(|plugin| plugin.loader.as_ref()) {
            let mut watch = Vec::new();
            let found = loader.rows(&self.launch, project, &mut watch);
            watch.into_iter().for_each(|path| watched.add(path));
            found?.iter().try_for_each(|row| add(&mut draft, &row.id, &row.name, &row.origin))?;
        }
        let own =
            [home.join("profiles").join(&self.profile).join(USER_PATCH), home.join(USER_PATCH)];
        for path in own {
            draft.apply_file(&watched.read(&path)?)?;
        }
        if let Some(copy) = project {
            let text = files::read_if_there(&copy.join(trust::PROJECT_PATCH))?;
            draft.apply_file(&Layer::new(&cwd.join(trust::PROJECT_PATCH), text))?;
        }
        self.apply(&self.patches, &mut draft, watched)?;
        let mut stored = watched.read(&home.join(settings::FILE))?;
        let own = watched.read(&home.join(settings::OWN_FILE))?;
        if own.text != stored.text && home.join(settings::OWN_FILE).exists() {
            // The link has been renamed, or replaced by a file.
            let theirs = std::mem::replace(&mut stored, own);
            settings::apply(&mut draft, &Layer { shared: true, ..theirs })?;
        }
        let text = settings.map_or(stored.text, Into::into);
        settings::apply(&mut draft, &Layer { text, shared: true, ..stored })?;
        self.machine.iter().for_each(|machine| work_on(&mut draft.rows, machine));
        Ok(draft)
    }

    /// The store that the row `journal` keeps sessions in. It starts no row.
    pub fn store(&self) -> Result<Store> {
        let draft = self.draft(None, &mut Watched::default())?;
        let enabled = draft.rows.iter().filter(|row| row.disabled != true);
        let mut plugins =
            enabled.filter_map(|row| self.catalogue.iter().find(|it| it.name == row.name));
        let open = plugins.find_map(Plugin::offer::<OpenStore>).context("no row keeps sessions")?;
        Ok(open.0(&self.launch))
    }

    /// Even if it fails, `watched` gets the files whose change could mend that.
    pub fn compose(
        self: &Arc<Self>,
        settings: Option<String>,
        watched: &mut Watched,
    ) -> Result<Composition> {
        let draft = self.draft(settings, watched)?;
        let mut resolver = Resolver {
            draft: &draft,
            launch: &self.launch,
            outcomes: Outcomes::of(&draft.rows, &self.launch, &self.profile)?,
            watch: Vec::new(),
            warnings: draft.warnings.clone(),
            broken: Vec::new(),
        };
        let rows = resolver.rows();
        let Resolver { watch, warnings, broken, .. } = resolver;
        watch.into_iter().for_each(|path| watched.add(path));
        let (recipe, rows) = (self.clone(), rows?.into());
        Ok(Composition { recipe, written: draft.rows.into(), rows, warnings, broken })
    }
}

/// Swaps the rows `fs` and `subprocess` for the row `remote`, or back.
fn work_on(rows: &mut [Written], Machine { remote }: &Machine) {
    let is_on = |row: &Written| row.disabled.is_null() || row.disabled == false;
    let was_remote = rows.iter().any(|row| row.id == dsh_remote::PLUGIN && is_on(row));
    for row in rows.iter_mut().filter(|_| was_remote || remote.is_some()) {
        match row.id.as_str() {
            "fs" | "subprocess" => row.disabled = remote.is_some().into(),
            dsh_remote::PLUGIN => {
                row.disabled = remote.is_none().into();
                yaml::merge(
                    &mut row.config,
                    json!({"command": remote.as_deref().unwrap_or_default()}),
                );
            }
            _ => continue,
        }
        row.origins.push("--remote".into());
    }
}

/// Adds a row that no patch names. One whose id is taken is skipped with a warning.
fn add(draft: &mut Draft, id: &str, name: &str, origin: &Path) -> Result<()> {
    let row = Fields { name: Some(name.into()), ..Fields::of(id) };
    let layer = Layer { shared: true, ..Layer::new(origin, String::new()) };
    draft.apply(Patch::Insert { group: None, row }, &layer, &layer.name)
}

impl Composition {
    /// The enabled rows, with what the command line sets laid over the front end's config.
    pub fn rows_for(self, front_end: &str, config: &impl Serialize) -> Result<Vec<Row>> {
        let mut rows = self.into_rows();
        let row = rows.iter_mut().find(|row| row.plugin.name == front_end).with_context(|| {
            format!("this command needs a row of the plugin {front_end}, and the profile has none enabled")
        })?;
        match (&mut row.config, serde_json::to_value(config)?) {
            (Value::Object(own), Value::Object(given)) => {
                own.extend(given.into_iter().filter(|(_, value)| !value.is_null()));
            }
            (own, given) => *own = given,
        }
        Ok(rows)
    }

    pub fn into_rows(self) -> Vec<Row> {
        self.rows.to_vec()
    }
}

pub fn did_you_mean<'a>(given: &str, known: impl Iterator<Item = &'a str>) -> String {
    nearest(given, known).map_or("; \"dsh --dump-config\" lists the rows".into(), |name| {
        format!("; did you mean {name}?")
    })
}
