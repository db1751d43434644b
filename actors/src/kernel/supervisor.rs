//! Keeps each row running while its needs are met: starts in order of need, stops in reverse.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Instant,
};

use anyhow::{Result, anyhow};
use tokio::sync::mpsc;

use super::{Command, Kernel, PluginState, PluginStatus, Row, change::Pending};
use crate::{
    Context, Launch, Scope, kernel::plugin::Mailboxes, kernel::restarts::Restarts,
    kernel::scope::Seat,
};

pub(super) struct Supervisor {
    pub nodes: Vec<Node>,
    pub pending: Option<Pending>,
    /// While a reload is on trial, a failure is told to whoever asked for it, and the reload is undone.
    pub on_trial: bool,
    pub kernel: Kernel,
    /// The running nodes, oldest first, so each comes after all that it injects.
    running: Vec<Scope>,
    mailboxes: Mailboxes,
    launch: Arc<Launch>,
}

pub(super) struct Node {
    pub row: Row,
    pub state: PluginState,
    pub seat: Arc<Seat>,
    life: u64,
    restarts: u32,
    last_error: Option<String>,
    budget: Restarts,
}

impl Node {
    pub fn new(row: Row) -> Self {
        let seat = Seat::new(&row.id, row.plugin.wiring.clone());
        let state = PluginState::Waiting;
        Self {
            row,
            state,
            seat,
            life: 0,
            restarts: 0,
            last_error: None,
            budget: Restarts::default(),
        }
    }
}

impl Row {
    /// Whether this row provides the seam where `user` looks for it.
    pub fn serves(&self, user: &Self, seam: &str) -> bool {
        self.plugin.provides.contains(&seam)
            && self.plugin.wiring.realm(seam) == user.plugin.wiring.realm(seam)
    }
}

impl Supervisor {
    pub fn new(launch: Launch, kernel: Kernel) -> Self {
        Self {
            nodes: Vec::new(),
            pending: None,
            on_trial: false,
            kernel,
            running: Vec::new(),
            mailboxes: Mailboxes::default(),
            launch: Arc::new(launch),
        }
    }

    pub async fn supervise(
        mut self,
        rows: Vec<Row>,
        mut commands: mpsc::UnboundedReceiver<Command>,
    ) -> Result<u8> {
        let unsettled = self.kernel.registry.unsettled.clone();
        unsettled.send_modify(|changes| *changes += 1);
        self.arrange(rows).await;
        let outcome = loop {
            if self.may_reload() {
                self.reload().await;
            }
            self.start_ready().await;
            // A command that is already waiting may be the one that brings a provider back.
            if commands.is_empty() {
                self.close_mailboxes().await;
                if let Some(node) = self.essential_down() {
                    break Err(anyhow!(self.explain(node)));
                }
            }
            self.publish();
            unsettled.send_modify(|changes| *changes -= 1);
            let command = tokio::select! {
                biased;
                command = commands.recv() => command,
                () = self.reload_is_due() => {
                    unsettled.send_modify(|changes| *changes += 1);
                    continue;
                }
            };
            match command {
                Some(Command::Fault { life, reason }) => self.restart(life, reason).await,
                Some(Command::Fail { scope, .. }) if scope.is_stopping() => {}
                Some(Command::Fail { scope, error }) => self.fail(scope.rank(), error).await,
                Some(Command::SetLoaded { id, loaded }) => self.set_loaded(&id, loaded).await,
                Some(Command::Recompose { rows, answer }) => self.queue(rows, answer),
                Some(Command::Exit(outcome)) => break outcome,
                None => break Ok(0),
            }
        };
        // A row that outlived a provider is older than it, yet has to stop first.
        let nodes = &self.nodes;
        let outlives = |scope: &mut Scope| !nodes[scope.rank()].row.plugin.uses.is_empty();
        let lasting: Vec<_> = self.running.extract_if(.., outlives).collect();
        for scope in self.running.iter().chain(&lasting).rev() {
            scope.unwind().await;
        }
        outcome
    }

    fn provider(&self, user: &Node, seam: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.row.serves(&user.row, seam))
    }

    fn is_up(&self, user: &Node, seam: &str) -> bool {
        self.provider(user, seam).is_some_and(|provider| provider.state == PluginState::Running)
    }

    /// The first seam that the node needs and cannot have.
    fn unmet(&self, node: &Node) -> Option<&'static str> {
        node.row.plugin.needs().find(|seam| !self.is_up(node, seam))
    }

    pub(super) fn essential_down(&self) -> Option<&Node> {
        let is_down =
            |node: &&Node| node.state != PluginState::Running || self.unmet(node).is_some();
        self.nodes.iter().filter(|node| node.row.plugin.essential).find(is_down)
    }

    pub(super) fn is_busy(&self, node: &Node) -> bool {
        self.running.iter().any(|scope| **scope.name() == node.row.id && scope.is_busy())
    }

    pub(super) async fn start_ready(&mut self) {
        while let Some(index) = self
            .nodes
            .iter()
            .position(|node| node.state == PluginState::Waiting && self.unmet(node).is_none())
        {
            self.start(index).await;
        }
    }

    async fn start(&mut self, index: usize) {
        // Each life of a row has a number, so that a late fault cannot stop a later life.
        let life = self.kernel.registry.starts.fetch_add(1, Ordering::Relaxed) + 1;
        let (node, kernel) = (&mut self.nodes[index], self.kernel.clone());
        node.life = life;
        let on_fault = Arc::new(move |reason| kernel.send(Command::Fault { life, reason }));
        let scope = Scope::root(node.seat.clone(), self.kernel.registry.clone(), on_fault);
        let Row { id, plugin, config } = &node.row;
        let context = Context {
            scope: scope.clone(),
            launch: &self.launch,
            kernel: &self.kernel,
            plugin,
            mailboxes: &self.mailboxes,
        };
        tracing::debug!(plugin = id, life, "start");
        let started = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            (plugin.start)(config, &context)
        }));
        node.state = PluginState::Running;
        self.running.push(scope);
        match started {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.fail(index, format!("{error:#}")).await,
            Err(panic) => self.restart(life, super::scope::describe(&*panic)).await,
        }
    }

    /// Leaves the node and its dependants waiting, so that they start again together.
    async fn restart(&mut self, life: u64, reason: String) {
        let is_current = |node: &Node| node.life == life && node.state == PluginState::Running;
        let Some(index) = self.nodes.iter().position(is_current) else { return };
        let node = &mut self.nodes[index];
        let Some(backoff) = node.budget.spend(Instant::now()) else {
            return self
                .fail(index, format!("it was restarted too often, and last {reason}"))
                .await;
        };
        node.restarts += 1;
        node.last_error = Some(reason);
        self.stop(index, PluginState::Waiting).await;
        tokio::time::sleep(backoff).await;
    }

    async fn fail(&mut self, index: usize, error: String) {
        self.nodes[index].last_error = Some(error.clone());
        let Row { id, plugin, .. } = &self.nodes[index].row;
        let outcome = if plugin.is_guard() { "no tool runs without it" } else { "is left out" };
        let warning = (!plugin.essential && !self.on_trial)
            .then(|| format!("the plugin {id} failed, and {outcome}: {error}"));
        self.stop(index, PluginState::Failed { error }).await;
        warning.into_iter().for_each(|warning| self.kernel.warn(warning));
    }

    async fn set_loaded(&mut self, id: &str, loaded: bool) {
        let Some(index) = self.nodes.iter().position(|node| node.row.id == id) else {
            return self.kernel.warn(format!("there is no row {id} to load or unload"));
        };
        let node = &mut self.nodes[index];
        if !loaded {
            self.stop(index, PluginState::Unloaded).await;
        } else if node.state != PluginState::Running {
            (node.state, node.budget) = (PluginState::Waiting, Restarts::default());
        }
    }

    async fn stop(&mut self, index: usize, state: PluginState) {
        self.nodes[index].state = state;
        self.stop_unfit().await;
    }

    /// Unwinds the nodes that are no longer marked as running and all that inject them, newest first.
    pub(super) async fn stop_unfit(&mut self) {
        while let Some(index) = self.running.iter().map(Scope::rank).find(|index| {
            let node = &self.nodes[*index];
            node.state == PluginState::Running
                && !node.row.plugin.injects.iter().all(|seam| self.is_up(node, seam))
        }) {
            self.nodes[index].state = PluginState::Waiting;
        }
        let nodes = &self.nodes;
        let stopped: Vec<_> = self
            .running
            .extract_if(.., |scope| nodes[scope.rank()].state != PluginState::Running)
            .collect();
        for scope in stopped.iter().rev() {
            tracing::debug!(plugin = &**scope.name(), "stop");
            scope.unwind().await;
        }
    }

    /// Mail waits for a restart, but must not wait for a provider that is not coming back.
    async fn close_mailboxes(&mut self) {
        let is_stranded =
            |node: &Node| node.state == PluginState::Running && self.unmet(node).is_some();
        let is_stranded = self.nodes.iter().position(is_stranded);
        if let Some(index) = is_stranded {
            self.stop(index, PluginState::Waiting).await;
            return Box::pin(self.close_mailboxes()).await;
        }
        self.mailboxes.borrow_mut().retain(|(seam, realm), _| {
            self.nodes.iter().any(|Node { row: Row { plugin, .. }, state, .. }| {
                *state == PluginState::Running
                    && plugin.provides.contains(seam)
                    && plugin.wiring.realm(seam) == realm
            })
        });
    }

    fn publish(&self) {
        let status = |node: &Node| PluginStatus {
            id: node.row.id.clone(),
            state: node.state.clone(),
            restarts: node.restarts,
            registered: Vec::new(),
            last_error: node.last_error.clone(),
            waits_for: (node.state == PluginState::Waiting).then(|| self.explain(node)),
        };
        let is_missing = |node: &&Node| {
            node.row.plugin.is_guard()
                && matches!(node.state, PluginState::Waiting | PluginState::Failed { .. })
        };
        *self.kernel.registry.missing_guard.lock() =
            self.nodes.iter().find(is_missing).map(|node| self.explain(node));
        self.kernel.status.send_replace(self.nodes.iter().map(status).collect());
    }

    /// Why the node is not running, down to the root cause.
    pub(super) fn explain<'a>(&'a self, mut node: &'a Node) -> String {
        let (mut story, mut seen) = (String::new(), Vec::new());
        loop {
            let id = &node.row.id;
            let seam = match (&node.state, self.unmet(node)) {
                (PluginState::Failed { error }, _) => {
                    return format!("{story}{id} failed: {error}");
                }
                (PluginState::Unloaded, _) | (_, None) => {
                    return format!("{story}{id} was unloaded");
                }
                _ if seen.contains(&id) => {
                    return format!("{story}{id} is in a circle of rows that need each other");
                }
                (_, Some(seam)) => seam,
            };
            let Some(provider) = self.provider(node, seam) else {
                return format!(
                    "{story}{id} needs the seam {seam}, which no enabled row provides; see the rows with --dump-config"
                );
            };
            story += &format!("{id} needs the seam {seam}, but ");
            seen.push(id);
            node = provider;
        }
    }
}
