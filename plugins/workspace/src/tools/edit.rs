//! The `edit` tool.

use dsh_actors::tool::{Escalation, EscalationArgs, Invocation, Outcome, Tool};
use dsh_events::Effects;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files,
    access::Access,
    change::{Revision, Target},
};
use crate::text::{Notebook, Replacement};

pub struct Edit(pub Files);

/// Replace exact text that you have seen in a file or a notebook cell. old_string must occur once, unless replace_all.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: String,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
    #[serde(flatten)]
    escalation: EscalationArgs,
}

impl Tool for Edit {
    type Args = Args;
    const NAME: &str = "edit";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let all = args.replace_all.unwrap_or_default();
        let replacement = Replacement::new(&args.old_string, &args.new_string, all)?;
        self.0.access(call, &args.file_path).await?.replace(replacement).await
    }

    fn escalation(&self, args: &Args) -> Option<Escalation> {
        self.0.escalation(&args.escalation, &args.file_path)
    }
}

impl Access<'_> {
    pub async fn replace(&self, replacement: Replacement) -> Outcome {
        let is_notebook = self.is_a("ipynb");
        self.change(Target::Part(Some(replacement.old.clone())), move |document, secrets| {
            let (content, places) =
                match is_notebook.then(|| Notebook::parse(&document.text)).flatten() {
                    Some(notebook) => notebook.replace(document, &replacement, secrets)?,
                    None => replacement.apply(document, secrets)?,
                };
            let remark = (places > 1).then(|| format!("Replaced {places} occurrences."));
            Ok(Revision { content, remark: remark.unwrap_or_default() })
        })
        .await
    }
}
