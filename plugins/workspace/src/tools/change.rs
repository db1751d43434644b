//! The course of every change to a file: check that it was read, record the intent, write.
//!
//! A call that is run again after a crash compares the file with the hashes in its intent.

use std::path::Path;

use bytes::Bytes;
use dsh_actors::{
    seams::{FileBytes, FileKind, Secrets},
    tool::{Outcome, Output, ToolError},
};
use dsh_events::{FileVersion, Role, Seq, ToolCode};
use dsh_projections::{Entry, SessionState};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::{
    access::{Access, compute, seen, shown},
    patch::is_part_of_patch,
};
use crate::text::{self, Document, check_text};

const LARGEST_FILE: u64 = 64 << 20;
/// If a file and a call have no more bytes than this, planning costs less than a trip to another thread.
const SLIGHT: usize = 8 << 10;
const ALL_LINES: [(u64, u64); 1] = [(1, FileVersion::END)];

/// What a change needs to find at its path.
#[derive(Clone, PartialEq)]
pub enum Target {
    /// A file, of which it changes a part. It may quote the text that it replaces.
    Part(Option<String>),
    New,
    /// No file, or one that the model has seen all of.
    Whole,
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
        let stat = self.fs.stat(self.policy.clone(), self.path.clone());
        let (stat, file) = tokio::join!(stat, self.read_whole());
        let stat = stat?;
        self.policy.check_write(&stat.path)?;
        let name = shown(&stat.path, &self.cwd);
        let (before, unseen) = match (stat.kind == FileKind::Missing, &target) {
            (true, Target::New | Target::Whole) => (None, Vec::new()),
            (false, Target::New) => {
                return Err(ToolError::new(ToolCode::FS_EXISTS, format!("{name} exists already")));
            }
            _ if stat.size > LARGEST_FILE => return Err(too_large(&name)),
            _ => self.observed(file?, &target).map(|(bytes, unseen)| (Some(bytes), unseen))?,
        };
        let verb = if before.is_some() { "Updated" } else { "Created" };
        let secrets = self.call.session.secrets().clone();
        let room = SLIGHT.checked_sub(before.as_ref().map_or(0, Bytes::len));
        let fits =
            |room| serde_json::to_writer(&mut vec![0; room][..], &self.call.arguments).is_ok();
        let planned = match room.is_some_and(fits) {
            true => plan(before, &secrets, revise),
            false => compute(move || plan(before, &secrets, revise)).await,
        };
        let (intent, Revision { content, remark }, diff) = planned.map_err(|error| {
            ToolError::new(error.code.clone(), format!("{name} was not changed: {error}"))
        })?;
        let (policy, path, (recorded, ready)) =
            (self.policy.clone(), stat.path.clone(), oneshot::channel());
        let write = self.fs.write_when(ready, policy, path, intent.before.clone(), content.into());
        if earlier.as_ref() != Some(&intent) {
            self.call.record_intent(&intent).await?;
        }
        recorded.send(()).ok();
        let version = write.await?;
        let mut output = Output::text(format!("{verb} {name}. {remark}").trim_end());
        output.meta.file = seen(&stat.path, version, unseen);
        output.meta.diff = Some(diff).filter(|diff| !diff.is_empty());
        Ok(output)
    }

    pub async fn read_whole(&self) -> Result<FileBytes, ToolError> {
        let file = self.fs.read(self.policy.clone(), self.path.clone(), LARGEST_FILE).await?;
        if file.truncated { Err(too_large(&shown(&file.path, &self.cwd))) } else { Ok(file) }
    }

    /// The file's content, provided that the model has seen, as it is now, what it means to replace.
    /// With it come the lines that will be unseen after the change.
    pub fn observed(
        &self,
        file: FileBytes,
        target: &Target,
    ) -> Result<(Bytes, Vec<(u64, u64)>), ToolError> {
        check_text(&file.path, &file.bytes)?;
        let session = &self.call.session;
        let seen = session.read(|state| state.observed.get(&file.path.to_string_lossy()).cloned());
        let since = seen.as_ref().map_or(Seq::FIRST, |seen| seen.seq);
        let current = seen.as_ref().filter(|seen| seen.version == file.version);
        let (code, problem) = match (current.map(|seen| &seen.unseen[..]), target) {
            // An empty file has nothing to lose.
            _ if file.bytes.is_empty() => return Ok((file.bytes, Vec::new())),
            (Some([]), _) => return Ok((file.bytes, Vec::new())),
            (Some([unseen, ..]), Target::Whole) => {
                ("FS_PARTLY_OBSERVED".into(), partly_seen(*unseen))
            }
            // A change moves the lines, so none counts as seen any more.
            (Some(_), _) => return Ok((file.bytes, ALL_LINES.into())),
            (None, Target::Part(Some(old)))
                if is_part_of_patch(self.call)
                    || session.read(|it| was_shown(it, &file.path, old, since)) =>
            {
                return Ok((file.bytes, ALL_LINES.into()));
            }
            _ if seen.is_some() => (
                ToolCode::FS_STALE_VERSION,
                "has changed since you read it. Read it again before you change it".into(),
            ),
            _ => (
                "FS_NOT_OBSERVED".into(),
                "exists, and you have not read it. Read it before you change it".into(),
            ),
        };
        Err(ToolError::new(code, format!("{} {problem}", shown(&file.path, &self.cwd))))
    }

    /// The result of an interrupted change that was made, or `None` if it is still to be made.
    async fn recover(&self, intent: &Intent) -> Result<Option<Output>, ToolError> {
        let (policy, path) = (self.policy.clone(), self.path.clone());
        self.fs.settle_write(policy, path, intent.after.clone()).await?;
        let file = match self.read_whole().await {
            Err(error) if error.code == ToolCode::FS_NOT_FOUND => None,
            file => Some(file?),
        };
        let now = file.as_ref().map(|file| hash(&file.bytes));
        let name = shown(&self.path, &self.cwd);
        match file {
            Some(file) if now.as_ref() == Some(&intent.after) => {
                let text = format!("The change to {name} was made before the run was interrupted.");
                let mut output = Output::text(text);
                output.meta.file = seen(&file.path, file.version, ALL_LINES.into());
                Ok(Some(output))
            }
            _ if now == intent.before => Ok(None),
            _ => Err(ToolError::new(
                ToolCode::FS_STALE_VERSION,
                format!(
                    "the run was interrupted during this change, and something else has changed {name} since. It was left as it is; read it to see whether it has your change"
                ),
            )),
        }
    }
}

fn partly_seen((first, last): (u64, u64)) -> String {
    let lines = match last {
        FileVersion::END => format!("its lines from {first} on"),
        _ if first == last => format!("its line {first}"),
        _ => format!("its lines {first}-{last}"),
    };
    format!(
        "was not replaced, as that would lose what you cannot see in full: {lines}. Edit the parts \
         to change, or read the rest first. To discard all that it holds, remove it first"
    )
}

/// Whether one result after event `since`, such as that of `grep` or `cat`, has each of these lines.
/// It or its call must name the file.
fn was_shown(state: &SessionState, file: &Path, lines: &str, since: Seq) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut calls = Vec::new();
    state.history.iter().any(|Entry { seq, message, .. }| {
        if message.role == Role::Assistant {
            calls = message.calls().collect();
        }
        let call = calls.iter().find(|call| message.tool_call_id.as_ref() == Some(&call.id));
        call.filter(|_| *seq > since && !message.is_error).is_some_and(|call| {
            let text = message.text();
            (call.arguments.contains(&*name) || text.contains(&*name))
                && lines.lines().all(|line| text.contains(line.trim()))
        })
    })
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
    let message =
        format!("{name} is over {} MiB; read or change it with a command", LARGEST_FILE >> 20);
    ToolError::new(ToolCode::FS_TOO_LARGE, message)
}
