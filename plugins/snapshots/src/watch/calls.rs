//! Puts a snapshot on either side of each call that can change files, however the call ends.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{Next, Scope, Session, hooks::Execute, now, tool::Invocation, tool::Outcome};
use dsh_events::{Author, CallId, Effects, Occasion, SandboxMode, SessionId};
use dsh_projections::Settings;
use parking_lot::Mutex;

use super::{
    NamedFile,
    recorder::{Recorder, SnapshotOrder, is_open},
};
use crate::blame::{Blame, Call, pulse_name, words_of};

/// The arguments by which a recoverable tool names the file that it changes.
const FILE_ARGUMENTS: [&str; 2] = ["file_path", "path"];
const PULSE: Duration = Duration::from_millis(200);

type Key = (SessionId, CallId);

pub struct Watcher {
    pub recorder: Recorder,
    pub scope: Scope,
    user_home: Option<PathBuf>,
    /// The calls that have had their first snapshot and not their second.
    running: Mutex<HashMap<Key, Running>>,
    /// The sessions that have changed files, or might have.
    sessions: Mutex<HashMap<SessionId, Session>>,
}

#[derive(Clone)]
struct Running {
    session: Session,
    call: Call,
}

fn key(call: &Invocation) -> Key {
    (call.session.id().clone(), call.call_id.clone())
}

impl Watcher {
    pub fn new(recorder: Recorder, scope: Scope, user_home: Option<PathBuf>) -> Arc<Self> {
        let (running, sessions) = Default::default();
        Arc::new(Self { recorder, scope, user_home, running, sessions })
    }

    pub async fn before(&self, call: &Invocation) -> Result<()> {
        // The one editor tool declares the effects of all its commands.
        let only_views =
            call.effects == Effects::Recoverable && call.arguments["command"] == "view";
        if call.effects == Effects::ReadOnly || only_views {
            return Ok(());
        }
        let (session, settings) =
            (&call.session, call.session.read(|state| state.settings.clone()));
        let file = match call.effects {
            _ if settings.permission.mode == Some(SandboxMode::ReadOnly)
                // The approval hook is further out, so it has not given its answer yet.
                && call.escalation.is_none()
                && call.granted.is_none() =>
            {
                return Ok(());
            }
            Effects::Recoverable => match self.file_of(call, &settings).await? {
                None => return Ok(()),
                file => file,
            },
            _ => None,
        };
        self.catch_up(session).await?;
        let (call_id, started) = (call.call_id.clone(), now());
        let words = call.arguments["command"].as_str().filter(|_| file.is_none()).map(words_of);
        let (id, words) = (call_id.clone(), words.unwrap_or_default());
        let mut own = Call {
            session: session.id().clone(),
            id,
            started,
            ended: None,
            file: file.clone(),
            words,
        };
        let request = match call.earlier_intent {
            // Before the crash, this very call may have made its change.
            Some(_) => {
                let blame =
                    session.read(|state| Blame::of_session(Author::Others, session.id(), state));
                SnapshotOrder::new(Occasion::AfterCall { call_id }, Some(blame.after(own.clone())))
            }
            None => SnapshotOrder::new(Occasion::BeforeCall { call_id }, None),
        };
        self.recorder.take(session, SnapshotOrder { file, ..request }).await?;

        own.started = now();
        self.recorder.note(session, &own)?;
        self.sessions.lock().insert(session.id().clone(), session.clone());
        self.running.lock().insert(key(call), Running { session: session.clone(), call: own });
        Ok(())
    }

    /// The file that a call names, relative to the workspace; `None` if it is elsewhere.
    async fn file_of(&self, call: &Invocation, settings: &Settings) -> Result<Option<PathBuf>> {
        let Some(named) = FILE_ARGUMENTS.iter().find_map(|name| call.arguments[name].as_str())
        else {
            return Ok(None);
        };
        let (cwd, workspace) = (settings.cwd.clone(), settings.workspace.clone());
        let original =
            call.session.read(|state| state.family.descriptor.originals.first().cloned());
        let file = NamedFile { named: named.into(), cwd, workspace, original };
        Ok(match self.scope.machine_of(&call.session)? {
            Some(remote) => remote.ask(&file).await?,
            None => file.locate(self.user_home.as_deref()),
        })
    }

    pub async fn during(self: Arc<Self>, call: Invocation, next: Next<Execute>) -> Result<Outcome> {
        let key = key(&call);
        if !self.running.lock().contains_key(&key) {
            return next.run(call).await;
        }
        let pulse = pulse_name(call.session.id());
        let mut cancel = OnCancel(Some((self.clone(), key)));
        let (mut work, mut pulsed) = (std::pin::pin!(next.run(call)), false);
        let blobs = &self.recorder.archive.blobs;
        let outcome = loop {
            match tokio::time::timeout(PULSE, &mut work).await {
                Ok(outcome) => break outcome,
                Err(_) => pulsed |= blobs.write_hint(&pulse, &[]).is_ok(),
            }
        };
        cancel.0 = None;
        if pulsed {
            std::fs::remove_file(blobs.hint(&pulse)).ok();
        }
        outcome
    }

    pub async fn after(&self, call: &Invocation) -> Result<()> {
        self.finish(&key(call), false).await
    }

    /// The call stays on the list until its snapshot is taken, so that whoever comes next makes up
    /// for an attempt that was itself cancelled.
    async fn finish(&self, key: &Key, cut_off: bool) -> Result<()> {
        let ended = |running: &mut Running| {
            running.call.ended.get_or_insert_with(now);
            running.clone()
        };
        let Some(Running { session, call }) = self.running.lock().get_mut(key).map(ended) else {
            return Ok(());
        };
        self.recorder.note(&session, &Call { words: Vec::new(), ..call.clone() })?;
        let blame = session.read(|state| Blame::of_session(Author::Agent, session.id(), state));
        let request = SnapshotOrder::new(
            Occasion::AfterCall { call_id: key.1.clone() },
            Some(blame.after(call)),
        );
        self.recorder.take(&session, SnapshotOrder { cut_off, ..request }).await?;
        self.running.lock().remove(key);
        Ok(())
    }

    /// Takes the snapshot that a cancel or a crash left untaken.
    pub async fn catch_up(&self, session: &Session) -> Result<()> {
        for key in self.left_behind(session) {
            self.finish(&key, true).await?;
        }
        let unwatched = session.read(|state| state.snapshot.unwatched_call.clone());
        if let Some(call_id) = unwatched.filter(|call| !is_open(session, call)) {
            let request = SnapshotOrder::new(Occasion::AfterCall { call_id }, None);
            self.recorder.take(session, SnapshotOrder { cut_off: true, ..request }).await?;
        }
        Ok(())
    }

    fn left_behind(&self, session: &Session) -> Vec<Key> {
        let own: Vec<_> =
            self.running.lock().keys().filter(|it| it.0 == *session.id()).cloned().collect();
        own.into_iter().filter(|(_, call)| !is_open(session, call)).collect()
    }

    /// Runs [`Self::catch_up`] in the background, so that no request waits for it.
    pub fn catch_up_later(self: Arc<Self>, session: &Session) {
        let is_unwatched = session.read(|state| state.snapshot.unwatched_call.is_some());
        if is_unwatched || !self.left_behind(session).is_empty() {
            self.sessions.lock().insert(session.id().clone(), session.clone());
            let session = session.clone();
            self.scope.clone().spawn(async move { drop(self.catch_up(&session).await) });
        }
    }

    /// Takes the last snapshots of the tree with this root, or of all. A journal that can take no
    /// more leaves them to the next process.
    pub async fn close(&self, root: Option<&SessionId>) {
        let closes = |id: &SessionId| root.is_none_or(|root| id.split().0 == *root);
        let keys: Vec<_> =
            self.running.lock().keys().filter(|(id, _)| closes(id)).cloned().collect();
        for key in keys {
            self.finish(&key, true).await.ok();
        }
        let sessions: Vec<_> = self.sessions.lock().extract_if(|id, _| closes(id)).collect();
        for (_, session) in sessions {
            self.catch_up(&session).await.ok();
            if session.read(|state| state.snapshot.job_ended || !state.jobs.running.is_empty()) {
                self.recorder
                    .take(&session, SnapshotOrder::new(Occasion::Request, None))
                    .await
                    .ok();
            }
        }
        self.recorder.close(root).await;
    }
}

/// Takes the second snapshot at once if the call is dropped, before anyone else changes a file.
struct OnCancel(Option<(Arc<Watcher>, Key)>);

impl Drop for OnCancel {
    fn drop(&mut self) {
        if let Some((watcher, key)) = self.0.take() {
            watcher.scope.clone().spawn(async move { drop(watcher.finish(&key, true).await) });
        }
    }
}
