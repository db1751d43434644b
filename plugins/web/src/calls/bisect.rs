//! Bisects that a page has started. The server keeps each session's latest, so a reload loses none.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, ensure};
use dsh_actors::{
    CancellationToken,
    seams::{BisectTry, Bisected},
};
use dsh_events::SessionId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::SessionRef;
use crate::app::App;

#[derive(Default)]
pub struct Bisections(Mutex<HashMap<SessionId, Bisection>>);

#[derive(Clone, Serialize, TS)]
pub struct Bisection {
    command: String,
    /// The tries are in the order in which they ran.
    tries: Vec<BisectTry>,
    state: BisectState,
    #[serde(skip)]
    stop: CancellationToken,
}

#[derive(Clone, Serialize, TS)]
#[serde(tag = "is", rename_all = "lowercase")]
enum BisectState {
    Running,
    Cancelled,
    Failed { error: String },
    Found { step: Bisected },
}

impl Bisections {
    fn change(&self, session: &SessionId, change: impl FnOnce(&mut Bisection)) {
        self.0.lock().get_mut(session).map(change);
    }
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct StartBisect {
    session: SessionId,
    /// A command for `sh`. It exits with 0 while all is well, and with 125 if it cannot tell.
    command: String,
}

pub async fn start(app: Arc<App>, StartBisect { session, command }: StartBisect) -> Result<()> {
    app.library.read(session.clone()).await?;
    let (stop, mut all) = (CancellationToken::new(), app.bisections.0.lock());
    ensure!(
        !all.get(&session).is_some_and(|it| matches!(it.state, BisectState::Running)),
        "this session is being bisected already"
    );
    let (tries, state) = (Vec::new(), BisectState::Running);
    all.insert(
        session.clone(),
        Bisection { command: command.clone(), tries, state, stop: stop.clone() },
    );
    let (watched, id) = (app.clone(), session.clone());
    let watch = move |latest: BisectTry| {
        watched.bisections.change(&id, |it| {
            it.tries.pop_if(|last| last.verdict.is_none());
            it.tries.push(latest);
        })
    };
    let (search, own) =
        (app.library.bisect(session.clone(), command, Box::new(watch), stop.clone()), app.clone());
    app.scope.spawn(async move {
        // The command must not outlive the server's row.
        let _guard = stop.clone().drop_guard();
        let state = match search.await {
            Ok(step) => BisectState::Found { step },
            Err(_) if stop.is_cancelled() => BisectState::Cancelled,
            Err(error) => BisectState::Failed { error: format!("{error:#}") },
        };
        own.bisections.change(&session, |it| it.state = state);
    });
    Ok(())
}

pub async fn get(app: Arc<App>, SessionRef { session }: SessionRef) -> Result<Option<Bisection>> {
    Ok(app.bisections.0.lock().get(&session).cloned())
}

pub async fn cancel(app: Arc<App>, SessionRef { session }: SessionRef) -> Result<()> {
    app.bisections.change(&session, |it| it.stop.cancel());
    Ok(())
}
