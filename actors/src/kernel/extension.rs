//! The two kinds of hook. [`crate::hooks`] lists the points at which they run.

use std::sync::Arc;

use anyhow::Result;
use futures_util::{FutureExt, future::BoxFuture};

use crate::{Registered, Scope};

/// A point where hooks wrap an action, in the order of their rows. Each calls `next` or decides.
pub trait Waterfall: Sized + 'static {
    const NAME: &str;
    type Input: Send + 'static;
    type Output: Send + 'static;
}

/// A point where every hook runs, one after another, in the order of their rows.
pub trait Serial: 'static {
    const NAME: &str;
    type Input: Clone + Send + 'static;
}

type Pending<T> = BoxFuture<'static, Result<T>>;

type Wrap<W> =
    dyn Fn(<W as Waterfall>::Input, Next<W>) -> Pending<<W as Waterfall>::Output> + Send + Sync;

struct Around<W: Waterfall>(Box<Wrap<W>>);

struct Listener<S: Serial>(Box<dyn Fn(S::Input) -> Pending<()> + Send + Sync>);

/// The rest of a waterfall: the later hooks, then the action itself.
pub struct Next<W: Waterfall> {
    hooks: Arc<[Registered<Around<W>>]>,
    place: usize,
    caller: Scope,
    action: Box<dyn FnOnce(W::Input) -> Pending<W::Output> + Send>,
}

impl<W: Waterfall> Next<W> {
    /// Fails with [`crate::Stopped`] if a hook's plugin panics or unloads: a guard is never skipped.
    pub async fn run(mut self, input: W::Input) -> Result<W::Output> {
        let hook = self.hooks.get(self.place).cloned();
        let scope = hook.as_ref().map_or(&self.caller, |hook| &hook.scope).clone();
        self.place += 1;
        let work = async move {
            let pending = match &hook {
                Some(hook) => {
                    trace(W::NAME, &hook.scope);
                    (hook.0)(input, self)
                }
                None => (self.action)(input),
            };
            pending.await
        };
        scope.run(work).await?
    }
}

fn trace(point: &str, hook: &Scope) {
    tracing::trace!(point, plugin = &**hook.name(), "hook");
}

impl Scope {
    /// Adds a hook to a waterfall until this scope unwinds.
    pub fn around<W: Waterfall, F>(
        &self,
        _point: W,
        hook: impl Fn(W::Input, Next<W>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<W::Output>> + Send + 'static,
    {
        self.register(Around::<W>(Box::new(move |input, next| hook(input, next).boxed())));
    }

    /// Runs `action`, as this scope's code, inside the point's hooks.
    pub async fn waterfall<W: Waterfall, F>(
        &self,
        _point: W,
        input: W::Input,
        action: impl FnOnce(W::Input) -> F + Send + 'static,
    ) -> Result<W::Output>
    where
        F: Future<Output = Result<W::Output>> + Send + 'static,
    {
        let action = Box::new(move |input| action(input).boxed());
        Next::<W> { hooks: self.registered(), place: 0, caller: self.clone(), action }
            .run(input)
            .await
    }

    /// Adds a hook to a serial point until this scope unwinds.
    pub fn on<S: Serial, F>(&self, _point: S, hook: impl Fn(S::Input) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.register(Listener::<S>(Box::new(move |input| hook(input).boxed())));
    }

    /// Runs the point's hooks, up to the first that fails.
    pub async fn serial<S: Serial>(&self, _point: S, input: S::Input) -> Result<()> {
        for hook in self.registered::<Listener<S>>().iter() {
            trace(S::NAME, &hook.scope);
            let input = input.clone();
            hook.scope.run(async { (hook.0)(input).await }).await??;
        }
        Ok(())
    }
}
