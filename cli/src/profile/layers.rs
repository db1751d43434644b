//! Finds the patch files of a profile, in the order in which they apply.

use std::{
    borrow::Cow,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use include_dir::{Dir, include_dir};
use serde::Deserialize;

pub static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/../profiles");

const USER_PATCH: &str = "cordis.patch.yml";
const LARGEST_FILE: u64 = 1 << 20;

pub struct Layer {
    pub name: String,
    pub text: Cow<'static, str>,
    /// It is where the original keeps its own patch.
    pub shared: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Profile {
    /// A shipped profile whose bundles come first.
    extends: Option<String>,
    #[serde(default)]
    bundles: Vec<String>,
}

pub fn of(profile: &str, home: &Path, patches: &[PathBuf]) -> Result<Vec<Layer>> {
    let folder = home.join("profiles").join(profile);
    let own = folder.join("profile.yml");
    let definition = match shipped(&format!("{profile}.yml")) {
        Some(definition) => definition,
        None if own.exists() => read(&own, false)?,
        None => {
            let names: Vec<_> =
                SHIPPED.files().filter_map(|file| file.path().file_stem()?.to_str()).collect();
            bail!(
                "there is no profile {profile:?}; use one of {}, or write {}",
                names.join(", "),
                own.display()
            );
        }
    };
    let mut layers = bundles(&definition)?;
    for path in [folder.join(USER_PATCH), home.join(USER_PATCH)].iter().filter(|path| path.exists())
    {
        layers.push(read(path, true)?);
    }
    for path in patches {
        layers.push(read(path, false)?);
    }
    Ok(layers)
}

fn bundles(definition: &Layer) -> Result<Vec<Layer>> {
    let Profile { extends, bundles: names } =
        serde_saphyr::from_str(&definition.text).with_context(|| definition.name.clone())?;
    let find = |what: &str, name: &str, path: String| {
        shipped(&path).with_context(|| format!("{}: there is no {what} {name:?}", definition.name))
    };
    let mut layers = match extends {
        Some(parent) => bundles(&find("shipped profile", &parent, format!("{parent}.yml"))?)?,
        None => Vec::new(),
    };
    for name in names {
        layers.push(find("bundle", &name, format!("bundles/{name}.yml"))?);
    }
    Ok(layers)
}

pub fn shipped(path: &str) -> Option<Layer> {
    Some(Layer {
        name: format!("built-in {path}"),
        text: SHIPPED.get_file(path)?.contents_utf8()?.into(),
        shared: false,
    })
}

pub fn read(path: &Path, shared: bool) -> Result<Layer> {
    let (name, mut text) = (path.display().to_string(), String::new());
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        text.len() as u64 <= LARGEST_FILE,
        "{name} is over {LARGEST_FILE} bytes, the limit for a configuration file"
    );
    Ok(Layer { name, text: text.into(), shared })
}
