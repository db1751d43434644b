//! The processes that stand between the harness and a command, all copies of `dsh`.
//!
//! ```text
//! harness ─ warden ─ spawner ─ keeper ─ command
//!           │        │         └ one per running command; adopts and can end all its descendants
//!           │        └ confines itself once, then only forks; process 1 of the namespaces
//!           └ unconfined and out of the commands' reach; ends everything when the harness goes
//! ```

mod broker;
mod descendants;
mod keeper;
mod kernel;
mod landlock;
mod layer;
mod mounts;
mod network;
pub(crate) mod review;
mod seccomp;
mod spare;
mod spawner;
mod stand_in;
mod users_own;
mod view;
mod warden;

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

pub(crate) use self::kernel::path_of;
pub(crate) use self::landlock::kernel_abi;
pub(crate) use self::network::listeners;
pub(crate) use self::seccomp::ABI_UNIX_SOCKETS;
pub(crate) use self::spare::promote;
pub use self::spare::{dismiss_spare, fork_spare};
use crate::wire::Channel;

pub(crate) const WARDEN: &str = "--sandbox-warden";
const REMOUNT: &str = "--sandbox-remount";
/// What a process listing calls the helpers.
const NAME: &CStr = c"dsh-sandbox";

/// Becomes a sandbox helper and never returns, if the process's first argument asks for one.
/// Must run before any thread starts, because the helpers fork.
pub fn run_helper_if_asked(argument: &OsStr) {
    let role = match argument.to_str() {
        Some(WARDEN) => warden::run,
        Some(REMOUNT) => mounts::run_remount,
        _ => return,
    };
    kernel::exit_with(take_channel().and_then(role));
}

/// This binary in one of its helper roles, talking over `channel`. It starts with no
/// environment.
pub(crate) fn command(role: &str, channel: Channel) -> Command {
    // The link still works after an upgrade has replaced the file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("dsh").arg(role).env_clear().current_dir("/");
    command.stdin(channel.0).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn take_channel() -> io::Result<Channel> {
    kernel::close_from(3, None)?;
    let channel = Channel(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(channel)
}

/// Adds what was being done to an error.
fn doing<E: Into<io::Error>>(what: impl std::fmt::Display) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("{what}: {error}"))
    }
}
