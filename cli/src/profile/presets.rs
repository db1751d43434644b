//! Finds a preset by its name: a shipped one, or a file in the home's `presets/`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use dsh_events::Preset;
use serde::Deserialize;

use super::layers::{Layer, SHIPPED, read, shipped};
use crate::args::Usage;

const LONGEST_CHAIN: usize = 8;

/// What is left out is as in the preset that it extends.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Definition {
    extends: Option<String>,
    prompt: Option<String>,
    /// The only tools that are offered.
    tools: Option<Vec<String>>,
    /// Tools that are not.
    without: Vec<String>,
    rows: Vec<String>,
    context: Option<bool>,
}

pub fn preset(name: &str, home: &Path) -> Result<Preset> {
    resolve(name, &home.join("presets"), LONGEST_CHAIN)
}

fn resolve(name: &str, folder: &Path, links_left: usize) -> Result<Preset> {
    let file = find(name, folder)?;
    let own: Option<Definition> = serde_saphyr::from_str(&file.text)
        .with_context(|| format!("{} is not a valid preset", file.name))?;
    let own = own.unwrap_or_default();
    ensure!(links_left > 0, "{}: presets extend each other in a circle, or too deeply", file.name);
    let base = own.extends.map(|base| resolve(&base, folder, links_left - 1)).transpose()?;
    let mut preset = Preset { name: name.into(), ..base.unwrap_or_default() };
    preset.prompt = own.prompt.or(preset.prompt);
    preset.tools.allow = own.tools.or(preset.tools.allow);
    preset.tools.deny.extend(own.without);
    preset.rows.retain(|row| !own.rows.contains(row));
    preset.rows.extend(own.rows);
    preset.no_context = own.context.map_or(preset.no_context, |context| !context);
    Ok(preset)
}

fn find(name: &str, folder: &Path) -> Result<Layer> {
    let own = folder.join(format!("{name}.yml"));
    match shipped(&format!("presets/{name}.yml")) {
        Some(file) => Ok(file),
        None if !name.contains('/') && own.exists() => read(&own, false),
        None => {
            let shipped = SHIPPED.get_dir("presets").into_iter().flat_map(|it| it.files());
            let written = folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
            let names: Vec<_> = (shipped.map(|file| file.path().to_owned()).chain(written))
                .filter_map(|path| {
                    Some(path.file_name()?.to_str()?.strip_suffix(".yml")?.to_owned())
                })
                .collect();
            bail!(Usage(format!(
                "there is no preset {name:?}; use one of {}, or write NAME.yml in {}",
                names.join(", "),
                folder.display()
            )))
        }
    }
}
