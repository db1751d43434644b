//! The rows `command-compact` and `tool-compact`: how the user and the model ask for a compaction.

use dsh_actors::{
    NoConfig, Plugin,
    seams::{CommandCall, CommandOutput, Compacted, Compaction, SlashCommand},
    tool::{Invocation, Outcome, Output, Tool},
};
use dsh_events::{CompactionEnd, Effects, Trigger};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn command() -> Plugin {
    Plugin::new("command-compact", |_: NoConfig, cx| {
        let compaction: Compaction = cx.inject()?;
        let run = move |CommandCall { session, args }| {
            let compacted = compaction.compact(session, Trigger::User, args);
            async { Ok(CommandOutput::text(describe(compacted.await?))) }
        };
        let summary = "Replace the older conversation with a summary";
        cx.register(SlashCommand::new("compact", "[WHAT TO KEEP]", summary, run));
        Ok(())
    })
    .injects::<Compaction>()
}

pub fn tool() -> Plugin {
    Plugin::new("tool-compact", |_: NoConfig, cx| cx.tool(Compact(cx.inject()?)))
        .injects::<Compaction>()
}

fn describe(compacted: Compacted) -> String {
    match compacted {
        Compacted::Now(CompactionEnd { tokens_before, tokens_after }) => {
            format!("Compacted from about {tokens_before} tokens to {tokens_after}.")
        }
        Compacted::BeforeNextRequest => {
            "Older steps are summarised before the next request.".into()
        }
        Compacted::Nothing => "There is nothing to compact yet.".into(),
    }
}

struct Compact(Compaction);

/// Replace your older steps with a summary, once a large part of the work is over. It also happens by itself when needed.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What the summary must keep
    focus: Option<String>,
}

impl Tool for Compact {
    type Args = Args;
    const NAME: &str = "compact";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, Args { focus }: Args, call: &Invocation) -> Outcome {
        let compacted =
            self.0.compact(call.session.clone(), Trigger::Model, focus.unwrap_or_default());
        Ok(Output::text(describe(compacted.await?)))
    }
}
