//! Installing plugins, and what an installed collection of skills, agents, hooks and servers adds.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::seam;

/// The folder in the dsh home that has a folder for each pack. Commands may read it, since skills
/// have scripts.
pub const PACKS_FOLDER: &str = "packs";

/// An extension point: a Claude Code plugin that the user has installed. Its paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pack {
    pub root: PathBuf,
    pub skills: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    /// A file in the form of Claude Code's `hooks.json`.
    pub hooks: Option<PathBuf>,
    /// A file in the form of `.mcp.json`.
    pub servers: Option<PathBuf>,
}

impl Pack {
    /// The folders of `skills`, `commands` or `agents`.
    pub fn folders(&self, kind: &str) -> impl Iterator<Item = &Path> {
        let all =
            [("skills", &self.skills), ("commands", &self.commands), ("agents", &self.agents)];
        let found = all.into_iter().find(|(name, _)| *name == kind);
        found.into_iter().flat_map(|(_, folders)| folders).map(PathBuf::as_path)
    }
}

seam! {
    /// Installs and removes plugins for a front end.
    pub Installer: InstallerProvider = "installer" {
        fn installed() -> Result<Vec<PluginCard>, anyhow::Error>;
        /// Fetches what is at a path, a git URL or `npm:NAME`, and installs nothing.
        fn review(source: String) -> Result<Vec<PluginCard>, anyhow::Error>;
        /// Installs the plugin of the latest review that has this hash, exactly as it was shown.
        fn install(hash: String) -> Result<(), anyhow::Error>;
        fn remove(name: String) -> Result<(), anyhow::Error>;
    }
}

/// What the user is shown of a plugin. All of it is a stranger's text.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct PluginCard {
    pub name: String,
    pub description: String,
    pub from: String,
    pub hash: String,
    /// One line for each thing that it may do, to complete "it may".
    pub may: Vec<String>,
}
