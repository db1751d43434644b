//! One life of a script plugin: its process, its set-up, and whom it serves.

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    Kernel, Launch, Scope, Session,
    seams::{CodeRuntime, Journal, Script},
};
use dsh_events::SessionId;
use serde_json::{Value, json};

use crate::{
    Manifest, Permissions, Source,
    link::{Link, Log, parse},
    offers::Offer,
    visit::Visit,
};

/// The handler that runs `setup`.
const SETUP: u32 = 0;
const SETUP_LIMIT: Duration = Duration::from_secs(30);
/// How long the handlers of a plugin that is going get to give their answers.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// How each flag for a plugin starts, among those of a [`Launch`].
pub const FLAG: &str = "--flag=";

/// Gives each flag's name, and its value if it has one.
pub fn flags(launch: &Launch) -> impl Iterator<Item = (&str, Option<&str>)> {
    let given = launch.flags.iter().filter_map(|flag| flag.strip_prefix(FLAG));
    given.map(|flag| flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

/// An extension point: the agent of this tree has loaded a plugin of this name.
pub struct Trial {
    pub root: SessionId,
    pub name: String,
}

/// A plugin that has said what it is, and has been given nothing yet.
pub struct Candidate {
    script: Box<dyn Script>,
    pub manifest: Manifest,
}

/// Marks the error of a plugin that was refused after it had offered to judge calls.
#[derive(Debug, thiserror::Error)]
#[error("it hooks tool calls")]
pub struct FaultyGuard;

pub struct Placement {
    /// The only tree that it serves. Without one it serves them all.
    pub root: Option<SessionId>,
    pub config: Value,
    pub launch: Arc<Launch>,
    pub log: Log,
    /// The file of `ctx.store`.
    pub store: PathBuf,
    /// It restarts the plugin's row. A plugin on trial has no row of its own.
    pub kernel: Option<Kernel>,
}

pub struct Instance {
    pub manifest: Manifest,
    pub placement: Placement,
    pub scope: Scope,
    pub link: Arc<Link>,
    pub storing: tokio::sync::Mutex<()>,
    /// The labels of its tools, commands, skills and providers, which must all differ.
    pub named: parking_lot::Mutex<HashSet<String>>,
}

/// Dropping it unloads the plugin.
pub struct Loaded {
    pub instance: Arc<Instance>,
    pub offers: Vec<Offer>,
    parent: Scope,
}

impl Candidate {
    pub async fn start(runtime: &CodeRuntime, source: &Source) -> Result<Self> {
        let mut script = runtime.host(source.program()).await?;
        let manifest = Manifest::of(&mut *script, source).await?;
        Ok(Self { script, manifest })
    }

    /// Runs its `setup`, with what it asks for. What it offers is checked, and not yet registered.
    pub async fn set_up(
        self,
        parent: &Scope,
        granted: &Permissions,
        placement: Placement,
    ) -> Result<Loaded> {
        let more = self.manifest.permissions.beyond(granted);
        ensure!(more.is_empty(), "it asks for more than was approved: to {}", more.join("; "));
        let scope = parent.child();
        let (link, background) = Link::open(&scope, self.script, placement.log.clone());
        let instance = Arc::new(Instance {
            manifest: self.manifest,
            placement,
            scope,
            link,
            storing: Default::default(),
            named: Default::default(),
        });
        let mut loaded =
            Loaded { instance: instance.clone(), offers: Vec::new(), parent: parent.clone() };
        let visit = Visit::new(&instance, None);
        instance.scope.spawn(async move { drop(visit.attend(background, &|_, _| None).await) });

        let Placement { config, launch, .. } = &instance.placement;
        let config = json!([config, flags(launch).collect::<Vec<_>>()]);
        let offered = Visit::new(&instance, None).run_within(SETUP_LIMIT, SETUP, config).await;
        loaded.offers = offered.and_then(parse).context("its setup failed")?;
        match Offer::check_all(&loaded.offers, &instance) {
            Err(error) if loaded.offers.iter().any(Offer::judges_calls) => {
                Err(error.context(FaultyGuard))
            }
            checked => checked.map(|()| loaded),
        }
    }
}

impl Instance {
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// In a tree that is trying out a plugin, that one stands in for any other of its name.
    pub fn serves(&self, session: &SessionId) -> bool {
        let (root, _) = session.split();
        if let Some(own) = &self.placement.root {
            return *own == root;
        }
        let trials = self.scope.registered::<Trial>();
        !trials.iter().any(|trial| trial.root == root && trial.name == self.name())
    }

    pub fn require_conversation(&self, what: &str) -> Result<()> {
        ensure!(
            self.manifest.permissions.conversation,
            "{what} needs \"conversation: true\" in the plugin's permissions"
        );
        Ok(())
    }

    pub fn require_interface(&self, what: &str) -> Result<()> {
        ensure!(
            self.manifest.permissions.interface,
            "{what} needs \"interface: true\" in the plugin's permissions"
        );
        Ok(())
    }

    /// The root sessions that this process holds and the plugin serves.
    pub async fn live_roots(&self) -> Result<Vec<Session>> {
        let Some(journal) = self.scope.lookup::<Journal>() else { return Ok(Vec::new()) };
        let mut held = journal.held().await?;
        held.retain(|session| self.serves(session.id()));
        Ok(held)
    }

    /// Lets the handlers that are running end, so that their callers hear what they came to.
    pub async fn last_words(&self) {
        tokio::time::timeout(LAST_WORDS, self.link.idle()).await.ok();
    }
}

impl Loaded {
    pub fn register(&self) -> Result<()> {
        let instance = &self.instance;
        if let Some(root) = instance.placement.root.clone() {
            instance.scope.register(Trial { root, name: instance.name().into() });
        }
        self.offers.iter().try_for_each(|offer| offer.register(instance))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let scope = self.instance.scope.clone();
        self.parent.spawn(async move { scope.unwind().await });
    }
}
