//! Holds a program to its tree's budget, which otherwise sees only the requests that we make.

use anyhow::{Result, bail, ensure};
use dsh_actors::Session;

use crate::protocol::Protocol;

/// What is left of the limits that a program is told of, or timed by.
pub struct Allowance {
    pub dollars: Option<f64>,
    pub time_ms: Option<u64>,
}

/// Fails once the tree has reached a limit.
pub fn check(root: &Session) -> Result<()> {
    match root.read(|state| state.spent().reaches(&state.account.limits)) {
        Some(reason) => bail!(reason),
        None => Ok(()),
    }
}

pub fn allowance(root: &Session, protocol: Protocol) -> Result<Allowance> {
    check(root)?;
    let (spent, limits) = root.read(|state| (state.spent(), state.account.limits));
    ensure!(
        limits.max_cost.is_none() || matches!(protocol, Protocol::Claude),
        "it was not started: --max-cost cannot be kept, as this program takes no limit on its cost"
    );
    Ok(Allowance {
        dollars: limits.max_cost.map(|most| most - spent.cost),
        time_ms: limits.max_time_ms.map(|most| most.saturating_sub(spent.time_ms)),
    })
}
