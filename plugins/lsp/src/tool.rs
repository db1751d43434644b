//! The tool itself: picks a server for the file, asks it, and words the answer.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::Arc,
    time::Duration,
};

use dsh_actors::{
    Plugin, Scope, Timeout,
    seams::{Fs, LineWindow, Policy, Sandbox, Subprocess},
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Effects, ToolCode};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    answer::{self, Location},
    server::{Answer, Question, Server, ServerConfig, unavailable},
};

const MOST_LOCATIONS: usize = 100;
const MOST_BYTES: usize = 16_000;
const LINE_BYTES: usize = 120;
const LARGEST_FILE: u64 = 8 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// By a name of your choosing.
    servers: BTreeMap<String, ServerConfig>,
    timeout_ms: Timeout,
}

impl Default for Config {
    fn default() -> Self {
        Self { servers: BTreeMap::new(), timeout_ms: Timeout::millis(60_000) }
    }
}

pub fn plugin() -> Plugin {
    let plugin = Plugin::new("tool-lsp", |config: Config, context| {
        context.tool(Lsp {
            servers: config.servers,
            limit: config.timeout_ms.into(),
            scope: context.scope.clone(),
            sandbox: context.inject()?,
            subprocess: context.inject()?,
            fs: context.inject()?,
            running: Mutex::default(),
        })
    });
    plugin.injects::<Sandbox>().injects::<Subprocess>().injects::<Fs>()
}

/// Ask a language server about the symbol at a position. More exact than grep.
#[derive(Deserialize, JsonSchema)]
struct Args {
    operation: Operation,
    file_path: String,
    /// From 1
    line: u32,
    /// From 1, in UTF-16 units
    character: u32,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Operation {
    GoToDefinition,
    FindReferences,
    GoToImplementation,
    Hover,
}

/// A server takes one question at a time, as two could otherwise open the same document.
type Slot = Arc<tokio::sync::Mutex<Option<Server>>>;

struct Lsp {
    servers: BTreeMap<String, ServerConfig>,
    limit: Duration,
    scope: Scope,
    sandbox: Sandbox,
    subprocess: Subprocess,
    fs: Fs,
    /// Sessions with the same policy share a server.
    running: Mutex<HashMap<(String, Arc<Policy>), Slot>>,
}

impl Tool for Lsp {
    type Args = Args;
    const NAME: &str = "lsp";
    const EFFECTS: Effects = Effects::ReadOnly;

    fn timeout(&self) -> Option<Duration> {
        Some(self.limit)
    }

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let policy = self.sandbox.policy(call.session.clone(), None).await?;
        let cwd = call.session.read(|state| state.settings.cwd.clone());
        let Answer { result, partial } = self.ask(&args, call, &policy, &cwd).await?;
        let text = if args.operation == Operation::Hover {
            answer::hover(&result)
        } else {
            let locations = answer::locations(&result).map_err(|error| {
                ToolError::new(
                    ToolCode::LSP_FAILED,
                    format!("the server's answer is malformed: {error}"),
                )
            })?;
            self.list(&locations, call, &policy, &cwd).await
        };
        let mut text = call.session.secrets().redact(text);
        if text.is_empty() {
            text.push_str("No results. Check that the position is on a symbol.");
        } else if text.len() > MOST_BYTES {
            text.replace_range(text.floor_char_boundary(MOST_BYTES).., "\n[truncated]");
        }
        if partial {
            text.push_str("\n[the server is still indexing, so this may be incomplete]");
        }
        Ok(Output::text(text))
    }
}

impl Lsp {
    async fn ask(
        &self,
        args: &Args,
        call: &Invocation,
        policy: &Arc<Policy>,
        cwd: &Path,
    ) -> Result<Answer, ToolError> {
        let (path, shown) = (cwd.join(&args.file_path), &args.file_path);
        let mut servers = self.servers.iter();
        let (name, config, language) = servers
            .find_map(|(name, config)| Some((name, config, config.language_of(&path)?)))
            .ok_or_else(|| {
                unavailable(format!(
                    "no language server is set up for {shown}. Use grep instead; the user can \
                     add one under \"servers\" in the row tool-lsp"
                ))
            })?;
        let file = self.fs.read_text(policy.clone(), path, LARGEST_FILE).await?;
        if file.truncated {
            return Err(ToolError::invalid_arguments(format!("{shown} is over 8 MiB; use grep")));
        }
        check_position(&file.text, args)?;

        let slot = self.running.lock().entry((name.clone(), policy.clone())).or_default().clone();
        let mut slot = slot.lock().await;
        let server = match slot.take().filter(Server::is_running) {
            Some(server) => server,
            None => {
                Server::start(config, policy.clone(), &call.session, &self.subprocess, &self.scope)
                    .await?
            }
        };
        let question = Question {
            method: match args.operation {
                Operation::GoToDefinition => "textDocument/definition",
                Operation::FindReferences => "textDocument/references",
                Operation::GoToImplementation => "textDocument/implementation",
                Operation::Hover => "textDocument/hover",
            },
            file: &file.path,
            language,
            text: &file.text,
            line: args.line - 1,
            character: args.character - 1,
            patience: self.limit / 2,
        };
        slot.insert(server).ask(question).await
    }

    /// Each location with its line, where the policy lets that be read.
    async fn list(
        &self,
        locations: &[Location],
        call: &Invocation,
        policy: &Arc<Policy>,
        cwd: &Path,
    ) -> String {
        let mut lines = Vec::new();
        let line_bytes = 4096;
        for Location { path, line, character } in locations.iter().take(MOST_LOCATIONS) {
            let window = LineWindow { first: *line, count: 1, bytes: line_bytes, line_bytes };
            let page = self.fs.read_lines(policy.clone(), cwd.join(path), window).await;
            let source = page.ok().and_then(|mut page| page.lines.pop()).unwrap_or_default();
            let source = call.session.secrets().redact(source);
            let source = source.trim();
            let source = &source[..source.floor_char_boundary(LINE_BYTES)];
            let path = path.strip_prefix(cwd).unwrap_or(path).display();
            lines.push(format!("{path}:{line}:{character}: {source}"));
        }
        if locations.len() > MOST_LOCATIONS {
            lines.push(format!("[{} more not shown]", locations.len() - MOST_LOCATIONS));
        }
        lines.join("\n")
    }
}

fn check_position(
    text: &str,
    Args { file_path, line, character, .. }: &Args,
) -> Result<(), ToolError> {
    let source = (*line as usize).checked_sub(1).and_then(|line| text.lines().nth(line));
    let fault = match source.map(|source| source.encode_utf16().count()) {
        None => format!("{file_path} has lines 1 to {}, not {line}", text.lines().count()),
        Some(width) if !(1..=width + 1).contains(&(*character as usize)) => {
            format!("line {line} of {file_path} has characters 1 to {width}, not {character}")
        }
        Some(_) => return Ok(()),
    };
    Err(ToolError::invalid_arguments(fault))
}
