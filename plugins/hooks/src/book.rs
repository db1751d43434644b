//! All the hooks of one session: where they are looked for, and which files may be used.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use dsh_actors::{
    Session,
    seams::{Approved, Configuration, Pack, PathRule, without_dots},
};
use dsh_projections::glimpse;
use dsh_store::read_settings;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    dialect::Dialect,
    engine::Engine,
    file::{Broken, Contents, Hook, HookFile, Point},
    matcher::Matcher,
    permissions::{self, Anchors, Rule},
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    Dsh,
    ClaudeCode,
    Codex,
}

impl Family {
    fn dialect(self) -> Dialect {
        if self == Self::Codex { Dialect::Codex } else { Dialect::ClaudeCode }
    }
}

const PROJECT_FILES: [(Family, &str); 4] = [
    (Family::Dsh, ".dsh/hooks.json"),
    (Family::ClaudeCode, ".claude/settings.json"),
    (Family::ClaudeCode, ".claude/settings.local.json"),
    (Family::Codex, ".codex/hooks.json"),
];

#[derive(Default)]
pub struct Book {
    pub hooks: Vec<Arc<Hook>>,
    pub rules: Vec<Rule>,
    /// The paths that the rules denied when the files were read.
    pub denied: Vec<PathRule>,
    pub broken: Vec<Broken>,
    pub faults: Vec<String>,
    unsupported: Vec<String>,
}

impl Book {
    pub fn at(&self, point: Point) -> impl Iterator<Item = &Arc<Hook>> {
        self.hooks.iter().filter(move |hook| hook.point == point)
    }

    pub fn has(&self, point: Point) -> bool {
        self.at(point).next().is_some()
    }

    fn with_denied_paths(mut self) -> Self {
        let (denied, is_whole) = permissions::find_all(&self.rules);
        if !is_whole {
            let why = "the deny rules fit too many paths to keep them all from commands; name their folders";
            self.faults.push(why.into());
            self.broken.push(Broken {
                matcher: Matcher::new("Bash|Grep", Dialect::ClaudeCode).ok(),
                why: why.into(),
                may_be_a_rule: false,
            });
        }
        Self { denied, ..self }
    }
}

impl fmt::Display for Book {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for of_file in self.hooks.chunk_by(|a, b| a.file.path == b.file.path) {
            lines.push(of_file[0].file.path.display().to_string());
            lines.extend(of_file.iter().map(|hook| {
                let when = format!("{} {}", hook.point, hook.matcher.text);
                format!("  {when:28}  {}", glimpse(&hook.command, 120))
            }));
        }
        if lines.is_empty() {
            lines.push("No hook is in force.".into());
        }
        lines.extend(self.rules.iter().map(|rule| {
            let list = if rule.asks { "ask" } else { "deny" };
            format!("{list} {}, from {}", rule.text, rule.file.display())
        }));
        lines.extend(self.faults.iter().chain(&self.unsupported).cloned());
        f.write_str(&lines.join("\n"))
    }
}

/// Most of the files are missing at most launches, which one look tells. To resolve a path takes a
/// system call for each of its folders.
fn real_file(path: &Path) -> Option<PathBuf> {
    if path.is_file() { path.canonicalize().ok() } else { None }
}

impl Engine {
    fn users_files(&self) -> Vec<(Family, PathBuf)> {
        let moved = |variable, usual: &str| {
            let moved = std::env::var_os(variable).map(PathBuf::from).filter(|it| it.is_absolute());
            moved.or_else(|| Some(self.launch.user_home.as_ref()?.join(usual)))
        };
        let files = [
            (Family::Dsh, Some(self.launch.home.clone()), "hooks.json"),
            (Family::ClaudeCode, moved("CLAUDE_CONFIG_DIR", ".claude"), "settings.json"),
            (Family::Codex, moved("CODEX_HOME", ".codex"), "hooks.json"),
        ];
        files.into_iter().filter_map(|(family, it, name)| Some((family, it?.join(name)))).collect()
    }

    fn borrows(&self, family: Family) -> bool {
        family == Family::Dsh || self.config.borrow.contains(&family)
    }

    /// A line on each of the user's files that has hooks for another harness alone.
    pub fn not_borrowed(&self) -> String {
        let line = |(family, path): (Family, PathBuf)| {
            let text = read_settings(&path).ok().filter(|_| !self.borrows(family))?;
            let (path, family) = (path.display(), json!(family));
            (text.contains("\"hooks\"") || text.contains("\"deny\"")).then(|| {
                format!(
                    "\n{path} is not used. To use it: dsh config set hooks '{{borrow: [{family}]}}'"
                )
            })
        };
        self.users_files().into_iter().filter_map(line).collect()
    }

    /// Reads the files that rows name, then the user's, and then the project's.
    pub async fn read_book(&self, session: &Session) -> Result<Book> {
        let workspace = session.read(|state| state.folder().to_owned());
        let anchors =
            Anchors { workspace: &workspace, user_home: self.launch.user_home.as_deref() };
        // A remote workspace's path means nothing here.
        let is_here = self.scope.machine_of(session)?.is_none();
        let approved = if is_here { self.approved(&workspace).await? } else { None };
        let copy_of =
            |name: &str| approved.as_ref().map(|it| it.copy.join(name)).filter(|it| it.exists());
        let mut book = Book::default();
        let (mut read, mut seen) = (Vec::<(Option<Family>, Contents)>::new(), Vec::new());
        let (named, packs) = (self.scope.registered::<HookFile>(), self.scope.registered::<Pack>());
        let packed = packs.iter().filter_map(|pack| {
            let file = HookFile::new(pack.hooks.clone()?, Dialect::ClaudeCode);
            Some(HookFile { plugin_root: Some(pack.root.clone()), ..file })
        });
        let files: Vec<_> = named.iter().map(|it| HookFile::clone(it)).chain(packed).collect();
        for file in &files {
            let is_it = |(_, name): &(_, &str)| without_dots(&file.path) == workspace.join(name);
            let (text, project) = match PROJECT_FILES.into_iter().find(is_it) {
                // Naming it in a row does not stop the agent from editing it.
                Some((_, name)) => {
                    let copy = copy_of(name)
                        .ok_or_else(|| io::Error::other("approve it with \"dsh trust\""));
                    (copy.and_then(|copy| read_settings(&copy)), Some(workspace.clone()))
                }
                None => (read_settings(&file.path), None),
            };
            read.push((None, HookFile { project, ..HookFile::clone(file) }.parse(text, &anchors)));
            seen.extend(file.path.canonicalize());
        }
        // The user set these up for other programs, and they may send a session elsewhere.
        let (users, others): (Vec<_>, Vec<_>) =
            self.users_files().into_iter().partition(|(family, _)| self.borrows(*family));
        // The files that are not borrowed must not count as a project's either, even if the
        // workspace is the home folder.
        seen.extend(others.iter().filter_map(|(_, path)| real_file(path)));
        for (family, path) in users {
            let Some(real) = real_file(&path).filter(|it| !seen.contains(it)) else { continue };
            let text = read_settings(&path);
            read.push((Some(family), HookFile::new(path, family.dialect()).parse(text, &anchors)));
            seen.push(real);
        }
        let is_wanted =
            |(family, _): &(Family, _)| is_here && self.config.discover.contains(family);
        for (family, name) in PROJECT_FILES.into_iter().filter(is_wanted) {
            let path = workspace.join(name);
            if seen.is_empty() || real_file(&path).is_none_or(|it| !seen.contains(&it)) {
                let file = HookFile {
                    project: Some(workspace.clone()),
                    ..HookFile::new(path, family.dialect())
                };
                let copy = copy_of(name);
                read.push((Some(family), file.parse_of_project(copy.as_deref(), &anchors)));
            }
        }
        let off: Vec<_> = read.iter().filter(|it| it.1.turns_all_off).map(|it| it.0).collect();
        for (family, contents) in read {
            book.rules.extend(contents.rules);
            if !off.contains(&family) {
                book.hooks.extend(contents.hooks);
                book.broken.extend(contents.broken);
                book.faults.extend(contents.faults);
                book.unsupported.extend(contents.unsupported);
            }
        }
        self.check_names(&mut book);
        if book.rules.is_empty() || !is_here {
            return Ok(book);
        }
        Ok(tokio::task::spawn_blocking(move || book.with_denied_paths()).await?)
    }

    pub async fn approved(&self, workspace: &Path) -> Result<Option<Approved>> {
        let has_files = PROJECT_FILES.iter().any(|(_, name)| workspace.join(name).exists());
        match self.scope.lookup::<Configuration>() {
            Some(configuration) => configuration.approved(workspace.into(), has_files).await,
            None => Ok(None),
        }
    }
}
