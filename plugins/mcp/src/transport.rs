//! One connection to a server: a program's pipes or streamable HTTP, from the handshake to the end.

use std::{future::pending, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use dsh_actors::{
    LastWords, Scope,
    seams::{
        Exit, McpTransport, Policy, Process, ProcessControl, Secrets, Spawn, Stdio, Subprocess,
    },
};
use dsh_events::ToolCode;
use parking_lot::Mutex;
use rmcp::{
    RoleClient,
    model::ProtocolVersion,
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::async_rw::AsyncRwTransport,
};
use tokio::{sync::oneshot, time::timeout};
use tokio_util::io::InspectReader;

use crate::{
    boxed::BoxedTransport,
    call::{Line, in_words},
    http,
    listener::Listener,
};

/// How long a program may take to end by itself once its input has.
pub const GRACE: Duration = Duration::from_millis(300);
const LOG_BYTES: usize = 16 << 10;
const LOG_LINES: usize = 8;

pub type Service = RunningService<RoleClient, Listener>;

/// A failure that another attempt would only repeat, so the server is not tried again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Hopeless(pub String);

/// What a connection holds besides its service. Dropping it kills the program.
#[derive(Default)]
pub struct Carrier {
    program: Option<Box<dyn ProcessControl>>,
    /// The program's stderr.
    log: LastWords,
    /// The start of the program's stdout is kept until a message of the protocol comes. It often
    /// says how to call the program.
    banner: Arc<Mutex<Option<Vec<u8>>>>,
    /// This closes when all of the program's stderr has been read.
    log_is_whole: Option<oneshot::Receiver<()>>,
}

impl Carrier {
    pub async fn connect(&mut self, to: &McpTransport, line: &Line) -> Result<Service> {
        let refusal = match self.open(to, line, ClientLifecycleMode::Initialize).await? {
            Ok(service) => return Ok(service),
            Err(refusal) => refusal,
        };
        if refusal.is_authorization_required() {
            let name = &line.name;
            bail!(Hopeless(format!(
                "it wants a key or a sign-in. Give a key in its \"headers\", or run \"dsh mcp login \
                 {name}\" and then, in a session that is open, /mcp restart {name}"
            )));
        }
        // From 2026-07-28 on the protocol has no `initialize`.
        if let ClientInitializeError::JsonRpcError(_) = refusal {
            let preferred_versions = vec![ProtocolVersion::LATEST];
            let newer = ClientLifecycleMode::Discover { preferred_versions };
            if let Ok(service) = self.open(to, line, newer).await? {
                return Ok(service);
            }
        }
        Err(match refusal {
            ClientInitializeError::TransportError { error, .. } if self.program.is_none() => {
                anyhow!(in_words(&error))
            }
            ClientInitializeError::TransportError { .. }
            | ClientInitializeError::ConnectionClosed(_) => anyhow!("it closed the connection"),
            other => anyhow!("its handshake failed: {other}"),
        })
    }

    /// The outer error is a failure to start, and the inner one is a failed handshake.
    async fn open(
        &mut self,
        to: &McpTransport,
        line: &Line,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Service, ClientInitializeError>> {
        let transport = match to {
            McpTransport::Stdio { command, args, env, cwd } => {
                let cwd = cwd.clone().unwrap_or_default();
                let spawn = Spawn {
                    argv: std::iter::once(command).chain(args).cloned().collect(),
                    env: env.clone().into_iter().collect(),
                    stdio: Stdio::Piped,
                    policy: Arc::new(Policy::unconfined(cwd.clone())),
                    cwd,
                };
                self.start_program(&line.scope, spawn).await?
            }
            McpTransport::Http { url, headers } => http::open(line, url, headers).await?,
        };
        Ok(Listener(line.clone()).serve_with_lifecycle(transport, mode).await)
    }

    async fn start_program(&mut self, scope: &Scope, spawn: Spawn) -> Result<BoxedTransport> {
        if scope.remote().is_some() {
            let why = "with --remote it would run on the other machine, and its keys would go \
                       there. Only servers with a url can be used";
            bail!(Hopeless(why.into()));
        }
        let subprocess: Subprocess = scope.lookup().context("no row starts programs")?;
        let Process { stdin, stdout, stderr, control } =
            subprocess.spawn(spawn).await.map_err(|error| match error.code {
                ref code if *code == ToolCode::SPAWN_FAILED => anyhow!(Hopeless(error.message)),
                _ => anyhow!(error.message),
            })?;
        self.program = Some(control);
        let keeping = self.log.clone().keep(stderr.context("it has no stderr")?);
        let (open, closed) = oneshot::channel();
        self.log_is_whole = Some(closed);
        scope.spawn(async move {
            keeping.await;
            drop(open);
        });
        *self.banner.lock() = Some(Vec::new());
        let banner = self.banner.clone();
        let stdout = InspectReader::new(stdout, move |it: &[u8]| keep_banner(&banner, it));
        let stdin = stdin.context("it has no stdin")?;
        Ok(BoxedTransport::new(AsyncRwTransport::new_client(stdout, stdin)))
    }

    /// Resolves when the program has ended, though something that it started may hold its pipes.
    pub async fn ended(&self) -> Exit {
        match &self.program {
            Some(program) => program.wait().await,
            None => pending().await,
        }
    }

    /// Ends the program and all that it started. If it failed by itself, says how.
    pub async fn close(&mut self) -> Option<String> {
        let program = self.program.take()?;
        let exit = timeout(GRACE, program.wait()).await;
        program.kill().await;
        timeout(GRACE, self.log_is_whole.take()?).await.ok();
        match exit.ok()? {
            Exit::Code(0) | Exit::Lost => None,
            Exit::Code(code) => Some(format!("exit code {code}")),
            Exit::Signal(signal) => Some(format!("signal {signal}")),
        }
    }

    pub fn last_words(&self, secrets: &Secrets) -> String {
        let banner = self.banner.lock().clone().unwrap_or_default();
        let banner = String::from_utf8_lossy(&banner);
        let log = format!("{banner}\n{}", self.log.quote(LOG_BYTES, secrets));
        let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
    }
}

fn keep_banner(banner: &Mutex<Option<Vec<u8>>>, piece: &[u8]) {
    let mut banner = banner.lock();
    let Some(kept) = &mut *banner else { return };
    kept.extend_from_slice(piece);
    if kept.len() > LOG_BYTES || String::from_utf8_lossy(kept).contains("\"jsonrpc\"") {
        *banner = None;
    }
}
