//! The `working_directory` tool.

use dsh_actors::{
    seams::FileKind,
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{DirectoryChange, Effects, Event};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Files;

pub struct WorkingDirectory(pub Files);

/// Show the folder where relative paths and commands start, or move it to cd. Permissions stay.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    cd: Option<String>,
}

impl Tool for WorkingDirectory {
    type Args = Args;
    const NAME: &str = "working_directory";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        // Run again after a crash, a relative path would start from where it had already led.
        let earlier = call.earlier_intent.as_ref().and_then(|intent| intent.parse::<String>().ok());
        if let Some(path) = earlier.as_ref().or(args.cd.as_ref()) {
            let access = self.0.access(call, path).await?;
            let folder = access.fs.stat(access.policy, access.path).await?;
            if folder.kind != FileKind::Folder {
                let (path, cwd) = (folder.path.display(), access.cwd.display());
                let message = format!("{path} is not a folder; you are still in {cwd}");
                return Err(ToolError::new("FS_NOT_FOLDER", message));
            }
            if earlier.is_none() {
                call.record_intent(&folder.path).await?;
            }
            call.session.append(Event::WorkingDirectory(DirectoryChange { cwd: folder.path }))?;
        }
        Ok(Output::text(call.session.read(|state| state.settings.cwd.display().to_string())))
    }
}
