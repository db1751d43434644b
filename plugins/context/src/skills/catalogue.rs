//! Finds a project's skills and commands, and the user's.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::front_matter::{self, SkillFile};
use crate::{
    ledger::Finding,
    project::{Collection, Found, Project, Refusal},
    telling::tagged,
};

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
        let of_commands = roots(project, "commands", &[]);
        let all = [roots(project, "skills", custom), of_commands.clone()].concat();
        for Found { path: root, stat } in project.find(all).await? {
            match stat {
                Ok(stat) if !searched.insert(stat.path.clone()) => {}
                Ok(_) if of_commands.contains(&root) => {
                    catalogue.add_commands(project, &root).await?
                }
                Ok(_) => catalogue.add_skills(project, &root).await?,
                Err(why) => catalogue.findings.push(Finding::faulty(&project.shown(&root), why)),
            }
        }
        Ok(catalogue)
    }

    async fn add_skills(&mut self, project: &Project<'_>, root: &Path) -> Result<()> {
        let start = self.findings.len();
        let Collection { mut files, folders } =
            project.collection(root, is_skill_file, &mut self.findings).await?;
        files.retain(|it| is_skill_file(&it.path) || it.path.parent() == Some(root));
        for found in &files {
            let own_folder = found.path.parent().filter(|folder| *folder != root);
            let finding = match read(project, found, own_folder.unwrap_or(&found.path)).await {
                Ok(skill) => self.add(skill),
                Err(finding) => finding,
            };
            self.findings.push(finding);
        }
        for place in folders {
            if !files.iter().any(|it| it.path.starts_with(&place)) {
                self.findings
                    .push(Finding::passed_over(&project.shown(&place), "it has no SKILL.md"));
            }
        }
        self.findings[start..].sort_by(|a, b| a.file.path.cmp(&b.file.path));
        Ok(())
    }

    /// A command is a skill that only the user invokes.
    async fn add_commands(&mut self, project: &Project<'_>, root: &Path) -> Result<()> {
        for found in project.collection(root, |_| false, &mut self.findings).await?.files {
            let finding = match read(project, &found, &found.path).await {
                Ok(mut command) => {
                    let below = found.path.strip_prefix(root).unwrap_or(&found.path);
                    if self.skills.contains_key(&command.file.name) {
                        command.file.name =
                            front_matter::slug(&below.with_extension("").to_string_lossy());
                    }
                    command.file.for_model = false;
                    self.add(command)
                }
                Err(finding) => finding,
            };
            self.findings.push(finding);
        }
        Ok(())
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

pub fn is_skill_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
}

/// `namesake` is the skill's folder, or its file if it has no folder of its own.
async fn read(project: &Project<'_>, found: &Found, namesake: &Path) -> Result<Skill, Finding> {
    let (path, text) = (project.shown(&found.path), project.read_markdown(found).await);
    let name = namesake.file_name().unwrap_or_default().to_string_lossy();
    match text.and_then(|text| front_matter::parse(name.trim_end_matches(".md"), &text)) {
        Ok(file) if !file.has_front_matter && name.eq_ignore_ascii_case("README.md") => {
            Err(Finding::passed_over(&path, "a README without front matter is not a skill"))
        }
        Ok(file) => {
            Ok(Skill { file, path, folder: found.path.parent().unwrap_or(&found.path).into() })
        }
        Err(refusal) => Err(Finding::faulty(&path, refusal)),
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

    /// Returns the skill's text, with `arguments` in the place that it marks for them.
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
    roots.extend(project.packed(kind));
    roots
}
