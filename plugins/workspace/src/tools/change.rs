//! The course of every change to a file: check that it was read, record the intent, write.
//!
//! A call that is run again after a crash compares the file with the hashes in its intent.

use bytes::Bytes;
use dsh_actors::{
    seams::{FS_NOT_FOUND, FS_STALE_VERSION, FileBytes, FileKind, Secrets},
    tool::{Outcome, Output, ToolError},
};
use serde::{Deserialize, Serialize};

use super::access::{Access, compute, seen, shown};
use crate::text::{self, Document, check_text};

const LARGEST_FILE: u64 = 64 << 20;

/// What a change needs to find at its path.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Existing,
    New,
    Either,
}

pub struct Revision {
    pub content: Vec<u8>,
    /// Added to the result, for the model.
    pub remark: String,
}

/// The hashes of the file's content, if any, and of its content to be.
#[derive(PartialEq, Serialize, Deserialize)]
struct Intent {
    before: Option<String>,
    after: String,
}

fn hash(content: &[u8]) -> String {
    blake3::hash(content).to_string()
}

impl Access<'_> {
    /// `revise` gets the file as it is now, or an empty document if there is none yet.
    pub async fn change(
        &self,
        target: Target,
        revise: impl FnOnce(&Document, &Secrets) -> Result<Revision, ToolError> + Send + 'static,
    ) -> Outcome {
        if self.path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            let message = format!("{} names a folder. Name a file in it", self.path.display());
            return Err(ToolError::invalid_arguments(message));
        }
        let earlier = self.call.earlier_intent.as_ref().and_then(|it| it.parse::<Intent>().ok());
        if let Some(intent) = &earlier
            && let Some(done) = self.recover(intent).await?
        {
            return Ok(done);
        }
        let stat = self.fs.stat(self.policy.clone(), self.path.clone()).await?;
        self.policy.check_write(&stat.path)?;
        let name = shown(&stat.path, &self.cwd);
        let before = match (stat.kind == FileKind::Missing, target) {
            (true, Target::New | Target::Either) => None,
            (false, Target::New) => {
                return Err(ToolError::new("FS_EXISTS", format!("{name} exists already")));
            }
            _ if stat.size > LARGEST_FILE => return Err(too_large(&name)),
            _ => Some(self.read_observed().await?),
        };
        let verb = if before.is_some() { "Updated" } else { "Created" };
        let secrets = self.call.session.secrets().clone();
        let planned = compute(move || plan(before, &secrets, revise)).await;
        let (intent, Revision { content, remark }, diff) = planned.map_err(|error| {
            ToolError::new(error.code, format!("{name} was not changed: {error}"))
        })?;
        if earlier.as_ref() != Some(&intent) {
            self.call.record_intent(&intent).await?;
        }
        let (policy, path) = (self.policy.clone(), stat.path.clone());
        let version = self.fs.write(policy, path, intent.before, content.into()).await?;
        let mut output = Output::text(format!("{verb} {name}. {remark}").trim_end());
        output.meta.file = seen(&stat.path, version);
        output.meta.diff = Some(diff).filter(|diff| !diff.is_empty());
        Ok(output)
    }

    async fn read_whole(&self) -> Result<FileBytes, ToolError> {
        let file = self.fs.read(self.policy.clone(), self.path.clone(), LARGEST_FILE).await?;
        if file.truncated { Err(too_large(&shown(&file.path, &self.cwd))) } else { Ok(file) }
    }

    /// The file's content, provided that this session has seen it as it is now.
    async fn read_observed(&self) -> Result<Bytes, ToolError> {
        let file = self.read_whole().await?;
        check_text(&file.path, &file.bytes)?;
        let is_current = self.call.session.read(|state| {
            state.observed.version(&file.path.to_string_lossy()).map(|seen| seen == file.version)
        });
        let (code, problem) = match is_current {
            Some(true) => return Ok(file.bytes),
            Some(false) => (FS_STALE_VERSION, "has changed since you read it. Read it again"),
            None => ("FS_NOT_OBSERVED", "exists, and you have not read it. Read it"),
        };
        let name = shown(&file.path, &self.cwd);
        Err(ToolError::new(code, format!("{name} {problem} before you change it")))
    }

    /// The result of an interrupted change that was made, or `None` if it is still to be made.
    async fn recover(&self, intent: &Intent) -> Result<Option<Output>, ToolError> {
        let (policy, path) = (self.policy.clone(), self.path.clone());
        self.fs.settle_write(policy, path, intent.after.clone()).await?;
        let file = match self.read_whole().await {
            Err(error) if error.code == FS_NOT_FOUND => None,
            file => Some(file?),
        };
        let now = file.as_ref().map(|file| hash(&file.bytes));
        let name = shown(&self.path, &self.cwd);
        match file {
            Some(file) if now.as_ref() == Some(&intent.after) => {
                let text = format!("The change to {name} was made before the run was interrupted.");
                let mut output = Output::text(text);
                output.meta.file = seen(&file.path, file.version);
                Ok(Some(output))
            }
            _ if now == intent.before => Ok(None),
            _ => Err(ToolError::new(
                FS_STALE_VERSION,
                format!(
                    "the run was interrupted during this change, and something else has changed {name} since. It was left as it is; read it to see whether it has your change"
                ),
            )),
        }
    }
}

fn plan(
    before: Option<Bytes>,
    secrets: &Secrets,
    revise: impl FnOnce(&Document, &Secrets) -> Result<Revision, ToolError>,
) -> Result<(Intent, Revision, String), ToolError> {
    let old = Document::new(before.as_deref().unwrap_or_default());
    let revision = revise(&old, secrets)?;
    let new = Document::new(&revision.content).text;
    // A file that has the placeholder as its own text can still be changed.
    let placeholders = |text: &str| text.matches(Secrets::PLACEHOLDER).count();
    if placeholders(&new) > placeholders(&old.text) {
        let message = format!(
            "{} stands for a key that you are not shown, and writing it would lose the key. Edit the text around it instead",
            Secrets::PLACEHOLDER
        );
        return Err(ToolError::new("FS_SECRET_PLACEHOLDER", message));
    }
    let intent = Intent { before: before.as_deref().map(hash), after: hash(&revision.content) };
    Ok((intent, revision, text::diff(&old.text, &new, secrets)))
}

fn too_large(name: &impl std::fmt::Display) -> ToolError {
    let message = format!("{name} is over {} MiB; change it with a command", LARGEST_FILE >> 20);
    ToolError::new("FS_TOO_LARGE", message)
}
