//! Takes a session's snapshot and records it. The sessions in one workspace share one scanner, in turn.

use std::{collections::HashMap, mem::discriminant, path::PathBuf, sync::Arc};

use anyhow::Result;
use blake3::Hash;
use dsh_actors::{Scope, Session};
use dsh_events::{Author, CallId, Event, Occasion, SessionId, Snapshot};
use dsh_projections::{LatestSnapshot, bytes};
use dsh_store::Lease;
use parking_lot::Mutex;

use crate::{
    Archive, Difference,
    describe::{Blame, some_of},
    scan::{Scanner, TooLarge, View},
    tree::{Entry, Gap},
};

type Shared = Arc<tokio::sync::Mutex<Workspace>>;

struct Workspace {
    scanner: Scanner,
    /// The tree that the latest call left, and the root session that the call was under.
    left_by: Option<(Hash, SessionId)>,
}

pub struct Recorder {
    pub archive: Arc<Archive>,
    scope: Scope,
    /// By path and, for another machine, the epoch of the link to it.
    workspaces: Mutex<HashMap<(PathBuf, Option<u64>), Shared>>,
}

pub struct Request {
    pub occasion: Occasion,
    /// `None` for what has changed while the session had no call running.
    pub blame: Option<Blame>,
    /// A tool is about to change this file, so it is captured even if it is ignored.
    pub file: Option<PathBuf>,
    /// The call did not run to its end. That it has now been seen to is recorded in any case.
    pub cut_off: bool,
}

impl Request {
    pub fn new(occasion: Occasion, blame: Option<Blame>) -> Self {
        Self { occasion, blame, file: None, cut_off: false }
    }

    fn new_pin(&self, scanner: &Scanner, latest: &LatestSnapshot) -> Option<String> {
        let file = self.file.as_ref().filter(|file| scanner.ignores(file))?;
        Some(file.to_string_lossy().into_owned()).filter(|file| !latest.pinned.contains(file))
    }

    fn is_needless(&self, view: &View, scanner: &Scanner, latest: &LatestSnapshot) -> bool {
        view.is_recorded(latest)
            && !(self.cut_off && latest.unwatched_call.is_some())
            && self.new_pin(scanner, latest).is_none()
    }
}

pub fn is_open(session: &Session, call: &CallId) -> bool {
    session.read(|state| state.position.call(call).is_some())
}

impl Recorder {
    pub fn new(archive: Archive, scope: Scope) -> Self {
        Self { archive: Arc::new(archive), scope, workspaces: Mutex::default() }
    }

    fn workspace(&self, session: &Session, workspace: PathBuf) -> Result<Shared> {
        let remote = self.scope.machine_of(session)?;
        let (mut all, epoch) = (self.workspaces.lock(), remote.as_ref().map(|it| it.0.epoch()));
        all.retain(|(_, made), _| made.is_none() || *made == epoch);
        let make = |(path, _): &(PathBuf, _)| {
            let scanner = Scanner::new(&self.archive.reaching(remote), path);
            Arc::new(Workspace { scanner, left_by: None }.into())
        };
        Ok(all.entry((workspace, epoch)).or_insert_with_key(make).clone())
    }

    /// A snapshot that fails is recorded as failed. Only the journal's own failure is an error.
    pub async fn take(&self, session: &Session, request: Request) -> Result<()> {
        let workspace = session.read(|state| state.settings.workspace.clone());
        let mut workspace = self.workspace(session, workspace)?.lock_owned().await;
        let scanner = &mut workspace.scanner;
        let latest = session.read(|state| state.snapshot.clone());
        scanner.pin(&latest.pinned);
        if scanner.glance().is_some_and(|view| request.is_needless(&view, scanner, &latest)) {
            return Ok(());
        }
        // Once begun it runs to its end, so a cancel cannot come between a scan and its event.
        let (archive, own) = (self.archive.clone(), session.clone());
        let record = move || record(&archive, &mut workspace, &own, &latest, request);
        if let Some(_lease) = tokio::task::spawn_blocking(record).await?? {
            session.sync().await?;
        }
        Ok(())
    }

    /// For a workspace that may yet change with nobody watching.
    pub async fn keep(&self, session: &Session, workspace: PathBuf) -> Result<()> {
        self.workspace(session, workspace)?.lock().await.scanner.keep();
        Ok(())
    }

    /// Removes what was stored for workspaces in which nothing has changed.
    /// Forgets the workspaces that are not being scanned, or `all`.
    pub async fn close(&self, all: bool) {
        let is_done = |_: &_, it: &mut Shared| all || Arc::strong_count(it) == 1;
        let workspaces: Vec<_> = self.workspaces.lock().extract_if(is_done).collect();
        for (_, workspace) in workspaces {
            workspace.lock().await.scanner.save_stat_cache();
        }
    }
}

/// Returns a lease if the event that it appended names blobs.
fn record(
    archive: &Archive,
    workspace: &mut Workspace,
    session: &Session,
    latest: &LatestSnapshot,
    request: Request,
) -> Result<Option<Lease>> {
    let (mut snapshot, notice, lease) = match capture(archive, workspace, session, latest, &request)
    {
        Ok(None) => return Ok(None),
        Ok(Some((snapshot, skipped, lease))) => (snapshot, skipped, Some(lease)),
        Err(error) => {
            // The files may have changed, and what went before is the only way back.
            workspace.scanner.keep();
            let failure = format!("{error:#}");
            if latest.failure.is_some() && !request.cut_off {
                return Ok(None);
            }
            let what =
                if error.is::<TooLarge>() { "snapshots are off" } else { "a snapshot failed" };
            let notice = format!("{what}, so files cannot be rewound to this point: {failure}");
            (Snapshot { failure: Some(failure), ..Snapshot::default() }, Some(notice), None)
        }
    };
    if latest.has_changes || !snapshot.changes.is_empty() {
        workspace.scanner.keep();
    }
    snapshot.occasion = match request.occasion {
        Occasion::AfterCall { call_id } if request.cut_off && !is_open(session, &call_id) => {
            Occasion::AfterCutOff { call_id }
        }
        occasion => occasion,
    };
    session.append(Event::Snapshot(Box::new(snapshot)))?;
    notice.map(|notice| session.notify(notice)).transpose()?;
    Ok(lease)
}

/// The event and the notice that the workspace calls for, if it calls for any.
fn capture(
    archive: &Archive,
    Workspace { scanner, left_by }: &mut Workspace,
    session: &Session,
    latest: &LatestSnapshot,
    request: &Request,
) -> Result<Option<(Snapshot, Option<String>, Lease)>> {
    let (mut view, lease) = scanner.scan()?;
    if request.is_needless(&view, scanner, latest) {
        return Ok(None);
    }
    let pin = request.new_pin(scanner, latest);
    if pin.is_some() {
        scanner.pin(&pin);
        view = scanner.scan()?.0;
    }
    let mark = Some((view.tree, session.id().split().0));
    let blame = match &request.blame {
        Some(blame) => blame.clone(),
        None if *left_by == mark => Blame::on(Author::Agent),
        None => session.read(|state| Blame::between_calls(archive, session.id(), state)),
    };
    *left_by = mark.filter(|_| blame.by == Author::Agent);
    let (snapshot, differences) = archive.describe(latest, &view, &blame, session.secrets())?;
    let snapshot = Snapshot { pinned: pin.into_iter().collect(), ..snapshot };
    Ok(Some((snapshot, newly_skipped(archive, &differences), lease)))
}

fn newly_skipped(archive: &Archive, differences: &[Difference]) -> Option<String> {
    let skipped = differences.iter().filter_map(|it| {
        let why = match (it.before, it.after?) {
            (Some(Entry::Uncaptured(old)), Entry::Uncaptured(new))
                if discriminant(&old) == discriminant(&new) =>
            {
                return None;
            }
            (_, Entry::Uncaptured(Gap::TooLarge { .. })) => {
                format!("over {}", bytes(archive.config.max_file_bytes as usize))
            }
            (_, Entry::Uncaptured(gap @ Gap::Unreadable)) => gap.reason().into(),
            _ => return None,
        };
        Some(format!("{} ({why})", it.path.display()))
    });
    let skipped: Vec<_> = skipped.collect();
    (!skipped.is_empty()).then(|| {
        format!("snapshots skip {}; a rewind leaves such files alone", some_of(&skipped, ", "))
    })
}
