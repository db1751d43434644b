//! Which file a specifier means, by the rules of Node and of bundlers for the browser.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Bounds, PACKAGES};

const ENDINGS: [&str; 8] = ["", ".ts", ".js", ".mjs", ".cjs", ".json", "/index.ts", "/index.js"];

/// A package's name, and the path within it, which is empty or starts with a slash.
pub fn package_of(specifier: &str) -> Option<(&str, &str)> {
    let mut slashes = specifier.match_indices('/').map(|(at, _)| at);
    let end = slashes.nth(specifier.starts_with('@').into()).unwrap_or(specifier.len());
    let (name, rest) = specifier.split_at(end);
    let is_plain = |part: &str| {
        part.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '_')
            && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    name.strip_prefix('@').unwrap_or(name).split('/').all(is_plain).then_some((name, rest))
}

/// The folder's `package.json`, or null.
pub fn read_package(folder: &Path) -> Value {
    let path = Some(folder.join("package.json")).filter(|it| it.is_file());
    let text = path.and_then(|it| dsh_store::read_settings(&it).ok());
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

pub fn entry_of_package(folder: &Path) -> Option<PathBuf> {
    in_package(folder, "", false)
}

impl Bounds {
    /// The result has no links in it.
    pub(super) fn resolve(
        &self,
        from: &Path,
        specifier: &str,
        is_required: bool,
    ) -> Option<PathBuf> {
        let folder = from.parent()?;
        if specifier.starts_with('.') {
            return for_browser(as_file(&folder.join(specifier))?);
        }
        if specifier.starts_with('#') {
            let owner = owner_of(from)?;
            let target = mapped(&read_package(owner)["imports"], specifier, is_required)?;
            return as_file(&owner.join(target));
        }
        let (name, rest) = package_of(specifier)?;
        let is_near = |it: &&Path| it.starts_with(&self.root) || it.iter().any(|it| it == PACKAGES);
        let near = folder.ancestors().take_while(is_near).map(|it| it.join(PACKAGES));
        let mut homes = near.chain(self.shelves.iter().cloned()).map(|shelf| shelf.join(name));
        for_browser(in_package(&homes.find(|home| home.is_dir())?, rest, is_required)?)
    }
}

fn owner_of(file: &Path) -> Option<&Path> {
    file.ancestors().skip(1).find(|folder| folder.join("package.json").is_file())
}

fn as_file(path: &Path) -> Option<PathBuf> {
    let path = path.to_str()?;
    // TypeScript names a file by what it would be compiled to.
    let typed = path.strip_suffix("js").map(|stem| format!("{stem}ts"));
    let tries = ENDINGS.iter().map(|ending| format!("{path}{ending}")).chain(typed);
    tries.map(PathBuf::from).find(|it| it.is_file())?.canonicalize().ok()
}

fn in_package(folder: &Path, rest: &str, is_required: bool) -> Option<PathBuf> {
    let package = read_package(folder);
    let exports = &package["exports"];
    if exports.is_null() && !rest.is_empty() {
        return as_file(&folder.join(&rest[1..]));
    }
    if exports.is_null() {
        let fields: &[_] =
            if is_required { &["browser", "main"] } else { &["module", "browser", "main"] };
        let named = fields.iter().filter_map(|field| package[field].as_str());
        return named.chain(["index"]).find_map(|it| as_file(&folder.join(it)));
    }
    let has_paths = exports.as_object().is_some_and(|it| it.keys().any(|key| key.starts_with('.')));
    let target = match has_paths {
        true => mapped(exports, &format!(".{rest}"), is_required)?,
        false => chosen(exports, is_required).filter(|_| rest.is_empty())?.to_owned(),
    };
    as_file(&folder.join(target))
}

/// Looks a path up in `exports` or `imports`, where the longest pattern wins.
fn mapped(table: &Value, wanted: &str, is_required: bool) -> Option<String> {
    if let Some(exact) = table.get(wanted) {
        return chosen(exact, is_required).map(String::from);
    }
    let matches = table.as_object()?.iter().filter_map(|(pattern, target)| {
        let (start, end) = pattern.split_once('*')?;
        Some((start.len(), wanted.strip_prefix(start)?.strip_suffix(end)?, target))
    });
    let (_, middle, target) = matches.max_by_key(|it| it.0)?;
    Some(chosen(target, is_required)?.replace('*', middle))
}

/// A worker's build needs neither Node nor a page, and a browser's is the next best.
fn chosen(target: &Value, is_required: bool) -> Option<&str> {
    let holds = ["worker", "browser", if is_required { "require" } else { "import" }, "default"];
    match target {
        Value::Array(choices) => choices.iter().find_map(|it| chosen(it, is_required)),
        Value::Object(choices) => {
            let mut held =
                choices.iter().filter(|(condition, _)| holds.contains(&condition.as_str()));
            held.find_map(|(_, target)| chosen(target, is_required))
        }
        other => other.as_str(),
    }
}

/// The file that a package's field `browser` puts in this one's place, or else itself.
fn for_browser(file: PathBuf) -> Option<PathBuf> {
    let swapped = owner_of(&file).and_then(|owner| {
        let package = read_package(owner);
        let mut swaps = package["browser"].as_object()?.iter();
        let (_, other) =
            swaps.find(|(path, _)| as_file(&owner.join(path)).as_ref() == Some(&file))?;
        as_file(&owner.join(other.as_str()?))
    });
    swapped.or(Some(file))
}
