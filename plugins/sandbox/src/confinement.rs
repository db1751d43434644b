//! The settings of the row `subprocess`, and the limits that they and a policy put on a spawner.

use std::collections::BTreeMap;
use std::io;

use dsh_actors::seams::Policy;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::wire::{Confinement, Home};
use crate::{git_drafts, helper};

/// `namespaces` and `landlockAbi` make the sandbox behave as it would on an older or stricter system.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// Whether to use user namespaces where they work.
    pub namespaces: bool,
    /// The newest Landlock ABI to use.
    pub landlock_abi: Option<u8>,
    /// Variables that commands get although they hold a secret. A name may end in `*`.
    pub pass_env: Vec<String>,
    /// Where these host names lead once they are allowed, each as `ADDRESS` or `ADDRESS:PORT`.
    pub addresses: BTreeMap<String, String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            namespaces: true,
            landlock_abi: None,
            pass_env: Vec::new(),
            addresses: BTreeMap::new(),
        }
    }
}

pub fn confinement(
    policy: &Policy,
    config: &Config,
    home: Option<Home>,
) -> io::Result<Confinement> {
    let landlock_abi = helper::kernel_abi().min(config.landlock_abi.map_or(i32::MAX, i32::from));
    if landlock_abi == 0 {
        return Err(io::Error::other(
            "this system has no Landlock, which takes Linux 5.13 or later with \"landlock\" in \
             its lsm= list",
        ));
    }
    let (rules, view, network) = (policy.rules.clone(), policy.view.clone(), policy.network);
    let (drafts, addresses) =
        (git_drafts::choose(&rules, &policy.workspace), config.addresses.clone());
    Ok(Confinement {
        workspace: policy.workspace.clone(),
        rules,
        view,
        home,
        drafts,
        network,
        addresses,
        namespaces: config.namespaces,
        landlock_abi,
    })
}
