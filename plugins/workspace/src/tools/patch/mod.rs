//! The `apply_patch` tool.
//!
//! It changes nothing itself. It makes one call of `edit`, `write` or `bash` for each file, so every
//! guard, approval and snapshot sees what it would see of any other model.

mod plan;

use dsh_actors::{
    seams::Tools,
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Block, CallId, Effects, Event, InnerCall, Seq, ToolCall, ToolCode};
use dsh_projections::own_tool_name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::plan::{Part, plan};
use super::Files;
use crate::text::parse_patch;

pub struct ApplyPatch(pub Files);

/// Change files with a patch, from the line `*** Begin Patch` to `*** End Patch`. Its sections are `*** Add File: PATH` with lines that start with +; `*** Delete File: PATH`; and `*** Update File: PATH`, perhaps with `*** Move to: PATH`, then hunks. A hunk starts with `@@`, perhaps naming an enclosing line, and its lines start with a space, - or +. Give 3 lines of context.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    input: String,
}

/// The calls to make. A patch that is taken up after a crash goes on with those that have no result.
#[derive(Serialize, Deserialize)]
struct Intent {
    since: Seq,
    parts: Vec<Part>,
}

impl Tool for ApplyPatch {
    type Args = Args;
    const NAME: &str = "apply_patch";
    const EFFECTS: Effects = Effects::Recoverable;
    const REPLACES: &[&str] = &["edit", "write"];

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let session = &call.session;
        let (intent, recorded) = match call.earlier_intent.as_ref().map(|it| it.parse::<Intent>()) {
            Some(Ok(intent)) => {
                let recorded = session.events(intent.since..session.next_seq()).await?;
                (intent, recorded)
            }
            _ => {
                let parts = plan(&self.0, call, parse_patch(&args.input)?).await?;
                let intent = Intent { since: session.next_seq(), parts };
                call.record_intent(&intent).await?;
                (intent, Vec::new())
            }
        };
        let mut report = Vec::new();
        for (number, part) in intent.parts.iter().enumerate() {
            let id = CallId::from(format!("patch-{}-{number}", intent.since));
            let earlier = recorded.iter().find_map(|event| match &event.event {
                Event::ToolResult(it) if it.message.tool_call_id.as_ref() == Some(&id) => {
                    Some((it.message.text(), it.error.is_none(), it.meta.exit_code))
                }
                _ => None,
            });
            let (said, ran, exit_code) = match earlier {
                Some(ending) => ending,
                None => self.make(call, id, part).await?,
            };
            if !ran || exit_code.is_some_and(|code| code != 0) {
                report.push(said.trim_start_matches("Error: ").into());
                let (path, report) = (&part.path, report.join("\n"));
                let message =
                    format!("the patch stopped at {path}, and went no further.\n{report}");
                return Err(ToolError::new("PATCH_STOPPED", message));
            }
            report.push(part.success.clone().unwrap_or(said));
        }
        Ok(Output::text(report.join("\n")))
    }
}

impl ApplyPatch {
    /// Gives the result's text, whether it is no error, and a command's exit code.
    async fn make(
        &self,
        outer: &Invocation,
        id: CallId,
        part: &Part,
    ) -> Result<(String, bool, Option<i32>), ToolError> {
        let (session, scope) = (&outer.session, &self.0.scope);
        let open = || session.read(|state| state.position.call(&id).cloned());
        if open().is_none() {
            let (name, arguments) = (part.tool.clone(), part.arguments.to_string());
            let call = ToolCall { id: id.clone(), name, arguments };
            session.append(Event::InnerCall(InnerCall { within: outer.call_id.clone(), call }))?;
        }
        let gone = || ToolError::new(ToolCode::INTERNAL, "the patch's call cannot be made");
        let (tools, open) = scope.lookup::<Tools>().zip(open()).ok_or_else(gone)?;
        let outcome = match tools.prepare(session.clone(), open).await {
            Ok(prepared) => prepared.run.await,
            Err(refusal) => Err(refusal),
        };
        let ending = match &outcome {
            Ok(Output { content, meta }) => {
                let texts = content.iter().filter_map(|block| match block {
                    Block::Text { text } => Some(text.as_str()),
                    _ => None,
                });
                (texts.collect::<Vec<_>>().join("\n"), true, meta.exit_code)
            }
            Err(error) => {
                // If the process is ending, this never returns, and the call stays open for a resume.
                scope.settled().await;
                (error.message.clone(), false, None)
            }
        };
        session.record_result(id, outcome)?;
        Ok(ending)
    }
}

/// Whether a patch made this call. Its hunks quote all that they remove, and have been found in the
/// file as it is now, so the file need not have been read.
pub fn is_part_of_patch(call: &Invocation) -> bool {
    call.session.read(|state| {
        let caller = state.position.caller_of(&call.call_id).and_then(|id| state.position.call(id));
        caller.is_some_and(|open| own_tool_name(&open.call.name) == ApplyPatch::NAME)
    })
}
