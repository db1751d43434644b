//! The row `snapshots`: its hooks around tool calls, and its seam.

mod calls;
mod named_file;
mod recorder;
mod skipped;

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context as _, Result, bail};
use dsh_actors::{
    Context, Plugin, Reply, Session,
    hooks::{Execute, PostExecute, PreExecute, PreStep, SessionClose, SubagentStop},
    seams::{Arrived, Journal, Snapshots, SnapshotsProvider, Storage, WorkspaceCopy},
};
use dsh_events::{Author, BlobId, Occasion};
use dsh_projections::LatestSnapshot;
use dsh_store::{BlobStore, LEASE_SIGNAL, Store};
use tokio::signal::unix::signal;

pub use self::named_file::NamedFile;
use self::{
    calls::Watcher,
    recorder::{Recorder, SnapshotOrder},
};
use crate::{
    Archive, Config, Difference, Entry, Files, Timeline, Verbatim, archive::hash_of, blame::Blame,
};

pub fn plugin() -> Plugin {
    // It injects the journal so as to stop first, with the sessions still open for its last snapshots.
    Plugin::new(crate::PLUGIN, start).provides::<Snapshots>().injects::<Journal>()
}

fn start(config: Config, cx: &Context) -> Result<()> {
    // Whatever rewinds or forks in this process looks the configuration up here.
    cx.register(config);
    let recorder = Recorder::new(Archive::new(&cx.launch.home, config), cx.scope.clone());
    let watcher = Watcher::new(recorder, cx.scope.clone(), cx.launch.user_home.clone());
    let (git, mut writers) =
        (watcher.recorder.archive.blobs.git.clone(), signal(LEASE_SIGNAL.into())?);
    cx.spawn(async move {
        while writers.recv().await.is_some() {
            let git = git.clone();
            tokio::task::spawn_blocking(move || git.guard.defend()).await.ok();
        }
    });
    if cx.launch.store().is_some() {
        let own = watcher.clone();
        cx.spawn(async move { drop(own.back_with_store().await) });
    }
    crate::worktree::offer(&cx.scope, watcher.recorder.archive.reaching(None));
    let closing = watcher.clone();
    cx.defer(async move { closing.close(None).await });

    let own = watcher.clone();
    cx.on(SessionClose, move |root| {
        let watcher = own.clone();
        async move {
            watcher.close(Some(root.id())).await;
            Ok(())
        }
    });
    let own = watcher.clone();
    cx.on(SubagentStop, move |child| {
        let watcher = own.clone();
        async move {
            watcher.recorder.close_copy(&child).await;
            Ok(())
        }
    });
    let own = watcher.clone();
    cx.around(PreStep, move |step, next| {
        own.clone().catch_up_later(&step.session);
        let (watcher, session) = (own.clone(), step.session.clone());
        let prepare = async move { drop(watcher.recorder.use_the_wait(&session)) };
        own.scope.use_the_wait(&step.session, prepare);
        next.run(step)
    });
    let own = watcher.clone();
    // This snapshot is taken after any approval, and before the call counts as started.
    cx.around(PreExecute, move |call, next| {
        let watcher = own.clone();
        async move {
            let call = next.run(call).await?;
            watcher.before(&call).await.map(|()| call)
        }
    });
    let own = watcher.clone();
    cx.around(Execute, move |call, next| own.clone().during(call, next));
    let own = watcher.clone();
    // This one is taken after the other hooks, one of which may format what was written.
    cx.around(PostExecute, move |(call, outcome), next| {
        let watcher = own.clone();
        async move {
            let outcome = next.run((call.clone(), outcome)).await;
            watcher.after(&call).await.and(outcome)
        }
    });
    cx.provide::<Snapshots>(Box::new(Provider(watcher))).map(drop)
}

impl Watcher {
    async fn back_with_store(&self) -> Result<Store> {
        let store = self.scope.wanted::<Storage>().await?.store().await?;
        self.recorder.archive.blobs.back_with(&store);
        Ok(store)
    }
}

struct Provider(Arc<Watcher>);

async fn take(watcher: &Watcher, session: &Session, blame: Option<Blame>) -> Result<BlobId> {
    watcher.recorder.take(session, SnapshotOrder::new(Occasion::Request, blame)).await?;
    match session.read(|state| (state.snapshot.failure.clone(), state.snapshot.tree.clone())) {
        (Some(failure), _) => bail!("the workspace has no snapshot: {failure}"),
        (None, tree) => tree.context("the workspace has no snapshot"),
    }
}

impl SnapshotsProvider for Provider {
    fn take(&mut self, session: Session, by: Author) -> Reply<Result<BlobId>> {
        let watcher = self.0.clone();
        let blame = session.read(|state| Blame::of_session(by, session.id(), state));
        Reply::later(async move { take(&watcher, &session, Some(blame)).await })
    }

    fn copy(&mut self, session: Session, into: PathBuf) -> Reply<Result<WorkspaceCopy>> {
        let watcher = self.0.clone();
        Reply::later(async move {
            take(&watcher, &session, None).await?;
            let source = session.read(|state| state.settings.workspace.clone());
            write_out(&watcher, &session, None, source, into).await
        })
    }

    fn recreate(
        &mut self,
        session: Session,
        source: PathBuf,
        into: PathBuf,
    ) -> Reply<Result<WorkspaceCopy>> {
        let watcher = self.0.clone();
        let git_work = session.read(|state| state.snapshot.git_work.clone());
        Reply::later(async move { write_out(&watcher, &session, git_work, source, into).await })
    }

    fn bring_git(&mut self, workspace: PathBuf, work: BlobId) -> Reply<Result<Vec<String>>> {
        let archive = self.0.recorder.archive.clone();
        Reply::blocking(move || archive.unpack_git_work(&workspace, &work))
    }

    fn bring(
        &mut self,
        session: Session,
        folders: Vec<PathBuf>,
        is_own: bool,
    ) -> Reply<Result<Option<Arrived>>> {
        let watcher = self.0.clone();
        Reply::later(async move {
            if session.read(|it| it.snapshot.tree.is_none()) {
                return Ok(None);
            }
            let store = watcher.back_with_store().await?;
            session.sync().await?;
            let is_ready =
                session.read(|it| it.settings.arrival.as_ref().is_some_and(|it| it.home.is_some()));
            let bring = move || {
                let (archive, reader) =
                    (&watcher.recorder.archive, store.tree(session.id())?.read()?);
                archive.bring(&Timeline::read(&reader, archive), &folders, is_own, is_ready)
            };
            tokio::task::spawn_blocking(bring).await?
        })
    }

    fn worktree(&mut self, of: PathBuf) -> Reply<Result<WorkspaceCopy>> {
        let archive = self.0.recorder.archive.reaching(None);
        Reply::blocking(move || archive.make_worktree(&of))
    }

    fn diff(&mut self, session: Session, from: BlobId, to: BlobId) -> Reply<Result<String>> {
        let (archive, machine) =
            (self.0.recorder.archive.clone(), self.0.scope.machine_of(&session));
        Reply::blocking(move || {
            let mut differences =
                archive.compare(Some(BlobStore::hash(&from)?), BlobStore::hash(&to)?)?;
            // Nobody deleted a file that a move has left behind.
            let is_left = |it: &Difference| {
                it.after.is_none()
                    && it
                        .before
                        .and_then(Entry::blob)
                        .is_some_and(|it| archive.blobs.is_withheld(&it))
            };
            differences.retain(|it| !is_left(it));
            let hidden = archive.secret_lines(&differences, session.secrets())?;
            let workspace = session.read(|state| state.settings.workspace.clone());
            let below = archive.reaching(machine?).place_in_repository(workspace)?;
            let patch = archive.appliable(&differences, &below, &hidden, Verbatim::Utf8)?;
            let omissions: String = patch.omissions.iter().map(|it| format!("{it}.\n")).collect();
            Ok(omissions + str::from_utf8(&patch.bytes)?)
        })
    }
}

/// Writes out the session's latest snapshot.
async fn write_out(
    watcher: &Watcher,
    session: &Session,
    git_work: Option<BlobId>,
    source: PathBuf,
    into: PathBuf,
) -> Result<WorkspaceCopy> {
    let LatestSnapshot { tree, whole, head, .. } = session.read(|state| state.snapshot.clone());
    let archive = watcher.recorder.archive.reaching(watcher.scope.machine_of(session)?);
    let copy = move || {
        let held =
            |id: Option<BlobId>| anyhow::Ok(hash_of(id.as_ref())?.filter(|it| archive.holds(it)));
        let tree = held(tree)?.context("its snapshot is not in this dsh home")?;
        let files = Files {
            tree,
            whole: held(whole)?.unwrap_or(tree),
            repositories: None,
            head,
            caveat: None,
        };
        archive.recreate(files, git_work, &source, &into)
    };
    tokio::task::spawn_blocking(copy).await?
}
