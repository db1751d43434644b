//! Keeps track of the sessions that use each enclosure, reviews it around their calls, and ends it
//! when the last of them has left.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dsh_actors::{BoxFuture, Session};
use dsh_events::{SandboxMode, SessionId};
use futures_util::FutureExt;

use super::{Enclosures, key_of};
use crate::enclosure::Enclosure;
use crate::gate;
use crate::guarded::Author;
use crate::helper::listeners;
use crate::review::{Findings, Occasion, Review};

pub struct Workspace {
    given: PathBuf,
    resolved: PathBuf,
}

impl Enclosures {
    pub fn add_user(&self, session: SessionId, workspace: &Path) {
        if self.users.lock().get(&session).is_none_or(|it| it.given != workspace) {
            let resolved = crate::rules::resolve(workspace);
            self.users.lock().insert(session, Workspace { given: workspace.into(), resolved });
        }
    }

    pub fn sessions_in(&self, workspace: &Path) -> Vec<SessionId> {
        let users = self.users.lock();
        users.iter().filter(|(_, it)| it.resolved == workspace).map(|(id, _)| id.clone()).collect()
    }

    /// Whether all that listens on this port is a server of the session's sandbox, or of its tree's commands.
    pub fn serves(&self, session: &Session, port: u16) -> BoxFuture<'static, bool> {
        let workspace = session.read(|it| it.settings.workspace.clone());
        let confined = self.within(&workspace).into_iter().filter(|it| it.policy.is_confined());
        let wardens: Vec<_> = confined.map(|it| it.process.id.to_string()).collect();
        let root = session.id().split().0;
        let is_own = move |process: &Path| {
            wardens.iter().any(|it| process.ends_with(it))
                || listeners::session_of(process)
                    .is_some_and(|id| gate::ends_with(&id.into(), &root))
        };
        let look = move || {
            let sockets = listeners::on(port);
            !sockets.is_empty() && sockets.iter().all(|it| listeners::is_held(*it, &is_own))
        };
        tokio::task::spawn_blocking(look).map(Result::unwrap_or_default).boxed()
    }

    /// A sandbox lasts while a session works in its workspace, or one of its commands is alive.
    pub async fn free_unused(&self) {
        let _ending = self.ending.lock().await;
        // The lock is needed because an enclosure that is still starting is not among the running
        // ones yet.
        let starting = self.starting.lock().await;
        let is_deserted = |it: &&Arc<Enclosure>| {
            it.policy.is_confined()
                && self.users.lock().values().all(|user| user.resolved != it.workspace())
        };
        let deserted: Vec<_> = self.running.lock().values().filter(is_deserted).cloned().collect();
        let mut unused = Vec::new();
        for enclosure in deserted {
            if !enclosure.has_commands().await {
                unused.extend(self.running.lock().remove(&key_of(&enclosure.policy)));
            }
        }
        drop(starting);
        for enclosure in unused {
            enclosure.end().await;
            enclosure.sweep().await;
        }
    }

    pub async fn review(
        self: Arc<Self>,
        Review { session, workspace, occasion, is_read_only, paths }: Review,
    ) -> Findings {
        if occasion == Occasion::Left {
            self.users.lock().retain(|id, _| !gate::ends_with(id, &session));
        } else if occasion != Occasion::TurnEnd {
            self.add_user(session, &workspace);
        }
        match occasion {
            Occasion::BeforeCall => {
                self.look_at_guarded(false).await;
                return Findings::default();
            }
            Occasion::AfterCall { approved } => self.look_at_guarded(approved).await,
            Occasion::AfterRead => {}
            Occasion::Left => {
                self.free_unused().await;
                return Findings::default();
            }
            Occasion::TurnEnd => {
                for enclosure in self.within(&workspace) {
                    enclosure.sweep().await;
                }
            }
        }
        if !paths.is_empty() {
            for enclosure in self.within(&workspace) {
                enclosure.explain(&paths).await;
            }
        }
        let warnings = self.warnings.lock().as_mut().map(std::mem::take).unwrap_or_default();
        let mut findings = Findings { warnings, set_aside: Vec::new() };
        if self.running.lock().values().any(|it| !it.notices.lock().is_empty()) {
            let all = self.within(&workspace).into_iter();
            for enclosure in
                all.filter(|it| is_read_only || it.policy.mode != SandboxMode::ReadOnly)
            {
                findings.set_aside.append(&mut enclosure.notices.lock());
            }
        }
        findings
    }

    /// If `approved`, what has appeared is the user's wish, and is guarded as it is.
    async fn look_at_guarded(&self, approved: bool) {
        let running: Vec<_> =
            self.running.lock().values().filter(|it| it.is_in_use()).cloned().collect();
        for enclosure in running {
            // This runs in a task of its own, so that a cancel cannot leave the warden's answer
            // unread.
            let (done, waiting) = tokio::sync::oneshot::channel::<()>();
            self.scope.spawn(async move {
                if approved {
                    enclosure.accept().await;
                } else {
                    enclosure.review(Author::Anyone).await;
                }
                drop(done);
            });
            waiting.await.ok();
        }
    }

    fn within(&self, workspace: &Path) -> Vec<Arc<Enclosure>> {
        let workspace = crate::rules::resolve(workspace);
        self.running.lock().values().filter(|it| it.workspace() == workspace).cloned().collect()
    }
}
