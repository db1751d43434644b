//! Events of a run that goes on unasked after a crash.

use serde::{Deserialize, Serialize};

/// Whether the session is picked up after a crash, and waits out outages. A fork starts without it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Durable {
    pub durable: bool,
}

/// The session is about to be resumed, and no person asked for that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PickUp {
    /// How many steps the whole tree had finished.
    pub steps: u64,
    /// False if the last process had stopped in good order, as at a shutdown.
    pub crashed: bool,
}
