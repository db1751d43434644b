//! Actors that survive a panic: the actix mailbox, and so the address, outlives each state put behind it.
//!
//! An actor is a plain struct. Its handlers change it and dispatch, and never wait: slow work goes
//! in a [`Reply`] that the scope runs. So every message, a cancel above all, is handled promptly.

use std::{cell::RefCell, future::poll_fn, pin::Pin, rc::Rc, sync::Arc, time::Instant};

use actix::{Actor, Addr, AsyncContext, Handler, Supervised, dev::ContextFut};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::{mpsc, oneshot};

use crate::{Scope, Stopped, blocking::off_thread, kernel::restarts::Restarts};

/// A handler's answer.
pub enum Reply<T> {
    Now(T),
    /// Runs as a task of the actor's scope, to its end even if the caller has gone.
    Later(BoxFuture<'static, T>),
}

impl<T: Send + 'static> IntoFuture for Reply<T> {
    type Output = T;
    type IntoFuture = BoxFuture<'static, T>;

    fn into_future(self) -> Self::IntoFuture {
        match self {
            Self::Now(value) => std::future::ready(value).boxed(),
            Self::Later(work) => work,
        }
    }
}

impl<T: Send + 'static> Reply<T> {
    pub fn later(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self::Later(work.boxed())
    }

    /// Runs `work` on another thread, as it would stall the one that all actors share.
    pub fn blocking(work: impl FnOnce() -> T + Send + 'static) -> Self {
        Self::later(async {
            match off_thread(work).await.map_err(|error| error.try_into_panic()) {
                Ok(value) => value,
                Err(Ok(panic)) => std::panic::resume_unwind(panic),
                Err(Err(_runtime_is_ending)) => std::future::pending().await,
            }
        })
    }
}

struct Life<A: ?Sized> {
    state: Box<A>,
    scope: Scope,
}

/// The actix actor. It holds whichever life is current.
struct Host<A: ?Sized>(Rc<RefCell<Option<Life<A>>>>);

type Handle<A> = dyn FnOnce(&mut Life<A>) + Send;

struct Mail<A: ?Sized>(Box<Handle<A>>);

impl<A: ?Sized + 'static> Actor for Host<A> {
    type Context = actix::Context<Self>;
}

impl<A: ?Sized + 'static> Supervised for Host<A> {}

impl<A: ?Sized> actix::Message for Mail<A> {
    type Result = ();
}

impl<A: ?Sized + 'static> Handler<Mail<A>> for Host<A> {
    type Result = ();

    fn handle(&mut self, mail: Mail<A>, _: &mut Self::Context) {
        if let Some(life) = &mut *self.0.borrow_mut() {
            (mail.0)(life);
        }
    }
}

/// Reaches an actor from any thread, across its restarts.
pub struct Address<A: ?Sized + 'static> {
    name: Arc<str>,
    addr: Addr<Host<A>>,
}

impl<A: ?Sized> Clone for Address<A> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), addr: self.addr.clone() }
    }
}

impl<A: ?Sized> Address<A> {
    pub fn tell(&self, message: impl FnOnce(&mut A) + Send + 'static) {
        self.addr.do_send(Mail(Box::new(|life| message(&mut life.state))));
    }

    /// The message is queued by this call, and handled whether or not the answer is awaited.
    pub fn ask<T, M>(
        &self,
        message: M,
    ) -> impl Future<Output = Result<T, Stopped>> + Send + use<A, T, M>
    where
        T: Send + 'static,
        M: FnOnce(&mut A) -> Reply<T> + Send + 'static,
    {
        let (answer, answered) = oneshot::channel();
        self.addr.do_send(Mail(Box::new(|life| match message(&mut life.state) {
            Reply::Now(value) => drop(answer.send(value)),
            Reply::Later(work) => life.scope.spawn_local(async { drop(answer.send(work.await)) }),
        })));
        let name = self.name.clone();
        answered.map(|answer| answer.map_err(|_| Stopped(name)))
    }
}

type HostFuture<A> = ContextFut<Host<A>, actix::Context<Host<A>>>;

/// Nothing polls a mailbox between two lives of its actor, so mail waits. Once it is dropped, all mail fails.
pub(crate) struct Mailbox<A: ?Sized + 'static> {
    address: Address<A>,
    life: Rc<RefCell<Option<Life<A>>>>,
    future: Rc<RefCell<HostFuture<A>>>,
}

impl<A: ?Sized> Mailbox<A> {
    pub fn new(name: Arc<str>) -> Self {
        let (context, life) = (actix::Context::new(), Rc::default());
        let address = Address { name, addr: context.address() };
        let future = Rc::new(RefCell::new(context.into_future(Host(Rc::clone(&life)))));
        Self { address, life, future }
    }

    pub fn address(&self) -> Address<A> {
        self.address.clone()
    }

    /// Puts fresh state behind the address, until `scope` faults or unwinds.
    pub fn begin_life(&self, state: Box<A>, scope: &Scope) {
        *self.life.borrow_mut() = Some(Life { state, scope: scope.clone() });
        self.future.borrow_mut().restart();
        let (future, end, owner) =
            (self.future.clone(), EndOfLife(self.life.clone()), scope.clone());
        scope.spawn_local(async move {
            let _end = end;
            // The future is polled by reference, so a panic unwinds through this poll and leaves
            // the mailbox whole.
            owner.run(poll_fn(|cx| Pin::new(&mut *future.borrow_mut()).poll(cx))).await.ok();
            // The state goes in its turn as the scope unwinds, not before.
            std::future::pending().await
        });
    }
}

struct EndOfLife<A: ?Sized>(Rc<RefCell<Option<Life<A>>>>);

impl<A: ?Sized> Drop for EndOfLife<A> {
    fn drop(&mut self) {
        drop(self.0.take());
    }
}

impl Scope {
    /// Starts a child actor that restarts alone: a panic in it or its tasks unwinds its own scope
    /// and, after a backoff, calls `start` again. If that happens too often, `gave_up` gets the last
    /// panic and the address closes. Call this only from a plugin's `start` or a handler.
    pub fn supervise<A: 'static>(
        &self,
        mut start: impl FnMut(&Scope, &Address<A>) -> A + 'static,
        gave_up: impl FnOnce(String) + 'static,
    ) -> Address<A> {
        let mailbox = Mailbox::new(self.name().clone());
        let (address, parent) = (mailbox.address(), self.clone());
        self.spawn_local(async move {
            let mut budget = Restarts::default();
            let (report, mut faults) = mpsc::unbounded_channel();
            loop {
                let report = report.clone();
                let scope = parent.child_with(Arc::new(move |panic| drop(report.send(panic))));
                if let Ok(state) = scope.call(|| start(&scope, &mailbox.address)) {
                    mailbox.begin_life(Box::new(state), &scope);
                }
                let Some(panic) = faults.recv().await else { return };
                scope.unwind().await;
                match budget.spend(Instant::now()) {
                    Some(backoff) => tokio::time::sleep(backoff).await,
                    None => return gave_up(panic),
                }
            }
        });
        address
    }
}
