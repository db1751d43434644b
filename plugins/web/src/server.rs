//! The row `web`: it listens, says where, and takes up the durable runs that were cut off.

use std::{
    io::{ErrorKind, Write, stderr, stdout},
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener},
    path::PathBuf,
    process::Stdio,
    sync::Arc,
};

use anyhow::{Context as _, Result, anyhow};
use axum::serve::ListenerExt;
use dsh_actors::{
    CancellationToken, Context, Desk, Plugin, SessionOptions, Stage, Warnings,
    seams::{Answerer, Configuration, Library},
};
use dsh_projections::printable;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    app::App,
    asks::Browser,
    http::{self, Guard, Token},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Config {
    /// The address to listen on.
    pub host: IpAddr,
    /// With 0, a free one is picked.
    pub port: u16,
    /// Whether to open a browser at the start.
    pub open: bool,
    /// The names under which a proxy offers the server, as `NAME` or `NAME:PORT`.
    pub trusted_hosts: Vec<String>,
    /// How long a session that has nothing to do is kept from other processes.
    pub release_after_ms: u64,
    /// A build of the app to serve in place of the embedded one.
    pub app: Option<PathBuf>,
    /// What a new session starts with.
    pub options: SessionOptions,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            host: Ipv4Addr::LOCALHOST.into(),
            port: 3080,
            open: true,
            trusted_hosts: Vec::new(),
            release_after_ms: 2000,
            app: None,
            options: SessionOptions::default(),
        }
    }
}

/// The socket outlives a restart of the row, so that the printed address stays good.
type Bound = Mutex<Option<(SocketAddr, TcpListener)>>;

pub fn plugin() -> Plugin {
    let bound = Bound::default();
    let plugin = Plugin::new("web", move |config, cx: &Context| start(config, &bound, cx));
    Desk::needed_by(plugin).uses::<Library>().uses::<Configuration>().essential()
}

fn start(config: Config, bound: &Bound, cx: &Context) -> Result<()> {
    let token = Token::of_home(&cx.launch.home)?;
    let guard = Guard::new(token, config.host, &config.trusted_hosts)?;
    let wanted = SocketAddr::new(config.host, config.port);
    let kept = bound.lock().take().filter(|(address, _)| *address == wanted);
    let is_new = kept.is_none();
    let listener = kept.map_or_else(|| bind(wanted), |(_, listener)| Ok(listener))?;
    *bound.lock() = Some((wanted, listener.try_clone()?));
    let (mut interrupts, mut terminations) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let app = App::new(config, cx)?;
    cx.register(Answerer(Box::new(Browser(app.clone()))));
    let warnings = app.warnings.clone();
    cx.register(Warnings(Box::new(move |warning| {
        writeln!(stderr(), "dsh: {}", printable(warning)).ok();
        warnings.send(warning.into()).ok();
    })));
    let cues = app.cues.clone();
    cx.register(Stage(Box::new(move |session, cue| {
        cues.send((session.clone(), cue.clone())).ok();
    })));
    if is_new {
        announce(&app, listener.local_addr()?, &guard)?;
    }

    let listener = tokio::net::TcpListener::from_std(listener)?;
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let (router, stopping) = (http::router(app.clone(), guard), CancellationToken::new());
    let serving =
        axum::serve(listener, router).with_graceful_shutdown(stopping.clone().cancelled_owned());
    cx.spawn(async move {
        // Connections are tasks of the library's own, which this ends along with the row.
        let _stopping = stopping.drop_guard();
        serving.await.ok();
    });
    let (kernel, holds) = (cx.kernel.clone(), app.holds.clone());
    cx.spawn(async move {
        // Open turns are left open, to be resumed.
        let code = tokio::select! {
            _ = interrupts.recv() => 130,
            _ = terminations.recv() => 143,
        };
        holds.hand_over().await;
        kernel.exit(Ok(code));
    });
    let own = app.clone();
    // What the row held before a restart goes on, and nothing is asked until it is served again.
    cx.starting(async move {
        own.desk.owned().await.into_iter().flatten().for_each(|it| own.holds.adopt(it))
    });
    cx.spawn(crate::roster::keep(app.clone()));
    cx.spawn(async move {
        if let Err(error) = take_up_runs(&app).await {
            app.kernel.warn(format!("cannot look for runs that were cut off: {error:#}"));
        }
    });
    Ok(())
}

fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!(
            "{address} is in use, perhaps by another \"dsh web\"; stop that, or pick another port with --port N (0 finds a free one)"
        ),
        _ => anyhow!("cannot listen on {address}: {error}; pick another with --host or --port"),
    })?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn announce(app: &App, mut address: SocketAddr, guard: &Guard) -> Result<()> {
    if !address.ip().is_loopback() {
        app.kernel.warn(format!(
            "{address} can be reached from other machines, and nothing on it is encrypted, the token included; prefer an SSH forward, or a proxy with TLS and --trusted-host"
        ));
    }
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    writeln!(stdout(), "http://{address}/?token={}", guard.token.as_str())
        .context("cannot print the address")?;
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_screen = is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") || is_set("WSL_DISTRO_NAME");
    if app.config.open && has_screen && !is_set("SSH_CONNECTION") {
        let mut browser = tokio::process::Command::new("xdg-open");
        browser.arg(format!("http://{address}/?token={}", guard.issue_ticket()?));
        browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // The browser gets a process group of its own, so that Ctrl-C here does not close it.
        if let Err(error) = browser.process_group(0).spawn() {
            app.kernel.warn(format!("cannot run xdg-open: {error}; open the address yourself"));
        }
    }
    Ok(())
}

async fn take_up_runs(app: &Arc<App>) -> Result<()> {
    app.scope.settled().await;
    for run in app.desk.pick_up().await? {
        let resumed = match run.refusal {
            Some(refusal) => Err(anyhow!(refusal)),
            None => app.holds.resume(&run.session).await,
        };
        app.kernel.warn(match resumed {
            Ok(()) => format!("picked up session {} in {}", run.session, run.workspace.display()),
            Err(error) => format!("session {} is not picked up: {error:#}", run.session),
        });
    }
    Ok(())
}
