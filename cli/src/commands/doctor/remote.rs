//! Whether the machine that has the workspace can be reached.

use std::io::Write;

use anyhow::Result;
use dsh_actors::remote::Workspace;
use dsh_projections::printable;
use serde_json::Value;

/// `config` is that of the row `remote`. Returns whether its worker answers.
pub fn report(config: &Value, out: &mut impl Write) -> Result<bool> {
    let remote = dsh_remote::reach(config["command"].as_str().unwrap_or_default())?;
    let found = remote.ask_blocking(&Workspace(".".into()));
    let line = match &found {
        Ok(Workspace(start)) => format!(
            "ok       the worker starts in {}; \"dsh doctor\" on that machine checks its sandbox",
            start.display()
        ),
        Err(error) => format!("failed   {error}"),
    };
    writeln!(out, "Remote\n  {}", printable(&line))?;
    Ok(found.is_ok())
}
