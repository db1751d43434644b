//! A session that another process holds, as a front end of this one has it: the events come from
//! the store, and the orders go to its owner.

use std::{collections::HashMap, ops::Range, path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use dsh_events::{Seq, SessionEvent, SessionId};
use dsh_projections::SessionState;
use futures_util::{
    FutureExt,
    future::{AbortHandle, abortable},
};
use tokio::sync::{mpsc, watch};

use super::{Keeper, Line, PAGE, owner::News};
use crate::{
    BoxFuture, Log, Scope, Session, SessionError,
    seams::{Credentials, Library, OpenConsultation, Order, Receipt, Stored},
};

/// How often the store is looked at.
const POLL: Duration = Duration::from_millis(30);

pub struct Mirror {
    line: Line,
    stored: Stored,
    /// Unwinding it leaves the session to its holder.
    pub scope: Scope,
    reading: tokio::sync::Mutex<()>,
    /// This is set once the holder has let go, and says whether the work is to go on.
    left: watch::Sender<Option<bool>>,
}

/// The log of a session that this process only reads.
struct ReadOnly(Stored);

impl Log for ReadOnly {
    fn append(&self, _: Vec<u8>, _: &SessionEvent, _: &SessionState) {}

    fn sync(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        std::future::ready(Ok(())).boxed()
    }

    fn read(
        &self,
        range: Range<Seq>,
    ) -> BoxFuture<'static, Result<Vec<SessionEvent>, SessionError>> {
        let stored = self.0.clone();
        async move { stored.events(range).await.map_err(|it| SessionError::Storage(format!("{it:#}"))) }.boxed()
    }

    fn check(&self) -> Result<(), SessionError> {
        Err(SessionError::Storage(format!("session {} is held by another process", self.0.id())))
    }
}

async fn load(scope: &Scope, stored: Stored, keeper: Keeper) -> Result<Session> {
    let state = stored.with(|stored| stored.state(stored.end()?)).await?;
    let secrets = scope.wanted::<Credentials>().await?.secrets().await?;
    Ok(Session::kept_by(keeper, stored.id().clone(), state, Arc::new(ReadOnly(stored)), secrets))
}

impl Mirror {
    /// `None` unless another process holds the root and listens.
    pub async fn attach(scope: &Scope, home: &Path, root: &SessionId) -> Result<Option<Session>> {
        let Some((line, news)) = Line::with_news(home, root).await else { return Ok(None) };
        // Any order makes the holder store all of its events, so that they can be read here.
        if line.attach().await.is_err() || line.order(Order::Own).await.is_err() {
            return Ok(None);
        }
        let stored = scope.wanted::<Library>().await?.read(root.clone()).await?;
        let (reading, left) = Default::default();
        let mirror =
            Arc::new(Self { line, stored: stored.clone(), scope: scope.child(), reading, left });
        let session = load(scope, stored, Keeper::Elsewhere(mirror.clone())).await?;
        mirror.scope.spawn(mirror.clone().follow(session.clone(), news));
        Ok(Some(session))
    }

    /// When it returns, the session shows what the order did.
    pub fn order(
        self: &Arc<Self>,
        session: &Session,
        order: Order,
    ) -> impl Future<Output = Result<Receipt>> + Send + use<> {
        let (receipt, own, session) = (self.line.order(order), self.clone(), session.clone());
        async move {
            let receipt = receipt.await?;
            own.catch_up(&session).await.map(|()| receipt)
        }
    }

    /// Leaves the session to its holder.
    pub async fn detach(&self) {
        self.line.hang_up();
        self.scope.unwind().await;
    }

    async fn catch_up(&self, session: &Session) -> Result<()> {
        let _alone = self.reading.lock().await;
        loop {
            let from = session.next_seq();
            for event in self.stored.events(from..from + PAGE).await? {
                session.0.state.lock().apply(&event)?;
                session.0.followers.send(Arc::new(event)).ok();
            }
            if session.next_seq() < from + PAGE {
                return Ok(());
            }
        }
    }

    async fn follow(self: Arc<Self>, session: Session, mut news: mpsc::UnboundedReceiver<News>) {
        let (mut asking, mut is_handed_over) = (HashMap::<String, AbortHandle>::new(), false);
        let mut ticks = tokio::time::interval(POLL);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let notices = tokio::select! {
                _ = ticks.tick() => None,
                news = news.recv() => match news {
                    Some(News::Notices(notices)) => Some(notices),
                    Some(News::Output(latest)) => {
                        session.0.output.send(latest).ok();
                        continue;
                    }
                    None => break,
                },
            };
            // A read can fail while the writer tidies its files, and then the next one goes on.
            self.catch_up(&session).await.ok();
            let Some(notices) = notices else { continue };
            is_handed_over = notices.is_handed_over;
            let closed = asking.extract_if(|id, _| notices.requests.iter().all(|it| it.id != *id));
            closed.for_each(|(_, asking)| asking.abort());
            for open in notices.requests {
                asking.entry(open.id.clone()).or_insert_with(|| {
                    let (work, handle) = abortable(self.clone().put(session.clone(), open));
                    self.scope.spawn(work.map(drop));
                    handle
                });
            }
        }
        asking.values().for_each(AbortHandle::abort);
        self.catch_up(&session).await.ok();
        self.left.send_replace(Some(is_handed_over || session.read(|it| it.settings.durable)));
    }

    async fn put(self: Arc<Self>, mut session: Session, open: OpenConsultation) -> Result<()> {
        if open.session != *session.id() {
            let member = open.session.split().1;
            let stored = self.stored.with(move |root| root.relative(member)).await?;
            session = load(&self.scope, stored, Keeper::Elsewhere(self.clone())).await?;
        }
        // The front end that is attaching may not serve the session yet.
        while self.scope.answerer_for(&session).is_none() {
            tokio::time::sleep(POLL).await;
        }
        if let Some(response) = self.scope.ask_here(&session, &open.request).await {
            self.line.order(Order::Answer { request: open.id, response }).await?;
        }
        Ok(())
    }
}

impl Session {
    /// Whether another process holds it.
    pub fn is_elsewhere(&self) -> bool {
        matches!(self.0.keeper, Keeper::Elsewhere(_))
    }

    /// Resolves when the other process that holds it lets go, with whether that wants the work to
    /// go on. For any other session it never does.
    pub async fn left_by_holder(&self) -> bool {
        let Keeper::Elsewhere(mirror) = &self.0.keeper else { return std::future::pending().await };
        mirror
            .left
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .is_ok_and(|left| *left == Some(true))
    }
}
