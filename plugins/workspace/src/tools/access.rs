//! What one call needs to reach files: the seam, its policy, and where its paths start.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use dsh_actors::{
    Context, Launch, Reply, Scope, expand_home,
    seams::{Fs, Policy, Sandbox},
    tool::{Escalation, EscalationArgs, Invocation, Subject, ToolError},
};
use dsh_events::FileVersion;

#[derive(Clone)]
pub struct Files {
    fs: Fs,
    sandbox: Sandbox,
    pub scope: Scope,
    launch: Arc<Launch>,
}

pub struct Access<'a> {
    pub fs: &'a Fs,
    pub policy: Arc<Policy>,
    pub call: &'a Invocation,
    pub cwd: PathBuf,
    /// The call's path, made absolute.
    pub path: PathBuf,
}

impl Files {
    pub fn inject(context: &Context) -> anyhow::Result<Self> {
        let (scope, launch) = (context.scope.clone(), context.launch.clone());
        Ok(Self { fs: context.inject()?, sandbox: context.inject()?, scope, launch })
    }

    pub async fn access<'a>(
        &'a self,
        call: &'a Invocation,
        path: &str,
    ) -> Result<Access<'a>, ToolError> {
        let policy = self.sandbox.policy(call.session.clone(), call.granted).await?;
        let cwd = call.session.read(|state| state.settings.cwd.clone());
        Ok(Access { fs: &self.fs, policy, call, path: cwd.join(self.expand(path)), cwd })
    }

    pub fn escalation(&self, asked: &EscalationArgs, path: &str) -> Option<Escalation> {
        asked.over(Subject::Path(self.expand(path)))
    }

    /// Taken literally, `~/notes` would make a folder named `~`, which is perilous to remove.
    fn expand(&self, path: &str) -> PathBuf {
        expand_home(path, self.scope.launch_there(&self.launch).user_home.as_deref())
    }
}

impl Access<'_> {
    /// Whether the path's name ends in this extension.
    pub fn is_a(&self, extension: &str) -> bool {
        self.path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
    }
}

/// A path as the model is shown it, and can give it back.
pub fn shown<'a>(path: &'a Path, cwd: &Path) -> std::path::Display<'a> {
    path.strip_prefix(cwd).unwrap_or(path).display()
}

/// What a result records so that the session may change the file later.
pub fn seen(canonical: &Path, version: String, unseen: Vec<(u64, u64)>) -> Option<FileVersion> {
    Some(FileVersion { path: canonical.to_string_lossy().into(), version, unseen })
}

/// Computes away from the thread that all actors share.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match Reply::blocking(work) {
        Reply::Now(value) => value,
        Reply::Later(work) => work.await,
    }
}
