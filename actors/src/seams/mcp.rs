//! Servers of the Model Context Protocol, whose tools, resources and prompts a session may use.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::Serialize;

use crate::{Session, seam};

/// How the name of every server's tool starts, and that of no other.
pub const MCP_PREFIX: &str = "mcp__";

seam! {
    /// Keeps one connection to each server. A subagent has the servers of its root.
    pub Mcp: McpProvider = "mcp" {
        /// Gives these servers to the session's tree alone, in place of any that it was given before
        /// and of configured ones with the same names. An empty list stops them. It does not wait
        /// for them, and it is not journaled, since they hold keys: attach them again in a new process.
        fn attach(session: Session, servers: Vec<McpServer>) -> Result<(), anyhow::Error>;
    }
}

#[derive(Clone, PartialEq)]
pub struct McpServer {
    pub name: String,
    pub transport: McpTransport,
}

/// This type is not `Debug`, because its values may be keys.
#[derive(Clone, PartialEq)]
pub enum McpTransport {
    /// It runs outside the sandbox. Without `cwd`, in the folder that it was configured for.
    Stdio {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: Option<PathBuf>,
    },
    /// Streamable HTTP.
    Http { url: String, headers: BTreeMap<String, String> },
}

/// What an interface shows of a server. It holds no key, but `problem` may quote the server.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct McpStatus {
    pub name: String,
    /// Where it was configured: a file, a row, or the editor.
    pub origin: String,
    /// The program, or the host.
    pub target: String,
    pub state: McpState,
    /// Why it is not ready.
    pub problem: Option<String>,
    /// The names by which the model knows the server's tools.
    pub tools: Vec<String>,
    pub prompts: Vec<String>,
    pub has_resources: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum McpState {
    Starting,
    Ready,
    /// It was lost, or did not start, and is being tried again. Its tools stay listed.
    Reconnecting,
    /// No more attempts are made until the command `/mcp restart NAME`.
    Failed,
}

impl fmt::Display for McpState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Starting => "starting",
            Self::Ready => "ready",
            Self::Reconnecting => "reconnecting",
            Self::Failed => "failed",
        })
    }
}
