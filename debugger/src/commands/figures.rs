//! The row `command-figures`: `/context` and `/cost`.

use anyhow::Result;
use dsh_actors::{
    NoConfig, Plugin,
    seams::{CommandCall, CommandOutput, Library, SlashCommand},
};
use dsh_projections::{Bill, Projection, SessionState};

pub fn plugin() -> Plugin {
    Plugin::new("command-figures", |_: NoConfig, cx| {
        let library: Library = cx.inject()?;
        cx.fallback_commands(move || {
            let library = library.clone();
            vec![
                SlashCommand::new("context", "", "Show what fills the model's window", context),
                SlashCommand::new("cost", "", "Show where the money went", move |call| {
                    cost(library.clone(), call)
                }),
            ]
        });
        Ok(())
    })
    .uses::<Library>()
}

async fn context(call: CommandCall) -> Result<CommandOutput> {
    Ok(CommandOutput::text(call.session.read(SessionState::window_report)))
}

async fn cost(library: Library, CommandCall { session, .. }: CommandCall) -> Result<CommandOutput> {
    let stored = library.read(session.id().clone()).await?;
    let report = stored.with(|stored| {
        let mut bill = Bill::default();
        stored.scan(stored.start()..stored.end()?, &|kind| !Bill::ignores(kind), &mut |event| {
            bill.apply(&event);
            Ok(())
        })?;
        Ok(bill.report())
    });
    let mut text = report.await?;
    if session.read(|state| !state.family.running.is_empty()) {
        text += "\nSubagents that are still at work are counted when they end.";
    }
    Ok(CommandOutput::text(text))
}
