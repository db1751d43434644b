//! Settings, keys, presets, rows and folder trust, as every front end reads and changes them.

use std::path::PathBuf;

use dsh_events::{Preset, SandboxMode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::watch;
use ts_rs::TS;

use crate::{PluginState, Stopped, seam};

/// Stands for a secret in all that is read here. Written back, it leaves the secret as it was.
pub const HIDDEN: &str = "(hidden)";

seam! {
    /// Reads and writes the user's configuration. A change is checked, saved, and put to work
    /// between steps; one that is refused changes nothing.
    pub Configuration: ConfigurationProvider = "configuration" {
        fn defaults() -> Result<Defaults, anyhow::Error>;
        fn set(setting: Setting) -> Result<(), anyhow::Error>;
        /// A front end's own section of the settings, such as `ui-tui`, or null. Its name starts with `ui-`.
        fn section(name: String) -> Result<Value, anyhow::Error>;
        /// Merges `change` into the section. A null removes its key.
        fn set_section(name: String, change: Value) -> Result<(), anyhow::Error>;
        /// Stores a key, such as `DEEPSEEK_API_KEY`, or with `None` removes it. Nothing here reads
        /// one back: [`super::ProviderInfo::missing`] names those that are lacking.
        fn set_key(name: String, key: Option<String>) -> Result<(), anyhow::Error>;
        fn presets() -> Result<Vec<PresetInfo>, anyhow::Error>;
        fn preset(name: String) -> Result<Preset, anyhow::Error>;
        /// Writes a preset of the user's own, from the fields of a preset's file. Returns the file.
        fn save_preset(name: String, definition: Value) -> Result<PathBuf, anyhow::Error>;
        /// Lists the rows in order, with those that are off and those that the command added.
        fn rows() -> Result<Vec<RowInfo>, anyhow::Error>;
        fn set_enabled(row: String, enabled: bool) -> Result<(), anyhow::Error>;
        /// Merges `change` into the row's config. A null undoes what was set here for its key.
        fn configure(row: String, change: Value) -> Result<(), anyhow::Error>;
        /// Why the files are not in force, if their last edit was refused.
        fn problem() -> Result<Option<String>, Stopped>;
        /// The receiver is marked whenever anything that is read here may have changed, a row's
        /// state included.
        fn changes() -> Result<watch::Receiver<()>, Stopped>;
        /// A front end asks its user if [`FolderTrust::needs_asking`], before the first turn there.
        fn trust(folder: PathBuf) -> Result<FolderTrust, anyhow::Error>;
        /// A yes approves the files as [`Self::trust`] last described them. A no to changes keeps
        /// what was approved before, and `None` forgets the answer.
        fn set_trust(folder: PathBuf, trusted: Option<bool>) -> Result<(), anyhow::Error>;
        /// What may be loaded of a folder's own configuration, if it is trusted. With `tells`, the
        /// user is told once of any that is not approved.
        fn approved(folder: PathBuf, tells: bool) -> Result<Option<Approved>, anyhow::Error>;
    }
}

/// What a session has until it is given its own. The rows apply these; a front end only shows them.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Defaults {
    /// As `PROVIDER/MODEL`.
    pub model: String,
    pub effort: Option<String>,
    pub permission: SandboxMode,
    pub network: bool,
    pub preset: String,
    /// The providers that the user has added or changed, by name.
    #[ts(type = "Record<string, unknown>")]
    pub providers: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Setting {
    Model {
        model: String,
        #[ts(optional = nullable)]
        effort: Option<String>,
    },
    Permission(SandboxMode),
    Network(bool),
    Preset(String),
    /// `change` is merged into the provider's settings, such as `baseURL`. A null removes them.
    Provider {
        name: String,
        #[ts(type = "unknown")]
        change: Value,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct PresetInfo {
    pub name: String,
    pub description: String,
    pub shipped: bool,
    /// Why it cannot be used.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct RowInfo {
    pub id: String,
    pub plugin: String,
    /// The id of the group that holds it.
    pub group: Option<String>,
    pub enabled: bool,
    /// The process needs it, so it cannot be turned off or configured from here.
    pub essential: bool,
    #[ts(type = "unknown")]
    pub config: Value,
    /// The JSON Schema of its config.
    #[ts(type = "unknown")]
    pub schema: Value,
    /// Where it was inserted and then changed, as `FILE:LINE`. Empty if the command added it.
    pub origins: Vec<String>,
    pub provides: Vec<String>,
    pub injects: Vec<String>,
    /// The state is `Unloaded` if the row is off.
    #[serde(flatten)]
    pub state: PluginState,
    /// What it is waiting for, down to the root cause.
    pub waits_for: Option<String>,
    pub restarts: u32,
    /// Why it last restarted or failed.
    pub last_error: Option<String>,
}

/// The folder in the dsh home that holds the copies of what the user has approved.
pub const APPROVED_FOLDER: &str = "approved";

pub struct Approved {
    /// A folder that holds the approved files at their usual paths. Load them only from here.
    pub copy: PathBuf,
    /// The scripts in the folders of hooks that are not as they were approved.
    pub changed_scripts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct FolderTrust {
    /// The folder's path, with its links resolved.
    pub folder: PathBuf,
    /// The configuration of its own that is not approved as it is now, relative to it.
    pub brings: Vec<String>,
    /// The user's answer, if they gave one.
    pub trusted: Option<bool>,
    /// For a trusted folder: how that differs from what was approved, as a diff.
    pub changes: String,
}

impl FolderTrust {
    pub fn needs_asking(&self) -> bool {
        self.trusted != Some(false) && !self.brings.is_empty()
    }
}
