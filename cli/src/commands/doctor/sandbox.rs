//! The sandbox's section: starts one, and prints what it enforces and how to get the rest.

use std::io::Write;

use anyhow::{Result, anyhow};
use dsh_actors::{Launch, Row, block_on};
use dsh_projections::printable;
use dsh_sandbox::Guarantee;

/// Returns whether sandboxed commands can run.
pub fn report(launch: &Launch, rows: &[Row], out: &mut impl Write) -> Result<bool> {
    let config = |name| {
        let row = rows.iter().find(|row| row.plugin.name == name);
        row.map(|row| &row.config).ok_or_else(|| anyhow!("no row of the plugin {name} is enabled"))
    };
    let found = block_on(async {
        dsh_sandbox::diagnose(launch, config("sandbox")?, config("subprocess")?).await
    })?;
    writeln!(out, "Sandbox")?;
    match &found {
        Ok(guarantees) => {
            for Guarantee { name, state, remedy } in guarantees {
                let mark = if remedy.is_some() { "partial" } else { "ok" };
                writeln!(out, "  {mark:<8} {name:<13} {}", printable(state))?;
                if let Some(remedy) = remedy {
                    writeln!(out, "  {:<22} For the rest: {}", "", printable(remedy))?;
                }
            }
        }
        Err(error) => {
            writeln!(out, "  failed   {}", printable(&format!("{error:#}")))?;
            writeln!(
                out,
                "           Commands are refused, but for --permission danger-full-access."
            )?;
        }
    }
    Ok(found.is_ok())
}
