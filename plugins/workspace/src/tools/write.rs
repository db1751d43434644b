//! The `write` tool.

use dsh_actors::tool::{Escalation, EscalationArgs, Invocation, Outcome, Tool};
use dsh_events::Effects;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files,
    access::Access,
    change::{Revision, Target},
};

pub struct Write(pub Files);

/// Create a file, with its folders, or replace all of one that you have read.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: String,
    content: String,
    #[serde(flatten)]
    escalation: EscalationArgs,
}

impl Tool for Write {
    type Args = Args;
    const NAME: &str = "write";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        self.0.access(call, &args.file_path).await?.write(Target::Whole, args.content).await
    }

    fn escalation(&self, args: &Args) -> Option<Escalation> {
        self.0.escalation(&args.escalation, &args.file_path)
    }
}

impl Access<'_> {
    pub async fn write(&self, target: Target, content: String) -> Outcome {
        self.change(target, move |document, _| {
            let (content, remarks) = document.rewrite(&content);
            Ok(Revision { content, remark: remarks.join(" ") })
        })
        .await
    }
}
