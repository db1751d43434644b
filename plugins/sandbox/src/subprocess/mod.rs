//! The `subprocess` row: starts programs in the enclosure of their policy, made when it is first needed.

mod launch;
mod sessions;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use dsh_actors::seams::{
    Credentials, OwnServers, Policy, Process, Secrets, Spawn, Subprocess, SubprocessProvider,
};
use dsh_actors::tool::ToolError;
use dsh_actors::{Plugin, Reply, Scope};
use dsh_events::SessionId;
use futures_util::FutureExt;
use parking_lot::Mutex;

use self::sessions::Workspace;
use crate::confinement::Config;
use crate::enclosure::Enclosure;
use crate::link::Link;
use crate::policy::Terms;
use crate::relayed::Relayed;
use crate::review::Review;
use crate::{diagnosis, gate};

pub fn plugin() -> Plugin {
    Plugin::new("subprocess", |config: Config, context| {
        let enclosures = Arc::new(Enclosures {
            config,
            user_home: context.launch.user_home.clone(),
            scope: context.scope.clone(),
            starting: Default::default(),
            ending: Default::default(),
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
    /// This is held while an enclosure starts, so that commands with one policy share one.
    starting: tokio::sync::Mutex<()>,
    /// This is held while enclosures end, so that no session leaves before its own has ended.
    ending: tokio::sync::Mutex<()>,
    /// This is held while a copy of a workspace is given its loans.
    copying: tokio::sync::Mutex<()>,
    /// All unconfined commands share the enclosure under `None`.
    running: Mutex<HashMap<Option<Arc<Policy>>, Arc<Enclosure>>>,
    /// The sessions that have made calls and not left.
    users: Mutex<HashMap<SessionId, Workspace>>,
    /// What the user has yet to be told about this system; `None` until a sandbox has started.
    warnings: Mutex<Option<Vec<String>>>,
    relayed: Arc<Relayed>,
}

fn key_of(policy: &Arc<Policy>) -> Option<Arc<Policy>> {
    policy.is_confined().then(|| policy.clone())
}

impl Enclosures {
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

    /// The caller must hold `starting`.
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
}
