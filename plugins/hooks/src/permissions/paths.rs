//! The paths that a rule such as `Read(./payroll/**)` means, for the tools and for the sandbox.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use dsh_actors::seams::{PathAccess, PathRule, without_dots};
use globset::{GlobBuilder, GlobMatcher};

use super::{Rule, Target};

/// The patterns that start in one folder are looked for in this many below it, the shallowest
/// first.
const MOST_FOLDERS: usize = 20_000;
/// Each denied path costs the sandbox a mount.
const MOST_PATHS: usize = 300;
/// A pattern is applied inside these only if it starts there.
const SKIPPED: [&str; 2] = [".git", "node_modules"];

/// Where the patterns of a file start.
pub struct Anchors<'a> {
    pub workspace: &'a Path,
    pub user_home: Option<&'a Path>,
}

pub struct Pattern {
    /// The start of the pattern, up to its first wildcard.
    root: PathBuf,
    /// This matches what is below the root.
    rest: Option<GlobMatcher>,
    depth: usize,
}

impl Pattern {
    /// Claude Code takes `/a` to be in the project, and people take it to be absolute, so it is both.
    pub fn all(text: &str, anchors: &Anchors) -> Result<Vec<Self>> {
        let (top, plain) = (Path::new("/"), text.trim_end_matches('/'));
        let anywhere = format!("**/{plain}");
        let starts = if let Some(rest) = text.strip_prefix("//") {
            vec![(top, rest)]
        } else if let Some(rest) = text.strip_prefix("~/") {
            vec![(anchors.user_home.context("there is no home folder")?, rest)]
        } else if let Some(rest) = text.strip_prefix('/') {
            vec![(anchors.workspace, rest), (top, rest)]
        } else {
            vec![(anchors.workspace, if plain.contains('/') { plain } else { &anywhere })]
        };
        // Read as absolute, `/**/a` would have the whole machine searched.
        let is_bounded = |(start, rest): &(&Path, &str)| {
            *start != top || text.starts_with("//") || !rest.starts_with('*')
        };
        starts.into_iter().filter(is_bounded).map(|(start, rest)| Self::new(start, rest)).collect()
    }

    fn new(start: &Path, text: &str) -> Result<Self> {
        // What covers a folder covers all that is in it.
        let text = text.trim_end_matches('/').trim_end_matches("/**");
        let parts: Vec<_> = text.split('/').filter(|part| !["", "."].contains(part)).collect();
        let plain =
            parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).count();
        let (root, rest) = (start.join(parts[..plain].join("/")), parts[plain..].join("/"));
        let depth = if rest.contains("**") { usize::MAX } else { parts.len() - plain };
        let glob =
            (!rest.is_empty()).then(|| GlobBuilder::new(&rest).literal_separator(true).build());
        let rest = glob.transpose()?.map(|glob| glob.compile_matcher());
        Ok(Self { root: without_dots(&root), rest, depth })
    }

    /// A path is covered either as it is written, or where its links lead.
    pub fn covers(&self, path: &Path) -> bool {
        let real = |path: &Path| {
            path.ancestors()
                .find_map(|it| Some(it.canonicalize().ok()?.join(path.strip_prefix(it).ok()?)))
        };
        let fits = |path: &Path, root: &Path| {
            let Ok(below) = path.strip_prefix(root) else { return false };
            let mut steps = below.ancestors().filter(|step| !step.as_os_str().is_empty());
            self.rest.as_ref().is_none_or(|glob| steps.any(|step| glob.is_match(step)))
        };
        fits(&without_dots(path), &self.root)
            || real(path).zip(real(&self.root)).is_some_and(|(path, root)| fits(&path, &root))
    }
}

/// The existing paths that the rules deny, and whether those are all of them. It walks folders.
pub fn find_all(rules: &[Rule]) -> (Vec<PathRule>, bool) {
    let (mut found, mut is_whole) = (Vec::new(), true);
    let mut by_root = BTreeMap::<&Path, Vec<(PathAccess, &Pattern)>>::new();
    for rule in rules.iter().filter(|rule| !rule.asks) {
        let Target::Paths(access, patterns) = &rule.target else { continue };
        for pattern in patterns.iter().filter(|pattern| pattern.root.exists()) {
            match pattern.rest {
                Some(_) => by_root.entry(&pattern.root).or_default().push((*access, pattern)),
                None => found.push(PathRule { path: pattern.root.clone(), access: *access }),
            }
        }
    }
    for (root, patterns) in by_root {
        is_whole &= walk(root, &patterns, &mut found);
    }
    is_whole &= found.len() <= MOST_PATHS;
    found.truncate(MOST_PATHS);
    found.sort_by(|a, b| a.path.cmp(&b.path));
    (found, is_whole)
}

fn walk(root: &Path, patterns: &[(PathAccess, &Pattern)], found: &mut Vec<PathRule>) -> bool {
    let deepest = patterns.iter().map(|(_, pattern)| pattern.depth).max().unwrap_or(0);
    let mut queue = VecDeque::from([(PathBuf::new(), 1)]);
    for _ in 0..MOST_FOLDERS {
        let Some((folder, depth)) = queue.pop_front() else { break };
        for entry in root.join(&folder).read_dir().into_iter().flatten().flatten() {
            let below = folder.join(entry.file_name());
            let fits =
                |it: &&(PathAccess, &Pattern)| it.1.rest.iter().any(|it| it.is_match(&below));
            let access = patterns.iter().filter(fits).map(|(access, _)| *access).max();
            found.extend(access.map(|access| PathRule { path: entry.path(), access }));
            if access != Some(PathAccess::Hide)
                && depth < deepest
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !SKIPPED.iter().any(|name| entry.file_name() == *name)
            {
                queue.push_back((below, depth + 1));
            }
        }
    }
    queue.is_empty()
}
