//! Changing the rows of a running tree: only what differs stops, and a change that fails is undone.

use std::{collections::HashMap, sync::atomic::Ordering, time::Duration};

use anyhow::{Result, anyhow, bail};
use tokio::time::Instant;

use super::{
    Answer, PluginState, Row,
    holds::{Reload, Traffic},
    supervisor::{Node, Supervisor},
};

/// How long a reload waits for all holds to end.
const PATIENCE: Duration = Duration::from_secs(3);
/// How often a reload whose patience has run out looks whether the rows that it would stop are in use.
const GLANCE: Duration = Duration::from_millis(200);

/// A reload that waits for the work under way.
pub(super) struct Pending {
    rows: Vec<Row>,
    answers: Vec<Answer>,
    since: Instant,
}

impl Row {
    /// Whether a reload from one to the other leaves the row running.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.id == other.id && self.config == other.config && self.plugin.is_same_as(&other.plugin)
    }
}

/// Refuses rows that could never run together.
pub(super) fn check_rows(rows: &[Row]) -> Result<()> {
    let mut providers = HashMap::new();
    for row in rows {
        for seam in &row.plugin.provides {
            if let Some(other) = providers.insert((seam, row.plugin.wiring.realm(seam)), &row.id) {
                bail!(
                    "the rows {other} and {} both provide the seam {seam}; disable one of them",
                    row.id
                );
            }
        }
    }
    Ok(())
}

/// As [`check_rows`], and refuses rows that would leave a front end without a seam that it needs.
fn check_change(rows: &[Row]) -> Result<()> {
    check_rows(rows)?;
    let mut needed: Vec<_> = rows.iter().filter(|row| row.plugin.essential).collect();
    let mut next = 0;
    while let Some(row) = needed.get(next).copied() {
        for seam in row.plugin.needs() {
            let Some(provider) = rows.iter().find(|other| other.serves(row, seam)) else {
                bail!("{} needs the seam {seam}, which no enabled row would provide", row.id);
            };
            if needed.iter().all(|known| known.id != provider.id) {
                needed.push(provider);
            }
        }
        next += 1;
    }
    Ok(())
}

impl Supervisor {
    pub(super) fn queue(&mut self, rows: Vec<Row>, answer: Answer) {
        if let Err(error) = check_change(&rows) {
            return drop(answer.send(Err(error)));
        }
        let earlier = self.pending.take();
        let since = earlier.as_ref().map_or_else(Instant::now, |earlier| earlier.since);
        let mut answers = earlier.map(|earlier| earlier.answers).unwrap_or_default();
        answers.push(answer);
        self.pending = Some(Pending { rows, answers, since });
    }

    /// Resolves when the pending reload may go ahead.
    pub(super) async fn reload_is_due(&self) {
        if self.pending.is_none() {
            return std::future::pending().await;
        }
        let mut traffic = self.kernel.registry.holds.subscribe();
        while !self.may_reload() {
            self.signal(Reload::Waiting);
            let ended = traffic.wait_for(Traffic::is_clear);
            tokio::time::timeout(GLANCE, ended).await.ok();
        }
    }

    pub(super) fn may_reload(&self) -> bool {
        let Some(pending) = &self.pending else { return false };
        if self.kernel.registry.holds.borrow().is_clear() {
            return true;
        }
        // Work may be using a seam without running any of its provider's code.
        let is_idle = |node: &Node| node.row.plugin.provides.is_empty() && !self.is_busy(node);
        let stays = |node: &&Node| pending.rows.iter().any(|row| row.is_same_as(&node.row));
        let mut leaving = self.nodes.iter().filter(|node| !stays(node)).peekable();
        leaving.peek().is_none() || pending.since.elapsed() >= PATIENCE && leaving.all(is_idle)
    }

    fn signal(&self, reload: Reload) {
        let traffic = &self.kernel.registry.holds;
        traffic
            .send_if_modified(|traffic| std::mem::replace(&mut traffic.reload, reload) != reload);
    }

    pub(super) async fn reload(&mut self) {
        let Some(Pending { rows, answers, .. }) = self.pending.take() else { return };
        self.signal(Reload::UnderWay);
        let outcome = self.change(rows).await;
        self.signal(Reload::None);
        for answer in answers {
            let outcome = outcome.as_ref().map(|_| ()).map_err(|error| anyhow!("{error:#}"));
            answer.send(outcome).ok();
        }
    }

    async fn change(&mut self, rows: Vec<Row>) -> Result<()> {
        let before: Vec<_> = self.nodes.iter().map(|node| node.row.clone()).collect();
        let is_new = |node: &&Node| !before.iter().any(|row| row.is_same_as(&node.row));
        self.on_trial = true;
        self.arrange(rows).await;
        self.on_trial = false;
        let has_failed = |node: &&Node| matches!(node.state, PluginState::Failed { .. });
        let culprit = self.nodes.iter().filter(is_new).find(has_failed).or(self.essential_down());
        let Some(problem) = culprit.map(|node| self.explain(node)) else { return Ok(()) };
        self.arrange(before).await;
        bail!(problem)
    }

    /// Makes these the rows, and starts all that can run.
    pub(super) async fn arrange(&mut self, rows: Vec<Row>) {
        // Entries are sorted as they are registered, so a row that overtakes another starts anew.
        let (mut kept, mut from) = (vec![None; self.nodes.len()], 0);
        for (place, row) in rows.iter().enumerate() {
            if let Some(skip) = self.nodes[from..].iter().position(|node| row.is_same_as(&node.row))
            {
                kept[from + skip] = Some(place);
                from += skip + 1;
            }
        }
        for (node, _) in self.nodes.iter_mut().zip(&kept).filter(|(_, kept)| kept.is_none()) {
            node.state = PluginState::Unloaded;
        }
        self.stop_unfit().await;
        let old = std::mem::take(&mut self.nodes).into_iter().zip(kept);
        let mut old: HashMap<_, _> = old.filter_map(|(node, place)| Some((place?, node))).collect();
        for (place, row) in rows.into_iter().enumerate() {
            let node = old.remove(&place).unwrap_or_else(|| Node::new(row));
            node.seat.rank.store(place, Ordering::Relaxed);
            self.nodes.push(node);
        }
        self.start_ready().await;
    }
}
