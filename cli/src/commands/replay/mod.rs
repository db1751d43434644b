//! `dsh replay`. It reads as a secondary, so it works on a live session and changes nothing.

mod file;
mod show;

use std::{
    io::{IsTerminal, Write, stdout},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use dsh_debugger::{replay::verify, request};
use dsh_events::Seq;
use dsh_headless::Detail;
use dsh_projections::printable;
use dsh_store::Loss;

use crate::{
    args::{EVENT_HELP, EventRef, Misuse},
    shell::Shell,
};

#[derive(clap::Args)]
#[command(after_help = EVENT_HELP)]
pub struct Replay {
    /// The session, or SESSION.N for one of its subagents [default: this folder's newest]
    session: Option<String>,
    /// Browse it on the whole screen: search, inspect requests and diffs, fork or rewind
    #[arg(long, short, conflicts_with_all = ["json", "full", "from", "to", "last", "follow", "request", "file", "verify", "rerun"])]
    interactive: bool,
    /// Print each event as a line of JSON
    #[arg(long)]
    json: bool,
    /// Cut nothing short, and show prompts and injected context too
    #[arg(long, conflicts_with = "json")]
    full: bool,
    /// The first event to show
    #[arg(long, value_name = "EVENT")]
    from: Option<EventRef>,
    /// The last event to show
    #[arg(long, value_name = "EVENT")]
    to: Option<EventRef>,
    /// Show only this many events, from the end
    #[arg(long, value_name = "N", conflicts_with_all = ["from", "request", "file", "verify"])]
    last: Option<std::num::NonZeroU64>,
    /// Keep showing events for as long as another process runs the session
    #[arg(long, conflicts_with = "to")]
    follow: bool,
    /// Print the body of the request that was sent in this event's step
    #[arg(long, value_name = "EVENT", conflicts_with_all = ["from", "to", "follow", "full", "verify"])]
    request: Option<EventRef>,
    /// Show every step that changed this file or folder, with the reasoning and the diff
    #[arg(long, value_name = "PATH", conflicts_with_all = ["from", "to", "follow", "json", "request", "verify"])]
    file: Option<PathBuf>,
    /// Check every event, every request's hash and the checkpoint
    #[arg(long, conflicts_with_all = ["from", "to", "follow", "full", "json"])]
    verify: bool,
    /// Run it again in a scratch folder, with the recorded answers, and report the first difference
    #[arg(long, conflicts_with_all = ["from", "to", "last", "follow", "full", "json", "request", "file", "verify"])]
    rerun: bool,
}

impl Replay {
    fn detail(&self) -> Detail {
        if self.full { Detail::Full } else { Detail::Normal }
    }

    pub fn run(self, shell: &Shell) -> Result<u8> {
        let tree = shell.session(self.session.as_deref())?;
        if self.interactive {
            return super::terminal::browse(shell, tree.id().clone());
        }
        let reader = tree.read()?;
        // Other damage is reported where the reading stops.
        if let Some(loss @ Loss::Cut(..)) = reader.loss() {
            crate::warn(&loss.to_string());
        }
        if let Some(event) = self.request {
            print_body(
                &request::sent(&tree, &reader, &shell.store(), event.locate(&reader)?)?.body?,
            )?;
        } else if let Some(path) = &self.file {
            file::history(shell, &tree, &reader, path, self.detail())?;
        } else if self.rerun {
            return shell.home()?.rerun(&reader, shell.compose("headless")?.into_rows());
        } else if self.verify {
            verify(&tree, &reader, &mut stdout())?;
        } else {
            // What a subagent shares with its parent is shown there.
            let from = self.from.map_or(Ok(reader.start()), |event| event.locate(&reader))?;
            let end =
                self.to.map_or(Ok(Seq::MAX), |event| event.locate(&reader).map(|to| to + 1))?;
            ensure!(from < end, Misuse(format!("--from is event {from}, which comes after --to")));
            let from = match self.last {
                Some(last) => from.max(end.min(reader.end()?).saturating_sub(last.get())),
                None => from,
            };
            show::show(shell, &tree, &reader, from..end, &self)?;
        }
        Ok(0)
    }
}

fn print_body(body: &str) -> Result<()> {
    let mut out = stdout().lock();
    // To a file or a pipe go the very bytes that were sent.
    if out.is_terminal() {
        writeln!(out, "{}", printable(body))?
    } else {
        out.write_all(body.as_bytes())?
    }
    Ok(out.flush()?)
}
