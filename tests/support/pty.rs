//! A real terminal for a process under test.

use std::{fs::File, os::unix::process::CommandExt, process::Command};

use rustix::{
    process::{ioctl_tiocsctty, setsid},
    pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt},
};

/// Has a new terminal control the command. Returns its other end, which never blocks.
pub fn attach(command: &mut Command) -> File {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let keys = File::from(openpt(flags).unwrap());
    unlockpt(&keys).unwrap();
    rustix::io::ioctl_fionbio(&keys, true).unwrap();
    let end = || ioctl_tiocgptpeer(&keys, flags).unwrap();
    command.stdin(end()).stdout(end()).stderr(end());
    // SAFETY: two system calls, which allocate nothing.
    unsafe {
        command.pre_exec(|| Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?))
    };
    keys
}
