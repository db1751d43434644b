//! The row `library`.

use std::{io::Write, path::PathBuf, sync::Arc};

use anyhow::{Context as _, Result, ensure};
use dsh_actors::{
    BoxFuture, CancellationToken, Context, Launch, NoConfig, Plugin, Reply, Scope, SessionOptions,
    seams::*,
};
use dsh_events::{Limits, ROOT, Seq, SessionId};
use dsh_projections::Listing;
use dsh_store::Tree;

use super::{Destination, Home, stored::Volume};
use crate::{at_home::at_home, bisect::Services};

pub fn plugins() -> Vec<Plugin> {
    let start =
        |_: NoConfig, cx: &Context| cx.provide::<Library>(Box::new(Provider::new(cx)?)).map(drop);
    let library = Plugin::new("library", start).provides::<Library>().uses::<Storage>();
    vec![library, crate::commands::changes::plugin(), crate::commands::figures::plugin()]
}

#[derive(Clone)]
pub struct Provider {
    launch: Arc<Launch>,
    storage: Storage,
    scope: Scope,
}

impl Provider {
    pub fn new(cx: &Context) -> Result<Self> {
        Ok(Self { launch: cx.launch.clone(), storage: cx.inject()?, scope: cx.scope.clone() })
    }

    /// Runs `work` off the actors' thread, once those of `ids` that this process writes are all on the disk.
    fn at_home<T: Send + 'static>(
        &self,
        ids: Vec<SessionId>,
        work: impl FnOnce(Home) -> Result<T> + Send + 'static,
    ) -> Reply<Result<T>> {
        let synced = self.sync(ids);
        let done = at_home(&self.scope, &self.launch, self.storage.clone(), work);
        Reply::later(async move {
            synced.await;
            done.await
        })
    }

    fn sync(&self, ids: Vec<SessionId>) -> BoxFuture<'static, ()> {
        let held = self.scope.lookup::<Journal>().map(|journal| journal.held());
        Box::pin(async move {
            let Some(held) = held else { return };
            for root in held.await.unwrap_or_default() {
                if ids.iter().any(|id| id.relative(ROOT) == *root.id()) {
                    // What a session that cannot be written has stored is still of use.
                    root.sync().await.ok();
                }
            }
        })
    }

    pub fn on_tree<T: Send + 'static>(
        &self,
        id: SessionId,
        work: impl FnOnce(Home, Tree) -> Result<T> + Send + 'static,
    ) -> Reply<Result<T>> {
        self.at_home(vec![id.clone()], move |home| {
            let tree = home.store.tree(&id)?;
            work(home, tree)
        })
    }
}

impl LibraryProvider for Provider {
    fn list(&mut self, workspace: Option<PathBuf>) -> Reply<Result<Vec<Listing>>> {
        self.at_home(Vec::new(), move |home| dsh_journal::list(&home.store, workspace.as_deref()))
    }

    fn resolve(&mut self, given: Option<String>, workspace: PathBuf) -> Reply<Result<SessionId>> {
        self.at_home(Vec::new(), move |home| {
            Ok(dsh_journal::resolve(&home.store, given.as_deref(), &workspace)?.id().clone())
        })
    }

    fn read(&mut self, id: SessionId) -> Reply<Result<Stored>> {
        self.on_tree(id, |home, tree| {
            Ok(Stored(Arc::new(Volume { home: home.into(), reader: tree.read()?, tree })))
        })
    }

    fn search(
        &mut self,
        ids: Vec<SessionId>,
        search: JournalSearch,
    ) -> Reply<Result<Vec<SessionHits>>> {
        self.at_home(ids.clone(), move |home| {
            let store = &home.store;
            let sessions = ids.iter().filter_map(|id| dsh_journal::listing_for(store, id));
            Ok(dsh_journal::search(store, sessions.collect(), &search))
        })
    }

    fn leave_worktree(&mut self, worktree: PathBuf, open: SessionId) -> Reply<Result<Vec<String>>> {
        self.at_home(Vec::new(), move |home| home.leave_worktree(&worktree, Some(&open)))
    }

    fn remove(&mut self, id: SessionId) -> Reply<Result<()>> {
        self.on_tree(id, |_, tree| {
            let id = tree.id();
            ensure!(id.is_root(), "{id} is a subagent, which goes only with its whole session");
            Ok(tree.remove().map(drop)?)
        })
    }

    fn export(
        &mut self,
        id: SessionId,
        format: ExportFormat,
        mut out: Box<dyn Write + Send>,
    ) -> Reply<Result<()>> {
        let keys = Some(self.scope.configured_keys());
        self.on_tree(id, move |home, tree| home.export(&tree.read()?, format, keys, &mut out))
    }

    fn import(&mut self, archive: PathBuf, own_limits: Limits) -> Reply<Result<Imported>> {
        self.at_home(Vec::new(), move |home| home.import(&archive, own_limits))
    }

    fn fork(
        &mut self,
        id: SessionId,
        at: Seq,
        options: SessionOptions,
        into: Option<PathBuf>,
    ) -> Reply<Result<Forked>> {
        self.on_tree(id, move |home, tree| home.fork(&tree.read()?, at, options, into.as_deref()))
    }

    fn preview_rewind(
        &mut self,
        id: SessionId,
        to: Seq,
        keep_others: bool,
    ) -> Reply<Result<RewindPreview>> {
        self.on_tree(id, move |home, tree| {
            home.preview_rewind(&tree, Destination::at(to, keep_others))
        })
    }

    fn rewind(
        &mut self,
        id: SessionId,
        to: Seq,
        keep_others: bool,
        fingerprint: String,
    ) -> Reply<Result<Forked>> {
        self.on_tree(id, move |home, tree| {
            let confirm = |now: &RewindPreview| {
                ensure!(
                    now.fingerprint == fingerprint,
                    "files have changed since the preview, so nothing was restored; preview it again"
                );
                Ok(())
            };
            // In a front end the user goes on by typing, so a prompt that was waiting would be sent unasked.
            let destination = Destination { drops_prompts: true, ..Destination::at(to, keep_others) };
            let mut undo = Vec::new();
            match home.rewind(&tree, destination, confirm, |note| undo.push(note.to_owned())) {
                Ok(Forked { id, notes }) => Ok(Forked { id, notes: [undo, notes].concat() }),
                Err(error) => Err(undo.into_iter().fold(error, anyhow::Error::context)),
            }
        })
    }

    fn compare(&mut self, a: SessionId, b: SessionId) -> Reply<Result<Comparison>> {
        self.at_home(vec![a.clone(), b.clone()], move |home| {
            let store = &home.store;
            home.compare(&store.tree(&a)?.read()?, &store.tree(&b)?.read()?)
        })
    }

    fn live(&mut self) -> Reply<Result<Vec<Listing>>> {
        self.at_home(Vec::new(), |home| dsh_journal::list_live(&home.store))
    }

    fn bisect(
        &mut self,
        id: SessionId,
        command: String,
        watch: BisectWatcher,
        stop: CancellationToken,
    ) -> Reply<Result<Bisected>> {
        let seams = self.scope.lookup().zip(self.scope.lookup());
        self.on_tree(id, move |home, tree| {
            let (sandbox, subprocess) =
                seams.context("a bisect needs the rows sandbox and subprocess")?;
            home.bisect(&tree, command, Services { sandbox, subprocess, stop, watch })
        })
    }
}
