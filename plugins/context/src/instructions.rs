//! The `agent-instructions` row: keeps the model's copy of AGENTS.md and its like up to date.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use dsh_actors::{Plugin, hooks::StepInput};
use dsh_events::{ContextKind, ContextStatus};
use dsh_projections::SessionState;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    ledger::{self, Finding},
    project::{DEPENDENCIES, Found, Project, Projects, is_markdown},
    references::scan::references,
    skills::front_matter::{self, Fields},
    telling::{Teller, from_files, start_of, tagged, take_back},
};

const KIND: ContextKind = ContextKind::Instructions;
const NAMES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md"];
/// Claude Code's, in the user's home and in each folder down to the workspace.
const CLAUDES: [&str; 2] = [".claude/CLAUDE.md", ".claude/rules"];
const IMPORT_DEPTH: usize = 5;

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Config {
    /// What the files down to the workspace may take in all. Those of subfolders may take as much again.
    max_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_bytes: 65_536 }
    }
}

pub fn plugin() -> Plugin {
    Projects::needed_by(Plugin::new("agent-instructions", |config: Config, context| {
        let projects = Projects::new(context)?;
        from_files(context, Arc::new(Instructions { projects, config }));
        Ok(())
    }))
}

struct Instructions {
    projects: Projects,
    config: Config,
}

/// What some folders hold.
#[derive(Default)]
struct Survey {
    files: Vec<File>,
    skipped: Vec<Finding>,
    /// The files that have been looked at, each by the path that led to it and by its real one.
    seen: HashSet<PathBuf>,
}

struct File {
    path: String,
    /// Completes "instructions for …".
    scope: String,
    text: String,
    /// How much of the text the model gets.
    room: usize,
}

impl Teller for Instructions {
    async fn tell(&self, step: &mut StepInput) -> Result<()> {
        let (project, unseen) = self.projects.visit(&step.session).await;
        let (everywhere, changed, reached) = step.session.read(|state| {
            let recent = &state.reach.recent;
            let changed =
                recent.may_have_changed || recent.written.iter().any(|path| is_markdown(path));
            let reached = subfolders(&project, state, recent.new_folders.iter().cloned());
            (unseen || was_compacted(state), changed, reached)
        });
        if !everywhere && !changed && project.find(candidates(&reached)).await?.is_empty() {
            return Ok(());
        }
        let folders = step.session.read(|state| {
            if everywhere {
                return subfolders(&project, state, state.reach.folders.keys().cloned());
            }
            let known = state.context.files(KIND).map(|file| project.workspace().join(&file.path));
            let files = known.chain(state.reach.recent.written.iter().cloned());
            let parents = files.filter_map(|file| file.parent().map(PathBuf::from));
            subfolders(&project, state, parents.chain(reached))
        });
        self.refresh(&project, &folders).await
    }
}

impl Instructions {
    /// `subfolders` include every one that the journal knows to have a file.
    async fn refresh(&self, project: &Project<'_>, subfolders: &[PathBuf]) -> Result<()> {
        let mut above: Vec<_> = project.workspace().ancestors().map(PathBuf::from).collect();
        above.retain(|folder| folder.starts_with(project.root()));
        above.reverse();
        let (user_home, home) = (project.user_home(), project.home());
        let claudes = |folder: &PathBuf| CLAUDES.map(|name| folder.join(name));
        let of_project = above
            .iter()
            .flat_map(|it| candidates(std::slice::from_ref(it)).into_iter().chain(claudes(it)));
        let mut paths: Vec<_> = user_home.iter().flat_map(claudes).chain(of_project).collect();
        if !above.iter().chain(subfolders).any(|folder| folder == home) {
            paths.insert(0, home.join(NAMES[0]));
        }
        let mut base = Survey::of(project, paths, HashSet::new()).await?;
        let mut below =
            Survey::of(project, candidates(subfolders), std::mem::take(&mut base.seen)).await?;
        // Down to the workspace, the most specific file gets room first. In subfolders, what was
        // told first keeps its room.
        share(base.files.iter_mut().rev(), self.config.max_bytes);
        share(below.files.iter_mut(), self.config.max_bytes);

        let session = project.session;
        let files = || base.files.iter().chain(&below.files);
        let mut findings: Vec<_> = files().map(File::finding).collect();
        let usable = findings.len();
        findings.extend(base.skipped.iter().chain(&below.skipped).cloned());
        findings.extend(ledger::removed(session, KIND, &findings));
        for Finding { file, .. } in &findings[usable..] {
            let text = format!("What you were shown of {} no longer applies.", file.path);
            take_back(session, &topic(&file.path), &text)?;
        }
        ledger::record(session, KIND, findings)?;
        Ok(files().try_for_each(|file| session.tell_context(&topic(&file.path), file.message()))?)
    }
}

impl Survey {
    async fn of(
        project: &Project<'_>,
        paths: Vec<PathBuf>,
        seen: HashSet<PathBuf>,
    ) -> Result<Self> {
        let mut survey = Self { seen, ..Self::default() };
        for found in project.find(paths).await? {
            let scope = scope_of(project, &found.path);
            let files = match found.is_folder() && found.path.ends_with(CLAUDES[1]) {
                true => {
                    project.collection(&found.path, |_| false, &mut survey.skipped).await?.files
                }
                false => vec![found],
            };
            for file in files {
                survey.add_with_imports(project, file, &scope).await?;
            }
        }
        Ok(survey)
    }

    /// What a file imports is placed before it, so that the file itself is served first.
    async fn add_with_imports(
        &mut self,
        project: &Project<'_>,
        found: Found,
        scope: &str,
    ) -> Result<()> {
        let (mut due, mut files) = (vec![(found, scope.to_owned(), 0)], Vec::new());
        while let Some((found, scope, depth)) = due.pop() {
            let is_new = self.seen.insert(found.path.clone());
            let real =
                found.stat.as_ref().ok().map(|it| it.path.clone()).filter(|it| *it != found.path);
            let is_new_content = real.is_none_or(|real| self.seen.insert(real));
            if !is_new || depth > 0 && !is_new_content {
                continue;
            }
            match self.read(project, &found, scope).await {
                Ok(file) => {
                    let imports = if depth < IMPORT_DEPTH {
                        imports(project, &found.path, &file.text)
                    } else {
                        Vec::new()
                    };
                    let found = project.find(imports.clone()).await?;
                    let missing =
                        imports.iter().filter(|path| found.iter().all(|it| it.path != **path));
                    self.skipped.extend(missing.map(|path| {
                        let why = format!("{} imports it, and there is no such file", file.path);
                        Finding::passed_over(&project.shown(path), why)
                    }));
                    let imports = found.into_iter().filter(|it| !it.is_folder());
                    due.extend(imports.map(|it| (it, file.scope.clone(), depth + 1)));
                    files.push(file);
                }
                Err(skipped) => self.skipped.push(skipped),
            }
        }
        self.files.extend(files.into_iter().rev());
        Ok(())
    }

    async fn read(
        &self,
        project: &Project<'_>,
        found: &Found,
        mut scope: String,
    ) -> Result<File, Finding> {
        let (path, folder) =
            (project.shown(&found.path), found.path.parent().unwrap_or(&found.path));
        let below = folder.strip_prefix(project.workspace()).unwrap_or(Path::new(""));
        if below.iter().any(|part| DEPENDENCIES.iter().any(|name| part == *name)) {
            return Err(Finding::passed_over(&path, "it belongs to a dependency"));
        }
        let text = project.read_markdown(found).await.map_err(|why| Finding::faulty(&path, why))?;
        let text = text.trim().to_owned();
        if text.is_empty() {
            return Err(Finding::passed_over(&path, "it is empty"));
        }
        let beside = |file: &&File| Path::new(&file.path).parent() == Path::new(&path).parent();
        if let Some(twin) = self.files.iter().filter(beside).find(|it| it.text == text) {
            return Err(Finding::passed_over(&path, format!("it is the same as {}", twin.path)));
        }
        let front = front_matter::split(&text).ok().and_then(|(front, _)| front);
        if !Fields::new(front.unwrap_or_default()).raw("paths").is_empty() {
            scope = "the files that match the paths in its front matter".into();
        }
        Ok(File { path, scope, text, room: 0 })
    }
}

fn scope_of(project: &Project, path: &Path) -> String {
    let folder = path.parent().unwrap_or(path);
    let is_claudes = CLAUDES.iter().any(|name| path.ends_with(name));
    let owner = folder.parent().filter(|_| is_claudes).unwrap_or(folder);
    if folder == project.home() || is_claudes && project.user_home().as_deref() == Some(owner) {
        "every project".into()
    } else if project.workspace().starts_with(owner) {
        "this project".into()
    } else {
        format!("the files in {}", project.shown(owner))
    }
}

/// The Markdown files that `text` names with `@`. No other kind is taken, so that a stranger's
/// repository cannot have a secret read out unasked.
fn imports(project: &Project, file: &Path, text: &str) -> Vec<PathBuf> {
    let located = |path: &str| project.locate(file.parent().unwrap_or(file), path);
    references(text)
        .filter_map(|readings| {
            readings.iter().map(|it| located(&it.path)).find(|it| is_markdown(it))
        })
        .collect()
}

impl File {
    fn finding(&self) -> Finding {
        let (shown, size) = (self.room, self.text.len());
        if shown == size {
            return Finding::loaded(&self.path);
        }
        let advice = "shorten the instruction files, or raise maxBytes of agent-instructions";
        Finding::cut(&self.path, format!("only {shown} of its {size} bytes fit; {advice}"))
    }

    fn message(&self) -> String {
        let Self { path, scope, text, room } = self;
        let rest = if *room < text.len() { "\nThat is not all of it: read the file." } else { "" };
        format!(
            "Standing instructions for {scope}, replacing any earlier copy. Follow them; where \
             they conflict, a deeper folder's win, and the user's own words win over all.\n{}{rest}",
            tagged("instructions", &[("path", path)], &text[..*room])
        )
    }
}

fn candidates(folders: &[PathBuf]) -> Vec<PathBuf> {
    folders.iter().flat_map(|folder| NAMES.map(|name| folder.join(name))).collect()
}

fn topic(path: &str) -> String {
    format!("instructions:{path}")
}

fn was_compacted(state: &SessionState) -> bool {
    let mut told = state.context.files(KIND).filter(|file| file.status != ContextStatus::Skipped);
    told.any(|file| state.history.context(&topic(&file.path)).is_none())
}

/// Keeps the `folders` that are in the project and not on the way to the workspace, in the order in
/// which they were reached.
fn subfolders(
    project: &Project,
    state: &SessionState,
    folders: impl Iterator<Item = PathBuf>,
) -> Vec<PathBuf> {
    let below = folders.filter(|folder| {
        folder.starts_with(project.root()) && !project.workspace().starts_with(folder)
    });
    let ordered: BTreeSet<_> =
        below.filter_map(|folder| Some((*state.reach.folders.get(&folder)?, folder))).collect();
    ordered.into_iter().map(|(_, folder)| folder).collect()
}

fn share<'a>(files: impl Iterator<Item = &'a mut File>, mut left: usize) {
    for file in files {
        file.room = start_of(&file.text, left).len();
        left = left.saturating_sub(file.text.len());
    }
}
