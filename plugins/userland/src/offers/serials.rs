//! A plugin at the serial points. Its failure there is reported, and keeps no other hook from running.

use std::{collections::HashMap, sync::Arc, time::Duration};

use dsh_actors::{Serial, Session, hooks::*};
use dsh_events::SessionId;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;

use super::hooks::Add;
use crate::{instance::Instance, visit::Visit};

/// The time of a handler that wraps nothing, and so has nothing slow to wait for.
pub const HANDLER_LIMIT: Duration = Duration::from_secs(60);
/// The time of a handler that holds up a user who wants to stop.
const STOPPING_LIMIT: Duration = Duration::from_secs(3);

pub const SERIALS: [(&str, Add); 6] = [
    (AgentWake::NAME, |it, handler| on(AgentWake, it, handler, HANDLER_LIMIT)),
    (AgentCancel::NAME, |it, handler| on(AgentCancel, it, handler, STOPPING_LIMIT)),
    (TurnStopping::NAME, |it, handler| on(TurnStopping, it, handler, HANDLER_LIMIT)),
    (SubagentStart::NAME, |it, handler| on(SubagentStart, it, handler, HANDLER_LIMIT)),
    (SubagentStop::NAME, |it, handler| on(SubagentStop, it, handler, HANDLER_LIMIT)),
    (SessionClose::NAME, on_close),
];

#[derive(Clone)]
struct Hook {
    instance: Arc<Instance>,
    point: &'static str,
    handler: u32,
    limit: Duration,
}

impl Hook {
    async fn run(self, session: Session) {
        let Self { instance, point, handler, limit } = self;
        let mut visit = Visit::new(&instance, Some(&session));
        visit.occasion = (point != SessionClose::NAME).then(|| handler.into());
        visit.is_waking = point == AgentWake::NAME;
        visit.is_hurried = limit == STOPPING_LIMIT;
        if let Err(error) = visit.run_within(limit, handler, Value::Null).await {
            (instance.placement.log)(format!("its hook on {point} failed: {error:#}"));
        }
    }
}

fn on<S: Serial<Input = Session>>(point: S, it: &Arc<Instance>, handler: u32, limit: Duration) {
    let hook = Hook { instance: it.clone(), point: S::NAME, handler, limit };
    it.scope.on(point, move |session: Session| {
        let hook = hook.clone();
        async move {
            if hook.instance.serves(session.id()) {
                hook.run(session).await;
            }
            Ok(())
        }
    });
}

/// Runs once for each root that has taken a step: when it is closed, or else when the plugin stops.
fn on_close(instance: &Arc<Instance>, handler: u32) {
    let (scope, point) = (&instance.scope, SessionClose::NAME);
    let hook = Hook { instance: instance.clone(), point, handler, limit: STOPPING_LIMIT };
    let open = Arc::<Mutex<HashMap<SessionId, Session>>>::default();
    let (own, roots) = (instance.clone(), open.clone());
    scope.around(PreStep, move |input: StepInput, next| {
        let id = input.session.id();
        if id.is_root() && own.serves(id) {
            roots.lock().insert(id.clone(), input.session.clone());
        }
        next.run(input)
    });
    // One that serves a single tree is stopped when that is closed.
    if instance.placement.root.is_none() {
        let (hook, roots) = (hook.clone(), open.clone());
        scope.on(SessionClose, move |root: Session| {
            let closing = roots.lock().remove(root.id()).map(|root| hook.clone().run(root));
            async move {
                join_all(closing).await;
                Ok(())
            }
        });
    }
    scope.defer(async move {
        let roots = std::mem::take(&mut *open.lock());
        join_all(roots.into_values().map(|root| hook.clone().run(root))).await;
    });
}
