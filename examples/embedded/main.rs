//! An agent inside a program of your own, with a tool of its own. It needs `dsh-profiles`, `anyhow`, `serde` and `schemars`.

use dsh_profiles::actors::seams::{Delivery, Until};
use dsh_profiles::actors::tool::{Invocation, Outcome, Output, Tool};
use dsh_profiles::actors::{NoConfig, Plugin, new_id};
use dsh_profiles::events::{Effects, Message};

/// Gives the price of an item, in cents.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Args {
    item: String,
}

struct Price;

impl Tool for Price {
    type Args = Args;
    const NAME: &str = "price";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: Args, _: &Invocation) -> Outcome {
        Ok(Output::text(if args.item == "tea" { "250" } else { "not sold here" }))
    }
}

fn main() -> anyhow::Result<()> {
    dsh_profiles::become_helper_if_asked();
    let plugin = Plugin::new("tool-price", |_: NoConfig, cx| cx.tool(Price));
    dsh_profiles::Harness::new(vec![plugin])?.drive(|desk| async move {
        let session = desk.create(new_id().into(), &Default::default()).await?;
        desk.submit(&session, Message::user("What is tea?"), Delivery::Queue).await?;
        let outcome = desk.wait(&session, Until::Quiet, None).await?;
        println!("{outcome:?}: {}", session.read(|state| state.progress.answer.clone()));
        Ok(())
    })
}
