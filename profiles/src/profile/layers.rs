//! Finds the bundles of a profile, in the order in which they apply.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::Value;

use super::{files, original, yaml};

/// The shipped profiles, bundles and presets, as `build.rs` has prepared them.
pub static SHIPPED: Dir = include_dir!("$OUT_DIR/shipped");

pub const USER_PATCH: &str = "cordis.patch.yml";
const LONGEST_CHAIN: usize = 8;

#[derive(Clone)]
pub struct Layer {
    pub name: String,
    pub text: Cow<'static, str>,
    /// The text of a shipped profile or bundle is JSON, which is read far faster than YAML.
    pub is_shipped: bool,
    /// The file that was named, with its links resolved, unless it is a pipe.
    pub file: Option<PathBuf>,
    /// Where its relative paths start.
    pub folder: PathBuf,
    /// The original may read it too, so it may hold rows and keys that we lack.
    pub shared: bool,
    /// It was given with `--patch`, so a likely slip in it stops the start.
    pub is_named: bool,
}

impl Layer {
    pub fn shipped(path: &str) -> Option<Self> {
        let text = SHIPPED.get_file(path)?.contents_utf8()?.into();
        Some(Self {
            name: format!("built-in {path}"),
            text,
            is_shipped: true,
            file: None,
            folder: PathBuf::new(),
            shared: false,
            is_named: false,
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file = path.canonicalize().ok().filter(|file| file.is_file());
        Ok(Self { file, ..Self::new(path, files::read(path)?) })
    }

    /// A file of `--patch`, which may have been written for the original.
    pub fn named(path: &Path) -> Result<Self> {
        Ok(Self { shared: true, is_named: true, ..Self::read(path)? })
    }

    pub fn new(path: &Path, text: String) -> Self {
        let whole = std::path::absolute(path).unwrap_or_default();
        Self {
            name: path.display().to_string(),
            text: text.into(),
            is_shipped: false,
            file: None,
            folder: whole.parent().map(Into::into).unwrap_or_default(),
            shared: path.ends_with(USER_PATCH),
            is_named: false,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Profile {
    /// A profile whose bundles come first.
    extends: Option<String>,
    bundles: Vec<String>,
}

pub fn shipped_profiles() -> impl Iterator<Item = &'static str> {
    SHIPPED.files().filter_map(|file| file.path().file_stem()?.to_str())
}

pub fn bundles(profile: &str, home: &Path) -> Result<Vec<Layer>> {
    chain(profile, home, LONGEST_CHAIN)
}

fn chain(profile: &str, home: &Path, links_left: usize) -> Result<Vec<Layer>> {
    ensure!(links_left > 0, "the profile {profile} extends others in a circle, or too deeply");
    let folder = home.join("profiles").join(profile);
    let (own, theirs) = (folder.join("profile.yml"), folder.join("package.json"));
    let definition = match Layer::shipped(&format!("{profile}.yml")) {
        Some(definition) => definition,
        None if own.exists() => Layer::read(&own)?,
        None if theirs.exists() => return of_package(&theirs, home),
        None => bail!(
            "there is no profile {profile:?}; use one of {}, or write {}",
            shipped_profiles().collect::<Vec<_>>().join(", "),
            own.display()
        ),
    };
    let parsed = match definition.is_shipped {
        true => serde_json::from_str(&definition.text).map_err(Into::into),
        false => yaml::parse(&definition.text),
    };
    let Profile { extends, bundles } =
        parsed.with_context(|| format!("{} is not a valid profile", definition.name))?;
    let parent = extends.map(|parent| chain(&parent, home, links_left - 1));
    let mut layers = parent.transpose()?.unwrap_or_default();
    for name in bundles {
        let bundle = match Layer::shipped(&format!("bundles/{name}.yml")) {
            Some(bundle) => bundle,
            None if name.contains('.') => Layer::read(&folder.join(name))?,
            None => bail!(
                "{}: there is no bundle {name:?}; name a shipped one, or a file",
                definition.name
            ),
        };
        layers.push(bundle);
    }
    Ok(layers)
}

/// A profile that the original made: its bundles stand for one of our profiles, and others are
/// read from where its package manager put them.
fn of_package(path: &Path, home: &Path) -> Result<Vec<Layer>> {
    let package = |path: &Path| -> Result<Value> {
        serde_json::from_str(&files::read(path)?).with_context(|| path.display().to_string())
    };
    let definition = package(path)?;
    let names = definition["dsh"]["profile"]["bundles"].as_array().into_iter().flatten();
    let (mut profile, mut more) = ("base", Vec::new());
    for name in names.filter_map(Value::as_str) {
        if let Some(name) = name.strip_prefix(original::PREFIX) {
            let name = name.trim_end_matches("-app");
            let ours = shipped_profiles().find(|ours| *ours == name && name != "base");
            profile = ours.unwrap_or(profile);
            continue;
        }
        let folder = path.with_file_name("node_modules").join(name);
        if let Some(patch) =
            package(&folder.join("package.json"))?["dsh"]["bundle"]["patch"].as_str()
        {
            more.push(Layer { shared: true, ..Layer::read(&folder.join(patch))? });
        }
    }
    Ok([bundles(profile, home)?, more].concat())
}
