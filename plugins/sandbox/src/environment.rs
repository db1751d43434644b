//! The variables that commands get: the harness's own without credentials, and, when confined,
//! those that lead to the folders that they may write.

use std::collections::BTreeMap;
use std::ffi::OsString;

use dsh_actors::seams::{PathAccess, Policy, Secrets};
use dsh_actors::secret;
use dsh_events::SandboxMode;

use crate::home;
use crate::wire::{Enforcement, Home};

/// The harness's own variables are withheld, and so are git's numbered settings, which may carry a
/// header. Those are withheld as a whole, because git refuses to run with only some of them.
const WITHHELD_PREFIXES: &[&str] =
    &["DSH_", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"];

pub type Variables = BTreeMap<OsString, OsString>;

/// Returns this process's variables, without those that hold a secret unless `passed` names them.
pub fn inherited(secrets: &Secrets, passed: &[String]) -> Variables {
    // Without this variable, bash asks the user database at every start.
    let mut variables = Variables::from([("SHELL".into(), "/bin/bash".into())]);
    variables.extend(std::env::vars_os().filter(|(name, value)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let names =
            |it: &String| it.strip_suffix('*').map_or(*it == name, |it| name.starts_with(it));
        // Behind a proxy that wants a login, nothing could be fetched without it.
        let is_proxy = name.to_ascii_lowercase().ends_with("_proxy");
        let is_withheld = WITHHELD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || secret::is_withheld(&name, &value)
            || secrets.are_in(&value);
        !is_withheld || is_proxy || passed.iter().any(names)
    }));
    variables
}

/// Returns the variables that confined commands get beside the inherited ones.
pub fn added(
    policy: &Policy,
    enforcement: &Enforcement,
    home: Option<&Home>,
) -> Vec<(String, String)> {
    let stand_in = home.filter(|_| enforcement.home_layer.is_err());
    let mut added = stand_in.map(home::stand_in_variables).unwrap_or_default();
    if !shares_temp(policy, enforcement) {
        added.push(("TMPDIR".into(), policy.scratch.clone()));
    }
    if std::env::var_os("XDG_RUNTIME_DIR").is_some() {
        added.push(("XDG_RUNTIME_DIR".into(), policy.scratch.clone()));
    }
    // Git LFS stores each file that git so much as compares, and does that inside the repository.
    if policy.mode == SandboxMode::ReadOnly {
        let folder = policy.scratch.join("lfs").to_string_lossy().replace('\'', r"'\''");
        added.push(("GIT_CONFIG_PARAMETERS".into(), format!("'lfs.storage={folder}'").into()));
    }
    // Without a network of its own the sandbox has no UDP, so names are looked up over TCP.
    if enforcement.namespaces.is_err() && !policy.network {
        added.push(("RES_OPTIONS".into(), "use-vc ndots:1".into()));
    }
    added.into_iter().map(|(name, value)| (name, value.to_string_lossy().into_owned())).collect()
}

/// Landlock alone cannot let files be created in a folder that has a secret beneath it.
fn shares_temp(policy: &Policy, enforcement: &Enforcement) -> bool {
    let temp = crate::rules::resolve(&std::env::temp_dir());
    let mut hidden = policy.rules.iter().filter(|rule| rule.access == PathAccess::Hide);
    policy.check_write(&temp).is_ok()
        && (enforcement.namespaces.is_ok() || !hidden.any(|rule| rule.path.starts_with(&temp)))
}
