//! The row `sessions`: an owner for each root that is open, and the socket on which other processes reach them.

mod actor;
mod board;
mod changes;
mod line;
mod socket;
mod turns;

use std::{
    collections::{HashMap, HashSet},
    future::ready,
    sync::Arc,
};

use anyhow::Result;
use dsh_events::SessionId;
use futures_util::{FutureExt, future::Shared};
use parking_lot::Mutex;

use self::{actor::Owner, board::Board, socket::Socket, turns::Turns};
pub(super) use self::{changes::make, line::News};
pub use self::{
    line::Line,
    socket::{HolderFlags, forget_dead_holders},
};
use crate::{
    Address, BoxFuture, Context, NoConfig, Plugin, Reply, Scope, Session, Stopped,
    hooks::{AgentWake, SessionClose},
    seams::{Journal, OpenConsultation, Order, Posted, Receipt, Sessions, SessionsProvider},
};

/// The roots whose agents are meant to be at work. It outlives a restart of the row.
type Awake = Arc<Mutex<HashSet<SessionId>>>;

pub fn owners() -> Plugin {
    let awake = Awake::default();
    Plugin::new("sessions", move |_: NoConfig, cx| start(cx, awake.clone()))
        .provides::<Sessions>()
        .injects::<Journal>()
}

#[derive(Clone)]
struct Owned {
    turns: Turns,
    address: Address<Owner>,
    board: Arc<Board>,
    scope: Scope,
}

type Roots = Arc<Mutex<HashMap<SessionId, Owned>>>;

struct Owners {
    roots: Roots,
    awake: Awake,
    socket: Socket,
    scope: Scope,
    /// Resolves once the roots that an earlier life had are owned again.
    restored: Shared<BoxFuture<'static, ()>>,
}

fn start(cx: &Context, awake: Awake) -> Result<()> {
    let (roots, scope, (done, restored)) =
        (Roots::default(), cx.scope.clone(), tokio::sync::oneshot::channel::<()>());
    let sessions = cx.provide::<Sessions>(Box::new(Owners {
        socket: Socket::new(cx.launch, roots.clone()),
        roots: roots.clone(),
        awake: awake.clone(),
        scope: scope.clone(),
        restored: restored.map(drop).boxed().shared(),
    }))?;
    let woken = awake.clone();
    cx.on(AgentWake, move |session| {
        if session.id().is_root() {
            woken.lock().insert(session.id().clone());
        }
        ready(Ok(()))
    });
    let (closed, owners) = (awake.clone(), roots.clone());
    cx.on(SessionClose, move |root| {
        closed.lock().remove(root.id());
        let owned = owners.lock().remove(root.id());
        async move {
            if let Some(owned) = owned {
                owned.scope.unwind().await;
            }
            Ok(())
        }
    });
    let (journal, mut changes) = (cx.inject::<Journal>()?, cx.kernel.changes());
    let (held, cut_off) = (journal.held(), awake.lock().clone());
    cx.spawn(async move {
        let mut earlier = held.await.unwrap_or_default();
        for id in cut_off {
            earlier.extend(journal.open(id).await);
        }
        for root in earlier {
            sessions.order(root, Order::Own).await.ok();
        }
        drop(done);
        loop {
            scope.settled().await;
            let all: Vec<_> = roots.lock().values().map(|it| it.turns.clone()).collect();
            all.iter().for_each(Turns::revive);
            if changes.changed().await.is_err() {
                return;
            }
        }
    });
    Ok(())
}

impl Owners {
    fn owner_of(&mut self, root: Session) -> Result<Owned> {
        let id = root.id().clone();
        if let Some(owned) = self.roots.lock().get(&id).filter(|it| it.turns.session.is(&root)) {
            return Ok(owned.clone());
        }
        anyhow::ensure!(
            id.is_root(),
            "{id} is a subagent, and only its parent talks to it; use {}",
            id.split().0
        );
        root.may_be_owned()?;
        let (scope, board) = (self.scope.child(), Arc::new(Board::default()));
        self.socket.publish(&id, &self.scope, &scope);
        let turns = Turns::new(root, self.scope.clone(), self.awake.clone());
        let (own, shared, parent) = (turns.clone(), board.clone(), self.scope.clone());
        let start = move |_: &Scope, _: &Address<Owner>| Owner::new(own.clone(), shared.clone());
        let address = scope.supervise(start, move |panic| parent.fault(panic));
        let owned = Owned { turns, address, board, scope };
        self.roots.lock().insert(id, owned.clone());
        Ok(owned)
    }
}

impl Owned {
    /// The order is queued by this call, whether or not the receipt is awaited.
    fn order(&self, order: Order) -> impl Future<Output = Result<Receipt>> + Send + use<> {
        self.address.ask(|owner| owner.take(order)).map(|receipt| receipt?)
    }
}

impl SessionsProvider for Owners {
    fn order(&mut self, root: Session, order: Order) -> Reply<Result<Receipt>> {
        match self.owner_of(root) {
            Ok(owned) => Reply::later(owned.order(order)),
            Err(error) => Reply::Now(Err(error)),
        }
    }

    fn post(&mut self, root: Session, request: OpenConsultation) -> Reply<Result<Posted>> {
        Reply::Now(self.owner_of(root).map(|owned| owned.board.post(request, owned.scope)))
    }

    fn owned(&mut self) -> Reply<Result<Vec<Session>, Stopped>> {
        let roots = self.roots.clone();
        let all = move |()| Ok(roots.lock().values().map(|it| it.turns.session.clone()).collect());
        Reply::later(self.restored.clone().map(all))
    }
}
