//! The `write` tool.

use dsh_actors::tool::{Escalation, EscalationArgs, Invocation, Outcome, Tool, ToolError};
use dsh_events::Effects;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files,
    access::Access,
    change::{Revision, Target},
};
use crate::text::Notebook;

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
        let is_notebook = self.is_a("ipynb");
        self.change(target, move |document, _| {
            if is_notebook
                && Notebook::parse(&document.text).is_some()
                && Notebook::parse(&content).is_none()
            {
                let why =
                    "it is a notebook, and the content is not the JSON of one. Edit its cells";
                return Err(ToolError::invalid_arguments(why));
            }
            let (content, remarks) = document.rewrite(&content);
            Ok(Revision { content, remark: remarks.join(" ") })
        })
        .await
    }
}
