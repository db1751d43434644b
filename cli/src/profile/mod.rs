//! Builds the list of rows from layers of patches: the profile's bundles, the profile's own patch,
//! the home's patch, then each `--patch`.

mod dump;
mod layers;
mod patch;
pub mod presets;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use dsh_actors::{Plugin, Row};
use dsh_events::Machine;
use serde::Serialize;
use serde_json::Value;

use self::{
    layers::Layer,
    patch::{NewRow, Patch},
};
use crate::warn;

pub struct Composition {
    rows: Vec<ComposedRow>,
    catalogue: Vec<Plugin>,
}

struct ComposedRow {
    row: Row,
    disabled: bool,
    /// Where it was inserted, then where it was changed, as `FILE:LINE`.
    origins: Vec<String>,
}

impl Composition {
    pub fn load(
        profile: &str,
        home: &Path,
        patches: &[PathBuf],
        machine: Option<&Machine>,
        catalogue: Vec<Plugin>,
    ) -> Result<Self> {
        let mut composition = Self { rows: Vec::new(), catalogue };
        for layer in layers::of(profile, home, patches)? {
            composition.apply(&layer)?;
        }
        machine.into_iter().for_each(|machine| composition.work_on(machine));
        for ComposedRow { row, origins, .. } in composition.rows.iter().filter(|row| !row.disabled)
        {
            let origin = || origins.last().map_or("", String::as_str);
            (row.plugin.check_config)(&row.config).with_context(|| {
                format!("{}: the config of the row {} is wrong", origin(), row.id)
            })?;
        }
        Ok(composition)
    }

    /// Swaps the rows `fs` and `subprocess` for the row `remote`, or back.
    fn work_on(&mut self, Machine { remote }: &Machine) {
        let was_remote = self.rows.iter().any(|it| it.row.id == dsh_remote::PLUGIN && !it.disabled);
        for it in self.rows.iter_mut().filter(|_| was_remote || remote.is_some()) {
            match it.row.id.as_str() {
                "fs" | "subprocess" => it.disabled = remote.is_some(),
                dsh_remote::PLUGIN => {
                    it.disabled = remote.is_none();
                    if it.row.config.is_null() || it.row.config.is_object() {
                        it.row.config["command"] = remote.clone().unwrap_or_default().into();
                    }
                }
                _ => continue,
            }
            it.origins.push("--remote".into());
        }
    }

    fn apply(&mut self, layer: &Layer) -> Result<()> {
        for (line, patch) in patch::parse(&layer.name, &layer.text)? {
            let origin = format!("{}:{line}", layer.name);
            let applied = match patch {
                Patch::Insert(row) => self.insert(row, &origin),
                Patch::Change { id, name, config, disabled } => {
                    self.change(&id, name, config, disabled, &origin)
                }
            };
            match applied {
                // The original may share this file, and has rows that we do not.
                Err(error) if layer.shared => warn(&format!("{origin}: skipped: {error}")),
                applied => applied.context(origin)?,
            }
        }
        Ok(())
    }

    fn insert(
        &mut self,
        NewRow { id, name, config, disabled }: NewRow,
        origin: &str,
    ) -> Result<()> {
        let id = id.unwrap_or_else(|| name.clone());
        if let Some(earlier) = self.rows.iter().find(|row| row.row.id == id) {
            bail!(
                "there is already a row {id}, from {}; change that one, or give this one another id",
                earlier.origins[0]
            );
        }
        let Some(plugin) = self.catalogue.iter().find(|plugin| plugin.name == name).cloned() else {
            bail!(
                "there is no plugin {name:?}{}",
                did_you_mean(&name, self.catalogue.iter().map(|plugin| plugin.name))
            );
        };
        self.rows.push(ComposedRow {
            row: Row { id, plugin, config },
            disabled,
            origins: vec![origin.into()],
        });
        Ok(())
    }

    fn change(
        &mut self,
        id: &str,
        name: Option<String>,
        config: Option<Value>,
        disabled: Option<bool>,
        origin: &str,
    ) -> Result<()> {
        let Some(target) = self.rows.iter_mut().find(|row| row.row.id == id) else {
            bail!(
                "there is no row {id:?}{}",
                did_you_mean(id, self.rows.iter().map(|row| row.row.id.as_str()))
            );
        };
        if let Some(name) = name.filter(|name| name != target.row.plugin.name) {
            bail!(
                "the row {id} is the plugin {}, not {name}; to swap it, disable it and insert another",
                target.row.plugin.name
            );
        }
        if let Some(config) = config {
            target.row.config = config;
        }
        target.disabled = disabled.unwrap_or(target.disabled);
        target.origins.push(origin.into());
        Ok(())
    }

    /// The enabled rows, with the command line's `config` given to the front end.
    pub fn rows_for(self, front_end: &str, config: &impl Serialize) -> Result<Vec<Row>> {
        let mut rows = self.into_rows();
        let row = rows.iter_mut().find(|row| row.plugin.name == front_end);
        row.with_context(|| format!("this command needs a row of the plugin {front_end}, and the profile has none enabled"))?.config =
            serde_json::to_value(config)?;
        Ok(rows)
    }

    pub fn into_rows(self) -> Vec<Row> {
        self.rows.into_iter().filter(|row| !row.disabled).map(|row| row.row).collect()
    }
}

/// The known name that `given` is probably a slip for.
pub fn nearest<'a>(given: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distances = known.map(|name| (strsim::damerau_levenshtein(given, name), name));
    distances
        .filter(|(distance, name)| *distance <= name.len().div_ceil(4).min(2))
        .min()
        .map(|(_, name)| name)
}

fn did_you_mean<'a>(given: &str, known: impl Iterator<Item = &'a str>) -> String {
    nearest(given, known).map_or("; \"dsh --dump-config\" lists the rows".into(), |name| {
        format!("; did you mean {name}?")
    })
}
