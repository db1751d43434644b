//! The actor behind the `journal` seam. It holds each open session, and closes them as it unwinds.

use std::{collections::HashMap, path::PathBuf, sync::Arc, thread};

use anyhow::Result;
use dsh_actors::{
    Context, NoConfig, Plugin, Reply, Scope, Session,
    seams::{Credentials, Journal, JournalProvider},
};
use dsh_events::{Event, SessionId, SessionStart};
use dsh_projections::SessionState;
use dsh_store::{Claim, Store, Writer};
use tokio::sync::{OnceCell, oneshot};

use crate::{
    checkpoint::Schedule,
    log::{Outbox, TreeLog},
    read::load_with_schedule,
    writer,
};

pub fn plugin() -> Plugin {
    Plugin::new("journal", start).provides::<Journal>().injects::<Credentials>()
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    let opener = Opener {
        store: Store::new(&cx.launch.home),
        credentials: cx.inject()?,
        scope: cx.scope.clone(),
    };
    cx.provide::<Journal>(Box::new(Sessions { opener, open: HashMap::new() })).map(drop)
}

struct Sessions {
    opener: Opener,
    open: HashMap<SessionId, Arc<OnceCell<Session>>>,
}

impl Sessions {
    /// However many ask for a session at once, it is opened once.
    fn once(
        &mut self,
        id: SessionId,
        open: impl Future<Output = Result<Session>> + Send + 'static,
    ) -> Reply<Result<Session>> {
        let slot = self.open.entry(id).or_default().clone();
        Reply::later(async move { slot.get_or_try_init(|| open).await.cloned() })
    }
}

impl JournalProvider for Sessions {
    fn create(&mut self, id: SessionId, workspace: PathBuf) -> Reply<Result<Session>> {
        self.once(id.clone(), self.opener.clone().create(id, workspace))
    }

    fn open(&mut self, id: SessionId) -> Reply<Result<Session>> {
        self.once(id.clone(), self.opener.clone().open(id))
    }
}

#[derive(Clone)]
struct Opener {
    store: Store,
    credentials: Credentials,
    scope: Scope,
}

impl Opener {
    async fn create(self, id: SessionId, cwd: PathBuf) -> Result<Session> {
        let session = self
            .run(self.store.create(&id)?, None, SessionState::default(), Schedule::default())
            .await?;
        session.append(Event::SessionStart(SessionStart { cwd }))?;
        Ok(session)
    }

    async fn open(self, id: SessionId) -> Result<Session> {
        let store = self.store.clone();
        let load = move || {
            let claim = store.tree(&id)?.claim()?;
            let writer = claim.open_journal()?;
            let (state, schedule) = load_with_schedule(&claim, &writer)?;
            anyhow::Ok((claim, writer, state, schedule))
        };
        let (claim, writer, state, schedule) = tokio::task::spawn_blocking(load).await??;
        self.run(claim, Some(writer), state, schedule).await
    }

    async fn run(
        &self,
        claim: Claim,
        writer: Option<Writer>,
        state: SessionState,
        schedule: Schedule,
    ) -> Result<Session> {
        let (id, next_seq) = (claim.id().clone(), state.position.next_seq());
        let outbox = Outbox::new(id.clone(), schedule);
        let session = Session::new(
            id,
            state,
            Arc::new(TreeLog(outbox.clone())),
            self.credentials.secrets().await?,
        );
        let (running, ended) = oneshot::channel::<()>();
        let (queue, closing) = (outbox.clone(), session.clone());
        thread::Builder::new().name("journal".into()).spawn(move || {
            writer::run(&queue, claim, writer, next_seq);
            drop(running);
        })?;
        self.scope.defer(async move {
            closing.read(|state| outbox.close(state));
            ended.await.ok();
        });
        Ok(session)
    }
}
