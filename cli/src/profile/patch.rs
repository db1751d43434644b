//! The syntax of a patch file: a YAML list of insertions and changes.

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

pub enum Patch {
    Insert(NewRow),
    /// Each field that is given replaces the row's whole.
    Change {
        id: String,
        name: Option<String>,
        config: Option<Value>,
        disabled: Option<bool>,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewRow {
    /// The plugin's name, if left out.
    pub id: Option<String>,
    pub name: String,
    #[serde(default)]
    pub config: Value,
    #[serde(default)]
    pub disabled: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    insert: Option<Vec<Spanned<NewRow>>>,
    id: Option<String>,
    name: Option<String>,
    config: Option<Value>,
    disabled: Option<bool>,
}

/// The file's patches, each with its line.
pub fn parse(name: &str, text: &str) -> Result<Vec<(u64, Patch)>> {
    // A tag such as `!!js` must not pass for plain text.
    let options = serde_saphyr::options! { reject_unsupported_tags: true };
    let entries: Option<Vec<Spanned<Entry>>> = serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| anyhow!("{name} is not a valid patch: {error}\nA patch is a list of entries, each with \"insert\", or with \"id\" and \"config\" or \"disabled\"."))?;
    let mut patches = Vec::new();
    for Spanned { value: entry, referenced, .. } in entries.unwrap_or_default() {
        match entry {
            Entry { insert: Some(rows), id: None, name: None, config: None, disabled: None } => {
                patches.extend(
                    rows.into_iter().map(|row| (row.referenced.line(), Patch::Insert(row.value))),
                );
            }
            Entry { insert: None, id: Some(id), name, config, disabled } => {
                patches.push((referenced.line(), Patch::Change { id, name, config, disabled }));
            }
            _ => bail!(
                "{name}:{}: an entry has either \"insert\" alone, or an \"id\" with the fields to replace",
                referenced.line()
            ),
        }
    }
    Ok(patches)
}
