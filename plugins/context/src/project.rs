//! Finds and reads the files that go into the context unasked, and keeps links from abusing that.

use std::{
    collections::{HashMap, VecDeque},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use dsh_actors::{
    Context, Launch, Plugin, Scope, Session, expand_home,
    hooks::SessionClose,
    seams::{
        FileKind, FolderEntry, Fs, HomeFs, Images, LinePage, LineWindow, PACKS_FOLDER, Pack,
        Policy, Sandbox, Stat,
    },
    tool::ToolError,
};
use dsh_events::{Attachment, SessionId, ToolCode};
use parking_lot::Mutex;

use crate::ledger::Finding;

/// No instruction file, skill or memory file is larger.
pub const LARGEST_FILE: u64 = 1 << 20;
pub const TOO_LARGE: &str = "it is larger than 1 MiB";

/// The user's own files in the dsh home. They stay on this machine wherever the workspace is.
const OWN: [&str; 6] = ["AGENTS.md", "agents", "commands", "memory", "skills", PACKS_FOLDER];

/// What is in these was written by strangers, for their own work.
pub const DEPENDENCIES: [&str; 2] = ["node_modules", "site-packages"];
/// A collection may be a whole repository, and may link to itself.
const COLLECTION_FOLDERS: usize = 1000;
const COLLECTION_DEPTH: usize = 6;

/// Why a file cannot be used, for the user.
pub type Refusal = String;

/// One row's view of its sessions' projects.
pub struct Projects {
    fs: Fs,
    sandbox: Sandbox,
    scope: Scope,
    launch: Arc<Launch>,
    visits: Visits,
}

/// Holds the turn in which a row last looked at each session's project, and what it found.
/// It is registered, so that only the first row to look in a turn has to search for the root.
#[derive(Clone, Default)]
struct Visits(Arc<Mutex<HashMap<SessionId, Visit>>>);

type Visit = (u32, Arc<Place>);

/// The files of a folder of skills, commands, agents or rules.
pub struct Collection {
    pub files: Vec<Found>,
    /// These lie directly in the top folder, and are not hidden.
    pub folders: Vec<PathBuf>,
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

impl Visits {
    /// Returns the place that was found in the session's present turn and workspace, if one was.
    fn current(&self, session: &Session) -> Option<Arc<Place>> {
        let (turn, place) = self.0.lock().get(session.id()).cloned()?;
        let holds = session.read(|state| {
            turn == state.position.at().turn
                && place.unconfined.workspace == state.settings.workspace
        });
        holds.then_some(place)
    }
}

impl Projects {
    /// Declares what [`Self::new`] needs.
    pub fn needed_by(plugin: Plugin) -> Plugin {
        plugin.injects::<Fs>().injects::<Sandbox>()
    }

    pub fn new(context: &Context) -> Result<Self> {
        let (fs, sandbox) = (context.inject()?, context.inject()?);
        let (scope, launch) = (context.scope.clone(), context.launch.clone());
        let visits = Visits::default();
        context.register(visits.clone());
        let own = visits.clone();
        context.on(SessionClose, move |root| {
            own.0.lock().retain(|id, _| id.split().0 != *root.id());
            std::future::ready(Ok(()))
        });
        Ok(Self { fs, sandbox, scope, launch, visits })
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
        if let Some(place) = self.visits.current(session) {
            return (Project { projects: self, session, place }, false);
        }
        let turn = session.read(|state| state.position.at().turn);
        let shared = self.scope.registered::<Visits>().iter().find_map(|it| it.current(session));
        let project = match shared {
            Some(place) => Project { projects: self, session, place },
            None => self.of(session).await,
        };
        self.visits.0.lock().insert(session.id().clone(), (turn, project.place.clone()));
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

    /// The dsh home, on this machine.
    pub fn home(&self) -> &Path {
        &self.projects.launch.home
    }

    /// The folders of this kind that installed plugins bring.
    pub fn packed(&self, kind: &str) -> Vec<PathBuf> {
        let packs = self.projects.scope.registered::<Pack>();
        packs.iter().flat_map(|pack| pack.folders(kind)).map(PathBuf::from).collect()
    }

    /// Returns the user's home on the workspace's machine.
    pub fn user_home(&self) -> Option<PathBuf> {
        self.projects.scope.launch_there(&self.projects.launch).user_home.clone()
    }

    /// Gives access to the harness's own files, which no policy lets a session see.
    pub fn unconfined(&self) -> Result<(Fs, Arc<Policy>), ToolError> {
        let fs = if self.is_remote() {
            let missing = || ToolError::new(ToolCode::FS_FAILED, "the row fs-home is not running");
            Fs::clone(&*self.projects.scope.lookup::<HomeFs>().ok_or_else(missing)?)
        } else {
            self.projects.fs.clone()
        };
        Ok((fs, self.place.unconfined.clone()))
    }

    fn is_remote(&self) -> bool {
        self.session.read(|state| state.settings.machine.is_some())
    }

    /// Whether it is one of the user's own files, on another machine than the workspace.
    fn stays_behind(&self, path: &Path) -> bool {
        let is_own = |below: &Path| OWN.iter().any(|name| below.starts_with(name));
        self.is_remote() && path.strip_prefix(self.home()).is_ok_and(is_own)
    }

    /// A path as the journal and the model have it.
    pub fn shown(&self, path: &Path) -> String {
        let inside = path.strip_prefix(self.workspace()).ok();
        inside.filter(|inside| *inside != Path::new("")).unwrap_or(path).display().to_string()
    }

    /// A path as people write one: absolute, under `~`, or relative to `base`.
    pub fn locate(&self, base: &Path, path: &str) -> PathBuf {
        base.join(expand_home(path, self.user_home().as_deref())).components().collect()
    }

    /// Finds the `paths` that are there, in order. It reads no content, and so spares a project
    /// without such files the making of a policy.
    pub async fn find(&self, paths: Vec<PathBuf>) -> Result<Vec<Found>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let stats = self.stat_all(&paths).await?;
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

    async fn stat_all(&self, paths: &[PathBuf]) -> Result<Vec<Result<Stat, ToolError>>> {
        let (own, rest): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|it| self.stays_behind(it));
        let rest = self.projects.fs.stat_all(self.place.unconfined.clone(), rest).await?;
        if own.is_empty() {
            return Ok(rest);
        }
        let (fs, policy) = self.unconfined()?;
        let (mut own, mut rest) = (fs.stat_all(policy, own).await?.into_iter(), rest.into_iter());
        let next = |path: &PathBuf| if self.stays_behind(path) { own.next() } else { rest.next() };
        Ok(paths.iter().filter_map(next).collect())
    }

    pub async fn list(&self, folder: &Path) -> Result<Vec<FolderEntry>, Refusal> {
        let (fs, policy) = self.way_to(folder).await?;
        fs.list(policy, folder.into(), 1).await.map_err(refusal)
    }

    /// The Markdown files in `top` and below it, the shallowest first. A folder with a file for
    /// which `ends` holds gives only that file. Faults go to `findings`.
    pub async fn collection(
        &self,
        top: &Path,
        ends: fn(&Path) -> bool,
        findings: &mut Vec<Finding>,
    ) -> Result<Collection> {
        let mut folders = Vec::new();
        let (mut due, mut files) = (VecDeque::from([(top.to_owned(), 0)]), Vec::new());
        for _ in 0..COLLECTION_FOLDERS {
            let Some((folder, depth)) = due.pop_front() else { break };
            let mut entries = self.list(&folder).await.unwrap_or_else(|why| {
                findings.push(Finding::faulty(&self.shown(&folder), why));
                Vec::new()
            });
            if let Some(end) = entries.iter().find(|it| depth > 0 && ends(&it.path)).cloned() {
                entries = vec![end];
            }
            for FolderEntry { path, kind } in entries {
                let name = path.to_string_lossy();
                if depth == 0 && kind == FileKind::Folder && !name.starts_with('.') {
                    folders.push(folder.join(&path));
                }
                if name.starts_with('.') || DEPENDENCIES.contains(&&*name) {
                    continue;
                }
                if kind == FileKind::Folder && depth < COLLECTION_DEPTH {
                    due.push_back((folder.join(&path), depth + 1));
                } else if name.ends_with(".md") || kind == FileKind::Missing || ends(&path) {
                    files.push(folder.join(&path));
                }
            }
        }
        if !due.is_empty() {
            let why = format!("only its first {COLLECTION_FOLDERS} folders were searched");
            findings.push(Finding::cut(&self.shown(top), why));
        }
        Ok(Collection { files: self.find(files).await?, folders })
    }

    /// A whole Markdown file, with Unix line endings.
    pub async fn read_markdown(&self, Found { path, stat }: &Found) -> Result<String, Refusal> {
        match stat.as_ref()? {
            stat if stat.kind != FileKind::File => return Err("it is not a regular file".into()),
            stat if stat.size > LARGEST_FILE => return Err(TOO_LARGE.into()),
            _ => {}
        }
        let (fs, policy) = self.way_to(path).await?;
        let read = fs.read_text(policy, path.into(), LARGEST_FILE);
        let file = read.await.map_err(refusal)?;
        check_link(path, &file.path)?;
        Ok(file.text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    pub async fn read_lines(&self, path: &Path, window: LineWindow) -> Result<LinePage, Refusal> {
        let (fs, policy) = self.way_to(path).await?;
        let read = fs.read_lines(policy, path.into(), window);
        let page = read.await.map_err(refusal)?;
        check_link(path, &page.path)?;
        Ok(page)
    }

    /// Stores an image as the model is to be sent it.
    pub async fn attach_image(&self, path: &Path) -> Result<Attachment, Refusal> {
        let images =
            self.projects.scope.lookup::<Images>().ok_or("the row images is not running")?;
        let (fs, policy) = self.way_to(path).await?;
        let file = fs.read(policy, path.into(), Images::LARGEST + 1).await.map_err(refusal)?;
        check_link(path, &file.path)?;
        images.attach(file.bytes).await.map_err(|error| format!("{error:#}"))
    }

    /// Full access is for what the model sets out to do, and not for where a link points.
    async fn way_to(&self, path: &Path) -> Result<(Fs, Arc<Policy>), Refusal> {
        if self.stays_behind(path) {
            return self.unconfined().map_err(refusal);
        }
        let policy = self.projects.sandbox.confined_policy(self.session.clone()).await;
        Ok((self.projects.fs.clone(), policy.map_err(refusal)?))
    }
}

fn refusal(error: ToolError) -> Refusal {
    match error.code {
        ref code if *code == ToolCode::SANDBOX_DENIED => {
            "it leads to a file that the sandbox hides".into()
        }
        _ => error.message,
    }
}

impl Found {
    pub fn is_folder(&self) -> bool {
        self.stat.as_ref().is_ok_and(|stat| stat.kind == FileKind::Folder)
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
