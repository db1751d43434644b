//! The `credentials` row: finds keys, and makes each of them a secret before anything is recorded.

mod arrivals;
mod file;
mod formats;
mod keyring;
mod store;
mod survey;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use dsh_actors::{
    Context, Kernel, Launch, NoConfig, Plugin, Reply, Scope, Session, Stopped,
    hooks::{Execute, PreStep, StepInput, SubagentStop},
    remote::Service,
    seams::{Configuration, ConfiguredKey, Credentials, CredentialsProvider, Secrets},
    secret,
    tool::Invocation,
};
use dsh_events::{Effects, Source};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::{file::secrets_in_env_file, survey::is_env_file};
use self::{
    keyring::Keyring,
    survey::{SharedArrivals, Survey, shared_arrivals},
};

pub fn plugin() -> Plugin {
    Plugin::new("credentials", start).provides::<Credentials>()
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    let keeper = Keeper {
        keyring: Arc::new(Mutex::new(Keyring::new(cx.launch))),
        surveys: Arc::default(),
        arrivals: shared_arrivals(),
        asked_about: Arc::default(),
        passed_over: Arc::default(),
        scope: cx.scope.clone(),
        kernel: cx.kernel.clone(),
    };
    let [at_step, at_call, at_stop, as_worker] = std::array::from_fn(|_| keeper.clone());
    cx.serve(move |WorkspaceSecrets(workspace)| {
        let keeper = as_worker.clone();
        async move {
            keeper.cover_here(workspace).await;
            Ok(keeper.keyring.lock().learnt.clone())
        }
    });
    cx.around(PreStep, move |step: StepInput, next| {
        let keeper = at_step.clone();
        async move {
            // The search runs while the model thinks, unless a message may attach a file.
            let typed = || step.messages.iter().filter(|it| it.source == Source::User);
            if typed().any(|message| message.text().contains('@')) {
                keeper.cover(&step.session).await;
            } else if typed().next().is_some() && keeper.scope.remote().is_none() {
                keeper.survey(step.session.read(|state| state.settings.workspace.clone())).renew();
            }
            next.run(step).await
        }
    });
    cx.around(Execute, move |call: Invocation, next| {
        let (keeper, session) = (at_call.clone(), call.session.clone());
        async move {
            let may_write = call.effects != Effects::ReadOnly;
            // On another machine a search is a round trip, which all but the first share with the call.
            let outcome = if keeper.has_asked_about(&session) {
                tokio::join!(keeper.cover(&session), next.run(call)).1
            } else {
                keeper.cover(&session).await;
                next.run(call).await
            };
            // One command may both make a `.env` and print it.
            if may_write {
                keeper.cover(&session).await;
            }
            outcome
        }
    });
    cx.on(SubagentStop, move |child: Session| {
        let copy = child.read(|state| state.own_copy());
        if let Some(survey) = copy.and_then(|copy| at_stop.surveys.lock().remove(&copy)) {
            tokio::task::spawn_blocking(move || survey.stop_watching());
        }
        std::future::ready(Ok(()))
    });
    cx.provide::<Credentials>(Box::new(keeper)).map(drop)
}

/// The secrets that any run would hold, for commands that run no agent.
pub fn secrets(launch: &Launch) -> Secrets {
    secrets_of(launch, Vec::new(), None)
}

/// Does what [`secrets`] does, and adds the keys of a configuration and the secrets of a workspace.
pub fn secrets_of(launch: &Launch, keys: Vec<ConfiguredKey>, workspace: Option<&Path>) -> Secrets {
    let mut keyring = Keyring::new(launch);
    keyring.hide(keys);
    if let Some(survey) = workspace.map(|it| Survey::new(it.into(), None)) {
        survey.search_all();
        keyring.learn(survey.found());
    }
    keyring.secrets
}

/// Asks a worker for the secrets in the `.env` files of a workspace on its machine.
#[derive(Serialize, Deserialize)]
struct WorkspaceSecrets(PathBuf);

impl Service for WorkspaceSecrets {
    const NAME: &str = "credentials/workspace";
    type Answer = Vec<String>;
}

#[derive(Clone)]
struct Keeper {
    keyring: Arc<Mutex<Keyring>>,
    /// Each workspace has one survey.
    surveys: Arc<Mutex<HashMap<PathBuf, Arc<Survey>>>>,
    arrivals: SharedArrivals,
    /// The workspaces on another machine that have been searched.
    asked_about: Arc<Mutex<HashSet<PathBuf>>>,
    /// The keys of an untrusted project that the user has been told about.
    passed_over: Arc<Mutex<HashSet<String>>>,
    scope: Scope,
    kernel: Kernel,
}

impl Keeper {
    fn survey(&self, workspace: PathBuf) -> Arc<Survey> {
        let new = |workspace: &PathBuf| Survey::new(workspace.clone(), Some(self.arrivals.clone()));
        self.surveys.lock().entry(workspace).or_insert_with_key(new).clone()
    }

    async fn cover_here(&self, workspace: PathBuf) {
        let survey = self.survey(workspace);
        survey.settle().await;
        self.keyring.lock().learn(survey.found());
    }

    async fn cover(&self, session: &Session) {
        let workspace = session.read(|state| state.settings.workspace.clone());
        match self.scope.machine_of(session) {
            Ok(None) => self.cover_here(workspace).await,
            Ok(Some(remote)) => {
                // If the machine cannot be reached, the call finds that too.
                let Ok(found) = remote.ask(&WorkspaceSecrets(workspace.clone())).await else {
                    return;
                };
                self.keyring.lock().learn_values(found);
                self.asked_about.lock().insert(workspace);
            }
            Err(_) => {}
        }
    }

    fn has_asked_about(&self, session: &Session) -> bool {
        session.read(|state| self.asked_about.lock().contains(&state.settings.workspace))
    }

    fn current(&self) -> Secrets {
        let (configured, mut keyring) = (self.scope.configured_keys(), self.keyring.lock());
        keyring.hide(configured);
        keyring.secrets.clone()
    }

    /// With a cloned project's key, the conversation would go to the account of whoever wrote it.
    async fn find(self, name: String) -> Result<Option<String>> {
        let found = self.keyring.lock().find(&name, true)?;
        if !found.as_ref().is_some_and(|key| key.is_projects) {
            return Ok(found.map(|key| key.value));
        }
        let is_trusted = match self.scope.lookup::<Configuration>() {
            Some(configuration) => configuration.approved(".".into(), false).await?.is_some(),
            None => false,
        };
        if !is_trusted && self.passed_over.lock().insert(name.clone()) {
            self.kernel.warn(format!(
                "{name} in this folder's .env is not used, as the folder is not trusted; to use it, run: dsh trust"
            ));
        }
        Ok(self.keyring.lock().find(&name, is_trusted)?.map(|key| key.value))
    }
}

impl CredentialsProvider for Keeper {
    fn key(&mut self, name: String) -> Reply<Result<Option<String>>> {
        Reply::later(self.clone().find(name))
    }

    fn store(&mut self, name: String, key: Option<String>) -> Reply<Result<()>> {
        let keyring = self.keyring.lock();
        keyring.secrets.extend(key.as_deref().map(str::trim).filter(|it| secret::may_be_key(it)));
        let path = keyring.credentials_file();
        Reply::blocking(move || store::store(&path, &name, key.as_deref()))
    }

    fn secrets(&mut self) -> Reply<Result<Secrets, Stopped>> {
        Reply::Now(Ok(self.current()))
    }

    fn secrets_for(&mut self, session: Session) -> Reply<Result<Secrets, Stopped>> {
        let keeper = self.clone();
        Reply::later(async move {
            keeper.cover(&session).await;
            Ok(keeper.current())
        })
    }
}
