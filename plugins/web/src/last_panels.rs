//! What a session's own plugins showed when it was released. They stop with it, as creator mode's
//! do, and their panels would otherwise be gone moments after each turn.

use std::collections::HashMap;

use dsh_actors::{Panel, PanelView, Scope, Session};
use dsh_events::SessionId;
use parking_lot::Mutex;

/// Each with the turn that it was shown after.
#[derive(Default)]
pub struct LastPanels(Mutex<HashMap<SessionId, (u32, Vec<PanelView>)>>);

impl LastPanels {
    /// Call it while the session's plugins still run.
    pub async fn keep(&self, scope: &Scope, session: &Session) {
        let (turn, rows) =
            session.read(|it| (it.position.at().turn, it.settings.preset.rows.clone()));
        let own: Vec<_> = (scope.registered::<Panel>().iter())
            .filter(|panel| rows.iter().any(|row| **row == **panel.scope.name()))
            .map(|panel| panel.id.clone())
            .collect();
        let mut panels = if own.is_empty() { Vec::new() } else { scope.panels(session).await };
        panels.retain(|panel| own.contains(&panel.id));
        match panels.is_empty() {
            true => self.forget(session.id()),
            false => drop(self.0.lock().insert(session.id().clone(), (turn, panels))),
        }
    }

    pub fn has(&self, id: &SessionId) -> bool {
        self.0.lock().contains_key(id)
    }

    /// None once the session has had another turn, here or in another process.
    pub fn of(&self, session: &Session) -> Vec<PanelView> {
        let now = session.read(|state| state.position.at().turn);
        let kept = self.0.lock().get(session.id()).cloned();
        kept.filter(|(turn, _)| *turn == now).map(|(_, panels)| panels).unwrap_or_default()
    }

    pub fn forget(&self, id: &SessionId) {
        self.0.lock().remove(id);
    }
}
