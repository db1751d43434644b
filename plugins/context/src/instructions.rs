//! The `agent-instructions` row: keeps the model's copy of AGENTS.md and its like up to date.

use std::{
    collections::BTreeSet,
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
    project::{Found, Project, Projects, is_markdown},
    telling::{Teller, before_each_request, start_of, tagged, take_back},
};

const KIND: ContextKind = ContextKind::Instructions;
const NAMES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md"];
/// What is in these was written by strangers, for their own work.
const DEPENDENCIES: [&str; 2] = ["node_modules", "site-packages"];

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
        before_each_request(context, Arc::new(Instructions { projects, config }));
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
        let (mut paths, home) = (candidates(&above), project.home());
        if !above.iter().chain(subfolders).any(|folder| folder == home) {
            paths.insert(0, home.join(NAMES[0]));
        }
        let mut base = Survey::of(project, paths).await?;
        let mut below = Survey::of(project, candidates(subfolders)).await?;
        // Of the base the most specific matters most; below it, what was told first keeps its room.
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
    async fn of(project: &Project<'_>, paths: Vec<PathBuf>) -> Result<Self> {
        let mut survey = Self::default();
        for found in project.find(paths).await? {
            if let Err(skipped) = survey.add(project, &found).await {
                survey.skipped.push(skipped);
            }
        }
        Ok(survey)
    }

    async fn add(&mut self, project: &Project<'_>, found: &Found) -> Result<(), Finding> {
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
        if let Some(twin) = self.files.iter().rev().take_while(beside).find(|it| it.text == text) {
            return Err(Finding::passed_over(&path, format!("it is the same as {}", twin.path)));
        }
        let scope = if folder == project.home() {
            "every project".into()
        } else if project.workspace().starts_with(folder) {
            "this project".into()
        } else {
            format!("the files in {}", project.shown(folder))
        };
        self.files.push(File { path, scope, text, room: 0 });
        Ok(())
    }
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

/// Those of `folders` that are in the project and not on the way to the workspace, as they were reached.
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
