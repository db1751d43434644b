//! Events about jobs: work that goes on after the call that started it has returned.

use serde::{Deserialize, Serialize};

use crate::JobId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRegistered {
    pub id: JobId,
    /// What kind of job it is, such as `bash` or `terminal`.
    pub kind: String,
    pub label: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSettled {
    pub id: JobId,
    pub status: JobStatus,
    /// Its result, or what it wrote that the model had not read yet.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobStatus {
    Running,
    Stopping,
    Completed,
    Killed,
    Failed,
    /// It ended with the process or the plugin that ran it, and its outcome is unknown.
    Lost,
}

impl JobStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Stopping => "stopping",
            Self::Completed => "completed",
            Self::Killed => "killed",
            Self::Failed => "failed",
            Self::Lost => "lost",
        }
    }
}
