//! One language server: how it is started, and how it is asked about a place in a file.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use dsh_actors::{
    Scope, Session,
    seams::{Policy, Secrets, Spawn, Stdio, Subprocess},
    tool::ToolError,
};
use dsh_events::ToolCode;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use crate::connection::{Connection, Fault};

/// A server counts as idle after this long without work: it pauses between phases, and before its first.
const QUIET: Duration = Duration::from_millis(300);
/// How much of the end of its stderr explains why a server ended.
const LOG_BYTES: usize = 1000;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServerConfig {
    /// A program that speaks the protocol on its stdin and stdout.
    command: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Such as `.c: c`.
    extension_to_language: BTreeMap<String, String>,
}

impl ServerConfig {
    pub fn language_of(&self, file: &Path) -> Option<&str> {
        let extension = file.extension()?;
        let mut known = self.extension_to_language.iter();
        let found = known.find(|(known, _)| extension == known.trim_start_matches('.'));
        found.map(|(_, language)| language.as_str())
    }
}

pub struct Question<'a> {
    pub method: &'static str,
    pub file: &'a Path,
    pub language: &'a str,
    pub text: &'a str,
    /// The line and the character count from 0, and the character is in UTF-16 units.
    pub line: u32,
    pub character: u32,
    /// How long to wait for the server's indexing, before answering without it.
    pub patience: Duration,
}

pub struct Answer {
    pub result: Value,
    /// The server was still at work.
    pub partial: bool,
}

pub struct Server {
    command: String,
    connection: Connection,
    secrets: Secrets,
    /// It has not yet been idle, so it may have indexing to do that it has not announced.
    fresh: bool,
}

/// Closes a document, so that the server goes back to what is on the disk.
struct Opened<'a>(&'a Connection, &'a Url);

impl Drop for Opened<'_> {
    fn drop(&mut self) {
        self.0.notify("textDocument/didClose", json!({ "textDocument": { "uri": self.1 } }));
    }
}

impl Server {
    /// It runs in the sandbox, since a server may run a project's build scripts.
    pub async fn start(
        config: &ServerConfig,
        policy: Arc<Policy>,
        session: &Session,
        subprocess: &Subprocess,
        scope: &Scope,
    ) -> Result<Self, ToolError> {
        let (command, root) = (config.command.clone(), uri(&policy.workspace)?);
        let (held, secrets, session) = (policy.clone(), session.secrets().clone(), session.clone());
        let since = session.next_seq();
        let spawn = Spawn {
            argv: [&command].into_iter().chain(&config.args).cloned().collect(),
            cwd: policy.workspace.clone(),
            env: config.env.clone().into_iter().collect(),
            stdio: Stdio::Piped,
            policy,
        };
        let process = subprocess.spawn(spawn).await.map_err(|error| {
            unavailable(format!("{error}. Use grep instead, unless the user installs it"))
        })?;
        process.control.kill_after(Box::pin(async move { held.revoked(&session, since).await }));
        let connection = Connection::new(process, scope);
        let server = Self { command, connection, secrets, fresh: true };
        let introduction = json!({
            // Our process id would mean another process, or none, inside the sandbox.
            "processId": null,
            "clientInfo": { "name": "dsh" },
            "rootUri": root,
            "workspaceFolders": [{ "uri": root, "name": "workspace" }],
            "capabilities": {
                "window": { "workDoneProgress": true },
                "textDocument": { "hover": { "contentFormat": ["markdown", "plaintext"] } },
            },
        });
        let introduced = server.connection.request("initialize", &introduction).await;
        introduced.map_err(|fault| server.explain(fault))?;
        server.connection.notify("initialized", json!({}));
        Ok(server)
    }

    pub fn is_running(&self) -> bool {
        self.connection.is_open()
    }

    pub async fn ask(&mut self, question: Question<'_>) -> Result<Answer, ToolError> {
        let Question { method, file, language, text, line, character, patience } = question;
        let (uri, deadline) = (uri(file)?, Instant::now() + patience);
        let mut work = self.connection.work();
        let document = json!({ "uri": uri, "languageId": language, "version": 1, "text": text });
        self.connection.notify("textDocument/didOpen", json!({ "textDocument": document }));
        let _opened = Opened(&self.connection, &uri);
        let mut params = json!({
            "textDocument": { "uri": uri },
            "position": { "line": line, "character": character },
        });
        if method == "textDocument/references" {
            params["context"] = json!({ "includeDeclaration": true });
        }

        let mut result = self.connection.request(method, &params).await;
        let worked = work.has_changed().unwrap_or(false) || !work.borrow().is_empty();
        let mut partial = false;
        if self.fresh || worked || matches!(result, Err(Fault::Outdated)) {
            // An answer given during indexing lacks, without saying so, all that is not indexed yet.
            let idle = async {
                while work.wait_for(|work| work.is_empty()).await.is_ok()
                    && timeout(QUIET, work.changed()).await.is_ok()
                {}
            };
            partial = timeout_at(deadline, idle).await.is_err();
            self.fresh = false;
            result = self.connection.request(method, &params).await;
        }
        Ok(Answer { result: result.map_err(|fault| self.explain(fault))?, partial })
    }

    fn explain(&self, fault: Fault) -> ToolError {
        let command = &self.command;
        let message = match fault {
            Fault::Gone(log) => {
                let log = log.quote(LOG_BYTES, &self.secrets);
                return unavailable(format!(
                    "{command} ended before it answered; the next call starts it again. \
                     The end of its log: {log:?}"
                ));
            }
            Fault::Unsupported => format!("{command} does not offer this operation; use grep"),
            Fault::Outdated => format!("{command} is catching up with changed files; ask again"),
            Fault::Refused(why) => format!("{command} could not answer: {why}"),
        };
        ToolError::new(ToolCode::LSP_FAILED, message)
    }
}

pub fn unavailable(why: String) -> ToolError {
    ToolError::new("LSP_UNAVAILABLE", why)
}

fn uri(path: &Path) -> Result<Url, ToolError> {
    Url::from_file_path(path).map_err(|()| {
        ToolError::invalid_arguments(format!("{} is not an absolute path", path.display()))
    })
}
