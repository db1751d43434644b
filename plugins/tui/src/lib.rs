//! The row `tui`: the terminal interface.
//!
//! One loop ([`app`]) owns the screen and never waits. All that does wait is a task of the
//! [`driver`], written as straight-line code that reaches the loop through a [`ui::Ui`].

mod app;
mod browser;
mod dialog;
mod driver;
mod editor;
mod terminal;
mod text;
mod transcript;
mod ui;

use anyhow::{Result, ensure};
use dsh_actors::{
    Context, Desk, Plugin, SessionOptions, Warnings,
    seams::{Answerer, Library},
};
use dsh_events::SessionId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use terminal::{EarlyFrame, is_interactive};

use crate::{app::App, driver::Driver, ui::Ui};

/// The command line fills this in.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Config {
    pub opening: Opening,
    /// Sent as if it had been typed.
    pub task: Option<String>,
    pub options: SessionOptions,
    /// Whether to notify a user who is looking elsewhere. It is on unless this is false.
    pub notify: Option<bool>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Opening {
    #[default]
    New,
    /// If another process holds it, the session goes on there.
    Resume(SessionId),
    /// In the trajectory browser, without taking the session over.
    Browse(SessionId),
}

pub fn plugins() -> Vec<Plugin> {
    vec![Desk::needed_by(Plugin::new("tui", start)).uses::<Library>().essential()]
}

fn start(config: Config, cx: &Context) -> Result<()> {
    ensure!(is_interactive(), "the terminal interface needs a terminal; use \"dsh headless TASK\"");
    let (ui, mailbox) = Ui::new();
    let driver = Driver::new(cx, ui.clone(), config.options.clone())?;
    cx.register(Answerer(Box::new(driver.clone())));
    ui.catch_panics();
    cx.register(Warnings(Box::new(move |warning| ui.warn(warning))));
    let kernel = cx.kernel.clone();
    // However the loop ends, it restores the terminal first. A panic restarts this row, like any other.
    cx.spawn_local(async move { kernel.exit(App::run(driver, mailbox, config).await) });
    Ok(())
}
