//! The plugins that one tree's agent has written: their versions in the journal, and those that run.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use dsh_actors::{
    Launch, Scope, Session,
    seams::{CodeRuntime, SlashCommand},
};
use dsh_events::{Event, Json, PluginEvent, Seq};
use dsh_projections::glimpse;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::OnceCell;

use super::Creator;
use crate::{
    Installed, Permissions, Source,
    instance::{Candidate, Loaded, Placement},
    offers::Offer,
};

/// How long a swap waits for a hook of the old version that is around the call which asked for it.
const AROUND_THE_CALL: Duration = Duration::from_millis(250);
// These are a plugin's own events, which an import withholds. No script has a dot in its name.
const LOAD: &str = "dsh.creator/load";
const UNLOAD: &str = "dsh.creator/unload";

const MOST_RESTARTS: u32 = 3;
const CONSOLE_LINES: usize = 40;
const CONSOLE_LINE_CHARS: usize = 1000;
const PAGE: u64 = 4096;

/// A text of a plugin that the user has approved.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub name: String,
    pub source: String,
    pub permissions: Permissions,
}

pub fn source_of(text: &str) -> Result<Source> {
    Source::new("plugin.ts".into(), text)
}

#[derive(Default)]
struct Project {
    versions: Vec<Version>,
    /// The place of the version that should be running.
    current: Option<usize>,
    loaded: Option<Loaded>,
    crashes: u32,
    console: Arc<Mutex<VecDeque<String>>>,
}

impl Project {
    /// Makes this version the current one, and returns its number.
    fn choose(&mut self, version: Version) -> usize {
        let known = self.versions.iter().position(|known| *known == version);
        let place = known.unwrap_or(self.versions.len());
        self.versions.extend(known.is_none().then_some(version));
        (self.current, self.crashes) = (Some(place), 0);
        place + 1
    }
}

pub struct Workshop {
    root: Session,
    scope: Scope,
    launch: Arc<Launch>,
    runtime: CodeRuntime,
    projects: Mutex<BTreeMap<String, Project>>,
    restored: OnceCell<()>,
    /// This is held while one plugin takes another's place.
    swapping: tokio::sync::Mutex<()>,
}

impl Workshop {
    pub fn new(creator: &Creator, root: Session) -> Self {
        let (projects, restored, swapping) = Default::default();
        let Creator { scope, launch, runtime, .. } = creator;
        let (scope, launch, runtime) = (scope.clone(), launch.clone(), runtime.clone());
        Self { root, scope, launch, runtime, projects, restored, swapping }
    }

    /// Loads what the journal says is loaded, the first time that it is called.
    pub async fn restore(self: &Arc<Self>) -> Result<()> {
        self.restored.get_or_try_init(|| self.clone().load_recorded()).await.map(drop)
    }

    async fn load_recorded(self: Arc<Self>) -> Result<()> {
        let mut projects = BTreeMap::<String, Project>::new();
        for page in Seq::pages(Seq::FIRST..self.root.next_seq(), PAGE) {
            for stored in self.root.events(page).await? {
                let Event::Plugin(PluginEvent { kind, data }) = stored.event else { continue };
                if kind == LOAD {
                    let version: Version = data.parse()?;
                    projects.entry(version.name.clone()).or_default().choose(version);
                } else if kind == UNLOAD {
                    projects.entry(data.parse()?).or_default().current = None;
                }
            }
        }
        let names: Vec<_> = projects.keys().cloned().collect();
        *self.projects.lock() = projects;
        for name in names {
            self.start_current(&name).await;
        }
        Ok(())
    }

    /// With no number, it gives the version that is loaded, or else the latest.
    pub fn version(&self, name: &str, number: Option<usize>) -> Result<Version> {
        let projects = self.projects.lock();
        let Project { versions, current, .. } =
            projects.get(name).with_context(|| format!("this session has no plugin {name:?}"))?;
        let number = number.or(current.map(|place| place + 1)).unwrap_or(versions.len());
        let version = versions.get(number.wrapping_sub(1)).cloned();
        version.with_context(|| format!("{name} has {} approved versions", versions.len()))
    }

    pub fn is_approved(&self, version: &Version) -> bool {
        self.projects.lock().get(&version.name).is_some_and(|it| it.versions.contains(version))
    }

    pub async fn candidate(&self, source: &str) -> Result<Candidate> {
        Candidate::start(&self.runtime, &source_of(source)?).await
    }

    async fn set_up(&self, candidate: Candidate, version: &Version) -> Result<Loaded> {
        let console = self.projects.lock().entry(version.name.clone()).or_default().console.clone();
        let log = Arc::new(move |line: String| {
            let mut console = console.lock();
            console.push_back(glimpse(&line, CONSOLE_LINE_CHARS));
            if console.len() > CONSOLE_LINES {
                console.pop_front();
            }
        });
        let (root, launch) = (Some(self.root.id().clone()), self.launch.clone());
        // It has a store of its own, since an installed plugin of its name may keep secrets in that one's.
        let store = Installed::in_home(&launch.home).store_file(&format!("{}.trial", version.name));
        let placement = Placement { root, config: json!({}), launch, log, store, kernel: None };
        let loaded = candidate.set_up(&self.scope, &version.permissions, placement).await?;
        for (name, other) in self.projects.lock().iter().filter(|it| *it.0 != version.name) {
            let mut tools = other
                .loaded
                .iter()
                .flat_map(|it| &it.offers)
                .filter(|it| matches!(it, Offer::Tool(_)));
            if let Some(tool) =
                tools.find(|it| loaded.offers.iter().any(|own| own.label() == it.label()))
            {
                bail!("the plugin {name} has the {} too; rename this one", tool.label());
            }
        }
        Ok(loaded)
    }

    /// Makes an approved version the one that runs from the next step on, and says what it adds.
    /// If its set-up fails, nothing changes.
    pub async fn load(self: &Arc<Self>, candidate: Candidate, version: Version) -> Result<String> {
        let (loaded, name) = (self.set_up(candidate, &version).await?, version.name.clone());
        self.record(LOAD, &version)?;
        let number = self.projects.lock().entry(name.clone()).or_default().choose(version);
        let report = format!("Loaded {name}, version {number}: {}.", labels(&loaded));
        self.let_finish(&name).await;
        self.swap_soon(name, Some(loaded));
        self.root.sync().await?;
        Ok(report)
    }

    pub async fn unload(self: &Arc<Self>, name: &str) -> Result<()> {
        self.version(name, None)?;
        self.record(UNLOAD, &name)?;
        self.projects.lock().entry(name.into()).or_default().current = None;
        self.let_finish(name).await;
        self.swap_soon(name.into(), None);
        Ok(())
    }

    /// Stops its plugins while they can still use the session.
    pub async fn close(self: &Arc<Self>) {
        let names: Vec<_> = self.projects.lock().keys().cloned().collect();
        for name in names {
            self.let_finish(&name).await;
            self.swap(&name, None).await;
        }
    }

    fn record(&self, kind: &str, data: &impl Serialize) -> Result<()> {
        self.root
            .append(Event::Plugin(PluginEvent { kind: kind.into(), data: Json::new(data)? }))?;
        Ok(())
    }

    /// Every session waits for a swap, so only this one waits for the old version's work.
    async fn let_finish(&self, name: &str) {
        let old = self
            .projects
            .lock()
            .get(name)
            .and_then(|it| Some(it.loaded.as_ref()?.instance.clone()));
        if let Some(old) = old {
            old.last_words().await;
        }
    }

    /// Swaps in a task of its own, since the caller may be running inside a hook of the old version.
    fn swap_soon(self: &Arc<Self>, name: String, new: Option<Loaded>) {
        let own = self.clone();
        self.scope.starting(async move { own.swap(&name, new).await });
    }

    async fn swap(self: &Arc<Self>, name: &str, new: Option<Loaded>) {
        let _alone = self.swapping.lock().await;
        let old = self.projects.lock().get_mut(name).and_then(|it| it.loaded.take());
        if let Some(old) = old {
            tokio::time::timeout(AROUND_THE_CALL, old.instance.last_words()).await.ok();
            old.instance.scope.unwind().await;
        }
        let Some(new) = new else { return };
        if let Err(error) = new.register() {
            return self.complain(name, format!("cannot be loaded: {error:#}"));
        }
        let (link, own, name) = (new.instance.link.clone(), Arc::downgrade(self), name.to_owned());
        self.projects.lock().entry(name.clone()).or_default().loaded = Some(new);
        link.on_death(move |death| {
            own.upgrade().into_iter().for_each(|own| own.crashed(&name, &death))
        });
    }

    fn crashed(self: Arc<Self>, name: &str, death: &str) {
        self.complain(name, format!("crashed: {death}"));
        self.projects.lock().entry(name.into()).or_default().crashes += 1;
        let name = name.to_owned();
        self.scope.clone().starting(async move { self.start_current(&name).await });
    }

    async fn start_current(self: &Arc<Self>, name: &str) {
        let found = self.projects.lock().get(name).and_then(|project| {
            Some((project.versions.get(project.current?)?.clone(), project.crashes))
        });
        let Some((version, crashes)) = found else { return };
        let started = async {
            anyhow::ensure!(crashes <= MOST_RESTARTS, "it crashed too often");
            self.set_up(self.candidate(&version.source).await?, &version).await
        };
        let left_out =
            |error: &anyhow::Error| self.complain(name, format!("is left out: {error:#}"));
        let new = started.await.inspect_err(left_out).ok();
        self.swap(name, new).await;
    }

    /// Tells the user now, and the agent when it looks.
    fn complain(&self, name: &str, what: String) {
        let text = format!("the plugin {name} {what}");
        self.root.notify(&text).ok();
        self.projects.lock().entry(name.into()).or_default().console.lock().push_back(text);
    }

    pub fn commands(&self) -> Vec<SlashCommand> {
        let mut commands = Vec::new();
        for loaded in self.projects.lock().values().filter_map(|it| it.loaded.as_ref()) {
            commands.extend(loaded.offers.iter().filter_map(|offer| match offer {
                Offer::Command(command) => Some(command.bind(&loaded.instance)),
                _ => None,
            }));
        }
        commands
    }

    pub fn describe(&self) -> String {
        let line = |(name, project): (&String, &Project)| {
            let state = match (&project.loaded, project.current) {
                (Some(loaded), Some(place)) => {
                    format!("version {} runs: {}", place + 1, labels(loaded))
                }
                _ => "not running".into(),
            };
            let console: String =
                project.console.lock().iter().map(|it| format!("\n  {it}")).collect();
            format!("{name}, with {} versions; {state}{console}", project.versions.len())
        };
        let lines: Vec<_> = self.projects.lock().iter().map(line).collect();
        if lines.is_empty() {
            "This session has loaded no plugin.".into()
        } else {
            lines.join("\n")
        }
    }
}

fn labels(loaded: &Loaded) -> String {
    let labels: Vec<_> = loaded.offers.iter().map(Offer::label).collect();
    if labels.is_empty() { "it adds nothing".into() } else { labels.join(", ") }
}
