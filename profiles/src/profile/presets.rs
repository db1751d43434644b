//! Finds a preset by its name: a shipped one, or a file in the home's `presets/`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{Misuse, seams::PresetInfo};
use dsh_events::Preset;
use serde::Deserialize;
use serde_json::Value;

use super::{
    layers::{Layer, SHIPPED},
    yaml,
};

const LONGEST_CHAIN: usize = 8;

/// What is left out is as in the preset that it extends.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Definition {
    /// Lists of presets show this. If it is left out, they show a comment on the first line.
    description: Option<String>,
    extends: Option<String>,
    prompt: Option<String>,
    /// The only tools that are offered.
    tools: Option<Vec<String>>,
    /// The tools that are not offered.
    without: Vec<String>,
    rows: Vec<String>,
    context: Option<bool>,
}

pub fn preset(name: &str, home: &Path) -> Result<Preset> {
    let folder = home.join("presets");
    resolve(name, find(name, &folder)?, &folder, LONGEST_CHAIN)
}

/// Lists every preset: `standard`, then the other shipped ones, then the user's.
pub fn list(home: &Path) -> Vec<PresetInfo> {
    let folder = home.join("presets");
    let describe = |name: String| {
        let description = find(&name, &folder).ok().and_then(|file| {
            let comment = file.text.lines().next()?.strip_prefix('#').map(|it| it.trim().into());
            yaml::parse::<Definition>(&file.text).ok()?.description.or(comment)
        });
        PresetInfo {
            description: description.unwrap_or_default(),
            shipped: shipped(&name).is_some(),
            problem: preset(&name, home).err().map(|error| format!("{error:#}")),
            name,
        }
    };
    names(&folder).into_iter().map(describe).collect()
}

pub fn save(name: &str, definition: &Value, home: &Path) -> Result<PathBuf> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    ensure!(is_name, "a preset's name is letters, digits, - and _");
    ensure!(shipped(name).is_none(), "{name} is a shipped preset; give yours another name");
    ensure!(definition["extends"] != name, "a preset cannot extend itself");
    let (folder, text) = (home.join("presets"), serde_saphyr::to_string(definition)?);
    let path = folder.join(format!("{name}.yml"));
    resolve(name, Layer::new(&path, text.clone()), &folder, LONGEST_CHAIN)?;
    dsh_store::rewrite(&path, |_| anyhow::Ok(text))?;
    Ok(path)
}

fn resolve(name: &str, file: Layer, folder: &Path, links_left: usize) -> Result<Preset> {
    let own: Definition =
        yaml::parse(&file.text).with_context(|| format!("{} is not a valid preset", file.name))?;
    ensure!(links_left > 0, "{}: presets extend each other in a circle, or too deeply", file.name);
    let base = own
        .extends
        .map(|base| resolve(&base, find(&base, folder)?, folder, links_left - 1))
        .transpose()?;
    let mut preset = Preset { name: name.into(), ..base.unwrap_or_default() };
    preset.prompt = own.prompt.or(preset.prompt);
    preset.tools.allow = own.tools.or(preset.tools.allow);
    preset.tools.deny.extend(own.without);
    preset.rows.retain(|row| !own.rows.contains(row));
    preset.rows.extend(own.rows);
    preset.no_context = own.context.map_or(preset.no_context, |context| !context);
    Ok(preset)
}

fn shipped(name: &str) -> Option<Layer> {
    Layer::shipped(&format!("presets/{name}.yml"))
}

fn names(folder: &Path) -> Vec<String> {
    let built_in = SHIPPED.get_dir("presets").into_iter().flat_map(|it| it.files());
    let written = folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    let mut names: Vec<_> = (built_in.map(|file| file.path().to_owned()).chain(written))
        .filter_map(|path| Some(path.file_name()?.to_str()?.strip_suffix(".yml")?.to_owned()))
        .collect();
    names.sort_by_cached_key(|name| (name != "standard", shipped(name).is_none(), name.clone()));
    names.dedup();
    names
}

fn find(name: &str, folder: &Path) -> Result<Layer> {
    let own = folder.join(format!("{name}.yml"));
    match shipped(name) {
        Some(file) => Ok(file),
        None if !name.contains('/') && own.exists() => Layer::read(&own),
        None => bail!(Misuse(format!(
            "there is no preset {name:?}; use one of {}, or write NAME.yml in {}",
            names(folder).join(", "),
            folder.display()
        ))),
    }
}
