//! Takes a session's snapshot and records it. The sessions in one workspace share one scanner, in turn.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use dsh_actors::{Scope, Session, now};
use dsh_events::{CallId, Event, Millis, Occasion, SessionId, Snapshot};
use dsh_projections::LatestSnapshot;
use dsh_store::Lease;
use parking_lot::Mutex;

use super::skipped::{new_gaps, skipping};
use crate::{
    Archive,
    blame::{Blame, Call, Ledger},
    scan::{Patience, Purpose, Scanner, TooLarge, View},
};

/// No more than this is stored for a run that may never change a file.
const PREPARED_BYTES: u64 = 200 << 20;
/// Audits take no more than one part in this many of the time.
const AUDIT_SHARE: u32 = 20;
/// How long a snapshot's event waits for the call or the request that follows it to sync the journal.
const NEXT_SYNC: Duration = Duration::from_millis(100);

struct Workspace {
    work: Arc<tokio::sync::Mutex<Work>>,
    /// Calls are noted in this ledger, outside the lock, so that they never wait for a scan.
    ledger: Ledger,
    /// The root sessions that work there.
    roots: Mutex<HashSet<SessionId>>,
    /// A snapshot is waiting, so an audit has to give way.
    is_wanted: AtomicBool,
    is_closing: AtomicBool,
}

struct Work {
    scanner: Scanner,
    ledger: Ledger,
    /// When each session last looked.
    looked: HashMap<SessionId, Millis>,
    /// The latest snapshot of each tree, which a new subagent's first one is told apart from.
    latest: HashMap<SessionId, LatestSnapshot>,
    is_prepared: bool,
    /// Whether the latest snapshot was stored, so that the next one can be expected to be.
    is_storing: bool,
    /// When the next audit may begin. None is needed until a snapshot has been taken.
    audit_due: Option<Instant>,
    audit_pause: Duration,
}

/// The path and, for another machine, the epoch of the link to it.
type Key = (PathBuf, Option<u64>);

pub struct Recorder {
    pub archive: Arc<Archive>,
    scope: Scope,
    workspaces: Mutex<HashMap<Key, Arc<Workspace>>>,
}

pub struct SnapshotOrder {
    pub occasion: Occasion,
    /// It is `None` for what has changed while the session had no call running.
    pub blame: Option<Blame>,
    /// A tool is about to change this file, so diffs show it even if it is ignored.
    pub file: Option<PathBuf>,
    /// Whether the call was cut off. Its snapshot is then recorded even if nothing has changed.
    pub cut_off: bool,
}

impl SnapshotOrder {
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

    fn workspace(&self, session: &Session) -> Result<Arc<Workspace>> {
        let (remote, path) =
            (self.scope.machine_of(session)?, session.read(|it| it.settings.workspace.clone()));
        let (mut all, epoch) = (self.workspaces.lock(), remote.as_ref().map(|it| it.0.epoch()));
        all.retain(|(_, made), _| made.is_none() || *made == epoch);
        let make = |(path, _): &Key| {
            let ledger = || session.read(|state| Ledger::new(&self.archive.blobs, state));
            let scanner = Scanner::new(&self.archive.reaching(remote), path, Purpose::Record);
            let (looked, latest, is_prepared, is_storing, audit_due, audit_pause) =
                Default::default();
            let work = Work {
                scanner,
                ledger: ledger(),
                looked,
                latest,
                is_prepared,
                is_storing,
                audit_due,
                audit_pause,
            };
            let (roots, is_wanted, is_closing) = Default::default();
            Arc::new(Workspace {
                work: Arc::new(work.into()),
                ledger: ledger(),
                roots,
                is_wanted,
                is_closing,
            })
        };
        let workspace = all.entry((path, epoch)).or_insert_with_key(make);
        workspace.roots.lock().insert(session.id().split().0);
        Ok(workspace.clone())
    }

    /// Tells the other sessions in the workspace of a call's start or end.
    pub fn note(&self, session: &Session, call: &Call) -> Result<()> {
        self.workspace(session).map(|workspace| workspace.ledger.note(call))
    }

    /// Uses time in which the model is thinking: for the first snapshot, and later for audits.
    pub fn use_the_wait(&self, session: &Session) -> Result<()> {
        let workspace = self.workspace(session)?;
        let Ok(mut work) = workspace.work.clone().try_lock_owned() else { return Ok(()) };
        session.read(|state| work.scanner.pin(&state.snapshot.pinned));
        workspace.is_wanted.store(false, Relaxed);
        tokio::task::spawn_blocking(move || {
            if !std::mem::replace(&mut work.is_prepared, true) {
                work.ledger.catch_up();
                work.scanner.prepare(Patience {
                    stop: Some(&workspace.is_closing),
                    most_bytes: Some(PREPARED_BYTES),
                });
            } else if work.audit_due.is_some_and(|due| due <= Instant::now()) {
                let began = Instant::now();
                let is_done = work.scanner.audit(&workspace.is_wanted);
                work.audit_pause = began.elapsed() * AUDIT_SHARE;
                work.audit_due = (!is_done).then(|| Instant::now() + work.audit_pause);
            }
        });
        Ok(())
    }

    /// A snapshot that fails is recorded as failed. Only the journal's own failure is an error.
    pub async fn take(&self, session: &Session, request: SnapshotOrder) -> Result<()> {
        let workspace = self.workspace(session)?;
        workspace.is_wanted.store(true, Relaxed);
        let mut work = workspace.work.clone().lock_owned().await;
        let due = Instant::now() + work.audit_pause;
        work.audit_due.get_or_insert(due);
        work.is_prepared = true;
        let latest = session.read(|state| state.snapshot.clone());
        let since = work.looked.insert(session.id().clone(), now());
        work.scanner.pin(&latest.pinned);
        // The work that ends here may have gone through an overlay, of which older kernels tell nothing.
        if request.occasion == Occasion::Request
            && session.read(|it| !it.family.descriptor.lent.is_empty())
        {
            work.scanner.doubt_all();
        }
        if work
            .scanner
            .glance()
            .cloned()
            .is_some_and(|view| request.is_needless(&view, &work.scanner, &latest))
        {
            return Ok(());
        }
        let is_followed_by_sync = request.occasion != Occasion::Request && !request.cut_off;
        // Once begun it runs to its end, so a cancel cannot come between a scan and its event.
        let own = session.clone();
        let record = move || record(&mut work, &own, (&latest, since), request);
        match tokio::task::spawn_blocking(record).await?? {
            Some(lease) if is_followed_by_sync => {
                let (session, next_sync) = (session.clone(), session.next_sync());
                self.scope.spawn(async move {
                    if tokio::time::timeout(NEXT_SYNC, next_sync).await != Ok(true) {
                        session.sync().await.ok();
                    }
                    drop(lease);
                });
            }
            Some(_lease) => session.sync().await?,
            None => {}
        }
        Ok(())
    }

    /// Forgets the workspaces that only the tree with this root works in. With no root, it forgets all.
    pub async fn close(&self, root: Option<&SessionId>) {
        self.close_where(|_, workspace| {
            let mut roots = workspace.roots.lock();
            roots.retain(|other| root.is_some_and(|root| root != other));
            roots.is_empty()
        })
        .await
    }

    /// Forgets the copy that a subagent has worked in, once it is done.
    pub async fn close_copy(&self, child: &Session) {
        let copy = child.read(|state| state.own_copy());
        self.close_where(|(path, _), _| Some(path) == copy.as_ref()).await
    }

    async fn close_where(&self, mut is_done: impl FnMut(&Key, &Workspace) -> bool) {
        let done: Vec<_> = self.workspaces.lock().extract_if(|key, it| is_done(key, it)).collect();
        for (_, workspace) in done {
            [&workspace.is_wanted, &workspace.is_closing]
                .iter()
                .for_each(|flag| flag.store(true, Relaxed));
            let mut work = workspace.work.clone().lock_owned().await;
            drop(workspace);
            // The scanner is dropped there as well, which takes some milliseconds in a large workspace.
            tokio::task::spawn_blocking(move || work.scanner.save_stat_cache()).await.ok();
        }
        if self.workspaces.lock().is_empty() {
            self.archive.blobs.git.guard.clear();
        }
    }
}

/// `since` is when the session last looked. Returns a lease if the event that it appended names blobs.
fn record(
    work: &mut Work,
    session: &Session,
    (latest, since): (&LatestSnapshot, Option<Millis>),
    request: SnapshotOrder,
) -> Result<Option<Lease>> {
    let captured = capture(work, session, (latest, since), &request);
    // The journal's writer waits for the blobs while the step goes on. A failure then stops the run,
    // so the first snapshot waits here, where a disk that takes none only turns snapshots off.
    let stored = match work.scanner.committing() {
        Some(blobs) if work.is_storing && matches!(captured, Ok(Some(_))) => {
            session.store_after(Box::new(|| blobs.wait())).map_err(Into::into)
        }
        _ => work.scanner.end_scan(),
    };
    let captured = stored.and(captured);
    work.is_storing = captured.is_ok();
    let (mut snapshot, notice, lease) = match captured {
        Ok(None) => return Ok(None),
        Ok(Some((snapshot, skipped, lease))) => (snapshot, skipped, Some(lease)),
        Err(error) => {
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
    snapshot.occasion = match request.occasion {
        Occasion::AfterCall { call_id } if request.cut_off && !is_open(session, &call_id) => {
            Occasion::AfterCutOff { call_id }
        }
        occasion => occasion,
    };
    session.append(Event::Snapshot(Box::new(snapshot)))?;
    work.latest.insert(session.id().split().0, session.read(|state| state.snapshot.clone()));
    notice.map(|notice| session.notify(notice)).transpose()?;
    Ok(lease)
}

/// The event and the notice that the workspace calls for, if it calls for any. They are made
/// while the scan's blobs are being synced, so the caller has to end the scan.
fn capture(
    Work { scanner, ledger, latest: of_trees, .. }: &mut Work,
    session: &Session,
    (latest, since): (&LatestSnapshot, Option<Millis>),
    request: &SnapshotOrder,
) -> Result<Option<(Snapshot, Option<String>, Lease)>> {
    let (mut view, lease) = scanner.begin_scan()?;
    if request.is_needless(&view, scanner, latest) {
        return Ok(None);
    }
    let pin = request.new_pin(scanner, latest);
    if pin.is_some() {
        scanner.pin(&pin);
        view = scanner.scan()?.0;
    }
    let (earlier, since) = match of_trees.get(&session.id().split().0) {
        Some(relatives) if latest.tree.is_none() => (relatives, relatives.time),
        _ => (latest, since.unwrap_or(latest.time)),
    };
    let (archive, blame) = (&scanner.archive, request.blame.clone());
    let blame =
        blame.unwrap_or_else(|| session.read(|state| Blame::between_calls(session.id(), state)));
    let (snapshot, differences) = archive.describe(
        earlier,
        (&view, Some(scanner)),
        &blame.among(ledger, since),
        session.secrets(),
    )?;
    let mut snapshot = Snapshot { pinned: pin.into_iter().collect(), ..snapshot };
    if session.can_move()
        && (latest.git_work.is_none() || latest.repositories != snapshot.repositories)
    {
        // If this fails the files still move, and the model is told that the repository did not.
        let work = archive
            .gather_git_work(&scanner.workspace, earlier, &snapshot, &|path| scanner.ignores(path));
        snapshot.git_work = work.unwrap_or_default();
    }
    let gaps = match differences {
        Some(differences) => new_gaps(differences),
        None => {
            scanner.gaps().map_or_else(|| archive.compare(None, view.tree).map(new_gaps), Ok)?
        }
    };
    Ok(Some((snapshot, skipping(archive, gaps), lease)))
}
