//! The `command-init` row: `/init`, which has the agent draft the project's `AGENTS.md`.

use anyhow::Result;
use dsh_actors::{
    NoConfig, Plugin,
    seams::{CommandCall, CommandOutput, SlashCommand},
};

const TASK: &str = "Write this project's AGENTS.md, the file that a coding agent reads before it \
    starts work here. First look at the README, the build and CI files, and enough of the code. Then \
    put down what a newcomer would get wrong or be slow to find: the exact commands to build, lint \
    and run one test, how the parts fit together, and the conventions that the code really follows. \
    State only what you have seen in the files, leave general advice out, and stay under 60 lines. \
    If there is an AGENTS.md, improve it and keep what people wrote. Take in what still holds from \
    CLAUDE.md or other tools' rule files.";

pub fn plugin() -> Plugin {
    Plugin::new("command-init", |_: NoConfig, context| {
        let summary = "Draft an AGENTS.md for this project";
        context
            .fallback_commands(move || vec![SlashCommand::new("init", "[WISHES]", summary, run)]);
        Ok(())
    })
}

async fn run(CommandCall { args, .. }: CommandCall) -> Result<CommandOutput> {
    let prompt = format!("{TASK}\n\n{args}").trim_end().into();
    Ok(CommandOutput { text: String::new(), prompt: Some(prompt) })
}
