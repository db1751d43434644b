//! The `subprocess` row: starts programs in the enclosure of their policy, made when it is first needed.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dsh_actors::seams::{
    Credentials, Exit, OwnServers, Policy, Process, Secrets, Spawn, Stdio, Subprocess,
    SubprocessProvider, View,
};
use dsh_actors::tool::ToolError;
use dsh_actors::{BoxFuture, Plugin, Reply, Scope, Session};
use dsh_events::{SandboxMode, SessionId, ToolCode};
use futures_util::FutureExt;
use parking_lot::Mutex;

use crate::enclosure::{Config, Enclosure};
use crate::guarded::Author;
use crate::helper::listeners;
use crate::link::Link;
use crate::policy::Terms;
use crate::relayed::Relayed;
use crate::review::{Findings, Occasion, Review};
use crate::wire::{Launch, Launched, Streams, ToKeeper};
use crate::{diagnosis, gate, loans, process};

pub fn plugin() -> Plugin {
    Plugin::new("subprocess", |config: Config, context| {
        let enclosures = Arc::new(Enclosures {
            config,
            user_home: context.launch.user_home.clone(),
            scope: context.scope.clone(),
            starting: Default::default(),
            copying: Default::default(),
            running: Mutex::default(),
            users: Mutex::default(),
            warnings: Mutex::default(),
            relayed: Arc::default(),
        });
        let ending = enclosures.clone();
        context.defer(async move {
            let running = std::mem::take(&mut *ending.running.lock());
            futures_util::future::join_all(running.values().map(|it| it.end())).await;
            // A turn that was cancelled or failed has had no sweep.
            futures_util::future::join_all(running.values().map(|it| it.sweep())).await;
        });
        context.register(enclosures.clone());
        let own = enclosures.clone();
        context.serve(move |review: Review| own.clone().review(review).map(Ok));
        enclosures.relayed.serve(&context.scope);
        let own = enclosures.clone();
        context.register(OwnServers(Box::new(move |session, port| own.serves(session, port))));
        let launch = context.launch.clone();
        context.serve(move |terms: Terms| std::future::ready(terms.policy(&launch)));
        context.provide::<Subprocess>(Box::new(Launcher(enclosures)))?;
        Ok(())
    })
    .provides::<Subprocess>()
}

struct Launcher(Arc<Enclosures>);

impl SubprocessProvider for Launcher {
    fn spawn(&mut self, spawn: Spawn) -> Reply<Result<Process, ToolError>> {
        Reply::later(self.0.clone().spawn(spawn))
    }
}

pub struct Enclosures {
    config: Config,
    user_home: Option<PathBuf>,
    scope: Scope,
    /// Held while one starts, so that commands with one policy share one.
    starting: tokio::sync::Mutex<()>,
    /// Held while a copy of a workspace is given its loans.
    copying: tokio::sync::Mutex<()>,
    /// Everything unconfined shares the one under `None`.
    running: Mutex<HashMap<Option<Arc<Policy>>, Arc<Enclosure>>>,
    /// The sessions that have made calls and not left.
    users: Mutex<HashMap<SessionId, Workspace>>,
    /// What the user has yet to be told about this system; `None` until a sandbox has started.
    warnings: Mutex<Option<Vec<String>>>,
    relayed: Arc<Relayed>,
}

struct Workspace {
    given: PathBuf,
    resolved: PathBuf,
}

fn key_of(policy: &Arc<Policy>) -> Option<Arc<Policy>> {
    policy.is_confined().then(|| policy.clone())
}

impl Enclosures {
    async fn spawn(self: Arc<Self>, mut spawn: Spawn) -> Result<Process, ToolError> {
        let (enclosure, keeper) = self.enter_or_explain(&spawn.policy).await?;
        let policy = spawn.policy.clone();
        match &policy.view {
            Some(view) if enclosure.has_mounts() => spawn.cwd = view.as_shown(spawn.cwd),
            Some(view) => {
                spawn.cwd = view.in_copy(spawn.cwd);
                self.copy_loans(&enclosure, &policy, view).await;
            }
            None => {}
        }
        self.launch(enclosure, keeper, spawn).await
    }

    async fn copy_loans(
        self: &Arc<Self>,
        enclosure: &Enclosure,
        policy: &Arc<Policy>,
        view: &View,
    ) {
        let _alone = self.copying.lock().await;
        if !loans::are_due(view) {
            return;
        }
        let own = view.clone();
        let (commands, notices) =
            tokio::task::spawn_blocking(move || loans::copying(&own)).await.unwrap_or_default();
        enclosure.notices.lock().extend(notices);
        let mut is_done = true;
        for argv in commands {
            let spawn = Spawn {
                argv,
                cwd: "/".into(),
                env: Vec::new(),
                stdio: Stdio::OutputOnly,
                policy: policy.clone(),
            };
            let copied = async {
                let (enclosure, keeper) = self.enter_or_explain(policy).await?;
                Ok::<_, ToolError>(
                    self.launch(enclosure, keeper, spawn).await?.run_to_end("", 0).await.0,
                )
            };
            is_done &= copied.await.is_ok_and(|exit| exit == Exit::Code(0));
        }
        if is_done {
            loans::mark_copied(view);
        }
    }

    async fn enter_or_explain(
        self: &Arc<Self>,
        policy: &Arc<Policy>,
    ) -> Result<(Arc<Enclosure>, Link), ToolError> {
        self.enter(policy).await.map_err(|error| {
            let message = format!(
                "the command was not run, because the sandbox could not start: {error}. The user \
                 can run \"dsh doctor\", or do without one by --permission danger-full-access."
            );
            ToolError::new(ToolCode::SANDBOX_UNAVAILABLE, message)
        })
    }

    async fn launch(
        self: &Arc<Self>,
        enclosure: Arc<Enclosure>,
        keeper: Link,
        spawn: Spawn,
    ) -> Result<Process, ToolError> {
        let program = spawn.argv.first().cloned().unwrap_or_default();
        let streams = match spawn.stdio {
            Stdio::OutputOnly => Streams::Output,
            Stdio::Piped => Streams::Piped,
            Stdio::Pty { columns, rows } => Streams::Terminal { rows, columns },
        };
        let env = enclosure.variables.iter().cloned().chain(spawn.env).collect();
        let launch = ToKeeper::Launch(Launch { argv: spawn.argv, cwd: spawn.cwd, env, streams });
        let started = async {
            keeper.send(&launch, &[]).await?;
            let (launched, attached) = keeper.receive::<Launched>().await?;
            launched.map_err(io::Error::other)?;
            process::open(streams, attached)
        };
        match started.await {
            Ok((process, follower)) => {
                let own = self.clone();
                self.scope.spawn(async move {
                    follower.follow(keeper, enclosure).await;
                    own.free_unused().await;
                });
                Ok(process)
            }
            Err(error) => {
                drop(keeper);
                enclosure.leave(None).await;
                let cause = match error.raw_os_error() {
                    Some(libc::EMSGSIZE) => "its arguments are too long".to_owned(),
                    _ => error.to_string(),
                };
                Err(ToolError::new(
                    ToolCode::SPAWN_FAILED,
                    format!("cannot start {program}: {cause}"),
                ))
            }
        }
    }

    /// Starts the sandbox ahead of a session's first command, which reports any failure.
    pub async fn prepare(self: &Arc<Self>, session: &SessionId, policy: &Arc<Policy>) {
        let _starting = self.starting.lock().await;
        let is_wanted = self.users.lock().contains_key(session);
        if is_wanted && !self.running.lock().contains_key(&key_of(policy)) {
            self.start(policy).await.ok();
        }
    }

    async fn enter(self: &Arc<Self>, policy: &Arc<Policy>) -> io::Result<(Arc<Enclosure>, Link)> {
        let _starting = self.starting.lock().await;
        let running = self.running.lock().get(&key_of(policy)).cloned();
        let mut untold = Vec::new();
        if let Some(enclosure) = running {
            if !enclosure.has_ended()
                && !enclosure.is_outdated()
                && let Ok(keeper) = enclosure.enter().await
            {
                return Ok((enclosure, keeper));
            }
            enclosure.end().await;
            enclosure.sweep().await;
            untold.append(&mut enclosure.notices.lock());
        }
        let enclosure = self.start(policy).await?;
        enclosure.notices.lock().append(&mut untold);
        let keeper = enclosure.enter().await?;
        Ok((enclosure, keeper))
    }

    /// Hold `starting` meanwhile.
    async fn start(self: &Arc<Self>, policy: &Arc<Policy>) -> io::Result<Arc<Enclosure>> {
        let secrets = match self.scope.lookup::<Credentials>() {
            Some(credentials) => credentials.secrets().await.map_err(io::Error::other)?,
            None => Secrets::default(),
        };
        let user_home = self.user_home.as_deref();
        let mut enclosure =
            Enclosure::start(policy.clone(), &self.config, user_home, &secrets).await?;
        let (questions, enclosure) = (enclosure.gate.take(), Arc::new(enclosure));
        if let Some(warden) = questions {
            let (own, workspace) = (self.clone(), policy.workspace.clone());
            let sessions = move || own.sessions_in(&workspace);
            let (scope, relayed) = (self.scope.clone(), self.relayed.clone());
            self.scope.spawn(gate::serve(warden, enclosure.clone(), scope, relayed, sessions));
        }
        self.running.lock().insert(key_of(policy), enclosure.clone());
        if let Some(enforcement) = &enclosure.enforcement {
            self.warnings.lock().get_or_insert_with(|| diagnosis::warnings(enforcement, policy));
        }
        Ok(enclosure)
    }

    pub fn add_user(&self, session: SessionId, workspace: &Path) {
        if self.users.lock().get(&session).is_none_or(|it| it.given != workspace) {
            let resolved = crate::rules::resolve(workspace);
            self.users.lock().insert(session, Workspace { given: workspace.into(), resolved });
        }
    }

    fn sessions_in(&self, workspace: &Path) -> Vec<SessionId> {
        let users = self.users.lock();
        users.iter().filter(|(_, it)| it.resolved == workspace).map(|(id, _)| id.clone()).collect()
    }

    /// Whether all that listens on this port is a server of the session's sandbox, or of its tree's commands.
    fn serves(&self, session: &Session, port: u16) -> BoxFuture<'static, bool> {
        let workspace = session.read(|it| it.settings.workspace.clone());
        let confined = self.within(&workspace).into_iter().filter(|it| it.policy.is_confined());
        let wardens: Vec<_> = confined.filter_map(|it| it.pid).map(|it| it.to_string()).collect();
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
    async fn free_unused(&self) {
        // One that is still starting is not among the running ones yet.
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
            // In a task of its own, so that a cancel cannot leave the warden's answer unread.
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
