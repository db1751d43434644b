//! Plugins that are not built in: how a row's name becomes one, and which rows need no patch.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::{Launch, Plugin};

/// Given to [`Plugin::loads`], and used while that plugin is in the catalogue. It runs at each
/// composition, before any row has started, so it is quick when there is nothing to load.
///
/// Each method adds to `watch` the files and folders whose change should bring a reload, whether
/// or not they exist and even if it fails.
pub trait Loader: Send + Sync {
    /// `None` if the name is not of this loader's kind. At boot an error fails only its row; on a
    /// reload it keeps the old tree.
    fn load(&self, wanted: &Wanted, watch: &mut Vec<PathBuf>) -> Result<Option<Plugin>>;

    /// Rows to add after the bundles, where patches can change them. `project` is the approved
    /// copy of the configuration of the folder that `dsh` was started in, if that is trusted.
    fn rows(
        &self,
        _launch: &Launch,
        _project: Option<&Path>,
        _watch: &mut Vec<PathBuf>,
    ) -> Result<Vec<FoundRow>> {
        Ok(Vec::new())
    }
}

/// An enabled row whose name is that of no built-in plugin.
pub struct Wanted<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub config: &'a Value,
    /// Where a relative path starts: the folder of the patch that names it.
    pub folder: &'a Path,
    pub launch: &'a Launch,
}

pub struct FoundRow {
    pub id: String,
    /// The name that [`Loader::load`] will be asked for.
    pub name: String,
    /// The file that `--dump-config` names as its origin.
    pub origin: PathBuf,
}
