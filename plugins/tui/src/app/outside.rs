//! Hands the terminal to the shell, to the user's editor or to the demo, and takes it back.

use std::{fs, io::Write};

use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, kill_current_process_group};
use tokio::process::Command;

use super::App;
use crate::terminal::Terminal;

pub enum Outside {
    Suspend,
    Editor,
    Demo,
    Clear,
    Copy(String),
}

impl App {
    /// The agent goes on meanwhile, unless the process is suspended, and what it did is printed afterwards.
    pub(super) async fn go_outside(
        &mut self,
        outside: Outside,
        terminal: &mut Terminal,
    ) -> Result<()> {
        let outcome = match outside {
            Outside::Clear => return Ok(terminal.screen.clear()?),
            Outside::Copy(text) => return Ok(terminal.screen.copy(&text)?),
            Outside::Suspend => {
                terminal.lend(async { Ok(kill_current_process_group(Signal::TSTP)?) }).await?
            }
            Outside::Demo => terminal.lend(demo()).await?,
            Outside::Editor => terminal.lend(edit(self.editor.text())).await?.map(|text| {
                self.editor.set(text.trim_end());
                self.completion.ignore(&self.editor);
            }),
        };
        self.dialogs.hide();
        outcome.unwrap_or_else(|error| self.driver.ui.complain(&error));
        Ok(())
    }
}

async fn demo() -> Result<()> {
    let status = Command::new(std::env::current_exe()?).arg("demo").status().await?;
    ensure!(status.success(), "the demo ended early ({status})");
    Ok(())
}

async fn edit(text: String) -> Result<String> {
    let named =
        ["VISUAL", "EDITOR"].into_iter().flat_map(std::env::var).find(|it| !it.trim().is_empty());
    let editor = named.unwrap_or("vi".into());
    let mut file = tempfile::Builder::new().prefix("dsh-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    // The variable may hold arguments, as in "code --wait".
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path());
    let status = command.status().await.context("cannot start sh, to run the editor")?;
    ensure!(
        status.success(),
        "the editor {editor:?} failed ({status}), so the message is as it was; set EDITOR to another"
    );
    let edited = String::from_utf8_lossy(&fs::read(file.path())?).replace("\r\n", "\n");
    Ok(edited.trim_start_matches('\u{feff}').into())
}
