//! Finds a project's skills and the user's.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_actors::seams::{FileKind, FolderEntry};

use super::front_matter::{self, SkillFile};
use crate::{
    ledger::Finding,
    project::{Found, Project, Refusal},
    telling::tagged,
};

const FILE_NAMES: [&str; 3] = ["SKILL.md", "skill.md", "Skill.md"];
const DESCRIPTION_CHARS: usize = 500;
/// Past this many bytes the list gives names alone.
const LIST_BYTES: usize = 32_768;

#[derive(Default)]
pub struct Catalogue {
    pub skills: BTreeMap<String, Skill>,
    pub findings: Vec<Finding>,
}

pub struct Skill {
    pub file: SkillFile,
    path: String,
    folder: PathBuf,
}

impl Catalogue {
    pub async fn of(project: &Project<'_>, custom: &[String]) -> Result<Self> {
        let mut catalogue = Self::default();
        let mut searched = HashSet::new();
        for Found { path: root, stat } in project.find(roots(project, "skills", custom)).await? {
            let entries = match stat {
                Ok(stat) if !searched.insert(stat.path.clone()) => continue,
                Ok(_) => project.list(&root).await,
                Err(refusal) => Err(refusal),
            };
            match entries {
                Ok(entries) => catalogue.search(project, &root, entries).await?,
                Err(why) => catalogue.findings.push(Finding::faulty(&project.shown(&root), why)),
            }
        }
        Ok(catalogue)
    }

    async fn search(
        &mut self,
        project: &Project<'_>,
        root: &Path,
        mut entries: Vec<FolderEntry>,
    ) -> Result<()> {
        entries.retain(|entry| {
            let name = entry.path.to_string_lossy();
            !name.starts_with('.') && (entry.kind != FileKind::File || name.ends_with(".md"))
        });
        let candidates =
            entries.iter().flat_map(|entry| match (root.join(&entry.path), entry.kind) {
                (folder, FileKind::Folder) => FILE_NAMES.map(|name| folder.join(name)).to_vec(),
                (file, _) => vec![file],
            });
        let found = project.find(candidates.collect()).await?;
        let mut found = found.iter().peekable();
        for entry in &entries {
            let place = root.join(&entry.path);
            let own: Vec<_> =
                std::iter::from_fn(|| found.next_if(|it| it.path.starts_with(&place))).collect();
            let finding = match own.first() {
                Some(file) => self.read(project, file, &entry.path.to_string_lossy()).await,
                None => Finding::passed_over(&project.shown(&place), "it has no SKILL.md"),
            };
            self.findings.push(finding);
        }
        Ok(())
    }

    /// `entry` is the name of the skill's folder, or of its file if it has no folder of its own.
    async fn read(&mut self, project: &Project<'_>, found: &Found, entry: &str) -> Finding {
        let (path, text) = (project.shown(&found.path), project.read_markdown(found).await);
        match text.and_then(|text| front_matter::parse(entry.trim_end_matches(".md"), &text)) {
            Ok(file) if !file.has_front_matter && entry.eq_ignore_ascii_case("README.md") => {
                Finding::passed_over(&path, "a README without front matter is not a skill")
            }
            Ok(file) => {
                let folder = found.path.parent().unwrap_or(&found.path).into();
                self.add(Skill { file, path, folder })
            }
            Err(refusal) => Finding::faulty(&path, refusal),
        }
    }

    fn add(&mut self, skill: Skill) -> Finding {
        let name = skill.file.name.clone();
        if let Some(first) = self.skills.get(&name) {
            return Finding::passed_over(
                &skill.path,
                format!("the name {name} is taken by {}", first.path),
            );
        }
        let mut finding = Finding::loaded(&skill.path);
        finding.file.reason = (!skill.file.for_model).then(|| "not listed for the model".into());
        self.skills.insert(name, skill);
        finding
    }

    pub fn for_model(&self) -> impl Iterator<Item = &Skill> {
        self.skills.values().filter(|skill| skill.file.for_model)
    }

    pub fn find(&self, name: &str) -> Result<&Skill, Refusal> {
        self.skills.get(&front_matter::slug(name)).ok_or_else(|| {
            let names: Vec<_> = self.for_model().map(|skill| &*skill.file.name).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            format!("there is no skill {name:?}. Available: {names}")
        })
    }

    /// What the model is told, if there is any skill for it.
    pub fn listing(&self) -> Option<String> {
        let mut list = String::new();
        for skill in self.for_model() {
            list.extend(["\n- ", &skill.file.name]);
            if list.len() < LIST_BYTES {
                list.extend([": ", &skill.summary(DESCRIPTION_CHARS)]);
            }
        }
        Some(format!(
            "When a task matches one of these skills, load it with the skill tool before you \
             start. This list replaces any earlier one.\n{}",
            tagged("available_skills", &[], list.strip_prefix('\n')?)
        ))
    }
}

impl Skill {
    pub fn summary(&self, chars: usize) -> String {
        let description = &self.file.description;
        match description.char_indices().nth(chars) {
            Some((end, _)) => format!("{}…", &description[..end]),
            None => description.clone(),
        }
    }

    /// With `arguments` in the place that the skill marks for them.
    pub fn content(&self, arguments: Option<&str>) -> String {
        let body = self.file.body.replace("$ARGUMENTS", arguments.unwrap_or("$ARGUMENTS"));
        let attributes = [("name", &*self.file.name), ("folder", &self.folder.to_string_lossy())];
        let content = tagged("skill_content", &attributes, &body);
        format!("{content}\nRelative paths in the skill start from its folder.")
    }
}

/// The folders named `kind` to search. Of two files with one name, that in the earlier folder wins.
pub fn roots(project: &Project, kind: &str, custom: &[String]) -> Vec<PathBuf> {
    let mut tops = vec![project.workspace(), project.root()];
    tops.dedup();
    let within = |top: &Path, owner: &str| top.join(owner).join(kind);
    let mut roots = Vec::new();
    for top in tops {
        roots.extend([".dsh", ".agents", ".claude"].map(|owner| within(top, owner)));
    }
    roots.extend(custom.iter().map(|folder| project.locate(project.root(), folder)));
    roots.push(project.home().join(kind));
    if let Some(home) = &project.user_home() {
        roots.extend([".agents", ".claude"].map(|owner| within(home, owner)));
    }
    roots
}
