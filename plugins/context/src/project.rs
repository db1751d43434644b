//! Finds and reads the files that go into the context unasked, and keeps links from abusing that.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use dsh_actors::{
    Context, Launch, Plugin, Session,
    seams::{FileKind, FolderEntry, Fs, LinePage, LineWindow, Policy, Sandbox, Stat},
    tool::ToolError,
};
use dsh_events::SessionId;
use parking_lot::Mutex;

/// No instruction file, skill or memory file is larger.
pub const LARGEST_FILE: u64 = 1 << 20;
pub const TOO_LARGE: &str = "it is larger than 1 MiB";

/// Why a file cannot be used, for the user.
pub type Refusal = String;

/// One row's view of its sessions' projects.
pub struct Projects {
    fs: Fs,
    sandbox: Sandbox,
    launch: Arc<Launch>,
    /// The turn in which this process last looked at each session's project.
    visits: Mutex<HashMap<SessionId, (u32, Arc<Place>)>>,
}

struct Place {
    root: PathBuf,
    unconfined: Arc<Policy>,
}

pub struct Project<'a> {
    projects: &'a Projects,
    pub session: &'a Session,
    place: Arc<Place>,
}

/// A path at which there is something, if only a fault.
pub struct Found {
    pub path: PathBuf,
    pub stat: Result<Stat, Refusal>,
}

impl Projects {
    /// Declares what [`Self::new`] needs.
    pub fn needed_by(plugin: Plugin) -> Plugin {
        plugin.injects::<Fs>().injects::<Sandbox>()
    }

    pub fn new(context: &Context) -> Result<Self> {
        let (fs, sandbox) = (context.inject()?, context.inject()?);
        Ok(Self { fs, sandbox, launch: context.launch.clone(), visits: Mutex::default() })
    }

    pub async fn of<'a>(&'a self, session: &'a Session) -> Project<'a> {
        let workspace = session.read(|state| state.settings.workspace.clone());
        let unconfined = Arc::new(Policy::unconfined(workspace.clone()));
        let gits = workspace.ancestors().map(|folder| folder.join(".git")).collect();
        let gits = self.fs.stat_all(unconfined.clone(), gits).await.unwrap_or_default();
        let exists = |git: Result<Stat, _>| git.is_ok_and(|git| git.kind != FileKind::Missing);
        let root = workspace.ancestors().nth(gits.into_iter().position(exists).unwrap_or(0));
        let root = root.unwrap_or(&workspace);
        let place = Arc::new(Place { root: root.into(), unconfined });
        Project { projects: self, session, place }
    }

    /// The project, and whether the user may have changed any of it since the last call: that is
    /// so in a new turn, after a resume and after a move. Otherwise it touches no file.
    pub async fn visit<'a>(&'a self, session: &'a Session) -> (Project<'a>, bool) {
        let last = self.visits.lock().get(session.id()).cloned();
        let (turn, known) = session.read(|state| {
            let turn = state.position.at().turn;
            let holds = |(visited, place): &(u32, Arc<Place>)| {
                *visited == turn && place.unconfined.workspace == state.settings.workspace
            };
            (turn, last.filter(holds))
        });
        if let Some((_, place)) = known {
            return (Project { projects: self, session, place }, false);
        }
        let project = self.of(session).await;
        self.visits.lock().insert(session.id().clone(), (turn, project.place.clone()));
        (project, true)
    }
}

impl Project<'_> {
    /// The nearest folder with a `.git`, from the workspace up; else the workspace.
    pub fn root(&self) -> &Path {
        &self.place.root
    }

    pub fn workspace(&self) -> &Path {
        &self.place.unconfined.workspace
    }

    pub fn launch(&self) -> &Launch {
        &self.projects.launch
    }

    /// For the harness's own files, which no policy lets a session see.
    pub fn unconfined(&self) -> (&Fs, Arc<Policy>) {
        (&self.projects.fs, self.place.unconfined.clone())
    }

    /// A path as the journal and the model have it.
    pub fn shown(&self, path: &Path) -> String {
        let inside = path.strip_prefix(self.workspace()).ok();
        inside.filter(|inside| *inside != Path::new("")).unwrap_or(path).display().to_string()
    }

    /// A path as people write one: absolute, under `~`, or relative to `base`.
    pub fn locate(&self, base: &Path, path: &str) -> PathBuf {
        let path = match (Path::new(path).strip_prefix("~"), &self.launch().user_home) {
            (Ok(below), Some(home)) => home.join(below),
            _ => base.join(path),
        };
        path.components().collect()
    }

    /// Those of `paths` that are there, in order. It reads no content, and so spares a project
    /// without such files the making of a policy.
    pub async fn find(&self, paths: Vec<PathBuf>) -> Result<Vec<Found>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let stats = self.projects.fs.stat_all(self.place.unconfined.clone(), paths.clone()).await?;
        let found = paths.into_iter().zip(stats).filter_map(|(path, stat)| {
            let stat = match stat {
                Ok(stat) if stat.kind != FileKind::Missing => Ok(stat),
                Ok(stat) if stat.path.file_name() == path.file_name() => return None,
                Ok(_) => Err("it is a link that leads nowhere".into()),
                Err(error) => Err(refusal(error)),
            };
            Some(Found { path, stat })
        });
        Ok(found.collect())
    }

    pub async fn list(&self, folder: &Path) -> Result<Vec<FolderEntry>, Refusal> {
        self.projects.fs.list(self.policy().await?, folder.into(), 1).await.map_err(refusal)
    }

    /// A whole Markdown file, with Unix line endings.
    pub async fn read_markdown(&self, Found { path, stat }: &Found) -> Result<String, Refusal> {
        match stat.as_ref()? {
            stat if stat.kind != FileKind::File => return Err("it is not a regular file".into()),
            stat if stat.size > LARGEST_FILE => return Err(TOO_LARGE.into()),
            _ => {}
        }
        let read = self.projects.fs.read_text(self.policy().await?, path.into(), LARGEST_FILE);
        let file = read.await.map_err(refusal)?;
        check_link(path, &file.path)?;
        Ok(file.text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    pub async fn read_lines(&self, path: &Path, window: LineWindow) -> Result<LinePage, Refusal> {
        let read = self.projects.fs.read_lines(self.policy().await?, path.into(), window);
        let page = read.await.map_err(refusal)?;
        check_link(path, &page.path)?;
        Ok(page)
    }

    /// Full access is for what the model sets out to do, and not for where a link points.
    async fn policy(&self) -> Result<Arc<Policy>, Refusal> {
        self.projects.sandbox.confined_policy(self.session.clone()).await.map_err(refusal)
    }
}

fn refusal(error: ToolError) -> Refusal {
    match error.code {
        "SANDBOX_DENIED" => "it leads to a file that the sandbox hides".into(),
        _ => error.message,
    }
}

/// Markdown, or another agent's file of rules such as `.cursorrules`.
pub fn is_markdown(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    [".md", ".mdc", ".markdown", "rules"].iter().any(|ending| name.ends_with(ending))
}

/// The sandbox hides the well-known secrets. This stops a link from passing off any other, such as
/// a `.env` file, as a document.
fn check_link(named: &Path, real: &Path) -> Result<(), Refusal> {
    let dotted = |path: &Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let alike = named.extension() == real.extension() && dotted(named) == dotted(real);
    if alike || (is_markdown(named) && is_markdown(real)) {
        return Ok(());
    }
    Err(format!("it is a link to another kind of file, {}", real.display()))
}
