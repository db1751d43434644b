//! A plugin's hook before a call, which may refuse it or change its arguments.
//!
//! The rows of scripts come after the guards, and a guard must judge what will run. So a call whose
//! arguments a hook has changed starts down the whole waterfall again.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    BoxFuture, Next, Session,
    hooks::PreExecute,
    seams::Tools,
    tool::{Invocation, ToolError},
};
use dsh_events::{CallId, SessionId, ToolCode};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    hooks::{Bridge, wrap},
    waterfalls::show_call,
};
use crate::{instance::Instance, link::parse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallVerdict {
    deny: Option<String>,
}

impl Bridge for PreExecute {
    const POINT: Self = Self;
    type Verdict = CallVerdict;

    fn session(call: &Invocation) -> &Session {
        &call.session
    }

    fn call(call: &Invocation) -> Option<&Invocation> {
        Some(call)
    }

    fn show(call: &Invocation) -> Value {
        show_call(call)
    }

    fn show_output(_: &Invocation) -> Value {
        json!({})
    }

    fn decide(verdict: &CallVerdict, _: &Session) -> Option<Result<Invocation>> {
        let refusal = |reason| Err(ToolError::new(ToolCode::PLUGIN_DENIED, reason).into());
        verdict.deny.as_ref().map(refusal)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Changes {
    args: Value,
}

type Which = (SessionId, CallId);

struct Guard {
    instance: Arc<Instance>,
    /// The arguments that this hook has given to each call that is still in the waterfall.
    changed: Mutex<HashMap<Which, Arc<Value>>>,
}

struct Changed<'a>(&'a Guard, Which);

impl Drop for Changed<'_> {
    fn drop(&mut self) {
        self.0.changed.lock().remove(&self.1);
    }
}

pub fn add(instance: &Arc<Instance>, handler: u32) {
    let guard = Arc::new(Guard { instance: instance.clone(), changed: Mutex::default() });
    instance.scope.around(PreExecute, move |call: Invocation, next: Next<PreExecute>| {
        let guard = guard.clone();
        async move {
            if guard.changed.lock().get(&which(&call)) == Some(&call.arguments) {
                return next.run(call).await;
            }
            let go_on = |call, changes, next| guard.clone().go_on(call, changes, next);
            wrap(&guard.instance, handler, call, next, &go_on).await
        }
    });
}

fn which(call: &Invocation) -> Which {
    (call.session.id().clone(), call.call_id.clone())
}

impl Guard {
    fn go_on(
        self: Arc<Self>,
        call: Invocation,
        changes: Value,
        next: Next<PreExecute>,
    ) -> BoxFuture<'static, Result<Invocation>> {
        async move {
            let Changes { args } = parse(changes)?;
            // A hook changes a call once. After a later hook's change, it only judges.
            if args == *call.arguments || self.changed.lock().contains_key(&which(&call)) {
                return next.run(call).await;
            }
            let scope = &self.instance.scope;
            let call = scope.wanted::<Tools>().await?.amend(call, args).await?;
            self.changed.lock().insert(which(&call), call.arguments.clone());
            let _changed = Changed(&self, which(&call));
            scope.waterfall(PreExecute, call, |call| async { Ok(call) }).await
        }
        .boxed()
    }
}
