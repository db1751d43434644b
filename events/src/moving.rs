//! Events of a run that is started again by its name, perhaps on another machine.

use serde::{Deserialize, Serialize};

/// The name that the run was started under. A fork starts without it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionName {
    pub name: String,
    /// A digest of what it was given to do, so that other work is never taken for this.
    pub task: String,
}

/// The run has come to a folder. Only a run that is kept in a bucket has these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    /// Tells the folder from any other with its path, such as one on another machine.
    pub folder: String,
    /// Tells this dsh home from the others. It is left out until the folder has been set up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
}
