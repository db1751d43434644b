//! Times how long each request has been silent. Time in which the user is being asked does not
//! count.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rmcp::model::ProgressToken;
use tokio::time::{Instant, sleep_until};

#[derive(Clone, Default)]
pub struct Activity(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// When each open request was last heard of.
    heard: HashMap<ProgressToken, Instant>,
    questions: usize,
}

/// Runs its function when it is dropped.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)()
    }
}

impl Activity {
    pub fn hear(&self, request: &ProgressToken) {
        if let Some(at) = self.0.lock().heard.get_mut(request) {
            *at = Instant::now();
        }
    }

    /// No request times out while what this returns is alive.
    pub fn pause(&self) -> impl Send {
        self.0.lock().questions += 1;
        Finally(|| {
            let mut state = self.0.lock();
            state.questions -= 1;
            state.heard.values_mut().for_each(|at| *at = Instant::now());
        })
    }

    /// Resolves when nothing has been heard of the request for this long.
    pub async fn silence(&self, request: ProgressToken, patience: Duration) {
        self.0.lock().heard.insert(request.clone(), Instant::now());
        let _forget = Finally(|| _ = self.0.lock().heard.remove(&request));
        loop {
            let since = {
                let state = self.0.lock();
                state.heard.get(&request).copied().filter(|_| state.questions == 0)
            };
            match since.unwrap_or_else(Instant::now).checked_add(patience) {
                Some(deadline) if deadline <= Instant::now() => return,
                Some(deadline) => sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        }
    }
}
