//! Lets a plugin get ready for a session's next call while the model is still thinking.

use std::time::Duration;

use dsh_events::{Phase, SandboxMode};

use crate::{Scope, Session};

/// A model that has not answered by now will take long enough for other work. A turn's first call
/// may need all that work, so its step begins it early. Later on, a stalled disk must not pass for thinking.
const FIRST_THINKING: Duration = Duration::from_millis(40);
const THINKING: Duration = Duration::from_millis(250);

impl Scope {
    /// Call it as a step begins. It runs `work` if the session is still waiting for that step's
    /// answer in a moment, and may change files on this machine.
    pub fn use_the_wait(&self, session: &Session, work: impl Future<Output = ()> + Send + 'static) {
        let step = |session: &Session| {
            session.read(|state| {
                let may_write = state.settings.permission.mode != Some(SandboxMode::ReadOnly);
                let is_asking = state.position.phase() == Phase::Asking;
                (may_write && is_asking && state.settings.machine.is_none())
                    .then(|| state.position.at())
            })
        };
        let (Some(asked), session) = (step(session), session.clone()) else { return };
        self.spawn(async move {
            tokio::time::sleep(if asked.step == 1 { FIRST_THINKING } else { THINKING }).await;
            if step(&session) == Some(asked) {
                work.await;
            }
        });
    }
}
