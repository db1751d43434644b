//! Turns a patch into calls, having checked all of it against the files before any is changed.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use dsh_actors::{
    seams::FileKind,
    tool::{Invocation, ToolError},
};
use dsh_events::{Grant, SandboxMode, ToolCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    text::{Action, Document, FilePatch, Hunk, Notebook, check_text, differing, patched},
    tools::{Files, access::Access, change::Target, compute},
};

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub path: String,
    pub tool: String,
    pub arguments: Value,
    /// What to report in place of a command's output.
    pub success: Option<String>,
}

/// A file as the patch's earlier sections leave it.
#[derive(Clone)]
enum Planned {
    Missing,
    Text(String),
    /// The file will hold what the one at this path holds now.
    Like(String),
}

struct Plan<'a> {
    files: &'a Files,
    call: &'a Invocation,
    planned: HashMap<PathBuf, Planned>,
    parts: Vec<Part>,
}

struct Place<'a> {
    access: Access<'a>,
    canonical: PathBuf,
    state: Planned,
    /// What it takes to write there. A patch has no field to ask for that, so its calls do.
    needs: Option<Grant>,
}

pub async fn plan(
    files: &Files,
    call: &Invocation,
    patch: Vec<FilePatch>,
) -> Result<Vec<Part>, ToolError> {
    let mut plan = Plan { files, call, planned: HashMap::new(), parts: Vec::new() };
    for FilePatch { path, action } in patch {
        plan.add(&path, action).await.map_err(|error| {
            ToolError::new(error.code.clone(), format!("no file was changed. For {path}: {error}"))
        })?;
    }
    if plan.parts.is_empty() {
        return Err(ToolError::invalid_arguments("the patch changes nothing"));
    }
    Ok(plan.parts)
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

impl<'a> Plan<'a> {
    async fn place(&self, path: &str) -> Result<Place<'a>, ToolError> {
        let access = self.files.access(self.call, path).await?;
        let policy = &access.policy;
        let stat = access.fs.stat(policy.clone(), access.path.clone()).await?;
        let state = match (self.planned.get(&stat.path), stat.kind) {
            (Some(planned), _) => planned.clone(),
            (None, FileKind::Missing) => Planned::Missing,
            (None, FileKind::File) => Planned::Like(path.into()),
            _ => {
                return Err(ToolError::new(
                    ToolCode::FS_NOT_REGULAR_FILE,
                    "it is not a regular file",
                ));
            }
        };
        let needs = policy.check_write(&stat.path).is_err().then(|| {
            match policy.mode == SandboxMode::ReadOnly && stat.path.starts_with(&policy.workspace) {
                true => Grant::WorkspaceWrite,
                false => Grant::DangerFullAccess,
            }
        });
        Ok(Place { access, canonical: stat.path, state, needs })
    }

    fn push(&mut self, path: &str, tool: &str, mut arguments: Value, needs: Option<Grant>) {
        if let Some(grant) = needs {
            arguments["sandbox_permissions"] = json!(grant);
        }
        self.parts.push(Part { path: path.into(), tool: tool.into(), arguments, success: None });
    }

    fn push_command(&mut self, path: &str, command: String, needs: Option<Grant>, done: String) {
        self.push(path, "bash", json!({"command": command}), needs);
        if let Some(part) = self.parts.last_mut() {
            part.success = Some(done);
        }
    }

    async fn add(&mut self, path: &str, action: Action) -> Result<(), ToolError> {
        let place = self.place(path).await?;
        let state = match (action, &place.state) {
            (Action::Add(content), state) => {
                if let Planned::Like(_) = state {
                    place.access.observed(place.access.read_whole().await?, &Target::Whole)?;
                }
                self.push(
                    path,
                    "write",
                    json!({"file_path": path, "content": content}),
                    place.needs,
                );
                Planned::Text(content)
            }
            (_, Planned::Missing) => {
                return Err(ToolError::new(ToolCode::FS_NOT_FOUND, "it does not exist"));
            }
            (Action::Delete, _) => {
                let command = format!("rm -- {}", quoted(&place.access.path));
                self.push_command(path, command, place.needs, format!("Deleted {path}."));
                Planned::Missing
            }
            (Action::Update { hunks, move_to }, _) => {
                let state = self.update(path, &place, hunks).await?;
                match move_to.filter(|to| to != path) {
                    Some(to) => self.relocate(path, &place, &to, state).await?,
                    None => state,
                }
            }
        };
        self.planned.insert(place.canonical, state);
        Ok(())
    }

    async fn relocate(
        &mut self,
        path: &str,
        from: &Place<'_>,
        to: &str,
        state: Planned,
    ) -> Result<Planned, ToolError> {
        let target = self.place(to).await?;
        let (Planned::Missing, Some(folder)) = (&target.state, target.canonical.parent()) else {
            return Err(ToolError::new(ToolCode::FS_EXISTS, format!("{to} exists already")));
        };
        let [folder, old, new] = [folder, &from.access.path, &target.canonical].map(quoted);
        let command = format!("mkdir -p -- {folder} && mv -n -- {old} {new}");
        let needs = from.needs.filter(|it| *it == Grant::DangerFullAccess).or(target.needs);
        self.push_command(path, command, needs, format!("Moved {path} to {to}."));
        self.planned.insert(target.canonical, state);
        Ok(Planned::Missing)
    }

    async fn update(
        &mut self,
        path: &str,
        place: &Place<'_>,
        hunks: Vec<Hunk>,
    ) -> Result<Planned, ToolError> {
        let (text, bytes) = match &place.state {
            Planned::Like(source) if !hunks.is_empty() => {
                let file = self.files.access(self.call, source).await?.read_whole().await?;
                check_text(&file.path, &file.bytes)?;
                compute(move || (Document::new(&file.bytes).text, Some(file.bytes))).await
            }
            Planned::Text(text) => (text.clone(), None),
            unchanged => return Ok(unchanged.clone()),
        };
        let mut edit = |(old, new): (&str, &str)| match old {
            _ if old == new => {}
            "" if text.is_empty() => {
                self.push(path, "write", json!({"file_path": path, "content": new}), place.needs)
            }
            _ => {
                let arguments = json!({"file_path": path, "old_string": old, "new_string": new});
                self.push(path, "edit", arguments, place.needs)
            }
        };
        // The model has seen a notebook's cells and not its JSON, and `edit` finds text in those.
        let secrets = place.access.call.session.secrets();
        let no_match = |why| ToolError::new(ToolCode::FS_NO_MATCH, why);
        if let Some(notebook) = place.access.is_a("ipynb").then(|| Notebook::parse(&text)).flatten()
        {
            let cells = notebook.sources();
            if let Some(changed) = patched(&cells, &hunks, secrets).map_err(no_match)?.pop() {
                let (old, new) = differing(&cells, &changed);
                let above = Notebook::back_to_heading(&cells, cells.find(old).unwrap_or(0));
                edit((&[above, old].concat(), &[above, new].concat()));
            }
            return Ok(place.state.clone());
        }
        let (before, known) = (text.clone(), secrets.clone());
        let stages = compute(move || patched(&before, &hunks, &known)).await;
        let mut stages = stages.map_err(no_match)?;
        let last = stages.last().unwrap_or(&text);
        // The file's encoding may lack a new character.
        if let Some(bytes) = bytes.filter(|it| str::from_utf8(it).is_err()) {
            let (old, new) = differing(&text, last);
            let start = text.find(old).unwrap_or(0);
            Document::new(&bytes).splice([(start..start + old.len(), new)])?;
        }
        // One edit is atomic, but a key between two hunks cannot pass through the journal.
        match differing(&text, last) {
            _ if *last == text => {}
            (old, _) if secrets.redact(old.into()) != old => {
                let olds = [&text].into_iter().chain(&stages);
                olds.zip(&stages).for_each(|(old, new)| edit(differing(old, new)));
            }
            whole => edit(whole),
        }
        Ok(Planned::Text(stages.pop().unwrap_or(text)))
    }
}
