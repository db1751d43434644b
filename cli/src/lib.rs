//! The command line: it parses, asks `dsh-profiles` or `dsh-debugger` for the work, and prints.

mod allocator;
mod args;
mod commands;
mod exit;
mod limits;
mod scoring;
mod shell;

use std::{io::ErrorKind, process::ExitCode};

use anyhow::{Context, Result};
pub use dsh_actors as actors;
use dsh_actors::Plugin;
pub use dsh_events as events;
pub use dsh_profiles::built_in_plugins;
pub use dsh_projections as projections;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{args::Args, shell::Shell};

/// The sandbox's helpers and the script engine need none of RocksDB's constructors, which come after
/// this one. Only glibc tells a constructor the program's arguments, so `main` asks too.
///
/// It copies no argument, because the sandbox's spare is forked next.
#[cfg(target_env = "gnu")]
#[used]
#[unsafe(link_section = ".init_array.00102")]
static BECOME_HELPER: unsafe extern "C" fn(libc::c_int, *const *const libc::c_char) = {
    use std::{ffi::CStr, ffi::OsStr, os::unix::ffi::OsStrExt};

    unsafe extern "C" fn become_helper(count: libc::c_int, arguments: *const *const libc::c_char) {
        if count > 1 {
            // SAFETY: glibc passes what it passes to `main`.
            let first = unsafe { CStr::from_ptr(*arguments.add(1)) };
            dsh_profiles::become_helper_named(OsStr::from_bytes(first.to_bytes()));
        }
    }
    become_helper
};

/// Runs `dsh` with these plugins beside the built-in ones. Each gets a row, unless a shipped row
/// provides one of its seams. One with a built-in plugin's name takes its place.
pub fn main(own_plugins: fn() -> Vec<Plugin>) -> ExitCode {
    dsh_profiles::become_helper_if_asked();
    allocator::give_large_blocks_back();
    let Args { launcher, command, task, worker } = Args::read();
    let run = || {
        trace_if_asked()?;
        let shell = Shell::new(launcher, own_plugins())?;
        if worker { shell.serve_as_worker() } else { commands::run(command, task, &shell) }
    };
    // Opening the journal is the longest part of a launch, and cannot begin until the rows have started.
    let warming = std::thread::Builder::new().spawn(dsh_store::warm_up);
    let ended = run();
    warming.map(|thread| thread.join()).ok();
    dsh_sandbox::dismiss_spare();
    exit::skip_destructors();
    dsh_actors::stdio::finish();
    match ended {
        Ok(code) => code.into(),
        // Whoever was reading has seen enough, as with `dsh replay | head`.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            141.into()
        }
        Err(error) => {
            warn(&format!("{error:#}"));
            if error.is::<args::Misuse>() { 2.into() } else { ExitCode::FAILURE }
        }
    }
}

fn warn(message: &str) {
    dsh_tui::EarlyFrame::withdraw();
    dsh_actors::stdio::warn(message);
}

fn trace_if_asked() -> Result<()> {
    let Some(filter) = std::env::var("DSH_LOG").ok().filter(|filter| !filter.is_empty()) else {
        return Ok(());
    };
    let filter: Targets = filter
        .parse()
        .context("DSH_LOG should be a level or a list, such as debug or dsh_actors=trace,info")?;
    Ok(tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(filter)
        .try_init()?)
}
