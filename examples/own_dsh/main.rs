//! A `dsh` of your own, with one more tool and another loop. It needs `dsh`, `anyhow`, `serde` and `schemars`.

mod echo_loop;

use dsh::actors::{
    NoConfig, Plugin,
    tool::{Invocation, Outcome, Output, Tool},
};

/// Counts the words in a text.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Args {
    text: String,
}

struct CountWords;

impl Tool for CountWords {
    type Args = Args;
    const NAME: &str = "count_words";
    const EFFECTS: dsh::events::Effects = dsh::events::Effects::ReadOnly;

    async fn run(&self, args: Args, _: &Invocation) -> Outcome {
        Ok(Output::text(args.text.split_whitespace().count().to_string()))
    }
}

fn main() -> std::process::ExitCode {
    dsh::main(|| {
        vec![
            Plugin::new("tool-count-words", |_: NoConfig, cx| cx.tool(CountWords)),
            echo_loop::plugin(),
        ]
    })
}
