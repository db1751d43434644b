//! Says what the sandbox enforces on this system, what it does not, and how to get the rest.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::Launch;
use dsh_actors::seams::{PathAccess, PathRule, Policy, Secrets};
use dsh_events::SandboxMode;
use serde_json::Value;

use crate::enclosure::Enclosure;
use crate::policy;
use crate::wire::{Enforcement, NoBroker, Sockets};

const APPARMOR_PROFILE: &str = include_str!("../apparmor-profile");
const ABI_RENAMES: i32 = 2;
const ABI_SIGNALS: i32 = 6;

/// One part of the sandbox's promise.
pub struct Guarantee {
    pub name: &'static str,
    /// What holds here.
    pub state: String,
    /// How to get the whole guarantee, if only a part of it holds.
    pub remedy: Option<String>,
}

/// Starts a sandbox for the launch folder, with the `config` of the rows `sandbox` and
/// `subprocess`, and reports on it. Fails if commands would be refused.
pub async fn diagnose(
    launch: &Launch,
    sandbox: &Value,
    subprocess: &Value,
) -> Result<Vec<Guarantee>> {
    let config: policy::Config = parse(sandbox)?;
    let policy = policy::make(&launch.cwd, SandboxMode::WorkspaceWrite, false, launch, &config)?;
    let enforcement = try_out(policy, launch, subprocess).await?;
    let mut found: Vec<_> = enforcement.iter().flat_map(guarantees).collect();
    if config.network || config.mode == SandboxMode::DangerFullAccess {
        found.push(Guarantee {
            name: "defaults",
            state: format!("sessions start in {} with the network on", config.mode.name()),
            remedy: Some("take `mode` and `network` out of the row `sandbox`".into()),
        });
    }
    Ok(found)
}

pub fn parse<C: serde::de::DeserializeOwned + Default>(config: &Value) -> Result<C> {
    Ok(serde_json::from_value::<Option<C>>(config.clone())?.unwrap_or_default())
}

/// Starts a sandbox and ends it.
pub async fn try_out(
    policy: Policy,
    launch: &Launch,
    subprocess: &Value,
) -> Result<Option<Enforcement>> {
    let user_home = launch.user_home.as_deref();
    let enclosure =
        Enclosure::start(Arc::new(policy), &parse(subprocess)?, user_home, &Secrets::default())
            .await?;
    enclosure.end().await;
    Ok(enclosure.enforcement.clone())
}

/// What the user is told, once, when the first sandbox of a run starts.
pub fn warnings(enforcement: &Enforcement, policy: &Policy) -> Vec<String> {
    let partial = enforcement.namespaces.is_err().then_some(
        "The sandbox is partial, for want of user namespaces: changes to git's config and hooks \
         are undone, not prevented, and commands have a stand-in for your home. \"dsh doctor\" says how to get the rest.",
    );
    let renames = (enforcement.landlock_abi < ABI_RENAMES).then_some(
        "This kernel has Landlock ABI 1, so sandboxed commands cannot move or link files between \
         folders, and Cargo builds fail. Linux 5.19 or later allows it.",
    );
    let splits = |rule: &&PathRule| {
        rule.access == PathAccess::Hide
            && rule.path.starts_with(&policy.workspace)
            && rule.path.exists()
    };
    let split = policy.rules.iter().find(splits).filter(|_| partial.is_some()).map(|rule| {
        format!(
            "{} is hidden, so in the partial sandbox commands cannot create files in the folders above it. \
             To mend that, enable user namespaces, or take out the setting or the deny rule that hides it.",
            rule.path.display()
        )
    });
    partial.into_iter().chain(renames).map(str::to_owned).chain(split).collect()
}

fn guarantees(enforcement: &Enforcement) -> Vec<Guarantee> {
    let Enforcement { landlock_abi: abi, namespaces, home_layer, sockets, broker } = enforcement;
    let whole = |name, state: &str| Guarantee { name, state: state.into(), remedy: None };
    let partial = |name, state: &str, remedy: &str| Guarantee {
        remedy: Some(remedy.into()),
        ..whole(name, state)
    };
    let needs_namespaces = "enable user namespaces";
    let mut all = Vec::new();
    match namespaces {
        Ok(()) => all.extend([
            whole("layers", &format!("namespaces, Landlock ABI {abi} and seccomp")),
            whole("writes", "only the workspace and temporary folders"),
            whole("credentials", "stores are masked, and keys are taken out of the environment"),
            whole("git", "hooks and the settings that run programs cannot be changed"),
            whole("processes", "see only each other, and end with dsh"),
        ]),
        Err(cause) => all.extend([
            partial(
                "layers",
                &format!("Landlock ABI {abi} and seccomp, with no namespaces ({cause})"),
                &namespace_remedy(),
            ),
            partial(
                "writes",
                "only the workspace and temporary folders; but modes and times can be changed elsewhere",
                needs_namespaces,
            ),
            partial(
                "credentials",
                "stores cannot be read, and keys are taken out of the environment; but file names show",
                needs_namespaces,
            ),
            partial(
                "git",
                "hooks and config can be changed while a command runs, and are put back when it ends",
                needs_namespaces,
            ),
            if *abi >= ABI_SIGNALS {
                whole("processes", "can signal only each other, and end with dsh")
            } else {
                let state = "end with dsh; but can signal any of your processes, dsh's own too";
                partial("processes", state, "enable user namespaces, or run Linux 6.12 or later")
            },
        ]),
    }
    all.push(match home_layer {
        Ok(()) => whole("home", "commands write to a layer, and the real home never changes"),
        Err(cause) => partial(
            "home",
            &format!("commands have a stand-in as $HOME, which lacks your caches ({cause})"),
            if namespaces.is_ok() {
                "work in a project's folder, with $DSH_HOME on a local disk"
            } else {
                needs_namespaces
            },
        ),
    });
    let refused = *sockets == Sockets::Refused;
    let for_broker = match broker {
        Err(NoBroker::Taken) => {
            "another program already answers for dsh's system calls, as WSL2 does with mirrored networking; set networkingMode=nat in .wslconfig"
        }
        _ => "allow pidfd_getfd and ptrace",
    };
    all.push(match broker {
        Ok(()) => {
            whole("network", "each host is asked for; commands' servers are on your loopback")
        }
        Err(_) if namespaces.is_err() => {
            partial("network", "all or nothing, loopback servers included", for_broker)
        }
        Err(_) => {
            partial("network", "all or nothing; only commands reach their servers", for_broker)
        }
    });
    all.push(if refused && *abi < crate::helper::ABI_UNIX_SOCKETS {
        let state = "out of reach, and commands cannot open Unix sockets of their own";
        partial("host sockets", state, &format!("{for_broker}, or run Linux 7.1 or later"))
    } else {
        whole("host sockets", "out of reach")
    });
    if *abi < ABI_RENAMES {
        let state = "files cannot be moved or linked between folders, which breaks Cargo builds";
        all.push(partial("renames", state, "run Linux 5.19 or later"));
    }
    all
}

fn namespace_remedy() -> String {
    let setting = |name: &str, value: &str| {
        let file = format!("/proc/sys/{}", name.replace('.', "/"));
        std::fs::read_to_string(file).is_ok_and(|found| found.trim() == value)
    };
    if setting("kernel.apparmor_restrict_unprivileged_userns", "1") {
        let binary = std::env::current_exe().unwrap_or_else(|_| "/path/to/dsh".into());
        let lines = APPARMOR_PROFILE.lines().filter(|it| !it.starts_with('#')).map(str::trim);
        let profile = lines.collect::<Vec<_>>().join(" ");
        let profile = profile.trim().replace("/usr/bin/dsh", &format!("{binary:?}"));
        format!(
            "AppArmor withholds them. Put `{profile}` in /etc/apparmor.d/dsh, then run `sudo apparmor_parser -r /etc/apparmor.d/dsh`"
        )
    } else if setting("kernel.unprivileged_userns_clone", "0") {
        "run `sudo sysctl kernel.unprivileged_userns_clone=1`".into()
    } else if setting("user.max_user_namespaces", "0") {
        "run `sudo sysctl user.max_user_namespaces=15000`".into()
    } else {
        "leave `namespaces` on in the row `subprocess`; in a container, allow user namespaces and \
         mounts (Docker: --security-opt with seccomp=, apparmor= and systempaths=unconfined)"
            .into()
    }
}
