//! One server's life: connect, keep its lists fresh, and connect again when it is lost.

use std::{convert::Infallible, future::pending, path::Path, sync::Arc, time::Duration};

use anyhow::{Result, anyhow, bail};
use dsh_actors::{
    CancellationToken, Scope,
    seams::{McpState, McpStatus, McpTransport, Secrets},
};
use dsh_projections::start_and_end;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::DropGuard, task::TaskTracker};

use crate::{
    call::{Line, Status},
    catalogue::Catalogue,
    definition::Definition,
    keys::keys_of,
    transport::{Carrier, GRACE, Hopeless, Service},
};

/// This bounds the handshake and each list. A launcher such as `npx` may have to download the
/// server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
/// Keeps a server that never stops announcing changes from taking the thread.
const RELIST_GAP: Duration = Duration::from_millis(50);
const PROBLEM_BYTES: usize = 1000;

/// What all servers run in.
pub struct Host {
    pub scope: Scope,
    pub home: Arc<Path>,
    pub startup_wait: Duration,
    pub closing: CancellationToken,
    pub running: TaskTracker,
}

/// The server stops when this is dropped.
pub struct Server {
    life: Arc<Life>,
    _stop: DropGuard,
}

pub struct Life {
    pub definition: Definition,
    pub line: Line,
    /// This is `None` until the server is first ready, and again once it has failed.
    catalogue: watch::Sender<Option<Arc<Catalogue>>>,
    restart: Notify,
    startup_wait: Duration,
}

impl std::ops::Deref for Server {
    type Target = Life;

    fn deref(&self) -> &Life {
        &self.life
    }
}

fn starting(wait: Duration) -> Status {
    let awaited = Instant::now().checked_add(wait);
    Status { state: McpState::Starting, problem: None, peer: None, stale: false, awaited }
}

impl Host {
    pub fn start(&self, definition: Definition, secrets: Secrets) -> Server {
        definition.transport.iter().flat_map(keys_of).for_each(|key| secrets.add(&key));
        let line = Line {
            name: definition.name.as_str().into(),
            status: watch::Sender::new(starting(self.startup_wait)),
            patience: definition.call_timeout,
            auto_approve: definition.auto_approve.clone().into(),
            scope: self.scope.clone(),
            secrets,
            home: self.home.clone(),
            roots: definition.roots.clone().into(),
            callers: Default::default(),
            activity: Default::default(),
        };
        let (catalogue, restart) = Default::default();
        let startup_wait = self.startup_wait;
        let life = Arc::new(Life { definition, line, catalogue, restart, startup_wait });
        let stop = self.closing.child_token();
        self.scope.spawn(self.running.track_future(life.clone().live(stop.clone())));
        Server { life, _stop: stop.drop_guard() }
    }

    /// Lets each server end by itself, so that it can save its state and free its session.
    pub async fn close(&self) {
        self.closing.cancel();
        self.running.close();
        timeout(2 * GRACE, self.running.wait()).await.ok();
    }
}

#[derive(Default)]
struct Connection {
    carrier: Carrier,
    service: Option<Service>,
}

impl Connection {
    /// Says how the program ended, if that was a failure.
    async fn close(&mut self) -> Option<String> {
        if let Some(mut service) = self.service.take() {
            service.close_with_timeout(GRACE).await.ok();
        }
        self.carrier.close().await
    }
}

impl Life {
    pub fn catalogue(&self) -> Option<Arc<Catalogue>> {
        self.catalogue.borrow().clone()
    }

    pub fn state(&self) -> McpState {
        self.line.status.borrow().state
    }

    pub fn restart(&self) {
        self.line.status.send_replace(starting(self.startup_wait));
        self.restart.notify_one();
    }

    /// Waits for the outcome of its first attempt, however long that takes.
    pub async fn tried(&self) {
        self.line.until(|status| status.state != McpState::Starting).await;
    }

    /// Why it is not ready, or what it has that cannot be used.
    pub fn problem(&self) -> Option<String> {
        let faults = || self.catalogue().map(|it| self.line.secrets.redact(it.faults.join("; ")));
        let problem = self.line.status.borrow().problem.clone();
        problem.or_else(faults).filter(|problem| !problem.is_empty())
    }

    pub fn status(&self) -> McpStatus {
        let catalogue = self.catalogue().unwrap_or_default();
        McpStatus {
            name: self.definition.name.clone(),
            origin: self.definition.origin.clone(),
            target: self.definition.target(),
            state: self.state(),
            problem: self.problem(),
            tools: catalogue.tools.keys().cloned().collect(),
            prompts: catalogue.prompts.keys().cloned().collect(),
            has_resources: catalogue.has_resources,
        }
    }

    async fn live(self: Arc<Self>, stop: CancellationToken) {
        while !stop.is_cancelled() {
            let mut connection = Connection::default();
            tokio::select! {
                biased;
                () = stop.cancelled() => self.lose(McpState::Failed, "it was stopped".into()),
                () = self.restart.notified() => {}
                never = self.stay_connected(&mut connection) => match never {},
            }
            connection.close().await;
        }
    }

    async fn stay_connected(&self, connection: &mut Connection) -> Infallible {
        let transport = match &self.definition.transport {
            Ok(transport) => transport,
            Err(problem) => {
                self.lose(McpState::Failed, problem.clone());
                return pending().await;
            }
        };
        let (policy, mut failures) = (self.definition.reconnect, 0);
        loop {
            *connection = Connection::default();
            let began = Instant::now();
            let Err(error) = self.serve(transport, connection).await;
            self.line.status.send_modify(|status| status.peer = None);
            let lasted = began.elapsed() >= Duration::from_millis(policy.max_delay_ms);
            failures = if lasted && self.state() == McpState::Ready { 1 } else { failures + 1 };
            let mut problem = format!("{error:#}");
            problem.extend(connection.close().await.map(|exit| format!(" ({exit})")));
            let last_words = connection.carrier.last_words(&self.line.secrets);
            if !last_words.is_empty() {
                problem += &format!(". Its last words:\n{last_words}");
            }
            let Some(delay) = policy.delay(failures).filter(|_| !error.is::<Hopeless>()) else {
                self.lose(McpState::Failed, problem);
                return pending().await;
            };
            self.lose(McpState::Reconnecting, problem);
            sleep(delay).await;
        }
    }

    fn lose(&self, state: McpState, problem: String) {
        if state == McpState::Failed {
            self.catalogue.send_replace(None);
        }
        let problem = self.line.secrets.redact(problem);
        let problem = Some(start_and_end(&problem, PROBLEM_BYTES, " […] ").into());
        self.line.status.send_replace(Status {
            state,
            problem,
            peer: None,
            stale: false,
            awaited: None,
        });
    }

    async fn serve(&self, to: &McpTransport, connection: &mut Connection) -> Result<Infallible> {
        let line = &self.line;
        let connecting = connection.carrier.connect(to, line);
        let silent = |_| anyhow!("it did not answer within {} s", CONNECT_TIMEOUT.as_secs());
        let service = timeout(CONNECT_TIMEOUT, connecting).await.map_err(silent)??;
        let peer = connection.service.insert(service).peer().clone();
        let listing = async {
            loop {
                line.status.send_modify(|status| status.stale = false);
                let patience = CONNECT_TIMEOUT.max(line.patience);
                self.catalogue
                    .send_replace(Some(Catalogue::fetch(line, &peer, patience).await?.into()));
                line.status.send_modify(|status| {
                    (status.state, status.problem) = (McpState::Ready, None);
                    status.peer = Some(peer.clone());
                    status.awaited = status.awaited.filter(|_| status.stale);
                });
                tokio::join!(line.until(|status| status.stale), sleep(RELIST_GAP));
            }
        };
        tokio::select! {
            failed = listing => failed,
            _ = connection.carrier.ended() => {
                // Its last answer may still be in the pipe.
                sleep(RELIST_GAP).await;
                bail!("it ended")
            }
        }
    }
}
