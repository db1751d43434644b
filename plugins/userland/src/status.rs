//! The row `command-plugins`: it loads script plugins, and reports on the rows and the panels.

use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_actors::{
    Context, NoConfig, PanelView, Plugin, PluginState, PluginStatus,
    hooks::TurnStopping,
    seams::{CommandOutput, Installer, SlashCommand},
};
use dsh_projections::glimpse;
use serde::{Deserialize, Serialize};

use crate::{
    instance::flags, offered::provide_installer, offers::Flag, row::Scripts, standing::deputise,
    visit::close_stray_calls,
};

const MOST_ERROR_CHARS: usize = 400;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RowState {
    pub id: String,
    pub state: String,
    pub restarts: u32,
    /// Why it last restarted or failed, or what it waits for.
    pub error: Option<String>,
}

impl RowState {
    pub fn of(status: &[PluginStatus]) -> Vec<Self> {
        let row = |it: &PluginStatus| Self {
            id: it.id.clone(),
            state: String::from(match it.state {
                PluginState::Waiting => "waiting",
                PluginState::Running => "running",
                PluginState::Failed { .. } => "failed",
                PluginState::Unloaded => "unloaded",
            }),
            restarts: it.restarts,
            error: it.waits_for.clone().or_else(|| it.last_error.clone()),
        };
        status.iter().map(row).collect()
    }

    pub fn table(rows: &[Self]) -> String {
        let width = rows.iter().map(|row| row.id.len()).max().unwrap_or(0);
        let mut text = format!("{:width$}  STATE     RESTARTS  ERROR", "ROW");
        for Self { id, state, restarts, error } in rows {
            let error = glimpse(error.as_deref().unwrap_or_default(), MOST_ERROR_CHARS);
            text += format!("\n{id:width$}  {state:8}  {restarts:<8}  {error}").trim_end();
        }
        text
    }

    /// For each running `dsh` in which a row has restarted or failed: its process id, and those rows.
    pub fn reported(home: &Path) -> Vec<(u32, Vec<Self>)> {
        let report = |path: PathBuf| {
            let pid: u32 = path.file_name()?.to_str()?.parse().ok()?;
            if !Path::new("/proc").join(pid.to_string()).exists() {
                std::fs::remove_file(&path).ok();
            }
            Some((pid, serde_json::from_slice(&std::fs::read(path).ok()?).ok()?))
        };
        let files = reports(home).read_dir().into_iter().flatten().flatten();
        files.filter_map(|file| report(file.path())).collect()
    }
}

fn reports(home: &Path) -> PathBuf {
    home.join("plugins/.troubles")
}

pub fn plugin() -> Plugin {
    Plugin::new("command-plugins", start).loads(Scripts).provides::<Installer>()
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    let kernel = cx.kernel.clone();
    cx.register(SlashCommand::new("plugins", "", "Show every row's state", move |_| {
        let table = RowState::table(&RowState::of(&kernel.status()));
        async { Ok(CommandOutput::text(table)) }
    }));
    let scope = cx.scope.clone();
    cx.register(SlashCommand::new("panels", "", "Show the plugins' panels", move |call| {
        let scope = scope.clone();
        async move {
            let panels = scope.panels(&call.session).await;
            let shown = |it: &PanelView| {
                [vec![it.title.clone(), it.text.clone()], it.control_lines()].concat().join("\n")
            };
            let texts: Vec<_> = panels.iter().map(shown).collect();
            let text =
                if texts.is_empty() { "No plugin has a panel.".into() } else { texts.join("\n\n") };
            Ok(CommandOutput::text(text))
        }
    }));
    cx.on(TurnStopping, |session| {
        std::future::ready(close_stray_calls(&session).map_err(Into::into))
    });
    deputise(cx);
    report_troubles(cx);
    check_flags(cx);
    provide_installer(cx)
}

/// Which flags there are is known only once the plugins have been set up.
fn check_flags(cx: &Context) {
    let (scope, kernel, launch) = (cx.scope.clone(), cx.kernel.clone(), cx.launch.clone());
    if flags(&launch).next().is_none() {
        return;
    }
    cx.spawn(async move {
        scope.settled().await;
        let known = scope.registered::<Flag>();
        let unknown = flags(&launch).find(|(name, _)| known.iter().all(|it| it.name != *name));
        if let Some((name, _)) = unknown {
            let listed: String =
                known.iter().map(|it| format!("\n  {}: {}", it.name, it.description)).collect();
            let others = if listed.is_empty() { "" } else { "; there are:" };
            let message = format!("no running plugin has the flag {name:?}{others}{listed}");
            kernel.exit(Err(dsh_actors::Misuse(message).into()));
        }
    });
}

/// Removes the report when its task is dropped.
struct Report(PathBuf, Vec<RowState>);

impl Drop for Report {
    fn drop(&mut self) {
        if !self.1.is_empty() {
            std::fs::remove_file(&self.0).ok();
        }
    }
}

/// Leaves word for `dsh plugin list`. While all is well, it touches no file.
fn report_troubles(cx: &Context) {
    let mut changes = cx.kernel.changes();
    let report = Report(reports(&cx.launch.home).join(std::process::id().to_string()), Vec::new());
    cx.spawn(async move {
        let mut report = report;
        while changes.changed().await.is_ok() {
            let is_troubled = |row: &&PluginStatus| row.last_error.is_some();
            let troubled: Vec<_> = changes.borrow().iter().filter(is_troubled).cloned().collect();
            let rows = RowState::of(&troubled);
            if rows != report.1 {
                let (path, text) = (report.0.clone(), serde_json::to_string(&rows));
                let write = move || dsh_store::rewrite(&path, |_| anyhow::Ok(text?));
                tokio::task::spawn_blocking(write).await.ok();
                report.1 = rows;
            }
        }
    });
}
