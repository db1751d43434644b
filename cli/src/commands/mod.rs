//! One file for each command.

mod approve;
mod ask;
mod bisect;
mod changes;
mod completions;
mod config;
mod demo;
mod detach;
mod diff;
mod doctor;
mod export;
mod fork;
mod gc;
pub mod headless;
mod import;
mod live;
mod mcp;
mod mcp_login;
mod models;
mod omit;
mod plugin;
mod protocols;
mod replay;
mod report;
mod resume;
mod rewind;
mod rm;
mod rollouts;
mod score;
mod search;
mod sessions;
mod task;
mod terminal;
mod trust;
mod web;
mod worktree;

use anyhow::Result;
use clap::Subcommand;
use dsh_projections::nearest;

use crate::{args::Misuse, shell::Shell};

// A launch builds the arguments of only the command that it runs.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Watch a scripted run be killed, resumed, bisected, forked and compared; it needs no key
    Demo(demo::Demo),
    /// Run a task to its end, and print the last answer
    Headless(headless::Headless),
    /// Serve the web interface, and print its address
    Web(web::Web),
    /// List this folder's sessions, newest first
    Sessions(sessions::Sessions),
    /// Group runs by a tag: their pass rate, cost, steps, time and failures
    Report(report::Report),
    /// Give a run a score, or tags
    Score(score::Score),
    /// Continue a session, in the same turn if it was interrupted
    Resume(resume::Resume),
    /// Give a running session a message, which it reads at its next step
    Send(live::SendMessage),
    /// Open the terminal interface on a running session, which goes on when you leave
    Attach(live::Attach),
    /// Show what a session waits for, and answer it
    Approve(approve::Approve),
    /// Cancel a session's turn, whether or not it is running
    Stop(live::Stop),
    /// Show what happened in a session
    Replay(replay::Replay),
    /// Find words in this folder's sessions, compacted parts included
    Search(search::Search),
    /// Start a new session from any event of another, and print its id
    Fork(fork::Fork),
    /// Put the workspace's files back as they were at an event, and fork there
    Rewind(rewind::Rewind),
    /// Take back the last turn, with its files and its prompt, and print the new session's id
    Undo(rewind::Undo),
    /// Print what the agent changed, as a patch that "git apply" takes
    Changes(changes::Changes),
    /// List the copies that --worktree made, bring one's changes back, or remove it
    Worktree(worktree::Worktree),
    /// Find the step that made a command fail, or that doomed the run
    Bisect(bisect::Bisect),
    /// Show where two runs part, and their calls, files, tokens, cost and time
    Diff(diff::Diff),
    /// Leave a message that a server rejects out of a session's later requests
    Omit(omit::Omit),
    /// Write a session as an archive, JSONL, Markdown or ATIF, or many as examples to train on
    Export(export::Export),
    /// Add an archive's session, or the original's sessions, to this home, and print their ids
    Import(import::Import),
    /// Delete sessions
    Rm(rm::Rm),
    /// Free the space of snapshots, images and caches that no session needs
    Gc(gc::Gc),
    /// Show or change the default model, permission and preset, the keys, and the rows
    Config(config::Config),
    /// List the models, ask a server for its own, or test one
    Models(models::Models),
    /// Write, install, list, update and remove plugins
    #[command(subcommand)]
    Plugin(plugin::PluginCommand),
    /// Add, list and remove MCP servers
    #[command(subcommand)]
    Mcp(mcp::Mcp),
    /// Let a folder's own configuration, plugins, hooks and MCP servers load
    Trust(trust::Trust),
    /// Check the sandbox, your set-up, the disk and every stored session
    Doctor(doctor::Doctor),
    /// Serve an editor over the Agent Client Protocol, on stdin and stdout
    Acp(protocols::Protocol),
    /// Serve a script that uses the original's SDK, on stdin and stdout
    Sdk(protocols::Protocol),
    /// Print the completion script for a shell, or write the manual pages
    Completions(completions::Completions),
}

/// Returns the exit code.
pub fn run(command: Option<Command>, bare: headless::Headless, shell: &Shell) -> Result<u8> {
    if shell.dump_if_asked()? {
        return Ok(0);
    }
    if command.is_some() && bare != headless::Headless::default() {
        return Err(Misuse("put the command's own flags after the command's name".into()).into());
    }
    let command = match command {
        None if bare == headless::Headless::default() => protocols::of_profile(shell)?,
        given => given,
    };
    match command {
        Some(Command::Headless(command)) => command.run(shell),
        Some(Command::Web(command)) => command.run(shell),
        Some(Command::Acp(command)) => command.run("acp", shell),
        Some(Command::Sdk(command)) => command.run("sdk", shell),
        Some(Command::Resume(command)) => command.run(shell),
        Some(Command::Send(command)) => command.run(shell),
        Some(Command::Attach(command)) => command.run(shell),
        Some(Command::Approve(command)) => command.run(shell),
        Some(Command::Stop(command)) => command.run(shell),
        Some(Command::Sessions(command)) => command.run(shell),
        Some(Command::Report(command)) => command.run(shell),
        Some(Command::Score(command)) => command.run(shell),
        Some(Command::Replay(command)) => command.run(shell),
        Some(Command::Search(command)) => command.run(shell),
        Some(Command::Fork(command)) => command.run(shell),
        Some(Command::Models(command)) => command.run(shell),
        Some(Command::Mcp(command)) => command.run(shell),
        Some(Command::Plugin(command)) => command.run(shell),
        Some(Command::Omit(command)) => command.run(shell),
        Some(Command::Doctor(command)) => command.run(shell),
        Some(Command::Config(command)) => command.run(shell),
        Some(Command::Trust(command)) => command.run(shell),
        Some(Command::Rm(command)) => command.run(shell),
        Some(Command::Gc(command)) => command.run(shell),
        Some(Command::Rewind(command)) => command.run(shell),
        Some(Command::Undo(command)) => command.run(shell),
        Some(Command::Changes(command)) => command.run(shell),
        Some(Command::Worktree(command)) => command.run(shell),
        Some(Command::Bisect(command)) => command.run(shell),
        Some(Command::Diff(command)) => command.run(shell),
        Some(Command::Export(command)) => command.run(shell),
        Some(Command::Import(command)) => command.run(shell),
        Some(Command::Completions(command)) => command.run(),
        Some(Command::Demo(command)) => command.run(),
        None => {
            if !bare.continues {
                refuse_typo(&bare.task, shell)?;
            }
            bare.run_bare(shell)
        }
    }
}

/// A word close to a command's name is a slip, and must not set an agent to work: if it is alone,
/// or if what follows is one of that command's own, or a session.
fn refuse_typo(task: &[String], shell: &Shell) -> Result<(), Misuse> {
    let [word, rest @ ..] = task else { return Ok(()) };
    let commands = Command::augment_subcommands(clap::Command::new("dsh"));
    let meant = nearest(word, commands.get_subcommands().map(clap::Command::get_name));
    let Some(meant) = meant.and_then(|name| commands.find_subcommand(name)) else { return Ok(()) };
    // A command has its own subcommands only once it is built.
    let mut meant = meant.clone();
    meant.build();
    // A shorter word, such as "a", may start an id by chance.
    let is_session = |given: &str| {
        given.len() > 3 && dsh_journal::resolve(&shell.store(), Some(given), shell.place()).is_ok()
    };
    if rest.first().is_some_and(|next| meant.find_subcommand(next).is_none() && !is_session(next)) {
        return Ok(());
    }
    Err(Misuse(format!(
        "there is no command {word:?}; did you mean \"dsh {}\"? To give it as a task, use \"dsh headless {}\"",
        meant.get_name(),
        task.join(" ")
    )))
}
