//! The syntax of a patch file: a YAML list of insertions and changes.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result, anyhow, bail};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{MapAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::yaml::{self, Yaml};

#[derive(Serialize, Deserialize)]
pub enum Patch {
    Insert { group: Option<String>, row: Fields },
    Change(Fields),
}

/// A new row, or a change to one. Each field but `merge` replaces the row's whole.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// Names the row. That of a new row is its plugin's name, if left out.
    pub id: Option<String>,
    /// A built-in plugin, or a plugin's file. In a change it is only a check.
    pub name: Option<String>,
    /// Puts this plugin in the row's place, with no config but what is given from here on.
    #[serde(rename = "use")]
    pub swap: Option<String>,
    /// The plugin's settings, or a group's rows.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
    /// Changes only these keys of the config, at any depth. A null removes its key.
    pub merge: Option<Value>,
    /// Turns off the row, and all rows in it.
    pub disabled: Option<Value>,
    /// More seams that must be there before the row starts.
    pub inject: Option<Inject>,
    /// By seam: settings of its provider that hold for this row, or this group, alone.
    pub intercept: Option<Map<String, Value>>,
    /// By seam: `true` to keep it within this group, or a label to share it among the rows with that label.
    pub isolate: Option<BTreeMap<String, Realm>>,
    /// The row is a group, and its config a list of rows.
    pub group: Option<bool>,
    /// While the row has failed or is waiting, no tool runs.
    pub guard: Option<bool>,
    /// `merge` was written for another row of the original, so it outlasts a new `config`.
    #[serde(skip)]
    pub is_borrowed: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a list of seams, or a map from seams to their settings")]
pub enum Inject {
    Seams(Vec<String>),
    /// Settings are as for `intercept`.
    WithSettings(Map<String, Value>),
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "true, or a label")]
pub enum Realm {
    Private(bool),
    Shared(String),
}

fn given<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(value).map(Some)
}

impl Fields {
    pub fn read(value: Value) -> Result<Self> {
        serde_path_to_error::deserialize(value).map_err(|error| anyhow!("{error}"))
    }

    pub fn of(id: &str) -> Self {
        Self { id: Some(id.into()), ..Self::default() }
    }
}

/// An entry of a patch file. It is read by hand, as serde's flattening would lose the tags and the lines.
#[derive(Default)]
struct Entry {
    insert: Option<Vec<Spanned<Yaml>>>,
    rest: Map<String, Value>,
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Entry {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an entry")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            match key.as_str() {
                "insert" => self.insert = Some(fields.next_value()?),
                _ => drop(self.rest.insert(key, fields.next_value::<Yaml>()?.0)),
            }
        }
        Ok(self)
    }
}

/// The file's patches, each with its line.
pub fn parse(name: &str, text: &str) -> Result<Vec<(u64, Patch)>> {
    let entries: Vec<Spanned<Entry>> = yaml::parse(text).map_err(|error| {
        anyhow!("{name} is not a valid patch: {error}\nA patch is a list of entries, each with \"insert\", or with \"id\" and the fields to change.")
    })?;
    let mut patches = Vec::new();
    for Spanned { value: Entry { insert, rest }, referenced, .. } in entries {
        let read = |value, line| Fields::read(value).with_context(|| format!("{name}:{line}"));
        let (line, keys) = (referenced.line(), rest.len());
        match (insert, read(rest.into(), line)?) {
            (Some(rows), Fields { id: group, .. }) if keys == usize::from(group.is_some()) => {
                for Spanned { value: Yaml(row), referenced, .. } in rows {
                    let (line, group) = (referenced.line(), group.clone());
                    patches.push((line, Patch::Insert { group, row: read(row, line)? }));
                }
            }
            (None, change) => patches.push((line, Patch::Change(change))),
            _ => bail!("{name}:{line}: \"insert\" stands alone, or with the \"id\" of a group"),
        }
    }
    Ok(patches)
}
