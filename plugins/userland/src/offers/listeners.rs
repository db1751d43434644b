//! Tells a plugin of a working agent's events, in order, without holding the agent up.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use dsh_actors::{
    BoxFuture, Session,
    hooks::{AgentWake, PreStep, StepInput},
    seams::Outstanding,
};
use dsh_events::{Phase, Seq, SessionId};
use dsh_projections::{Owed, Projection, SessionState, UsageTotals};
use futures_util::{FutureExt, StreamExt, future::join_all, stream::poll_fn};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{mpsc, watch};

use super::serials::HANDLER_LIMIT;
use crate::{instance::Instance, visit::Visit};

/// How long an unloading plugin gets to hear what has already happened.
const PARTING: Duration = Duration::from_secs(3);

struct Listener {
    instance: Arc<Instance>,
    handler: u32,
    kinds: Vec<String>,
    /// For each session that is followed, the first event that has not been dealt with.
    followed: Mutex<HashMap<SessionId, (Session, watch::Receiver<Seq>)>>,
    followers: mpsc::UnboundedSender<BoxFuture<'static, ()>>,
}

pub fn listen(instance: &Arc<Instance>, handler: u32, kinds: Vec<String>) {
    let (scope, followed) = (&instance.scope, Mutex::default());
    let (followers, mut queued) = mpsc::unbounded_channel();
    let listener =
        Arc::new(Listener { instance: instance.clone(), handler, kinds, followed, followers });
    // One task runs from the start, so that it is still there when the disposer below waits for it.
    scope.spawn(poll_fn(move |cx| queued.poll_recv(cx)).for_each_concurrent(None, |it| it).boxed());
    let own = listener.clone();
    scope.defer(async move {
        let sessions: Vec<_> = own.followed.lock().values().map(|it| it.0.clone()).collect();
        let behind: Vec<_> = sessions.iter().filter_map(|it| own.catching_up(it)).collect();
        tokio::time::timeout(PARTING, join_all(behind)).await.ok();
    });
    let own = listener.clone();
    scope.register(Outstanding(Box::new(move |session| own.catching_up(session))));
    let own = listener.clone();
    scope.on(AgentWake, move |session| {
        own.follow(&session);
        async { Ok(()) }
    });
    // A plugin that is loaded in the middle of a turn has missed the waking.
    scope.around(PreStep, move |input: StepInput, next| {
        listener.follow(&input.session);
        next.run(input)
    });
}

impl Listener {
    /// Only once the turn is over is a listener's lag work that is worth waiting for.
    fn catching_up(&self, session: &Session) -> Option<BoxFuture<'static, ()>> {
        let (mut next, end) =
            (self.followed.lock().get(session.id())?.1.clone(), session.next_seq());
        let is_idle = session.read(|state| state.position.phase() == Phase::Idle);
        let is_behind = is_idle && *next.borrow() < end;
        is_behind.then(|| async move { drop(next.wait_for(|next| *next >= end).await) }.boxed())
    }

    fn follow(self: &Arc<Self>, session: &Session) {
        let mut followed = self.followed.lock();
        if !followed.contains_key(session.id()) && self.instance.serves(session.id()) {
            let (next, watched) = watch::channel(session.next_seq());
            let usage = session.read(|state| state.usage.clone());
            followed.insert(session.id().clone(), (session.clone(), watched));
            self.followers.send(self.clone().relay(session.clone(), next, usage).boxed()).ok();
        }
    }

    async fn relay(
        self: Arc<Self>,
        session: Session,
        next: watch::Sender<Seq>,
        mut usage: UsageTotals,
    ) {
        let from = *next.borrow();
        let mut events = pin!(session.follow(from));
        let is_over = |state: &SessionState| {
            *next.borrow() == state.position.next_seq() && state.owed() == Owed::Nothing
        };
        while !session.read(is_over) {
            let Some(Ok(event)) = events.next().await else { break };
            usage.apply(&event);
            if self.kinds.iter().any(|kind| kind == event.event.kind()) {
                let mut visit = Visit::new(&self.instance, Some(&session));
                visit.usage = Some(usage.clone());
                if let Err(error) =
                    visit.run_within(HANDLER_LIMIT, self.handler, json!(*event)).await
                {
                    let kind = event.event.kind();
                    (self.instance.placement.log)(format!(
                        "its listener on {kind} failed: {error:#}"
                    ));
                }
            }
            next.send_replace(event.seq + 1);
        }
        self.followed.lock().remove(session.id());
    }
}
