//! The `sandbox` row: gives each session the policy that its permission calls for.

use std::collections::HashMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dsh_actors::hooks::{Admission, PreStep, StepInput};
use dsh_actors::remote::Service;
use dsh_actors::seams::{
    DeniedPaths, Grant, Host, PathAccess, PathRule, Policy, Sandbox, SandboxProvider,
};
use dsh_actors::tool::ToolError;
use dsh_actors::{Launch, Plugin, Reply, Scope, Session};
use dsh_events::{SandboxMode, SubagentDescriptor, ToolCode};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{loans, review, rules, startup_files};

/// Paths are absolute, start with `~`, or are relative to the workspace.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The mode of a session that has not been given one.
    pub mode: SandboxMode,
    /// Whether such a session's commands may use the network.
    pub network: bool,
    /// Hosts that may be reached unasked, each as `HOST` or `HOST:PORT`. A host may start with `*.`.
    pub hosts: Vec<Host>,
    /// A session that has a wider mode gets this one. An `intercept` of `mode` sets it too.
    pub ceiling: Option<SandboxMode>,
    /// More folders that `workspace-write` may change.
    pub writable: Vec<String>,
    /// More paths that may be read and never changed.
    pub protected: Vec<String>,
    /// More paths that may not be read.
    pub hidden: Vec<String>,
    /// Paths that may be read although they are hidden by default.
    pub readable: Vec<String>,
}

impl Config {
    /// Returns the mode, which is at most `widest`, and whether the network is on.
    pub fn permission(
        &self,
        session: &Session,
        granted: Option<Grant>,
        widest: SandboxMode,
    ) -> (SandboxMode, bool) {
        let (given, planning) =
            session.read(|state| (state.settings.permission, state.settings.planning));
        // Plan mode may have begun while the user was being asked for the grant.
        let granted = granted.filter(|grant| !planning || *grant == Grant::Network);
        let own = given.mode.unwrap_or(self.mode);
        let mode = self.ceiling.map_or(own, |ceiling| own.min(ceiling)).max(match granted {
            Some(Grant::DangerFullAccess) => SandboxMode::DangerFullAccess,
            Some(Grant::WorkspaceWrite) => SandboxMode::WorkspaceWrite,
            Some(Grant::Network) | None => SandboxMode::ReadOnly,
        });
        let mode = mode.min(widest);
        let opened = granted == Some(Grant::Network) || mode == SandboxMode::DangerFullAccess;
        (mode, opened || given.network.unwrap_or(self.network))
    }
}

/// Describes the permission to the model, so that it need not learn its limits by failing.
fn describe((mode, network): (SandboxMode, bool)) -> String {
    let files = match mode {
        SandboxMode::ReadOnly => "Only $TMPDIR can be written.",
        SandboxMode::WorkspaceWrite => {
            "The workspace and /tmp can be written, but not git's hooks."
        }
        SandboxMode::DangerFullAccess => "Nothing is confined.",
    };
    let network = if network {
        "on"
    } else {
        "off, but connecting asks the user. They can reach your servers on localhost"
    };
    format!("<sandbox>Mode: {}. {files} The network is {network}.</sandbox>", mode.name())
}

pub fn plugin() -> Plugin {
    Plugin::new("sandbox", |config: Config, context| {
        let (config, launch) = (Arc::new(config), context.launch.clone());
        let (defaults, scope) = (config.clone(), context.scope.clone());
        context.around(PreStep, move |input: StepInput, next| {
            let text =
                describe(defaults.permission(&input.session, None, SandboxMode::DangerFullAccess));
            let machine = scope.machine_of(&input.session);
            async move {
                if let Err(error) = machine {
                    return Ok(Admission::Block(error.message));
                }
                input.session.tell_context("sandbox", text)?;
                next.run(input).await
            }
        });
        context.register(config.clone());
        review::hook(context);
        startup_files::hook(context);
        let (scope, made) = (context.scope.clone(), Arc::default());
        context.provide::<Sandbox>(Box::new(Policies { config, launch, scope, made }))?;
        Ok(())
    })
    .provides::<Sandbox>()
    .guards()
}

struct Policies {
    config: Arc<Config>,
    launch: Arc<Launch>,
    scope: Scope,
    made: Arc<Mutex<HashMap<Key, Arc<Policy>>>>,
}

/// The workspace, the mode, the network, for another machine the epoch of the link to it,
/// what plugins deny, and the hosts that the session was given.
type Key = (PathBuf, SandboxMode, bool, Option<u64>, Vec<PathRule>, Vec<Host>);

/// All that a policy is made from, on the machine whose paths it is about.
#[derive(Serialize, Deserialize)]
pub struct Terms {
    workspace: PathBuf,
    mode: SandboxMode,
    network: bool,
    config: Config,
    /// This and `lent` are set for a copy of a workspace, as in its session's descriptor.
    originals: Vec<PathBuf>,
    lent: Vec<PathBuf>,
}

impl Service for Terms {
    const NAME: &str = "sandbox/policy";
    type Answer = Policy;
}

impl Terms {
    pub fn policy(&self, launch: &Launch) -> Result<Policy, ToolError> {
        let policy = make(&self.workspace, self.mode, self.network, launch, &self.config)?;
        Ok(Policy { view: loans::view(&policy, &self.originals, &self.lent), ..policy })
    }
}

impl SandboxProvider for Policies {
    fn policy(
        &mut self,
        session: Session,
        granted: Option<Grant>,
    ) -> Reply<Result<Arc<Policy>, ToolError>> {
        self.up_to(SandboxMode::DangerFullAccess, &session, granted)
    }

    fn confined_policy(&mut self, session: Session) -> Reply<Result<Arc<Policy>, ToolError>> {
        self.up_to(SandboxMode::WorkspaceWrite, &session, None)
    }
}

impl Policies {
    fn up_to(
        &mut self,
        widest: SandboxMode,
        session: &Session,
        granted: Option<Grant>,
    ) -> Reply<Result<Arc<Policy>, ToolError>> {
        let (mode, network) = self.config.permission(session, granted, widest);
        let remote = match self.scope.machine_of(session) {
            Ok(remote) => remote,
            Err(error) => return Reply::Now(Err(error)),
        };
        let workspace = session.read(|state| state.settings.workspace.clone());
        let denied =
            self.scope.registered::<DeniedPaths>().iter().flat_map(|it| (it.0)(session)).collect();
        let key: Key = (
            workspace,
            mode,
            network,
            remote.as_ref().map(|remote| remote.0.epoch()),
            denied,
            session.read(Host::given_to),
        );
        if let Some(policy) = self.made.lock().get(&key) {
            return Reply::Now(Ok(policy.clone()));
        }
        // The originals get a rule that makes them read-only, since they may lie where anyone can
        // write, such as in a temporary folder.
        let SubagentDescriptor { originals, lent, .. } =
            session.read(|it| it.family.descriptor.clone());
        let mut config = Config::clone(&self.config);
        config.hosts.extend(key.5.iter().cloned());
        config.readable.extend(originals.iter().map(|path| path.to_string_lossy().into()));
        for PathRule { path, access } in &key.4 {
            let list = if *access == PathAccess::Hide {
                &mut config.hidden
            } else {
                &mut config.protected
            };
            // What is denied in a workspace is denied in its copies too.
            let in_copy = originals.first().and_then(|it| path.strip_prefix(it).ok());
            list.extend(in_copy.into_iter().chain([&**path]).map(|it| it.to_string_lossy().into()));
        }
        let (terms, made) = (
            Terms { workspace: key.0.clone(), mode, network, config, originals, lent },
            self.made.clone(),
        );
        let keep = move |policy| made.lock().entry(key).or_insert(Arc::new(policy)).clone();
        match remote {
            Some(remote) => Reply::later(async move { remote.ask(&terms).await.map(keep) }),
            None => Reply::Now(terms.policy(&self.launch).map(keep)),
        }
    }
}

/// Where a workspace's `spill` and `scratch` folders are.
pub fn own_folder(home: &Path, workspace: &Path) -> PathBuf {
    let name = blake3::hash(rules::resolve(workspace).as_os_str().as_encoded_bytes()).to_hex();
    rules::resolve(home).join("sandbox").join(&name[..12])
}

/// Also creates the workspace's own folders in the dsh home.
pub fn make(
    workspace: &Path,
    mode: SandboxMode,
    network: bool,
    launch: &Launch,
    config: &Config,
) -> Result<Policy, ToolError> {
    let workspace = rules::resolve(workspace);
    let own = own_folder(&launch.home, &workspace);
    let (spill, scratch) = (own.join("spill"), own.join("scratch"));
    for folder in [&spill, &scratch] {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(|error| {
            let folder = folder.display();
            let message =
                format!("cannot create {folder}: {error}. Set DSH_HOME to a writable folder");
            ToolError::new(ToolCode::SANDBOX_UNAVAILABLE, message)
        })?;
    }
    let mut policy = Policy {
        mode,
        network,
        hosts: config.hosts.clone(),
        workspace,
        spill,
        scratch,
        rules: Vec::new(),
        view: None,
    };
    if policy.is_confined() {
        let own = [(&*policy.spill, PathAccess::Read), (&*policy.scratch, PathAccess::Write)];
        policy.rules = rules::for_workspace(&policy.workspace, mode, &own, launch, config);
    }
    Ok(policy)
}
