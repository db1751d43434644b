//! A tree's account, and what only this process knows of it: the requests in flight, and the clock.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use dsh_actors::{Session, SessionError};
use dsh_events::{Charge, Event, Failure, FailureCode, Limits};
use dsh_projections::Amount;
use parking_lot::Mutex;
use tokio::sync::watch;

/// How often a run looks whether its limits have changed.
const GLANCE: Duration = Duration::from_secs(1);

pub struct Ledger {
    pub root: Session,
    /// The most that each request in flight can come to.
    in_flight: watch::Sender<Vec<Amount>>,
    charged_until: Mutex<Instant>,
}

/// Dropping it lets the next request in.
pub struct Reservation {
    ledger: Arc<Ledger>,
    worst: Amount,
}

impl Ledger {
    pub fn new(root: Session) -> Self {
        Self {
            root,
            in_flight: watch::Sender::default(),
            charged_until: Mutex::new(Instant::now()),
        }
    }

    pub fn limits(&self) -> Limits {
        self.root.read(|state| state.account.limits)
    }

    pub fn charge(&self, charge: Charge) -> Result<(), SessionError> {
        self.root.append(Event::BudgetCharge(charge)).map(drop)
    }

    /// The time that the tree sat idle is not charged.
    pub fn start_clock(&self) {
        if self.in_flight.borrow().is_empty() {
            *self.charged_until.lock() = Instant::now();
        }
    }

    pub fn charge_time(&self) -> Result<(), SessionError> {
        let time_ms = {
            let mut until = self.charged_until.lock();
            let time_ms = until.elapsed().as_millis() as u64;
            *until += Duration::from_millis(time_ms);
            time_ms
        };
        if time_ms == 0 || self.limits().max_time_ms.is_none() {
            return Ok(());
        }
        self.charge(Charge { time_ms, ..Charge::default() })
    }

    /// Resolves, with the reason, when the time is up.
    pub async fn deadline(&self) -> Result<String, SessionError> {
        loop {
            let (spent, limits) =
                self.root.read(|state| (state.spent().time_ms, state.account.limits));
            let left =
                limits.max_time_ms.map(|most| Duration::from_millis(most.saturating_sub(spent)));
            let left = left
                .map_or(GLANCE, |left| left.saturating_sub(self.charged_until.lock().elapsed()));
            tokio::time::sleep(left.min(GLANCE)).await;
            // A crash forgets the time that is not charged yet, so that is kept to a hundredth of the limit.
            let uncharged = self.charged_until.lock().elapsed().as_millis() as u64;
            if left < GLANCE || limits.max_time_ms.is_some_and(|most| uncharged > most / 100) {
                self.charge_time()?;
                let time = Limits { max_time_ms: self.limits().max_time_ms, ..Limits::default() };
                if let Some(reason) = self.root.read(|state| state.spent().reaches(&time)) {
                    return Ok(reason);
                }
            }
        }
    }

    /// Why no further request may be made, if none may.
    pub fn exhausted(&self) -> Result<Option<String>, SessionError> {
        self.charge_time()?;
        Ok(self.root.read(|state| state.spent().reaches(&state.account.limits)))
    }

    /// Waits while the requests in flight could use up the budget, so that however many run at
    /// once, only one can go past a limit.
    pub async fn reserve(self: Arc<Self>, worst: Amount) -> Result<Reservation, Failure> {
        let mut changes = self.in_flight.subscribe();
        loop {
            let (spent, limits) = self.root.read(|state| (state.spent(), state.account.limits));
            if let Some(reason) = spent.reaches(&limits) {
                return Err(Failure::new(FailureCode::Budget, reason));
            }
            let at_worst = changes.borrow_and_update().iter().fold(spent, |sum, more| sum + *more);
            if at_worst.reaches(&limits).is_none() {
                self.in_flight.send_modify(|in_flight| in_flight.push(worst));
                return Ok(Reservation { ledger: self, worst });
            }
            changes.changed().await.ok();
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.ledger.in_flight.send_modify(|in_flight| {
            if let Some(place) = in_flight.iter().position(|worst| *worst == self.worst) {
                in_flight.swap_remove(place);
            }
        });
    }
}
