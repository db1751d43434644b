//! Carries a command's wishes to connect from a worker to the harness, where the user is.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use dsh_actors::Scope;
use dsh_actors::remote::{Remote, Service};
use futures_util::future::{AbortHandle, abortable};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};

use crate::gate::{Callers, Wish};

/// Answered with the open wishes, once their version is another than this one.
#[derive(Serialize, Deserialize)]
struct Wishes(u64);

impl Service for Wishes {
    const NAME: &str = "sandbox/wishes";
    const REPEATABLE: bool = false;
    type Answer = Open;
}

#[derive(Serialize, Deserialize)]
struct Decided(u64, Option<bool>);

impl Service for Decided {
    const NAME: &str = "sandbox/decided";
    const REPEATABLE: bool = false;
    type Answer = ();
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Open {
    version: u64,
    /// The key of each wish is the version that it came with.
    wishes: BTreeMap<u64, Wish>,
}

/// The worker's side.
#[derive(Default)]
pub struct Relayed {
    open: watch::Sender<Open>,
    /// This is `None` until a harness has asked for wishes.
    waiting: Mutex<Option<HashMap<u64, oneshot::Sender<Option<bool>>>>>,
}

impl Relayed {
    pub fn serve(self: &Arc<Self>, scope: &Scope) {
        let own = self.clone();
        scope.serve(move |Wishes(seen)| {
            own.waiting.lock().get_or_insert_default();
            let mut open = own.open.subscribe();
            async move {
                let changed = open.wait_for(|it| it.version != seen).await;
                Ok(changed.map(|it| it.clone()).unwrap_or_default())
            }
        });
        let own = self.clone();
        scope.serve(move |Decided(id, answer)| {
            own.waiting.lock().as_mut().and_then(|it| it.remove(&id)).map(|it| it.send(answer));
            std::future::ready(Ok(()))
        });
    }

    /// Returns `None` if nobody could be asked. Dropping the future takes the question back.
    pub async fn ask(&self, wish: Wish) -> Option<bool> {
        let ((answer, answered), id) = (oneshot::channel(), self.open.borrow().version + 1);
        self.waiting.lock().as_mut()?.insert(id, answer);
        self.open.send_modify(|open| {
            open.version = id;
            open.wishes.insert(id, wish);
        });
        let _listed = Listed(self, id);
        answered.await.ok()?
    }
}

struct Listed<'a>(&'a Relayed, u64);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.waiting.lock().as_mut().map(|it| it.remove(&self.1));
        self.0.open.send_modify(|open| {
            open.version += 1;
            open.wishes.remove(&self.1);
        });
    }
}

/// The harness's side. It returns when the link drops.
pub async fn answer_wishes(scope: Scope, remote: Remote) {
    let (mut seen, mut deciding) = (0, HashMap::<u64, AbortHandle>::new());
    while let Ok(Open { version, wishes }) = remote.ask(&Wishes(seen)).await {
        seen = version;
        deciding.extract_if(|id, _| !wishes.contains_key(id)).for_each(|(_, it)| it.abort());
        for (id, wish) in wishes {
            deciding.entry(id).or_insert_with(|| {
                let (own, remote) = (scope.clone(), remote.clone());
                let (work, handle) = abortable(async move {
                    remote.ask(&Decided(id, Callers::decide(&own, &wish).await)).await.ok();
                });
                scope.spawn(async { work.await.unwrap_or_default() });
                handle
            });
        }
    }
    deciding.values().for_each(AbortHandle::abort);
}
