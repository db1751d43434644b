//! How often a crashed actor is restarted, and after how long.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

const RESTARTS: usize = 5;
const WINDOW: Duration = Duration::from_secs(60);
const FIRST_BACKOFF: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Restarts {
    recent: VecDeque<Instant>,
}

impl Restarts {
    /// The wait before the next restart, or `None` once they have come too often.
    pub fn spend(&mut self, now: Instant) -> Option<Duration> {
        self.recent.retain(|restart| now - *restart < WINDOW);
        let spent = self.recent.len();
        (spent < RESTARTS).then(|| {
            self.recent.push_back(now);
            FIRST_BACKOFF * (1 << spent)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_until_the_budget_is_spent_and_time_refills_it() {
        let (mut budget, start) = (Restarts::default(), Instant::now());
        let waits: Vec<_> =
            std::iter::from_fn(|| budget.spend(start)).map(|wait| wait.as_millis()).collect();
        assert_eq!(waits, [10, 20, 40, 80, 160]);
        assert_eq!(budget.spend(start + WINDOW), Some(FIRST_BACKOFF));
    }
}
