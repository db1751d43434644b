//! Keeps each row running while its needs are met: starts in order of need, stops in reverse.

use std::{sync::Arc, time::Instant};

use anyhow::{Result, anyhow, bail};
use tokio::sync::mpsc;

use super::{Command, Kernel, PluginState, PluginStatus, Row};
use crate::{Context, Launch, Scope, budget::Budget, plugin::Mailboxes};

pub(super) struct Tree {
    nodes: Vec<Node>,
    /// The running nodes, oldest first, so each comes after all that it injects.
    running: Vec<(usize, Scope)>,
    launch: Arc<Launch>,
    kernel: Kernel,
}

struct Node {
    row: Row,
    state: PluginState,
    /// Counts its starts, so that a late fault cannot stop a later life.
    life: u64,
    restarts: u32,
    budget: Budget,
    mailboxes: Mailboxes,
}

impl Tree {
    pub fn new(rows: Vec<Row>, launch: Launch, kernel: Kernel) -> Result<Self> {
        let mut tree =
            Self { nodes: Vec::new(), running: Vec::new(), launch: Arc::new(launch), kernel };
        for row in rows {
            if let Some((seam, other)) =
                row.plugin.provides.iter().find_map(|seam| Some((seam, tree.provider(seam)?)))
            {
                bail!(
                    "the rows {} and {} both provide the seam {seam}; disable one of them",
                    other.row.id,
                    row.id
                );
            }
            let (budget, mailboxes) = Default::default();
            tree.nodes.push(Node {
                row,
                state: PluginState::Waiting,
                life: 0,
                restarts: 0,
                budget,
                mailboxes,
            });
        }
        Ok(tree)
    }

    pub async fn supervise(mut self, mut commands: mpsc::UnboundedReceiver<Command>) -> Result<u8> {
        let unsettled = self.kernel.registry.unsettled.clone();
        unsettled.send_modify(|changes| *changes += 1);
        let outcome = loop {
            self.start_ready().await;
            self.publish();
            let down = self
                .nodes
                .iter()
                .find(|node| node.row.plugin.essential && node.state != PluginState::Running);
            // A command that is already waiting may be the one that brings it back.
            if let Some(node) = down.filter(|_| commands.is_empty()) {
                break Err(anyhow!(self.explain(node, self.nodes.len())));
            }
            unsettled.send_modify(|changes| *changes -= 1);
            match commands.recv().await {
                Some(Command::Fault { row, life, reason }) => self.restart(row, life, reason).await,
                Some(Command::SetLoaded { id, loaded }) => self.set_loaded(&id, loaded).await,
                Some(Command::Exit(outcome)) => break outcome,
                None => break Ok(0),
            }
        };
        while let Some((_, scope)) = self.running.pop() {
            scope.unwind().await;
        }
        outcome
    }

    fn provider(&self, seam: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.row.plugin.provides.contains(&seam))
    }

    /// The first seam that the node injects and cannot have.
    fn unmet(&self, node: &Node) -> Option<&'static str> {
        let up = |seam| {
            self.provider(seam).is_some_and(|provider| provider.state == PluginState::Running)
        };
        node.row.plugin.injects.iter().copied().find(|seam| !up(seam))
    }

    async fn start_ready(&mut self) {
        while let Some(index) = self
            .nodes
            .iter()
            .position(|node| node.state == PluginState::Waiting && self.unmet(node).is_none())
        {
            self.start(index).await;
        }
    }

    async fn start(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        node.life += 1;
        let (kernel, life) = (self.kernel.clone(), node.life);
        let on_fault =
            Arc::new(move |reason| kernel.send(Command::Fault { row: index, life, reason }));
        let scope = Scope::root(&node.row.id, index, self.kernel.registry.clone(), on_fault);
        let Row { id, plugin, config } = &node.row;
        let context = Context {
            scope: scope.clone(),
            launch: &self.launch,
            kernel: &self.kernel,
            plugin,
            mailboxes: &node.mailboxes,
        };
        tracing::debug!(plugin = id, life, "start");
        let started = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            (plugin.start)(config, &context)
        }));
        node.state = PluginState::Running;
        self.running.push((index, scope));
        match started {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.fail(index, format!("{error:#}")).await,
            Err(panic) => self.restart(index, life, crate::scope::describe(&*panic)).await,
        }
    }

    /// Leaves the node and its dependants waiting, so that they start again together.
    async fn restart(&mut self, index: usize, life: u64, reason: String) {
        let node = &mut self.nodes[index];
        if node.life != life || node.state != PluginState::Running {
            return;
        }
        let Some(backoff) = node.budget.spend(Instant::now()) else {
            return self
                .fail(index, format!("it was restarted too often, and last {reason}"))
                .await;
        };
        node.restarts += 1;
        self.stop(index, PluginState::Waiting).await;
        tokio::time::sleep(backoff).await;
    }

    async fn fail(&mut self, index: usize, error: String) {
        let Row { id, plugin, .. } = &self.nodes[index].row;
        if !plugin.essential {
            self.kernel.warn(format!("the plugin {id} failed, and is left out: {error}"));
        }
        self.stop(index, PluginState::Failed { error }).await;
    }

    async fn set_loaded(&mut self, id: &str, loaded: bool) {
        let Some(index) = self.nodes.iter().position(|node| node.row.id == id) else {
            return self.kernel.warn(format!("there is no row {id} to load or unload"));
        };
        let node = &mut self.nodes[index];
        if !loaded {
            self.stop(index, PluginState::Unloaded).await;
        } else if node.state != PluginState::Running {
            (node.state, node.budget) = (PluginState::Waiting, Budget::default());
        }
    }

    /// Unwinds the node and all that depend on it, newest first.
    async fn stop(&mut self, index: usize, state: PluginState) {
        self.nodes[index].state = state;
        for place in 0..self.running.len() {
            let other = self.running[place].0;
            if other != index && self.unmet(&self.nodes[other]).is_some() {
                self.nodes[other].state = PluginState::Waiting;
            }
        }
        let nodes = &self.nodes;
        let stopped: Vec<_> = self
            .running
            .extract_if(.., |(node, _)| nodes[*node].state != PluginState::Running)
            .collect();
        for (_, scope) in stopped.iter().rev() {
            tracing::debug!(plugin = &**scope.name(), "stop");
            scope.unwind().await;
        }
        // Mail waits for a restart, but must not wait for a plugin that is not coming back.
        if self.nodes[index].state != PluginState::Waiting {
            for node in stopped.iter().map(|(node, _)| *node).chain([index]) {
                self.nodes[node].mailboxes.take();
            }
        }
    }

    fn publish(&self) {
        let status = |node: &Node| PluginStatus {
            id: node.row.id.clone(),
            state: node.state.clone(),
            restarts: node.restarts,
            registered: Vec::new(),
        };
        self.kernel.status.send_replace(self.nodes.iter().map(status).collect());
    }

    /// Why the node is not running, down to the root cause.
    fn explain(&self, node: &Node, depth: usize) -> String {
        let id = &node.row.id;
        match (&node.state, self.unmet(node)) {
            (PluginState::Failed { error }, _) => format!("{id} failed: {error}"),
            (PluginState::Waiting, Some(seam)) => match self.provider(seam) {
                Some(provider) if depth > 0 => {
                    format!("{id} needs the seam {seam}, but {}", self.explain(provider, depth - 1))
                }
                Some(_) => format!("{id} is in a circle of rows that need each other"),
                None => format!(
                    "{id} needs the seam {seam}, which no enabled row provides; see the rows with --dump-config"
                ),
            },
            _ => format!("{id} was unloaded"),
        }
    }
}
