//! The row `mcp`: the seam, and the wiring of all else. It starts no server until one is needed.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, bail, ensure};
use dsh_actors::{
    Context, Plugin, Reply, Session,
    hooks::SessionClose,
    seams::{Credentials, Mcp, McpProvider, McpServer, McpStatus, McpTransport, Secrets},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    commands,
    oauth::Account,
    offer,
    roster::{Attached, Roster, root_of},
    server::Host,
};

/// How long a survey waits for the slowest server.
const SURVEY_WAIT: Duration = Duration::from_secs(30);

/// Lets a command that has no session, such as `dsh mcp list`, look at the servers.
#[derive(Clone)]
pub struct Survey(Arc<Roster>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Config {
    /// How long after its start a request to the model waits for a server's tools.
    startup_wait_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { startup_wait_ms: 5000 }
    }
}

pub fn plugin() -> Plugin {
    let attached = Attached::default();
    let start = move |config: Config, cx: &Context| start(config, cx, attached.clone());
    Plugin::new("mcp", start).provides::<Mcp>()
}

fn start(config: Config, cx: &Context, attached: Attached) -> Result<()> {
    let host = Host {
        // This scope is made first, so that its tasks are still there when the servers are closed.
        scope: cx.child(),
        home: cx.launch.home.as_path().into(),
        startup_wait: Duration::from_millis(config.startup_wait_ms),
        closing: Default::default(),
        running: Default::default(),
    };
    let (launch, (trees, running)) = (cx.launch.clone(), Default::default());
    let roster = Arc::new(Roster { host, launch, attached, trees, running });
    let (ending, closing) = (roster.clone(), roster.clone());
    cx.defer(async move { ending.host.close().await });
    cx.on(SessionClose, move |root| {
        closing.forget(root.id());
        async { Ok(()) }
    });
    offer::hook(cx, &roster);
    commands::register(cx, &roster);
    cx.register(Survey(roster.clone()));
    cx.provide::<Mcp>(Box::new(Front(roster))).map(drop)
}

struct Front(Arc<Roster>);

impl McpProvider for Front {
    fn attach(&mut self, session: Session, servers: Vec<McpServer>) -> Reply<Result<()>> {
        let roster = self.0.clone();
        Reply::later(async move {
            for (place, McpServer { name, .. }) in servers.iter().enumerate() {
                let is_first = servers[..place].iter().all(|other| other.name != *name);
                ensure!(is_first, "two MCP servers are named {name:?}; give each its own name");
            }
            roster.attached.lock().insert(root_of(&session), servers);
            roster.refresh(&session).await.map(drop)
        })
    }
}

impl Survey {
    /// The user's account with the server that a session in this folder would know by this name.
    pub async fn account(self, workspace: PathBuf, name: String) -> Result<Account> {
        let Host { scope, home, .. } = &self.0.host;
        scope.settled().await;
        let known = self.0.configured(&workspace).await?.remove(&name);
        let absent = || format!("there is no server {name:?}; \"dsh mcp list\" shows them");
        let transport = known.with_context(absent)?.transport.map_err(anyhow::Error::msg)?;
        let McpTransport::Http { url, .. } = transport else {
            bail!("{name} is a program, and only a server with a url has a sign-in");
        };
        let credentials = scope.lookup().context("the row credentials is not running")?;
        Ok(Account::new(url.parse().context("its url is not valid")?, credentials, home))
    }

    /// Says what is wrong with each faulty entry that a session in this folder would have. It starts no server.
    pub async fn faults(self, workspace: PathBuf) -> Result<Vec<String>> {
        let mut faults = Vec::new();
        for definition in self.0.configured(&workspace).await?.into_values() {
            if let Err(why) = &definition.transport {
                faults.push(format!("{} in {}: {why}", definition.name, definition.origin));
            }
        }
        Ok(faults)
    }

    /// Tries each of the servers that a session in this folder would have.
    pub async fn of(self, workspace: PathBuf) -> Result<Vec<McpStatus>> {
        let Self(roster) = self;
        let scope = &roster.host.scope;
        // Rows that name servers may start later than the caller's.
        scope.settled().await;
        let secrets = match scope.lookup::<Credentials>() {
            Some(credentials) => credentials.secrets().await?,
            None => Secrets::default(),
        };
        let mut wanted = roster.configured(&workspace).await?;
        wanted.values_mut().for_each(|definition| definition.reconnect.enabled = false);
        let servers = roster.start(wanted, &secrets);
        let tried = futures_util::future::join_all(servers.iter().map(|server| server.tried()));
        tokio::time::timeout(SURVEY_WAIT, tried).await.ok();
        Ok(servers.iter().map(|server| server.status()).collect())
    }
}
