//! Reads a Claude Code plugin into a pack. Its hooks and servers are written out again, so that
//! only what the user is shown can run.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::{PACKS_FOLDER, Pack, without_dots};
use dsh_projections::front_matter::document_name;
use serde_json::{Map, Value, json};

use super::archive::stays_within;
use crate::{
    manifest::check_shape,
    pack::{Files, MOST_PACK_BYTES, OWN_FOLDER, Packed},
};

const MANIFEST: &str = ".claude-plugin/plugin.json";
pub const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
const ROOT_VARIABLE: &str = "${CLAUDE_PLUGIN_ROOT}";
const DEEPEST_FOLDER: usize = 24;

pub fn is_plugin(folder: &Path) -> bool {
    [MANIFEST, "skills", "commands", "agents", "hooks/hooks.json"]
        .iter()
        .any(|it| folder.join(it).exists())
}

pub fn parse_json(name: &str, bytes: &[u8]) -> Result<Value> {
    let text = String::from_utf8_lossy(bytes);
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{name} is not valid JSON"))
}

/// A link is followed only if it stays within `source`.
fn read_files(folder: &Path, source: &Path) -> Result<Files> {
    let (mut files, mut due, mut bytes) = (Files::new(), vec![PathBuf::new()], 0);
    while let Some(below) = due.pop() {
        ensure!(below.iter().count() <= DEEPEST_FOLDER, "its folders lie too deep in one another");
        for entry in fs::read_dir(folder.join(&below))? {
            let path = below.join(entry?.file_name());
            let is_left_out = path.ends_with(".git") || path == Path::new(OWN_FOLDER);
            let real = folder.join(&path).canonicalize().ok();
            let Some(real) = real.filter(|it| it.starts_with(source) && !is_left_out) else {
                continue;
            };
            let found = real.metadata()?;
            bytes += found.len().max(512);
            ensure!(bytes <= MOST_PACK_BYTES, "a Claude Code plugin may have 64 MiB at most");
            if found.is_dir() {
                due.push(path);
            } else if let Some(name) = path.to_str().filter(|_| found.is_file()) {
                files.insert(
                    name.into(),
                    (fs::read(real)?, found.permissions().mode() & 0o100 != 0),
                );
            }
        }
    }
    Ok(files)
}

struct Reader {
    files: Files,
    /// The plugin's own manifest, with what the marketplace says where that is silent.
    manifest: Value,
    /// The marketplace alone says what the plugin has.
    is_listed_only: bool,
    root: PathBuf,
    may: Vec<String>,
    left_out: Vec<String>,
}

/// `entry` is what a marketplace says of it, or null.
pub fn read(folder: &Path, source: &Path, entry: &Value, home: &Path) -> Result<Packed> {
    let files = read_files(folder, source)?;
    let own = files.get(MANIFEST).map(|(bytes, _)| parse_json(MANIFEST, bytes)).transpose()?;
    let fields = [Some(entry), own.as_ref()].into_iter().flatten().filter_map(Value::as_object);
    let manifest =
        Value::Object(fields.flatten().map(|(key, it)| (key.clone(), it.clone())).collect());
    let named = entry["name"].as_str().or(manifest["name"].as_str());
    let name = named.or(folder.file_name().and_then(|it| it.to_str())).unwrap_or_default();
    let name = name.to_lowercase().replace([' ', '_', '.'], "-");
    check_shape(&name)?;
    let (root, is_listed_only) = (home.join(PACKS_FOLDER).join(&name), own.is_none());
    let mut reader =
        Reader { files, manifest, is_listed_only, root, may: Vec::new(), left_out: Vec::new() };
    let pack = Pack {
        skills: reader.documents("skills", "skill")?,
        commands: reader.documents("commands", "command")?,
        agents: reader.documents("agents", "agent")?,
        hooks: reader.hooks()?,
        servers: reader.servers()?,
        root: PathBuf::new(),
    };
    let Reader { mut files, manifest, root, may, left_out, .. } = reader;
    ensure!(!may.is_empty(), "{name} has no skill, command, agent, hook or MCP server");
    for (_, (bytes, _)) in files.iter_mut().filter(|(name, _)| name.ends_with(".md")) {
        if let Ok(text) = str::from_utf8(bytes) {
            *bytes = text.replace(ROOT_VARIABLE, &root.to_string_lossy()).into();
        }
    }
    // With this file, the hash tells apart two plugins that a marketplace makes of one folder.
    files.insert(
        format!("{OWN_FOLDER}/parts.json"),
        (json!([name, pack]).to_string().into(), false),
    );
    let may = may.iter().map(|line| spelled_out(line)).collect();
    let description = manifest["description"].as_str().unwrap_or_default().into();
    Ok(Packed { name, description, may, left_out, pack, files })
}

/// Escapes each character that could hide or move another.
fn spelled_out(line: &str) -> String {
    let is_plain = |it: char| it.is_ascii_graphic() || it == ' ' || it.is_alphanumeric();
    line.chars()
        .map(|it| if is_plain(it) { it.into() } else { it.escape_unicode().to_string() })
        .collect()
}

fn one_or_many(value: &Value) -> Vec<&Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(many) => many.iter().collect(),
        one => vec![one],
    }
}

fn path_of(given: &Value) -> Result<String> {
    let path = given.as_str().map(Path::new).filter(|it| stays_within(it));
    let path = path.with_context(|| format!("{given} is not a path within the plugin"))?;
    Ok(without_dots(Path::new("/").join(path).as_path()).to_string_lossy()[1..].into())
}

/// If the file is a document of this kind in `place`, its name unless it names itself.
fn stem_of<'a>(file: &'a Path, place: &Path, kind: &str) -> Option<&'a OsStr> {
    if !file.starts_with(place) || !file.extension()?.eq_ignore_ascii_case("md") {
        return None;
    }
    match kind {
        "skills" if file.file_name()?.eq_ignore_ascii_case("SKILL.md") => {
            Some(file.parent()?.file_name().unwrap_or(file.as_os_str()))
        }
        "skills" if file.parent() != Some(place) => None,
        _ => file.file_stem(),
    }
}

impl Reader {
    /// The folders to search for this kind of document.
    fn documents(&mut self, kind: &str, one: &str) -> Result<Vec<PathBuf>> {
        let mut places: Vec<_> =
            one_or_many(&self.manifest[kind]).into_iter().map(path_of).collect::<Result<_>>()?;
        if places.is_empty() || !self.is_listed_only {
            places.push(kind.into());
        }
        let (mut folders, mut names) = (Vec::new(), std::collections::BTreeSet::new());
        for mut place in places {
            if let Some(file) = self.files.get(&place).cloned() {
                let name = place.rsplit('/').next().unwrap_or_default().to_owned();
                place = format!("{OWN_FOLDER}/{kind}");
                self.files.insert(format!("{place}/{name}"), file);
            }
            let mut named = Vec::new();
            for (path, (bytes, _)) in &self.files {
                if let Some(stem) = stem_of(Path::new(path), Path::new(&place), kind) {
                    named.push(document_name(&stem.to_string_lossy(), bytes));
                }
            }
            if !named.is_empty() && !folders.contains(&PathBuf::from(&place)) {
                folders.push(place.into());
            }
            names.extend(named);
        }
        self.may.extend(names.iter().map(|name| format!("add the {one} {name}")));
        Ok(folders)
    }

    /// What the usual file and the manifest's `field` hold, each with or without that key around it.
    fn tables(&self, field: &str, usual: &str) -> Result<Vec<Map<String, Value>>> {
        let mut found = BTreeMap::new();
        let usual = self.files.contains_key(usual).then(|| Value::from(usual));
        for given in usual.iter().chain(one_or_many(&self.manifest[field])) {
            let (name, whole) = match given {
                Value::Object(_) => (given.to_string(), given.clone()),
                path => {
                    let path = path_of(path)?;
                    let (bytes, _) =
                        self.files.get(&path).with_context(|| format!("it has no {path}"))?;
                    (path.clone(), parse_json(&path, bytes)?)
                }
            };
            let table = whole.get(field).unwrap_or(&whole).as_object().cloned();
            found.insert(name, table.with_context(|| format!("its {field} should be an object"))?);
        }
        Ok(found.into_values().collect())
    }

    fn write(&mut self, name: &str, field: &str, table: Map<String, Value>) -> Option<PathBuf> {
        let path = (!table.is_empty()).then(|| format!("{OWN_FOLDER}/{name}"))?;
        self.files.insert(path.clone(), (format!("{:#}", json!({ field: table })).into(), false));
        Some(path.into())
    }

    fn hooks(&mut self) -> Result<Option<PathBuf>> {
        let mut events = BTreeMap::<String, Vec<Value>>::new();
        for (event, groups) in self.tables("hooks", "hooks/hooks.json")?.into_iter().flatten() {
            for group in groups.as_array().into_iter().flatten() {
                let hooks = one_or_many(group.get("hooks").unwrap_or(group));
                let (commands, others): (Vec<&Value>, Vec<&Value>) =
                    hooks.into_iter().partition(|it| it["command"].is_string());
                if !others.is_empty() {
                    self.left_out.push(spelled_out(&format!(
                        "a hook at {event} is left out, as it is not a command"
                    )));
                }
                for hook in &commands {
                    let words = [&hook["command"]].into_iter().chain(one_or_many(&hook["args"]));
                    let words = words.map(Value::to_string).collect::<Vec<_>>().join(" ");
                    self.may.push(format!("run {words} at {event}, OUTSIDE the sandbox"));
                }
                let matcher = group["matcher"].as_str().unwrap_or_default();
                if !commands.is_empty() {
                    events
                        .entry(event.clone())
                        .or_default()
                        .push(json!({"matcher": matcher, "hooks": commands}));
                }
            }
        }
        let events = events.into_iter().map(|(event, groups)| (event, groups.into()));
        Ok(self.write("hooks.json", "hooks", events.collect()))
    }

    fn servers(&mut self) -> Result<Option<PathBuf>> {
        let (mut servers, root) = (Map::new(), json!(self.root.to_string_lossy()).to_string());
        for (name, server) in self.tables("mcpServers", ".mcp.json")?.into_iter().flatten() {
            let mut server = server
                .as_object()
                .cloned()
                .with_context(|| format!("the server {name} should be an object"))?;
            // Which tools run unasked is the user's choice.
            server.remove("autoApprove");
            let text = Value::from(server).to_string();
            self.may.push(format!("use the MCP server {name}, OUTSIDE the sandbox: {text}"));
            servers.insert(
                name,
                serde_json::from_str(&text.replace(ROOT_VARIABLE, &root[1..root.len() - 1]))?,
            );
        }
        Ok(self.write("mcp.json", "mcpServers", servers))
    }
}
