//! What the user says about one server, and the row `mcp-client`, which is one way to say it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use dsh_actors::{Context, Plugin, seams::McpTransport};
use dsh_events::SessionId;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::naming::{is_legal, public_name};

/// Sessions whose definitions are equal share one connection.
#[derive(Clone, PartialEq)]
pub struct Definition {
    pub name: String,
    pub origin: String,
    /// A server that a front end has attached belongs to that one tree of sessions.
    pub owner: Option<SessionId>,
    /// The error says what is wrong with the server's settings.
    pub transport: Result<McpTransport, String>,
    pub call_timeout: Duration,
    pub reconnect: Reconnect,
    pub auto_approve: AutoApprove,
    /// No request goes to the model until this server has been ready once.
    pub required: bool,
    /// The folders that it is told to work in.
    pub roots: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Reconnect {
    pub enabled: bool,
    pub initial_delay_ms: u64,
    /// A connection that lasts this long also resets the count of attempts.
    pub max_delay_ms: u64,
    pub max_attempts: u32,
}

impl Default for Reconnect {
    fn default() -> Self {
        Self { enabled: true, initial_delay_ms: 500, max_delay_ms: 30_000, max_attempts: 10 }
    }
}

impl Reconnect {
    /// The wait after this many failures in a row, unless it is time to give up.
    pub fn delay(&self, failures: u32) -> Option<Duration> {
        let doubled = self.initial_delay_ms.saturating_mul(2u64.saturating_pow(failures - 1));
        (self.enabled && failures <= self.max_attempts)
            .then(|| Duration::from_millis(doubled.min(self.max_delay_ms)))
    }
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "autoApprove takes true, or a list of the server's tools")]
pub enum AutoApprove {
    All(bool),
    Tools(Vec<String>),
}

impl Default for AutoApprove {
    fn default() -> Self {
        Self::All(false)
    }
}

impl AutoApprove {
    /// `tool` is the name that the model knows. The list may hold that name, or the server's own.
    pub fn covers(&self, server: &str, tool: &str) -> bool {
        match self {
            Self::All(all) => *all,
            Self::Tools(names) => {
                names.iter().any(|it| it == tool || public_name(server, it) == tool)
            }
        }
    }
}

impl Definition {
    pub fn new(name: &str, origin: &str, transport: Result<McpTransport>) -> Self {
        Self {
            name: name.into(),
            origin: origin.into(),
            owner: None,
            transport: transport.map_err(|error| format!("{error:#}")),
            call_timeout: Duration::from_secs(60),
            reconnect: Reconnect::default(),
            auto_approve: AutoApprove::default(),
            required: false,
            roots: Vec::new(),
        }
    }

    /// Servers let roots replace the folders among their arguments, so those come before the
    /// workspace. A server with a URL is told no path of this machine.
    pub fn find_roots(&mut self, workspace: &Path) {
        let Ok(McpTransport::Stdio { args, cwd, .. }) = &self.transport else { return };
        let from = cwd.as_deref().unwrap_or(workspace);
        let (mut roots, mut flag) = (Vec::new(), "");
        for arg in args {
            let joined = arg.split_once('=').filter(|_| arg.starts_with('-'));
            let (name, value) = joined.unwrap_or((flag, arg));
            flag = arg;
            // These tell a launcher where the server's own code is.
            if value.is_empty() || ["--directory", "--project", "--prefix"].contains(&name) {
                continue;
            }
            match from.join(value).canonicalize() {
                Ok(path) => roots.extend(path.is_dir().then_some(path)),
                // The server would lose a folder that only it knows how to find, or get another in its place.
                Err(_) if ["/", "~", "./", "../"].iter().any(|it| value.starts_with(it)) => return,
                Err(_) => {}
            }
        }
        self.roots = if roots.is_empty() { vec![workspace.into()] } else { roots };
    }

    pub fn timing_out(self, millis: Option<u64>) -> Self {
        Self { call_timeout: millis.map_or(self.call_timeout, Duration::from_millis), ..self }
    }

    /// Names the program or the origin only, since the arguments and the rest of a URL may hold a
    /// key.
    pub fn target(&self) -> String {
        match &self.transport {
            Ok(McpTransport::Stdio { command, .. }) => {
                command.split(' ').next().unwrap_or_default().into()
            }
            Ok(McpTransport::Http { url, .. }) => {
                Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
            }
            Err(_) => String::new(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Config {
    /// Its tools are `mcp__NAME__TOOL`.
    server_name: String,
    transport: Kind,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    cwd: Option<PathBuf>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    tool_call_timeout_ms: Option<u64>,
    /// End each turn with an error, rather than go on without this server.
    #[serde(default)]
    fail_on_startup_error: bool,
    #[serde(default)]
    reconnect: Reconnect,
    /// The tools that run unasked in `workspace-write`: true for all, or a list.
    #[serde(default)]
    auto_approve: AutoApprove,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Stdio,
    StreamableHttp,
}

pub fn plugin() -> Plugin {
    let mut plugin = Plugin::new("mcp-client", start);
    let check_shape = plugin.check_config.clone();
    plugin.check_config = Arc::new(move |config| {
        check_shape(config)?;
        Config::deserialize(config)?.define("", PathBuf::new()).map(drop)
    });
    plugin
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let name = &config.server_name;
    if let Some(other) = cx.registered::<Definition>().iter().find(|other| other.name == *name) {
        anyhow::bail!("{} has the serverName {name} too; give each its own", other.origin);
    }
    cx.register(config.define(&format!("the row {}", cx.name()), cx.launch.cwd.clone())?);
    Ok(())
}

impl Config {
    fn define(self, origin: &str, folder: PathBuf) -> Result<Definition> {
        let name = &self.server_name;
        ensure!(
            (1..=32).contains(&name.len()) && name.chars().all(is_legal),
            "serverName takes 1 to 32 letters, digits, _ and -"
        );
        let transport = match self.transport {
            Kind::Stdio => McpTransport::Stdio {
                command: self.command.context("the transport stdio needs a command")?,
                args: self.args,
                env: self.env,
                cwd: Some(folder.join(self.cwd.unwrap_or_default())),
            },
            Kind::StreamableHttp => McpTransport::Http {
                url: self.url.context("the transport streamable-http needs a url")?,
                headers: self.headers,
            },
        };
        let plain =
            Definition::new(name, origin, Ok(transport)).timing_out(self.tool_call_timeout_ms);
        Ok(Definition {
            reconnect: self.reconnect,
            auto_approve: self.auto_approve,
            required: self.fail_on_startup_error,
            ..plain
        })
    }
}
