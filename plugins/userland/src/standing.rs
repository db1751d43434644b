//! Whether a script's row is a guard, and what a tool call meets while that cannot be known.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Result, bail};
use dsh_actors::{
    Context, Kernel, PluginState, Scope,
    hooks::PreExecute,
    seams::Referral,
    tool::{Invocation, ToolError},
};
use dsh_events::ToolCode;
use dsh_projections::fenced;
use parking_lot::Mutex;

/// The file of each row that may or may not be a guard. It outlives the rows, which restart.
static IN_DOUBT: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// An extension point: while there is one, the user is asked in the place of a row in doubt.
struct Deputy;

/// What is known of one row, over all its restarts.
pub struct Standing {
    /// The kernel reads this, and runs no tool while it is set and the row is down.
    pub stops_tools: Arc<AtomicBool>,
    guards: Mutex<Option<bool>>,
}

impl Standing {
    /// A row of which nothing is known counts as a guard until it has tried to start.
    pub fn new(guards: Option<bool>) -> Self {
        let stops_tools = Arc::new(AtomicBool::new(guards.unwrap_or(true)));
        Self { stops_tools, guards: Mutex::new(guards) }
    }

    pub fn learn(&self, guards: bool) {
        *self.guards.lock() = Some(guards);
        self.stops_tools.store(guards, Ordering::Relaxed);
    }

    /// Call it when the row has tried to start. One that is still in doubt is then asked about.
    pub fn settle(&self, row: &Scope, file: &str) {
        let id = row.name().to_string();
        if self.guards.lock().is_some() {
            IN_DOUBT.lock().remove(&id);
        } else {
            IN_DOUBT.lock().insert(id, file.into());
            self.stops_tools.store(row.registered::<Deputy>().is_empty(), Ordering::Relaxed);
        }
    }
}

/// Has the user judge each call while a row in doubt has failed.
pub fn deputise(cx: &Context) {
    let (scope, kernel) = (cx.scope.clone(), cx.kernel.clone());
    cx.register(Deputy);
    cx.around(PreExecute, move |call: Invocation, next| {
        let (scope, doubt) = (scope.clone(), first_doubt(&kernel));
        async move {
            // The other hooks go first, so that nobody is asked about a call that one of them refuses.
            let call = next.run(call).await?;
            if let Some(doubt) = doubt {
                ask(&scope, &call, &doubt).await?;
            }
            Ok(call)
        }
    });
}

fn first_doubt(kernel: &Kernel) -> Option<String> {
    let files = Some(IN_DOUBT.lock().clone()).filter(|files| !files.is_empty())?;
    kernel.status().into_iter().find_map(|row| {
        let (id, file) = (&row.id, files.get(&row.id)?);
        let PluginState::Failed { error } = &row.state else { return None };
        Some(format!(
            "the plugin {file} failed before it could say whether it is a guard. Mend it, or put \
             \"- {{ id: {id}, disabled: true }}\" in a patch. Its error: {error}"
        ))
    })
}

async fn ask(scope: &Scope, call: &Invocation, doubt: &str) -> Result<()> {
    let referral = Referral {
        id: "guard",
        header: "Failed plugin",
        reason: "A plugin that may be a guard has failed.".into(),
        detail: fenced("text", doubt) + "\n\n",
    };
    match scope.refer(call, referral).await {
        Err(error) if error.code == ToolCode::NOBODY_TO_ASK => {
            let why = format!("nobody is there to approve this {} call, and {doubt}", call.name);
            call.session.notify(&why).ok();
            bail!(ToolError::new("GUARD_UNAVAILABLE", why))
        }
        answer => Ok(answer?),
    }
}
