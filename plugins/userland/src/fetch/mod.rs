//! Gets plugins from a path, a git repository or an npm registry. Nothing of them runs.

mod archive;
mod claude;
mod npm;
mod range;

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::Launch;
use serde_json::Value;
use tempfile::TempDir;

pub use self::archive::write_file;
use self::npm::Registry;
use crate::{
    Origin, Source,
    bundle::{Bounds, PACKAGES, entry_of_package, read_package},
    pack::Packed,
};

const USUAL_FILES: [&str; 2] = ["plugin.ts", "plugin.js"];
const NPM: &str = "npm:";

pub struct Fetched {
    pub origin: Origin,
    pub content: Content,
}

pub enum Content {
    /// The table has the integrity of each package that was fetched for it.
    Script(Source, BTreeMap<String, String>),
    Pack(Packed),
}

/// As for git, a source is a URL if it has a colon before its first slash.
fn is_url(source: &str) -> bool {
    source.split('/').next().is_some_and(|start| start.contains(':'))
}

impl Origin {
    /// Reads the source that the user typed.
    pub fn given(source: &str, launch: &Launch) -> Self {
        let path = launch.cwd.join(dsh_actors::expand_home(source, launch.user_home.as_deref()));
        let source = match source {
            _ if is_url(source) => source.into(),
            _ if source.starts_with('@') && !path.exists() => format!("{NPM}{source}"),
            _ => path.components().collect::<PathBuf>().display().to_string(),
        };
        Self { source: Some(source), ..Self::default() }
    }

    /// Names the source without the password or token that a URL may hold.
    pub fn describe(&self) -> String {
        let Some(source) = &self.source else { return "a creator session".into() };
        let hidden = source.split_once("://").and_then(|(scheme, rest)| {
            let at = rest.split('/').next()?.rfind('@')?;
            Some(format!("{scheme}://{}", &rest[at + 1..]))
        });
        let commit = self.commit.as_ref().map(|commit| format!(" at {commit:.12}"));
        hidden.unwrap_or_else(|| source.clone()) + &commit.unwrap_or_default()
    }

    /// This is the same for every version of one package or repository.
    pub fn place(&self) -> Option<&str> {
        let source = self.source.as_deref()?;
        Some(source.strip_prefix(NPM).map_or(source, |spec| npm::split_spec(spec).0))
    }

    /// Gets one plugin, or each of a marketplace, of which any may have failed. It blocks.
    pub fn fetch(&self, launch: &Launch) -> Result<Vec<Result<Fetched>>> {
        let from = self
            .source
            .as_deref()
            .context("an agent wrote it, so there is nowhere to fetch it from")?;
        let fetch = || {
            let place = Place::of(from, self.reference.as_deref(), launch)?;
            let origin = Self { commit: place.commit.clone(), ..self.clone() };
            let is_script = self.file.is_some()
                || read_package(&place.path)["dsh"].is_string()
                || USUAL_FILES.iter().any(|it| place.path.join(it).exists());
            if !is_script && place.path.join(claude::MARKETPLACE).exists() {
                return place.marketplace(&origin, launch);
            }
            ensure!(
                self.plugin.is_none(),
                "it is no marketplace, so it has no plugins to choose from"
            );
            let content = match !is_script && claude::is_plugin(&place.path) {
                true => Content::Pack(claude::read(
                    &place.path,
                    &place.path,
                    &Value::Null,
                    &launch.home,
                )?),
                false => place.script(self.file.as_deref(), launch)?,
            };
            Ok(vec![Ok(Fetched { origin, content })])
        };
        let from = Self { commit: None, ..self.clone() }.describe();
        fetch().with_context(|| format!("cannot get a plugin from {from}"))
    }
}

/// The script of a folder, whose path has no links in it. A file is its own.
pub fn entry_of(path: &Path, file: Option<&str>) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.into());
    }
    let package = read_package(path);
    let files = file.or(package["dsh"].as_str()).map_or(USUAL_FILES.into(), |file| vec![file]);
    let named = files.iter().find_map(|file| path.join(file).canonicalize().ok());
    let found =
        named.or_else(|| entry_of_package(path).filter(|_| file.is_none() && package.is_object()));
    let missing =
        || format!("it has no {}; name the plugin's file with --file", files.join(" or "));
    found.filter(|it| it.starts_with(path)).with_context(missing)
}

/// A file or a folder to read a plugin from.
struct Place {
    /// It has no links in it.
    path: PathBuf,
    /// A commit, or a package's version.
    commit: Option<String>,
    /// It holds the packages that are fetched, and the plugin itself if that was.
    scratch: TempDir,
}

impl Place {
    fn of(from: &str, reference: Option<&str>, launch: &Launch) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let name = from.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
        let name = name.filter(|it| it.starts_with(char::is_alphanumeric)).unwrap_or("plugin");
        let (mut path, mut commit) = (scratch.path().join("source").join(name), None);
        std::fs::create_dir_all(&path)?;
        ensure!(
            reference.is_none() || is_url(from) && !from.starts_with(NPM),
            "--ref needs a git URL, such as file://{from}"
        );
        if let Some((name, range)) = from.strip_prefix(NPM).map(npm::split_spec) {
            commit = Some(Registry::of(launch).unpack(name, range, &Value::Null, &path)?);
        } else if is_url(from) {
            commit = Some(archive::unpack_commit(from, reference.unwrap_or("HEAD"), &path)?);
        } else if from.ends_with(".tgz") {
            archive::unpack_package(File::open(from)?, &path)?;
        } else {
            path = from.into();
        }
        let advice = if Source::is_named(from.as_ref()) { "" } else { " (a package is npm:NAME)" };
        let path =
            path.canonicalize().with_context(|| format!("cannot read the plugin{advice}"))?;
        Ok(Self { path, commit, scratch })
    }

    fn script(&self, file: Option<&str>, launch: &Launch) -> Result<Content> {
        let (entry, owns_root) = (entry_of(&self.path, file)?, self.path.is_dir());
        let is_script = Source::is_named(&entry) || entry.extension().is_some_and(|it| it == "cjs");
        ensure!(is_script, "{} is not a .ts or .js file", entry.display());
        let root = if owns_root { &self.path } else { entry.parent().unwrap_or(&entry) };
        let top = self.scratch.path().canonicalize()?;
        let bounds = Bounds { root: root.into(), owns_root, shelves: vec![top.join(PACKAGES)] };
        let (mut source, mut bundle) = Source::read_within(&entry, &bounds)?;
        let owner = entry
            .ancestors()
            .take_while(|it| it.starts_with(root))
            .find(|it| it.join("package.json").is_file());
        let owner = owner.unwrap_or(root);
        let mut wanted =
            npm::dependencies(&read_package(owner), &["dependencies", "devDependencies"]);
        // The module "dsh" holds only types.
        bundle.missing.remove("dsh");
        wanted.retain(|(name, _)| bundle.missing.remove(name));
        let mut registry = Registry::of(launch);
        if !wanted.is_empty() {
            let lock = Some(owner.join("package-lock.json")).filter(|it| it.is_file());
            let lock = lock.map(|it| claude::parse_json("package-lock.json", &std::fs::read(it)?));
            registry.install(wanted, &lock.transpose()?.unwrap_or_default(), &top)?;
            source = Source::read_within(&entry, &bounds)?.0;
        }
        if entry.starts_with(&top) {
            source.file = entry.strip_prefix(root)?.display().to_string();
        }
        Ok(Content::Script(source, registry.fetched))
    }

    fn marketplace(&self, origin: &Origin, launch: &Launch) -> Result<Vec<Result<Fetched>>> {
        let text = dsh_store::read_settings(&self.path.join(claude::MARKETPLACE))?;
        let listed = claude::parse_json(claude::MARKETPLACE, text.as_bytes())?;
        let entries =
            listed["plugins"].as_array().context("its marketplace lists no \"plugins\"")?;
        let name_of = |entry: &Value| entry["name"].as_str().unwrap_or_default().to_owned();
        let is_wanted =
            |entry: &&Value| origin.plugin.as_ref().is_none_or(|it| *it == name_of(entry));
        let fetch = |entry: &Value| {
            let packed = self.listed(entry, &listed["metadata"]["pluginRoot"], launch);
            let content =
                Content::Pack(packed.with_context(|| format!("cannot get {}", name_of(entry)))?);
            Ok(Fetched {
                origin: Origin { plugin: Some(name_of(entry)), ..origin.clone() },
                content,
            })
        };
        let fetched: Vec<_> = entries.iter().filter(is_wanted).map(fetch).collect();
        let names = entries.iter().map(name_of).collect::<Vec<_>>().join(", ");
        ensure!(!fetched.is_empty(), "the marketplace has no such plugin; it has: {names}");
        Ok(fetched)
    }

    fn listed(&self, entry: &Value, base: &Value, launch: &Launch) -> Result<Packed> {
        let (source, text) = (&entry["source"], |key: &str| entry["source"][key].as_str());
        let on_github =
            |it: &str| if is_url(it) { it.into() } else { format!("https://github.com/{it}.git") };
        let from = match (text("source"), text("repo").or(text("url")), text("package")) {
            (Some("github" | "url" | "git-subdir"), Some(url), _) => Some(on_github(url)),
            (Some("npm"), _, Some(name)) => {
                Some(format!("{NPM}{name}@{}", text("version").unwrap_or_default()))
            }
            _ if source.is_string() => None,
            _ => bail!("its source is of a kind that dsh does not know: {source}"),
        };
        let is_local = |url: &String| url.starts_with("file:");
        ensure!(
            self.commit.is_none() || !from.as_ref().is_some_and(is_local),
            "a fetched marketplace may not name files of this machine"
        );
        let other =
            from.map(|from| Self::of(&from, text("sha").or(text("ref")), launch)).transpose()?;
        let top = &other.as_ref().unwrap_or(self).path;
        let below = Path::new(source.as_str().or(text("path")).unwrap_or("."));
        let based =
            base.as_str().filter(|_| other.is_none()).map(|base| top.join(base).join(below));
        let folder = [Some(top.join(below)), based]
            .into_iter()
            .flatten()
            .find_map(|it| it.canonicalize().ok());
        let folder = folder.filter(|it| it.starts_with(top));
        let folder =
            folder.with_context(|| format!("the marketplace has no folder {}", below.display()))?;
        claude::read(&folder, top, entry, &launch.home)
    }
}
