//! Follows each session that works. A follower only reads, so it can never hold up a turn.

use std::{collections::HashMap, pin::pin, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    CancellationToken, Context, Scope, Session,
    hooks::{AgentWake, SessionClose, SubagentStart, SubagentStop},
};
use dsh_events::{Event, Handover, Phase, Seq, SessionId};
use futures_util::{StreamExt, future::join_all};
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};

use crate::{
    export::Exporter,
    settings::Settings,
    span::{Key, Place},
    tracer::Tracer,
};

/// How many events are read at a time in the search for a turn's start.
const PAGE: u64 = 1024;

struct Followers {
    scope: Scope,
    settings: Arc<Settings>,
    exporter: Exporter,
    all: Mutex<HashMap<SessionId, Follower>>,
}

struct Follower {
    session: Session,
    above: Option<Place>,
    finish: CancellationToken,
    finished: oneshot::Receiver<()>,
}

pub fn start(cx: &Context, settings: Settings) {
    // The scope is made first, so that its tasks are still there for the last spans.
    let (scope, settings) = (cx.child(), Arc::new(settings));
    let exporter = Exporter::start(&scope, settings.clone(), cx.kernel.clone());
    let followers = Arc::new(Followers { scope, settings, exporter, all: Default::default() });
    let [a, b, c, d, e] = std::array::from_fn(|_| followers.clone());
    cx.on(AgentWake, move |session| std::future::ready(a.follow(session)));
    cx.on(SubagentStart, move |child| std::future::ready(b.follow(child)));
    cx.on(SubagentStop, move |child| c.clone().leave(child));
    cx.on(SessionClose, move |root| d.clone().leave(root));
    cx.defer(async move {
        let all = std::mem::take(&mut *e.all.lock());
        let last = async {
            join_all(all.into_values().map(Follower::finish)).await;
            e.exporter.flush().await;
        };
        if timeout(e.settings.exit_wait, last).await.is_err() {
            e.exporter.complain("it did not answer in time");
        }
    });
}

impl Follower {
    async fn finish(self) {
        self.finish.cancel();
        self.finished.await.ok();
    }
}

impl Followers {
    fn follow(&self, session: Session) -> Result<()> {
        let mut all = self.all.lock();
        if all.contains_key(session.id()) {
            return Ok(());
        }
        self.settings.keys.iter().for_each(|key| session.secrets().add(key));
        let parent = session.read(|state| state.family.parent).filter(|_| !session.id().is_root());
        let parent = parent.and_then(|member| all.get(&session.id().relative(member)));
        let above = parent.and_then(|parent| parent.place_of(&session));
        let root = all.get(&session.id().split().0).map_or(&session, |it| &it.session).clone();
        let (model, in_turn) = session.read(|state| {
            (state.preamble.header().config.clone(), state.position.phase() != Phase::Idle)
        });
        let mut tracer = Tracer {
            session: session.id().clone(),
            born: 0,
            above: above.clone(),
            capture_content: self.settings.capture_content,
            model,
            turn: None,
            done: Vec::new(),
        };
        let (finish, (done, finished)) = (CancellationToken::new(), oneshot::channel());
        let mut next = session.next_seq();
        let events = session.follow(next);
        let follower =
            Follower { session: session.clone(), above, finish: finish.clone(), finished };
        all.insert(session.id().clone(), follower);
        let exporter = self.exporter.clone();
        let work = async move {
            tracer.born =
                root.events(Seq::FIRST..Seq::new(1)).await?.first().map_or(0, |first| first.time);
            if in_turn {
                catch_up(&session, &mut tracer, next).await?;
            }
            let mut events = pin!(events);
            while !finish.is_cancelled() || next < session.next_seq() {
                let event = tokio::select! {
                    Some(event) = events.next() => event?,
                    () = finish.cancelled(), if !finish.is_cancelled() => continue,
                };
                next = event.seq + 1;
                tracer.apply(&event);
                tracer.done.drain(..).for_each(|span| exporter.send(span));
            }
            anyhow::Ok(())
        };
        self.scope.spawn(async {
            // It fails only when the journal has, and then so has the run.
            work.await.ok();
            done.send(()).ok();
        });
        Ok(())
    }

    /// The session's events cannot be read once it has been closed.
    async fn leave(self: Arc<Self>, session: Session) -> Result<()> {
        let follower = self.all.lock().remove(session.id());
        if let Some(follower) = follower {
            follower.finish().await;
        }
        Ok(())
    }
}

impl Follower {
    /// Puts a child's spans under the call that waits for it, or else under the open turn.
    fn place_of(&self, child: &Session) -> Option<Place> {
        let id = self.session.id();
        self.session.read(|state| {
            let at = (state.position.phase() != Phase::Idle).then(|| state.position.at())?;
            let turn = Key::turn(id, at.turn);
            let parent = match &state.family.children.get(&child.id().split().1)?.handover {
                Handover::Call(call) if state.position.call(call).is_some() => {
                    Key::call(id, at, call)
                }
                _ => turn.clone(),
            };
            let trace = self.above.as_ref().map_or(turn, |above| above.trace.clone());
            Some(Place { trace, parent: Some(parent) })
        })
    }
}

/// Folds the part of the open turn that an earlier process did, whose spans were its to send.
async fn catch_up(session: &Session, tracer: &mut Tracer, end: Seq) -> Result<()> {
    let mut start = end;
    while start > Seq::FIRST {
        let from = start.saturating_sub(PAGE);
        let page = session.events(from..start).await?;
        let found = page.iter().rfind(|it| matches!(it.event, Event::TurnStart(_)));
        start = found.map_or(from, |event| event.seq);
        if found.is_some() {
            break;
        }
    }
    for page in Seq::pages(start..end, PAGE) {
        session.events(page).await?.iter().for_each(|it| tracer.apply(it));
        tracer.done.clear();
    }
    Ok(())
}
