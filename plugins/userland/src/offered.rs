//! A plugin between fetching and installing: what the user is shown, and the seam by which a front end installs.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use dsh_actors::{
    Context, Launch, Reply, Scope,
    seams::{CodeRuntime, Installer, InstallerProvider, PluginCard, Program, Script},
    tool::ToolError,
};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::{
    Installed, Manifest, Origin, Pin,
    fetch::{Content, Fetched},
    pack::PackPin,
};

pub struct Offered {
    pub name: String,
    pub pin: Pin,
    pub(crate) content: Content,
}

impl Fetched {
    /// Of a script only the module's top level runs, in the engine's confinement, and with no permission.
    pub async fn examine<F>(self, host: impl FnOnce(Program) -> F) -> Result<Offered>
    where
        F: Future<Output = Result<Box<dyn Script>, ToolError>>,
    {
        let Self { origin, content } = self;
        let (name, pin) = match &content {
            Content::Script(source, packages) => {
                let manifest = Manifest::of(&mut *host(source.program()).await?, source).await?;
                let pin = Pin { packages: packages.clone(), ..Pin::of(source, &manifest, origin) };
                (manifest.name, pin)
            }
            Content::Pack(packed) => {
                let pin = Pin {
                    origin,
                    hash: packed.hash(),
                    guards: packed.guards(),
                    description: packed.description.clone(),
                    pack: Some(PackPin { may: packed.may.clone(), parts: packed.pack.clone() }),
                    ..Pin::default()
                };
                (packed.name.clone(), pin)
            }
        };
        Ok(Offered { name, pin, content })
    }
}

impl Offered {
    /// Fails if a plugin from somewhere else has its name.
    pub fn check_name_is_free(&self, installed: &Installed) -> Result<()> {
        let Self { name, pin, .. } = self;
        if let Some(other) =
            installed.pins()?.get(name).filter(|it| it.origin.place() != pin.origin.place())
        {
            let from = other.origin.describe();
            bail!(
                "another {name} is installed, from {from}; first run \"dsh plugin remove {name}\""
            );
        }
        Ok(())
    }

    /// Warnings about the parts that will not be installed.
    pub fn left_out(&self) -> &[String] {
        match &self.content {
            Content::Script(..) => &[],
            Content::Pack(packed) => &packed.left_out,
        }
    }

    /// Lists the files of a Claude Code plugin that differ from those installed.
    pub fn changed_files(&self, installed: &Installed) -> Option<String> {
        match &self.content {
            Content::Script(..) => None,
            Content::Pack(packed) => Some(packed.changes(&installed.pack_folder(&self.name))),
        }
    }

    /// Its own code, as one text to compare with another version's.
    pub fn code(&self) -> Option<String> {
        match &self.content {
            Content::Script(source, _) => Some(source.own_code()),
            Content::Pack(_) => None,
        }
    }
}

impl Pin {
    pub fn card(&self, name: &str) -> PluginCard {
        let (name, description, hash) = (name.into(), self.description.clone(), self.hash.clone());
        PluginCard { name, description, from: self.origin.describe(), hash, may: self.may() }
    }
}

pub fn provide_installer(cx: &Context) -> Result<()> {
    let desk =
        Counter { scope: cx.scope.clone(), launch: cx.launch.clone(), shown: Arc::default() };
    cx.provide::<Installer>(Box::new(desk)).map(drop)
}

#[derive(Clone)]
struct Counter {
    scope: Scope,
    launch: Arc<Launch>,
    /// The latest review.
    shown: Arc<Mutex<Vec<Arc<Offered>>>>,
}

impl Counter {
    fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(Installed) -> Result<T> + Send + 'static,
    ) -> Reply<Result<T>> {
        let installed = Installed::in_home(&self.launch.home);
        Reply::later(async move { spawn_blocking(move || work(installed)).await? })
    }

    async fn examine(self, source: String) -> Result<Vec<PluginCard>> {
        let (launch, runtime) = (self.launch.clone(), self.scope.wanted::<CodeRuntime>().await?);
        let fetched =
            spawn_blocking(move || Origin::given(source.trim(), &launch).fetch(&launch)).await??;
        let (mut offered, mut failures) = (Vec::new(), Vec::new());
        for fetched in fetched {
            match async { fetched?.examine(|program| runtime.host(program)).await }.await {
                Ok(one) => offered.push(Arc::new(one)),
                Err(error) => failures.push(error),
            }
        }
        if let Some(error) = failures.into_iter().next().filter(|_| offered.is_empty()) {
            return Err(error);
        }
        let cards = offered.iter().map(|it| it.pin.card(&it.name)).collect();
        *self.shown.lock() = offered;
        Ok(cards)
    }
}

impl InstallerProvider for Counter {
    fn installed(&mut self) -> Reply<Result<Vec<PluginCard>>> {
        self.on_disk(|installed| {
            Ok(installed.pins()?.iter().map(|(name, pin)| pin.card(name)).collect())
        })
    }

    fn review(&mut self, source: String) -> Reply<Result<Vec<PluginCard>>> {
        Reply::later(self.clone().examine(source))
    }

    fn install(&mut self, hash: String) -> Reply<Result<()>> {
        let offered = self.shown.lock().iter().find(|it| it.pin.hash == hash).cloned();
        self.on_disk(move |installed| {
            let offered = offered
                .context("that plugin is no longer the one under review; look it up again")?;
            offered.check_name_is_free(&installed)?;
            installed.install(&offered)
        })
    }

    fn remove(&mut self, name: String) -> Reply<Result<()>> {
        self.on_disk(move |installed| installed.remove(&name))
    }
}
