//! What a plugin is, and what it is handed when it starts.

use std::{
    any::Any, cell::RefCell, collections::HashMap, ops::Deref, path::PathBuf, rc::Rc, sync::Arc,
};

use anyhow::{Context as _, Result, anyhow, ensure};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Kernel, Scope, Seam, actor::Mailbox};

/// Facts about this process that every plugin may need.
#[derive(Clone, Debug)]
pub struct Launch {
    /// `$DSH_HOME`, else `~/.dsh`. It is absolute, and may not exist yet.
    pub home: PathBuf,
    /// The user's home folder, if there is one.
    pub user_home: Option<PathBuf>,
    /// Where `dsh` was started, with links resolved.
    pub cwd: PathBuf,
}

/// The configuration of a plugin that has none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoConfig {}

type Start = dyn Fn(&Value, &Context) -> Result<()> + Send + Sync;

/// A kind of row: a name, the seams that it provides and injects, and how to start it.
#[derive(Clone)]
pub struct Plugin {
    pub name: &'static str,
    pub provides: Vec<&'static str>,
    pub injects: Vec<&'static str>,
    /// The process has no point without it: a front end.
    pub essential: bool,
    /// Says what is wrong with a row's `config`, if anything.
    pub check_config: fn(&Value) -> Result<()>,
    pub config_schema: fn() -> Schema,
    pub(crate) start: Arc<Start>,
}

impl Plugin {
    /// `start` runs again at each restart. It registers and spawns, and does not wait.
    pub fn new<C: DeserializeOwned + JsonSchema>(
        name: &'static str,
        start: impl Fn(C, &Context) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            provides: Vec::new(),
            injects: Vec::new(),
            essential: false,
            check_config: |config| parse::<C>(config).map(drop),
            config_schema: || schemars::schema_for!(C),
            start: Arc::new(move |config, context| start(parse(config)?, context)),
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

    pub fn essential(self) -> Self {
        Self { essential: true, ..self }
    }
}

fn parse<C: DeserializeOwned>(config: &Value) -> Result<C> {
    let nothing = Value::Object(Default::default());
    serde_path_to_error::deserialize(if config.is_null() { &nothing } else { config })
        .map_err(|error| anyhow!("{error}"))
}

/// A row's mailboxes by seam, which are kept across its restarts.
pub(crate) type Mailboxes = RefCell<HashMap<&'static str, Rc<dyn Any>>>;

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
            self.plugin.injects.contains(&S::NAME),
            "it uses the seam {} without declaring so",
            S::NAME
        );
        self.lookup()
            .with_context(|| format!("the seam {} is declared, but was not provided", S::NAME))
    }

    /// Runs `provider` as the seam's actor, at the address that this row has always had.
    pub fn provide<S: Seam>(&self, provider: Box<S::Provider>) -> Result<S> {
        ensure!(
            self.plugin.provides.contains(&S::NAME),
            "it provides the seam {} without declaring so",
            S::NAME
        );
        let mut mailboxes = self.mailboxes.borrow_mut();
        let mailbox = mailboxes
            .entry(S::NAME)
            .or_insert_with(|| Rc::new(Mailbox::<S::Provider>::new(self.name().clone())));
        let mailbox: &Mailbox<S::Provider> =
            mailbox.downcast_ref().with_context(|| format!("two seams are named {}", S::NAME))?;
        mailbox.begin_life(provider, &self.scope);
        let seam = S::new(mailbox.address());
        self.register(seam.clone());
        Ok(seam)
    }
}

impl Deref for Context<'_> {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.scope
    }
}
