//! `settings.yaml`: a section for each row, laid over its config. Front ends write it.

use std::{
    collections::BTreeMap,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_projections::nearest;
use serde_json::{Map, Value, json};
use serde_saphyr::Spanned;

use super::{
    draft::Draft,
    files,
    layers::Layer,
    original,
    patch::{Fields, Patch},
    yaml::{self, Yaml},
};

pub const FILE: &str = "settings.yaml";
/// Where the settings are once dsh has written them. The original renames [`FILE`] when it runs in
/// the same home, so that is only a link to this.
pub const OWN_FILE: &str = "dsh-settings.yaml";
/// The section that turns rows on and off.
pub const ENABLED: &str = "enabled";

/// The file that holds the settings now.
pub fn path(home: &Path) -> PathBuf {
    Some(home.join(OWN_FILE)).filter(|it| it.exists()).unwrap_or_else(|| home.join(FILE))
}

/// Merges `change` into a section. The first time, it moves the settings to [`OWN_FILE`].
pub fn save(home: &Path, name: &str, change: Value) -> Result<()> {
    let (own, shared) = (home.join(OWN_FILE), home.join(FILE));
    // The user keeps theirs elsewhere, perhaps among their dotfiles.
    if shared.is_symlink()
        && let Ok(target) = shared.canonicalize()
    {
        symlink(target, &own).ok();
    }
    let mut has_moved = false;
    dsh_store::rewrite(&own, |old| {
        has_moved = !own.exists();
        let old = if has_moved { &files::read_if_there(&shared)? } else { old };
        edited(&path(home), old, name, change)
    })?;
    if has_moved {
        std::fs::remove_file(&shared).ok();
        symlink(OWN_FILE, shared).ok();
    }
    Ok(())
}

fn parse(name: &str, text: &str) -> Result<BTreeMap<String, Spanned<Yaml>>> {
    yaml::parse(text).with_context(|| format!("{name} is not a valid map of sections"))
}

pub fn sections(path: &Path, text: &str) -> Result<Map<String, Value>> {
    let sections = parse(&path.display().to_string(), text)?;
    Ok(sections.into_iter().map(|(name, section)| (name, section.value.0)).collect())
}

pub fn apply(draft: &mut Draft, layer: &Layer) -> Result<()> {
    let mut sections: Vec<_> = parse(&layer.name, &layer.text)?.into_iter().collect();
    // What we wrote wins over what the original did.
    sections.sort_by_key(|(name, _)| original::renamed(name).is_none());
    for (name, Spanned { value: Yaml(section), referenced, .. }) in sections {
        let origin = format!("{}:{}", layer.name, referenced.line());
        let changes = match section {
            Value::Null => continue,
            Value::Object(rows) if name == ENABLED => {
                ensure!(
                    rows.values().all(Value::is_boolean),
                    "{origin}: each row is true or false"
                );
                let turn = |(id, on): (String, Value)| Fields {
                    disabled: Some((on == false).into()),
                    ..Fields::of(&id)
                };
                rows.into_iter().map(turn).collect()
            }
            section => vec![Fields { merge: Some(section), ..Fields::of(&name) }],
        };
        for change in changes {
            let id = change.id.as_deref().unwrap_or_default();
            let is_known = draft.place_of(id).is_some() || original::renamed(id).is_some();
            // Any other section is a front end's, another profile's or the original's.
            let ids = draft.rows.iter().map(|row| row.id.as_str());
            if is_known || nearest(&id.to_lowercase(), ids).is_some() {
                draft.apply(Patch::Change(change), layer, &origin)?;
            }
        }
    }
    Ok(())
}

/// The text with `change` merged into one section. The other sections keep their comments.
pub fn edited(path: &Path, text: &str, name: &str, change: Value) -> Result<String> {
    let mut wanted = sections(path, text)?;
    let mut section = wanted.remove(name).unwrap_or_default();
    yaml::merge(&mut section, change);
    let mut block = String::new();
    if !section.is_null() && section != json!({}) {
        block = serde_saphyr::to_string(&json!({name: section}))?;
        wanted.insert(name.into(), section);
    }
    let lines: Vec<_> = text.lines().collect();
    let is_heading = |line: &&str| line.strip_prefix(name).is_some_and(|it| it.starts_with(':'));
    let start = lines.iter().position(is_heading).unwrap_or(lines.len());
    let rest = lines.get(start + 1..).unwrap_or_default();
    let is_next = |line: &&str| line.starts_with(|c: char| !c.is_whitespace() && c != '#');
    let own = &rest[..rest.iter().position(is_next).unwrap_or(rest.len())];
    let length = own.iter().rposition(|line| line.starts_with(' ')).map_or(0, |last| last + 1);
    let kept =
        lines[..start].iter().copied().chain(block.lines()).chain(rest[length..].iter().copied());
    let new: String = kept.flat_map(|line| [line, "\n"]).collect();
    match sections(path, &new) {
        Ok(found) if found == wanted => Ok(new),
        // The file does not have one block for each section, so it is written anew, without its comments.
        _ => Ok(serde_saphyr::to_string(&wanted)?),
    }
}
