//! The row `telemetry`: each turn as an OpenTelemetry trace, if the user names an endpoint.
//!
//! `follow` reads sessions' events, `tracer` folds them into spans, and `export` sends those.

mod content;
mod export;
mod follow;
mod settings;
mod span;
mod tracer;

use anyhow::Result;
use dsh_actors::{Context, Plugin};

use crate::settings::{Config, Settings};

pub fn plugins() -> Vec<Plugin> {
    vec![Plugin::new("telemetry", start)]
}

fn start(config: Config, cx: &Context) -> Result<()> {
    match Settings::new(config) {
        Ok(Some(settings)) => follow::start(cx, settings),
        Ok(None) => {}
        // The variables may be meant for another program.
        Err(error) => cx.kernel.warn(format!("no traces are sent: {error:#}")),
    }
    Ok(())
}
