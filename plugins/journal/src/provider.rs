//! The actor behind the `journal` seam. It holds each open tree, and closes them as it unwinds.

use std::{collections::HashMap, ops::Range, path::PathBuf, sync::Arc};

use anyhow::{Context as _, Result};
use dsh_actors::{
    CancellationToken, Context, Kernel, Launch, NoConfig, Plugin, Reply, Scope, Session, Stopped,
    seams::{
        Credentials, Journal, JournalProvider, JournalSearch, OpenStore, PickedUp, SessionHits,
        Storage, StorageProvider,
    },
};
use dsh_events::{Event, Member, ROOT, Seq, SessionEvent, SessionId, SessionStart};
use dsh_records::{Claim, Store, StoreError};
use tokio::sync::OnceCell;

use crate::{
    open_tree::OpenTree, opening, pick_up::pick_up_on, read::collect, search, take_over::take_over,
};

/// A plugin for the row `journal` that keeps the sessions in this store.
pub fn plugin_on(
    name: &'static str,
    open: impl Fn(&Launch) -> Store + Send + Sync + 'static,
) -> Plugin {
    let open = Arc::new(open);
    let own = open.clone();
    let plugin = Plugin::new(name, move |_: NoConfig, cx| start(own(cx.launch), cx));
    let plugin = plugin.provides::<Journal>().provides::<Storage>().injects::<Credentials>();
    plugin.offers(OpenStore(open))
}

struct Shared(Store);

impl StorageProvider for Shared {
    fn store(&mut self) -> Reply<Result<Store, Stopped>> {
        Reply::Now(Ok(self.0.clone()))
    }
}

fn start(store: Store, cx: &Context) -> Result<()> {
    cx.provide::<Storage>(Box::new(Shared(store.clone())))?;
    let trees = Trees {
        store,
        credentials: cx.inject()?,
        scope: cx.scope.clone(),
        kernel: cx.kernel.clone(),
        open: HashMap::new(),
        closing: HashMap::new(),
    };
    cx.provide::<Journal>(Box::new(trees)).map(drop)
}

struct Trees {
    store: Store,
    credentials: Credentials,
    scope: Scope,
    kernel: Kernel,
    open: HashMap<SessionId, Arc<OnceCell<Arc<OpenTree>>>>,
    /// Each is cancelled once that tree can be opened again.
    closing: HashMap<SessionId, CancellationToken>,
}

impl Trees {
    /// However many ask for a tree at once, it is opened once. With a `workspace`, it is created if there is none.
    fn session(&mut self, id: SessionId, workspace: Option<PathBuf>) -> Reply<Result<Session>> {
        let (root, member) = id.split();
        let slot = self.open.entry(root.clone()).or_default().clone();
        let (store, secrets, scope) =
            (self.store.clone(), self.credentials.secrets(), self.scope.clone());
        let (kernel, closing) = (self.kernel.clone(), self.closing.get(&root).cloned());
        let open = || async move {
            if let Some(closed) = closing {
                closed.cancelled().await;
            }
            let may_create = workspace.is_some();
            let opening = opening::open(move || {
                if may_create && let Some(claim) = claim_unused(&store, &root)? {
                    return Ok((claim, None));
                }
                take_over(store.tree(&root)?).map(|(claim, stored)| (claim, Some(stored)))
            });
            let (opened, secrets) = (opening.await?, secrets.await?);
            let start = workspace.filter(|_| opened.stored.is_none());
            let tree = OpenTree::start(opened, secrets, &scope, kernel);
            if let Some(cwd) = start {
                tree.root.append(Event::SessionStart(SessionStart { cwd }))?;
            }
            anyhow::Ok(tree)
        };
        Reply::later(async move { slot.get_or_try_init(open).await?.open(member).await })
    }

    fn tree_of(&self, session: &Session) -> Result<&Arc<OpenTree>> {
        let tree = self.open.get(&session.id().split().0).and_then(|slot| slot.get());
        tree.with_context(|| format!("session {} is not open", session.id()))
    }
}

/// A new tree, or one whose creator died before its first event. `None` if the session exists.
fn claim_unused(store: &Store, id: &SessionId) -> Result<Option<Claim>> {
    let claim = match store.tree(id) {
        // Two commands with one name may start at once.
        Err(StoreError::NoSession(_)) => {
            store.create(id).or_else(|error| store.tree(id).map_err(|_| error)?.claim())?
        }
        Ok(tree) if !tree.has_records() => tree.claim()?,
        tree => return Ok(tree.map(|_| None)?),
    };
    let claim = claim.take_over()?;
    if claim.has_records() {
        claim.release();
        return Ok(None);
    }
    Ok(Some(claim))
}

impl JournalProvider for Trees {
    fn create(&mut self, id: SessionId, workspace: PathBuf) -> Reply<Result<Session>> {
        self.session(id, Some(workspace))
    }

    fn open(&mut self, id: SessionId) -> Reply<Result<Session>> {
        self.session(id, None)
    }

    fn branch(&mut self, parent: Session, inherit: bool) -> Reply<Result<Session>> {
        Reply::Now(self.tree_of(&parent).and_then(|tree| tree.branch(&parent, inherit)))
    }

    fn branches(&mut self, session: Session) -> Reply<Result<Member>> {
        Reply::Now(self.tree_of(&session).map(|tree| tree.branches()))
    }

    fn close(&mut self, session: Session) -> Reply<Result<()>> {
        let (id, member) = session.id().split();
        let tree = match self.tree_of(&session) {
            Ok(tree) if member == ROOT => tree.clone(),
            Err(_) if member == ROOT => return Reply::Now(Ok(())),
            tree => return Reply::Now(tree.map(|tree| tree.close(&session))),
        };
        let closed = CancellationToken::new();
        self.open.remove(&id);
        self.closing.retain(|_, closed| !closed.is_cancelled());
        self.closing.insert(id, closed.clone());
        let closed = closed.drop_guard();
        Reply::later(async move {
            tree.scope.unwind().await;
            drop(closed);
            Ok(())
        })
    }

    fn held(&mut self) -> Reply<Result<Vec<Session>>> {
        let trees = self.open.values().filter_map(|slot| slot.get());
        Reply::Now(Ok(trees.map(|tree| tree.root.clone()).collect()))
    }

    fn pick_up(&mut self) -> Reply<Result<Vec<PickedUp>>> {
        let (store, machine) = (self.store.clone(), self.scope.machine());
        Reply::blocking(move || pick_up_on(&store, Some(&machine)))
    }

    fn search(
        &mut self,
        asker: Session,
        ids: Vec<SessionId>,
        wanted: JournalSearch,
    ) -> Reply<Result<Vec<SessionHits>>> {
        // The runs of other homes are not the agent's to read.
        let store = self.store.at_home();
        Reply::later(async move {
            // It is read from the disk like any other, so all of it must be there.
            asker.sync().await?;
            tokio::task::spawn_blocking(move || {
                let sessions = search::within_reach(&store, &asker, &ids)?;
                Ok(search::search(&store, sessions, &wanted))
            })
            .await?
        })
    }

    fn read(
        &mut self,
        asker: Session,
        id: SessionId,
        range: Range<Seq>,
    ) -> Reply<Result<Vec<SessionEvent>>> {
        if id == *asker.id() {
            return Reply::later(async move { Ok(asker.events(range).await?) });
        }
        let store = self.store.at_home();
        Reply::blocking(move || {
            search::within_reach(&store, &asker, std::slice::from_ref(&id))?;
            collect(&store.tree(&id)?.read()?, range)
        })
    }
}
