//! The home screen's facts, the folders that sessions work in, and what the composer completes.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use dsh_actors::{
    FileIndex, Session,
    seams::{CommandInfo, Commands, Defaults, FileKind, FolderTrust, Fs, Policy, PresetInfo},
};
use dsh_events::Event;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ts_rs::TS;

use super::{Nothing, models};
use crate::app::App;

const SECTION: &str = "ui-web";
const MOST_FOLDERS: usize = 2000;
const MOST_MATCHES: usize = 30;
/// The list of files is kept for long enough to type one name.
const FILES_KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Serialize, TS)]
pub struct Home {
    version: &'static str,
    /// The workspace of a new session that names none.
    cwd: PathBuf,
    /// The default workspace, those that the user has added, and those of stored sessions.
    workspaces: Vec<PathBuf>,
    defaults: Defaults,
    presets: Vec<PresetInfo>,
    /// Whether the default model has all that it needs.
    ready: bool,
}

pub async fn home(app: Arc<App>, _: Nothing) -> Result<Home> {
    let (given, saved) = (app.config.options.clone(), app.configuration.defaults().await?);
    let defaults = Defaults {
        model: given.model.unwrap_or(saved.model),
        effort: given.effort.or(saved.effort),
        permission: given.permission.unwrap_or(saved.permission),
        network: given.allow_network.unwrap_or(saved.network),
        preset: given.preset.map_or(saved.preset, |preset| preset.name.clone()),
        providers: saved.providers,
    };
    let provider = models::selection(&defaults.model)?.provider;
    let providers = models::known(&app).await.unwrap_or_default();
    let cwd = app.scope.find_workspace(&given.cwd.unwrap_or(".".into())).await?;
    // A try's copy is no workspace of the user's.
    let listings = app.library.list(None).await?.into_iter();
    let used =
        listings.filter(|it| !it.tally.tags.contains_key(dsh_events::TRY_OF)).map(|it| it.cwd);
    let known = added(&app).await?.into_iter().chain(used);
    let mut workspaces = vec![cwd.clone()];
    workspaces.extend(known.filter_map(|address| app.scope.folder_at(&address)));
    let mut seen = HashSet::new();
    workspaces.retain(|folder| seen.insert(folder.clone()));
    let (fs, policy) = (app.seam::<Fs>().await?, Arc::new(Policy::unconfined(cwd.clone())));
    let found = fs.stat_all(policy, workspaces).await?.into_iter().flatten();
    let found = found.filter(|it| it.kind == FileKind::Folder);
    Ok(Home {
        version: env!("CARGO_PKG_VERSION"),
        cwd: app.scope.address(&cwd),
        workspaces: found.map(|it| app.scope.address(&it.path)).collect(),
        defaults,
        presets: app.configuration.presets().await?,
        ready: providers.iter().any(|it| it.name == provider && it.missing.is_empty()),
    })
}

async fn added(app: &App) -> Result<Vec<PathBuf>> {
    let section = app.configuration.section(SECTION.into()).await?;
    let added = Option::deserialize(&section["workspaces"]);
    Ok(added.context("workspaces under ui-web must be a list of folders")?.unwrap_or_default())
}

async fn set_added(app: &App, folder: &Path, wanted: bool) -> Result<()> {
    let mut workspaces = added(app).await?;
    workspaces.retain(|other| other != folder);
    workspaces.extend(wanted.then(|| folder.into()));
    let change = json!({"workspaces": serde_json::to_value(workspaces)?});
    app.configuration.set_section(SECTION.into(), change).await
}

#[derive(Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Folder {
    path: String,
}

pub async fn add(app: Arc<App>, Folder { path }: Folder) -> Result<Folder> {
    let folder = app.scope.address(&app.folder(&path).await?);
    set_added(&app, &folder, true).await?;
    Ok(Folder { path: folder.to_string_lossy().into() })
}

pub async fn remove(app: Arc<App>, Folder { path }: Folder) -> Result<()> {
    set_added(&app, &app.scope.address(&app.path(&path)), false).await
}

#[derive(Serialize, TS)]
pub struct Folders {
    path: PathBuf,
    parent: Option<PathBuf>,
    /// The names of the folders in it, but for hidden ones.
    folders: Vec<String>,
}

pub async fn folders(app: Arc<App>, Folder { path }: Folder) -> Result<Folders> {
    let path = app.folder(&path).await?;
    let (fs, policy) = (app.seam::<Fs>().await?, Arc::new(Policy::unconfined(path.clone())));
    let entries = fs.list(policy, path.clone(), 1).await?.into_iter();
    let folders = entries.filter(|entry| entry.kind == FileKind::Folder);
    let names = folders.filter_map(|entry| entry.path.into_os_string().into_string().ok());
    let folders = names.filter(|name| !name.starts_with('.')).take(MOST_FOLDERS).collect();
    Ok(Folders { parent: path.parent().map(Into::into), path, folders })
}

/// The files of the workspace in which a name is being typed.
#[derive(Default)]
pub struct RecentFiles(Mutex<Option<(PathBuf, Instant, Arc<FileIndex>)>>);

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct FileQuery {
    /// The workspace.
    path: String,
    query: String,
}

#[derive(Serialize, TS)]
pub struct FileMatch {
    path: String,
    /// How it is written in a message.
    mention: String,
}

pub async fn files(app: Arc<App>, FileQuery { path, query }: FileQuery) -> Result<Vec<FileMatch>> {
    let folder = app.folder(&path).await?;
    let kept = app.files.0.lock().clone();
    let index = match kept {
        Some((of, at, index)) if of == folder && at.elapsed() < FILES_KEPT_FOR => index,
        _ => {
            let index = FileIndex::load(&app.scope, &draft(&app, folder.clone())?).await?;
            app.files.0.lock().insert((folder, Instant::now(), index.into())).2.clone()
        }
    };
    let paths = tokio::task::spawn_blocking(move || index.complete(&query, MOST_MATCHES)).await?;
    Ok(paths
        .into_iter()
        .map(|path| FileMatch { mention: FileIndex::mention(&path), path })
        .collect())
}

fn draft(app: &App, workspace: PathBuf) -> Result<Session> {
    let draft = Session::draft(workspace)?;
    draft.append(Event::Machine(app.scope.machine()))?;
    Ok(draft)
}

pub async fn commands(app: Arc<App>, Folder { path }: Folder) -> Result<Vec<CommandInfo>> {
    let draft = draft(&app, app.folder(&path).await?)?;
    app.seam::<Commands>().await?.list(draft).await
}

pub async fn trust(app: Arc<App>, Folder { path }: Folder) -> Result<FolderTrust> {
    app.configuration.trust(app.folder(&path).await?).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct TrustChange {
    path: String,
    trusted: bool,
}

pub async fn set_trust(app: Arc<App>, TrustChange { path, trusted }: TrustChange) -> Result<()> {
    app.configuration.set_trust(app.folder(&path).await?, Some(trusted)).await
}
