//! `dsh plugin list`: what is installed, and how the tree fares when it is mounted.

use anyhow::Result;
use dsh_userland::{Installed, Permissions, RowState};
use serde_json::json;

use super::say;
use crate::shell::Shell;

pub fn show(shell: &Shell, installed: Installed, json: bool) -> Result<u8> {
    let running = RowState::reported(&shell.launch.home);
    let report = move |rows: Vec<RowState>| -> Result<()> {
        let pins = installed.pins()?;
        if json {
            let plugins = pins.iter().map(|(name, pin)| {
                json!({"name": name, "from": pin.origin.describe(), "commit": pin.origin.commit,
                       "hash": pin.hash, "description": pin.description, "permissions": pin.permissions,
                       "may": pin.may(), "packages": pin.packages})
            });
            let processes = running.iter().map(|(pid, rows)| json!({"pid": pid, "rows": rows}));
            let (plugins, processes) = (Vec::from_iter(plugins), Vec::from_iter(processes));
            return say(
                &json!({"installed": plugins, "rows": rows, "processes": processes}).to_string()
            );
        }
        let mut parts = vec![RowState::table(&rows)];
        for (pid, rows) in running.iter().filter(|it| !it.1.is_empty()) {
            parts.push(format!("In the running process {pid}:\n{}", RowState::table(rows)));
        }
        for (name, pin) in &pins {
            parts.push(format!(
                "{name}, from {}\n{}",
                pin.origin.describe(),
                Permissions::listed(&pin.may())
            ));
        }
        parts.extend(pins.is_empty().then(|| "No plugin is installed.".into()));
        say(&parts.join("\n\n"))
    };
    shell.errand_in(
        |plugin| plugin,
        move |cx| {
            let (own, kernel, report) = (cx.name().clone(), cx.kernel.clone(), report.clone());
            Ok(async move {
                let mut rows = RowState::of(&kernel.status());
                rows.retain(|row| *row.id != *own);
                report(rows)
            })
        },
    )
}
