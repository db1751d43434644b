//! The `mcpServers` file that many clients share: reading it, its variables, and editing it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    expand_home,
    seams::{Credentials, McpTransport},
    secret::names_a_secret,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::definition::{AutoApprove, Definition};

pub const HOME_FILE: &str = "mcp.json";
pub const PROJECT_FILE: &str = ".mcp.json";
const SECTION: &str = "mcpServers";

/// Other clients add fields of their own, which are passed over.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with a command or a url")]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Option<Vec<Value>>,
    env: Option<Map<String, Value>>,
    cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: Option<Map<String, Value>>,
    tool_call_timeout_ms: Option<u64>,
    auto_approve: Option<AutoApprove>,
    // These two are read from the raw JSON. They stand here to refuse a value such as "true", which
    // would leave the server running.
    #[serde(rename = "disabled")]
    _disabled: Option<bool>,
    #[serde(rename = "enabled")]
    _enabled: Option<bool>,
}

fn parse(text: &str) -> Result<Map<String, Value>> {
    serde_json::from_str(&dsh_store::plain_json(text)).context("it is not valid JSON")
}

fn servers(file: &mut Map<String, Value>) -> Result<&mut Map<String, Value>> {
    let section = if file.contains_key("servers") { "servers" } else { SECTION };
    ensure!(file.is_empty() || file.contains_key(section), "it has no \"{SECTION}\"");
    let servers = file.entry(section).or_insert_with(|| json!({})).as_object_mut();
    servers.with_context(|| format!("its \"{section}\" must be an object, by server name"))
}

/// Sets a server in the file's text, or removes it if `entry` is `None`. It also returns whether
/// the file had that server before.
pub fn with_server(text: &str, name: &str, entry: Option<Value>) -> Result<(String, bool)> {
    let mut file = parse(text)?;
    let marks = |text: &str| text.matches(['/', '#']).count();
    ensure!(
        marks(text) == marks(&dsh_store::plain_json(text)),
        "it has comments, which this command would lose; make the change in an editor"
    );
    let servers = servers(&mut file)?;
    let old = match entry {
        Some(entry) => servers.insert(name.into(), entry),
        None => servers.shift_remove(name),
    };
    Ok((serde_json::to_string_pretty(&file)? + "\n", old.is_some()))
}

/// What the paths and variables in a file refer to.
pub struct Setting<'a> {
    pub workspace: &'a Path,
    /// Where a program runs if it names no folder.
    pub folder: &'a Path,
    pub user_home: Option<&'a Path>,
    pub credentials: Option<Credentials>,
}

impl Setting<'_> {
    /// Returns each server with its name, and `None` for one that is turned off. A file that cannot
    /// be read stands as one failed server, so that it shows wherever servers are listed. `origin`
    /// is the path that the user knows the file by.
    pub async fn read(&self, path: &Path, origin: &Path) -> Vec<(String, Option<Definition>)> {
        let origin = origin.display().to_string();
        let entries =
            || anyhow::Ok(servers(&mut parse(&dsh_store::read_settings(path)?)?)?.clone());
        let entries = match entries() {
            Ok(entries) => entries,
            Err(error) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                return vec![(origin.clone(), Some(Definition::new(&name, &origin, Err(error))))];
            }
        };
        let mut all = Vec::new();
        for (name, entry) in entries {
            let is_off = entry["disabled"] == true || entry["enabled"] == false;
            let definition = match serde_path_to_error::deserialize::<_, Entry>(entry) {
                _ if is_off => None,
                Ok(entry) => {
                    let plain = Definition::new(&name, &origin, self.transport(&entry).await)
                        .timing_out(entry.tool_call_timeout_ms);
                    Some(Definition {
                        auto_approve: entry.auto_approve.unwrap_or_default(),
                        ..plain
                    })
                }
                // The parser's own message would quote the value, which may be a key.
                Err(error) => {
                    let error = match error.path().iter().next() {
                        Some(field) => anyhow::anyhow!("its \"{field}\" has the wrong type"),
                        None => anyhow::anyhow!("it must be an object with a command or a url"),
                    };
                    Some(Definition::new(&name, &origin, Err(error)))
                }
            };
            all.push((name, definition));
        }
        all
    }

    async fn transport(&self, entry: &Entry) -> Result<McpTransport> {
        ensure!(
            entry.kind.as_deref() != Some("sse"),
            "dsh does not speak the retired SSE transport; use the server's streamable HTTP \
             address, which often ends in /mcp, with \"type\": \"http\""
        );
        match (&entry.command, &entry.url) {
            (Some(command), None) => {
                let mut args = Vec::new();
                for arg in entry.args.iter().flatten() {
                    args.push(self.expand(&plain(arg)).await?);
                }
                let cwd: PathBuf = match &entry.cwd {
                    Some(cwd) => self.workspace.join(self.path(cwd).await?),
                    None => self.folder.into(),
                };
                let (command, env) = (self.path(command).await?, self.table(&entry.env).await?);
                Ok(McpTransport::Stdio { command, args, env, cwd: Some(cwd) })
            }
            (None, Some(url)) => Ok(McpTransport::Http {
                url: self.expand(url.trim()).await?,
                headers: self.table(&entry.headers).await?,
            }),
            _ => bail!("it needs either a \"command\" or a \"url\""),
        }
    }

    async fn table(&self, given: &Option<Map<String, Value>>) -> Result<BTreeMap<String, String>> {
        let mut table = BTreeMap::new();
        for (name, value) in given.iter().flatten() {
            table.insert(name.clone(), self.expand(&plain(value)).await?);
        }
        Ok(table)
    }

    async fn path(&self, text: &str) -> Result<String> {
        let text = self.expand(text.trim()).await?;
        Ok(expand_home(text, self.user_home).display().to_string())
    }

    /// Fills in `${NAME}` and `${NAME:-DEFAULT}`. A value is not searched again.
    async fn expand(&self, mut text: &str) -> Result<String> {
        let mut whole = String::new();
        while let Some((before, opened)) = text.split_once("${")
            && let Some((inside, after)) = opened.split_once('}')
        {
            let (name, default) = match inside.split_once(":-") {
                Some((name, default)) => (name, Some(default.to_owned())),
                None => (inside, None),
            };
            let name = name.trim_start_matches("env:");
            let value = self.variable(name).await?.or(default).with_context(|| {
                format!("the variable {name} is not set; set it, or write ${{{name}:-DEFAULT}}")
            })?;
            whole.extend([before, &value]);
            text = after;
        }
        Ok(whole + text)
    }

    async fn variable(&self, name: &str) -> Result<Option<String>> {
        if name == "workspaceFolder" {
            return Ok(Some(self.workspace.display().to_string()));
        }
        match &self.credentials {
            // Only keys are looked up among the credentials. Those include a project's `.env`,
            // which must not choose a program or a host.
            Some(credentials) if names_a_secret(name) => credentials.key(name.into()).await,
            _ => Ok(std::env::var(name).ok().filter(|value| !value.is_empty())),
        }
    }
}

/// People write ports and switches without quotes.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
