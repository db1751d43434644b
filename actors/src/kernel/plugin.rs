//! What a plugin is, and what it is handed when it starts.

use std::{
    any::Any,
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    num::NonZeroU64,
    ops::Deref,
    path::{Path, PathBuf},
    rc::Rc,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow, ensure};
use parking_lot::Mutex;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Kernel, Loader, Scope, Seam, kernel::actor::Mailbox};

/// Facts about this process that every plugin may need.
#[derive(Clone, Debug, serde::Serialize, Deserialize)]
pub struct Launch {
    /// `$DSH_HOME`, else `~/.dsh`. It is absolute, and may not exist yet.
    pub home: PathBuf,
    /// The user's home folder, if there is one.
    pub user_home: Option<PathBuf>,
    /// Where `dsh` was started, with links resolved.
    pub cwd: PathBuf,
    /// The command-line flags that give another process the same configuration.
    pub flags: Vec<String>,
}

impl Launch {
    /// The address of the bucket that holds the runs too.
    pub fn store(&self) -> Option<&str> {
        self.flags.iter().find_map(|flag| flag.strip_prefix("--store="))
    }
}

/// A path as people write one, with `user_home` in the place of a leading `~`.
pub fn expand_home(path: impl AsRef<Path>, user_home: Option<&Path>) -> PathBuf {
    match (path.as_ref().strip_prefix("~"), user_home) {
        (Ok(below), Some(home)) => home.join(below),
        _ => path.as_ref().into(),
    }
}

/// The configuration of a plugin that has none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoConfig {}

/// A time limit in a configuration, in milliseconds. With 0 nothing could be done, so it is refused.
#[derive(Clone, Copy, serde::Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Timeout(NonZeroU64);

impl Timeout {
    pub const fn millis(millis: u64) -> Self {
        Self(NonZeroU64::MIN.saturating_add(millis.saturating_sub(1)))
    }

    pub fn ms(self) -> u64 {
        self.0.get()
    }
}

impl From<Timeout> for Duration {
    fn from(limit: Timeout) -> Self {
        Self::from_millis(limit.ms())
    }
}

type Start = dyn Fn(&Value, &Context) -> Result<()> + Send + Sync;
type Check = dyn Fn(&Value) -> Result<()> + Send + Sync;

/// A kind of row: a name, the seams that it provides and injects, and how to start it.
#[derive(Clone)]
pub struct Plugin {
    pub name: &'static str,
    pub provides: Vec<&'static str>,
    pub injects: Vec<&'static str>,
    pub uses: Vec<&'static str>,
    /// While its row has failed or is waiting, no tool runs.
    pub guard: bool,
    /// This does what `guard` does, for a plugin that finds out only as it starts that it is one.
    pub says_guard: Arc<AtomicBool>,
    /// A reload restarts the row if this differs: the hash of a plugin's source, say.
    pub revision: String,
    pub wiring: Wiring,
    pub loader: Option<Arc<dyn Loader>>,
    /// Whether the process ends when this plugin cannot run, as it does without its front end.
    pub essential: bool,
    /// Says what is wrong with a row's `config`, if anything.
    pub check_config: Arc<Check>,
    pub config_schema: Arc<dyn Fn() -> Schema + Send + Sync>,
    offers: Vec<Arc<dyn Any + Send + Sync>>,
    pub(crate) start: Arc<Start>,
}

/// How one row is connected, where that differs from the rest.
#[derive(Clone, Default, PartialEq)]
pub struct Wiring {
    /// For each isolated seam, a label. Only rows with the same label meet at that seam.
    pub realms: BTreeMap<String, String>,
    /// The row is a second instance of a provider, and adds nothing but its seams.
    pub is_copy: bool,
}

impl Wiring {
    pub fn realm(&self, seam: &str) -> &str {
        self.realms.get(seam).map_or("", String::as_str)
    }
}

/// The name of a plugin or a seam that is known only at run time. Each distinct one is kept for good.
pub fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    let known = names.get(name).copied();
    let name = known.unwrap_or_else(|| String::leak(name.into()));
    names.insert(name);
    name
}

impl Plugin {
    /// `start` runs again at each restart. It registers and spawns, and does not wait.
    pub fn new<C: DeserializeOwned + JsonSchema>(
        name: &'static str,
        start: impl Fn(C, &Context) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::erased(
            name,
            |config| parse::<C>(config).map(drop),
            || schemars::schema_for!(C),
            Arc::new(move |config, context| start(parse(config)?, context)),
        )
    }

    fn erased(
        name: &'static str,
        check_config: fn(&Value) -> Result<()>,
        config_schema: fn() -> Schema,
        start: Arc<Start>,
    ) -> Self {
        Self {
            name,
            provides: Vec::new(),
            injects: Vec::new(),
            uses: Vec::new(),
            guard: false,
            says_guard: Arc::default(),
            revision: String::new(),
            wiring: Wiring::default(),
            loader: None,
            offers: Vec::new(),
            essential: false,
            check_config: Arc::new(check_config),
            config_schema: Arc::new(config_schema),
            start,
        }
    }

    pub fn provides<S: Seam>(mut self) -> Self {
        self.provides.push(S::NAME);
        self
    }

    /// The plugin starts after the seam's provider, stops before it, and restarts with it.
    pub fn injects<S: Seam>(mut self) -> Self {
        self.injects.push(S::NAME);
        self
    }

    /// As [`Self::injects`], but the plugin goes on while the provider restarts or is swapped: its
    /// handle stays good, and only the calls under way fail with [`crate::Stopped`].
    pub fn uses<S: Seam>(mut self) -> Self {
        self.uses.push(S::NAME);
        self
    }

    pub fn essential(self) -> Self {
        Self { essential: true, ..self }
    }

    pub fn guards(self) -> Self {
        Self { guard: true, ..self }
    }

    pub fn loads(self, loader: impl Loader + 'static) -> Self {
        Self { loader: Some(Arc::new(loader)), ..self }
    }

    /// Attaches a value that others can get with [`Self::offer`], without starting the plugin.
    pub fn offers(mut self, offer: impl Any + Send + Sync) -> Self {
        self.offers.push(Arc::new(offer));
        self
    }

    pub fn offer<T: Any>(&self) -> Option<&T> {
        self.offers.iter().find_map(|offer| offer.downcast_ref())
    }

    /// The seams that must be there before it starts.
    pub fn needs(&self) -> impl Iterator<Item = &'static str> {
        self.injects.iter().chain(&self.uses).copied()
    }

    pub(crate) fn is_guard(&self) -> bool {
        self.guard || self.says_guard.load(Ordering::Relaxed)
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (self.name, &self.revision, self.guard) == (other.name, &other.revision, other.guard)
            && (&self.provides, &self.injects) == (&other.provides, &other.injects)
            && (&self.uses, &self.wiring) == (&other.uses, &other.wiring)
    }
}

fn parse<C: DeserializeOwned>(config: &Value) -> Result<C> {
    serde_path_to_error::deserialize(or_empty(config)).map_err(|error| anyhow!("{error}"))
}

/// A row without a config is read as one whose config has no fields.
fn or_empty(config: &Value) -> &Value {
    static EMPTY: LazyLock<Value> = LazyLock::new(|| Value::Object(Default::default()));
    if config.is_null() { LazyLock::force(&EMPTY) } else { config }
}

/// The mailboxes by seam and realm, which are kept while a provider restarts or is swapped.
pub(crate) type Mailboxes = RefCell<HashMap<(&'static str, String), Rc<dyn Any>>>;

/// A starting plugin's view of the system. It dereferences to the plugin's [`Scope`].
pub struct Context<'a> {
    pub scope: Scope,
    pub launch: &'a Arc<Launch>,
    pub kernel: &'a Kernel,
    pub(crate) plugin: &'a Plugin,
    pub(crate) mailboxes: &'a Mailboxes,
}

impl Context<'_> {
    pub fn inject<S: Seam>(&self) -> Result<S> {
        ensure!(
            self.plugin.needs().any(|seam| seam == S::NAME),
            "it uses the seam {} without declaring so",
            S::NAME
        );
        self.lookup()
            .with_context(|| format!("the seam {} is declared, but was not provided", S::NAME))
    }

    /// Runs `provider` as the seam's actor, at the address that the seam has always had.
    pub fn provide<S: Seam>(&self, provider: Box<S::Provider>) -> Result<S> {
        ensure!(
            self.plugin.provides.contains(&S::NAME),
            "it provides the seam {} without declaring so",
            S::NAME
        );
        let mut mailboxes = self.mailboxes.borrow_mut();
        let mailbox = mailboxes
            .entry((S::NAME, self.plugin.wiring.realm(S::NAME).into()))
            .or_insert_with(|| Rc::new(Mailbox::<S::Provider>::new(self.name().clone())));
        let mailbox: &Mailbox<S::Provider> =
            mailbox.downcast_ref().with_context(|| format!("two seams are named {}", S::NAME))?;
        mailbox.begin_life(provider, &self.scope);
        let seam = S::new(mailbox.address());
        self.enter(seam.clone());
        Ok(seam)
    }
}

impl Deref for Context<'_> {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.scope
    }
}
