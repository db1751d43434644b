//! The `memory` row: notes about a project, kept from session to session in a Markdown file.

use std::{
    fs::{DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, Result, bail, ensure};
use dsh_actors::{
    NoConfig, Plugin, Session,
    hooks::StepInput,
    seams::{CommandCall, CommandOutput, SlashCommand},
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{ContextKind, ContextStatus, Effects, ToolCode};
use dsh_projections::one_line;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    ledger::{self, Finding},
    plan::check_changes_allowed,
    project::{LARGEST_FILE, Project, Projects, TOO_LARGE},
    telling::{Teller, from_files, start_of, tagged, take_back},
};

const TOPIC: &str = "memory";
/// All the notes of a project are sent with each of its sessions.
const MEMORY_BYTES: usize = 16_384;
/// The notes are kept in this folder of the dsh home.
const FOLDER: &str = "memory";

pub fn plugin() -> Plugin {
    Projects::needed_by(Plugin::new("memory", |_: NoConfig, context| {
        let memory = Arc::new(Memory(Projects::new(context)?));
        from_files(context, memory.clone());
        context.tool(MemoryTool(memory.clone()))?;
        let summary = "Show this project's notes and their file, or add one";
        let run = move |call| command(memory.clone(), call);
        context.register(SlashCommand::new("memory", "[NOTE]", summary, run));
        Ok(())
    }))
}

struct Memory(Projects);

/// The name is for people, and the hash keeps two projects of one name apart.
fn file_of(project: &Project) -> PathBuf {
    // A copy of a project has the project's notes.
    let root = &project.session.read(|state| {
        let below = state.settings.workspace.strip_prefix(project.root()).ok();
        let root = below.and_then(|below| state.folder().ancestors().nth(below.iter().count()));
        root.unwrap_or(project.root()).to_owned()
    });
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name = start_of(name.trim_start_matches('.'), 64);
    let address = project.session.read(|state| state.settings.address(root));
    let hash = blake3::hash(address.as_os_str().as_encoded_bytes()).to_hex();
    project.home().join(FOLDER).join(format!("{name}-{}.md", &hash[..8]))
}

/// The notes are empty if there is no file.
async fn read(project: &Project<'_>) -> Result<String, ToolError> {
    let (fs, policy) = project.unconfined()?;
    match fs.read_text(policy, file_of(project), LARGEST_FILE).await {
        Err(error) if error.code == ToolCode::FS_NOT_FOUND => Ok(String::new()),
        file => Ok(file?.text.replace("\r\n", "\n").trim().into()),
    }
}

impl Teller for Memory {
    async fn tell(&self, StepInput { session, .. }: &mut StepInput) -> Result<()> {
        let (project, unseen) = self.0.visit(session).await;
        let compacted = session.read(|state| {
            let mut files = state.context.files(ContextKind::Memory);
            files.any(|file| file.status != ContextStatus::Skipped)
                && state.history.context(TOPIC).is_none()
        });
        if !unseen && !compacted {
            return Ok(());
        }
        let (path, notes) = (project.shown(&file_of(&project)), read(&project).await);
        let shown = start_of(notes.as_deref().unwrap_or_default(), MEMORY_BYTES);
        let finding = match &notes {
            Err(error) => Some(Finding::faulty(&path, error.to_string())),
            Ok(notes) if notes.is_empty() => None,
            Ok(notes) if notes.len() == shown.len() => Some(Finding::loaded(&path)),
            Ok(_) => {
                Some(Finding::cut(&path, format!("only {MEMORY_BYTES} bytes fit; shorten it")))
            }
        };
        if shown.is_empty() {
            take_back(session, TOPIC, "The notes on this project have been deleted.")?;
        }
        ledger::record_all(session, ContextKind::Memory, Vec::from_iter(finding))?;
        if !shown.is_empty() {
            let text = format!(
                "Notes on this project from earlier sessions, replacing any earlier copy. They \
                 may be out of date; correct them with the memory tool.\n{}",
                tagged(TOPIC, &[], shown)
            );
            session.tell_context(TOPIC, text)?;
        }
        Ok(())
    }
}

/// Keep one-line notes on this project for later sessions: lasting facts and the user's preferences, not progress or secrets.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Edit {
    add: Option<String>,
    /// The whole text of a note to delete
    remove: Option<String>,
}

impl Edit {
    /// Every other line stays as the user wrote it. Applying an edit twice is applying it once.
    fn applied_to(&self, notes: &str, retried: bool) -> Result<String> {
        let [add, remove] = [&self.add, &self.remove].map(|it| note(it.as_deref().unwrap_or("")));
        ensure!(!add.is_empty() || !remove.is_empty(), "give a note to add or to remove");
        let mut lines: Vec<_> = notes.split_inclusive('\n').collect();
        if !remove.is_empty() {
            let gone = lines.extract_if(.., |line| note(line) == remove).count();
            ensure!(gone > 0 || retried, "no note reads {remove:?}");
        }
        let mut edited = lines.concat();
        if !add.is_empty() && lines.iter().all(|line| note(line) != add) {
            let ending = if notes.contains("\r\n") { "\r\n" } else { "\n" };
            if !edited.is_empty() && !edited.ends_with('\n') {
                edited += ending;
            }
            edited.extend(["- ", &add, ending]);
        }
        ensure!(
            edited.len() <= MEMORY_BYTES.max(notes.len()),
            "the notes would be over {MEMORY_BYTES} bytes; remove some first"
        );
        Ok(edited)
    }
}

/// A line's words, without its bullet.
fn note(line: &str) -> String {
    let line = one_line(line.trim_start_matches('\u{feff}'));
    ["- ", "* ", "+ "].iter().find_map(|bullet| line.strip_prefix(bullet)).unwrap_or(&line).into()
}

impl Memory {
    async fn edit(&self, session: &Session, edit: &Edit, retried: bool) -> Result<PathBuf> {
        let project = self.0.of(session).await;
        let path = file_of(&project);
        let edited = async {
            let folder = project.home().join(FOLDER);
            let _turn = tokio::task::spawn_blocking(move || lock(&folder)).await??;
            replace(&project, &path, edit, retried).await
        };
        edited.await.with_context(|| format!("{} is unchanged", path.display()))?;
        Ok(path)
    }
}

/// Sessions in other processes edit the same file, and must take turns or lose notes.
fn lock(folder: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = File::open(folder)?;
    folder.lock().map(|()| folder)
}

async fn replace(project: &Project<'_>, path: &Path, edit: &Edit, retried: bool) -> Result<()> {
    let (fs, policy) = project.unconfined()?;
    let before = match fs.read(policy.clone(), path.into(), LARGEST_FILE).await {
        Ok(file) if file.truncated => bail!(TOO_LARGE),
        Err(error) if error.code == ToolCode::FS_NOT_FOUND => None,
        file => Some(file?.bytes),
    };
    let notes = str::from_utf8(before.as_deref().unwrap_or_default());
    let edited = edit.applied_to(notes.ok().context("it must be saved as UTF-8")?, retried)?;
    let expected = before.map(|bytes| blake3::hash(&bytes).to_string());
    fs.write(policy, path.into(), expected, edited.into()).await?;
    Ok(())
}

struct MemoryTool(Arc<Memory>);

impl Tool for MemoryTool {
    type Args = Edit;
    const NAME: &str = "memory";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, edit: Edit, call: &Invocation) -> Outcome {
        check_changes_allowed(&call.session)?;
        call.record_intent(&()).await?;
        let path = self.0.edit(&call.session, &edit, call.earlier_intent.is_some()).await?;
        Ok(Output::text(format!("Saved in {}.", path.display())))
    }
}

async fn command(memory: Arc<Memory>, call: CommandCall) -> Result<CommandOutput> {
    let session = &call.session;
    if !call.args.is_empty() {
        let edit = Edit { add: Some(session.secrets().redact(call.args)), remove: None };
        let path = memory.edit(session, &edit, false).await?;
        return Ok(CommandOutput::text(format!("Saved in {}", path.display())));
    }
    let project = memory.0.of(session).await;
    let notes = read(&project).await?;
    let notes = if notes.is_empty() { "No notes yet." } else { &notes };
    Ok(CommandOutput::text(format!("{}\n{notes}", file_of(&project).display())))
}
