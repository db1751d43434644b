//! Keeps the running tree in step with the files, and the old tree when an edit is bad.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow, bail};
use dsh_actors::{Kernel, Row, Scope, seams::ExitsWhenIdle};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{sleep, timeout},
};

use super::{NAME, check, stir::Stir, with_provider};
use crate::profile::{Composition, Watched, files, settings};

/// A few `stat` calls at this rate need no thread, and see a file however it is replaced.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// An editor may empty a file before it writes it.
const SETTLE: Duration = Duration::from_millis(100);
/// How long a change is waited for, before it is left to happen when the steps under way end.
const PROMPTLY: Duration = Duration::from_secs(1);

/// What outlives a restart of the row.
pub struct Booted {
    pub state: Mutex<State>,
    pub changed: watch::Sender<()>,
    /// Where agents have worked since the boot.
    pub workspaces: Mutex<BTreeSet<PathBuf>>,
    /// The ids of the rows that the command took out. A front end is not among them: one that does
    /// not run here can be configured for its next start.
    removed: Vec<String>,
    /// The rows that no file changes: the front end, this one, and all that the command added or
    /// altered. Each comes with its place among the rows.
    pinned: Vec<(usize, Row)>,
    /// Whoever changes the configuration holds this, so that changes come one at a time.
    turn: tokio::sync::Mutex<()>,
}

pub struct State {
    pub composition: Composition,
    pub problem: Option<String>,
    watched: Watched,
}

impl Booted {
    pub fn new(composition: Composition, watched: Watched, rows: &[Row]) -> Self {
        let composed = &composition.rows;
        let is_pinned = |(_, row): &(usize, &Row)| {
            row.plugin.essential
                || row.plugin.name == NAME
                || !composed.iter().any(|it| it.is_same_as(row))
        };
        let removed = composed
            .iter()
            .filter(|row| !row.plugin.essential && rows.iter().all(|it| it.id != row.id));
        Self {
            removed: removed.map(|row| row.id.clone()).collect(),
            pinned: rows
                .iter()
                .enumerate()
                .filter(is_pinned)
                .map(|(at, row)| (at, row.clone()))
                .collect(),
            state: Mutex::new(State { composition, problem: None, watched }),
            changed: watch::Sender::new(()),
            workspaces: Mutex::default(),
            turn: Default::default(),
        }
    }

    pub fn composition(&self) -> Composition {
        self.state.lock().composition.clone()
    }

    pub fn is_fixed(&self, id: &str) -> bool {
        self.pinned.iter().map(|(_, row)| &row.id).chain(&self.removed).any(|fixed| fixed == id)
    }

    pub fn rows(self: &Arc<Self>, composition: &Composition) -> Vec<Row> {
        let mut rows = composition.rows.to_vec();
        // A change never starts a front end that the command did not.
        rows.retain(|row| {
            !self.removed.contains(&row.id) && (!row.plugin.essential || self.is_fixed(&row.id))
        });
        for (place, pinned) in &self.pinned {
            match rows.iter_mut().find(|row| row.id == pinned.id) {
                Some(row) => *row = pinned.clone(),
                None => rows.insert(rows.len().min(*place), pinned.clone()),
            }
        }
        with_provider(rows, self)
    }
}

#[derive(Clone)]
pub struct Live {
    pub booted: Arc<Booted>,
    pub kernel: Kernel,
    pub scope: Scope,
}

impl Live {
    pub async fn follow_files(self) {
        let (mut stir, mut changed) = (None, self.booted.changed.subscribe());
        loop {
            sleep(LOOK_EVERY).await;
            // A run that ends by itself is never idle, and closing a watch would delay its exit.
            if stir.is_none() && self.scope.registered::<ExitsWhenIdle>().is_empty() {
                stir = Stir::new().ok();
            }
            let read = self.booted.state.lock().watched.clone();
            let watching =
                stir.as_ref().filter(|it| read.paths().all(|path| it.watch(path).is_ok()));
            let now = read.now();
            if now != read {
                sleep(SETTLE).await;
                if now == now.now()
                    && let Err(error) = self.reload().await
                {
                    self.warn_of_refusal(&error);
                }
            } else if let Some(stir) = watching {
                tokio::select! {
                    () = stir.wait() => {}
                    _ = changed.changed() => {}
                }
            }
        }
    }

    pub fn warn_of_refusal(&self, error: &anyhow::Error) {
        self.kernel.warn(format!("the configuration stays as it was: {error:#}"));
    }

    pub async fn reload(&self) -> Result<()> {
        let _turn = self.booted.turn.lock().await;
        self.accept_safe_edits().await;
        let (composed, watched) = self.compose(None).await?;
        self.booted.state.lock().watched = watched;
        let outcome = async { self.mount(composed?).await }.await;
        self.booted.state.lock().problem = outcome.as_ref().err().map(|error| format!("{error:#}"));
        self.booted.changed.send_replace(());
        outcome
    }

    /// Merges `change` into a section of the settings. It is saved only if it makes nothing wrong.
    pub async fn set(&self, section: String, change: Value) -> Result<()> {
        let turn = self.booted.turn.lock().await;
        let path = settings::path(&self.booted.composition().recipe.launch.home);
        let old = files::read_if_there(&path)?;
        let text = settings::edited(&path, &old, &section, change.clone())?;
        let is_reset = change.as_object().is_none_or(|keys| keys.values().all(Value::is_null));
        let is_idle = settings::sections(&path, &old)? == settings::sections(&path, &text)?;
        // Settings that are wrong in two places are mended one at a time.
        if is_reset && !is_idle && self.compose(None).await?.0.is_err() {
            return self.save(section, change).await;
        }
        let next = self.compose(Some(text)).await?.0.map_err(|error| unplaced(error, &path))?;
        let before = self.booted.composition();
        if is_reset && is_idle {
            check_reset(&next, &section, &change)?;
        }
        let (old, new) = (before.clone(), next.clone());
        let trial = move || {
            let mut problems = check::problems(&new)?;
            if !problems.is_empty() {
                let known = check::problems(&old)?;
                problems
                    .retain(|problem| !known.contains(problem) && (known.is_empty() || !is_reset));
            }
            problems.into_iter().next().map_or(Ok(()), |problem| Err(anyhow!(problem)))
        };
        spawn_blocking(trial).await??;
        // In a file such a key may be the original's, but here it is a mistake.
        let lost = |all: &Composition| -> Vec<String> {
            let about = all.warnings.iter().filter_map(|it| it.split_once("ignored, as "));
            about.map(|(_, why)| why.to_owned()).collect()
        };
        if let Some(why) = lost(&next).into_iter().find(|why| !lost(&before).contains(why)) {
            bail!(why);
        }
        self.mount(next).await.map_err(|error| unplaced(error, &path))?;
        let saved = self.save(section, change).await;
        drop(turn);
        if saved.is_err() {
            self.reload().await.ok();
        }
        saved
    }

    pub async fn save(&self, section: String, change: Value) -> Result<()> {
        let home = self.booted.composition().recipe.launch.home.clone();
        let saved = spawn_blocking(move || settings::save(&home, &section, change)).await?;
        self.booted.changed.send_replace(());
        saved
    }

    async fn compose(&self, settings: Option<String>) -> Result<(Result<Composition>, Watched)> {
        let (recipe, mut watched) = (self.booted.composition().recipe, Watched::default());
        Ok(spawn_blocking(move || (recipe.compose(settings, &mut watched), watched)).await?)
    }

    async fn mount(&self, next: Composition) -> Result<()> {
        let before = self.booted.composition();
        if let Some(error) = next.broken.iter().find(|error| !before.broken.contains(error)) {
            bail!(error.clone());
        }
        self.keep_permissions(&before, &next).await?;
        let (mounting, edits) =
            (self.kernel.recompose(self.booted.rows(&next)), edits(&before, &next));
        let mut mounting = Box::pin(async move { mounting.await.context(edits) });
        match timeout(PROMPTLY, &mut mounting).await {
            Ok(outcome) => outcome?,
            Err(_steps_are_under_way) => {
                self.scope.spawn(self.clone().undo_if_refused(mounting, before.clone()))
            }
        }
        let news = next.warnings.iter().filter(|warning| !before.warnings.contains(warning));
        news.for_each(|warning| self.kernel.warn(warning.clone()));
        self.booted.state.lock().composition = next;
        Ok(())
    }

    async fn undo_if_refused(
        self,
        mounting: impl Future<Output = Result<()>>,
        before: Composition,
    ) {
        let Err(error) = mounting.await else { return };
        self.warn_of_refusal(&error);
        let mut state = self.booted.state.lock();
        (state.composition, state.problem) = (before, Some(format!("{error:#}")));
        self.booted.changed.send_replace(());
    }
}

/// Takes out of an error the line of `file` that it names, since that line is in a text that was
/// never saved.
fn unplaced(error: anyhow::Error, file: &Path) -> anyhow::Error {
    let causes = error.chain().map(ToString::to_string);
    let is_place = |cause: &String| cause.rsplit_once(':').is_some_and(|(name, _)| file == name);
    anyhow!(causes.skip_while(is_place).collect::<Vec<_>>().join(": "))
}

/// A reset that finds nothing to undo in the settings must not seem to have worked if a patch sets
/// the value.
fn check_reset(now: &Composition, id: &str, change: &Value) -> Result<()> {
    let Some(row) = now.written.iter().find(|row| row.id == id) else { return Ok(()) };
    let defaults = now.recipe.defaults(&mut Watched::default())?.rows;
    let usual = defaults.into_iter().find(|row| row.id == id).unwrap_or_default().config;
    let mut keys = change.as_object().into_iter().flat_map(|it| it.keys());
    let patch = row.origins.iter().rfind(|it| !it.contains("settings.yaml:"));
    match keys.find(|key| row.config[key] != usual[key]).zip(patch) {
        Some((key, patch)) => bail!("{key} is set by a patch, at {patch}; change it there"),
        None => Ok(()),
    }
}

/// Where the rows that differ were last changed.
fn edits(before: &Composition, next: &Composition) -> String {
    let differs =
        |id: &str| match [before, next].map(|all| all.rows.iter().find(|row| row.id == id)) {
            [Some(old), Some(new)] => !old.is_same_as(new),
            [old, new] => old.is_some() != new.is_some(),
        };
    let mut origins: Vec<_> =
        next.written.iter().filter(|row| differs(&row.id)).map(|row| row.origin()).collect();
    origins.dedup();
    if origins.is_empty() { "a row was taken out".into() } else { origins.join(", ") }
}
