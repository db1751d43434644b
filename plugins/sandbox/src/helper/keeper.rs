//! The keeper: starts one command at a time and answers for its whole process tree.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Access, Mode, OFlags};
use rustix::process::{self, Pid, Signal};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};

use super::{descendants, doing, kernel, network::listeners};
use crate::wire::{Channel, Ended, Launch, Launched, Streams, ToKeeper};

/// Serves `channel` until the harness closes it or the spawner dies.
pub fn run(channel: &Channel) -> io::Result<()> {
    kernel::discard_children(false);
    kernel::block_signals(true);
    process::set_child_subreaper(Some(process::getpid()))?;
    // The spawner's death is reported as SIGCHLD, which is the one signal that wakes a keeper.
    process::set_parent_process_death_signal(Some(Signal::CHILD))?;
    let outcome = serve(channel, process::getppid());
    descendants::kill_all(|_, _| {});
    outcome
}

fn serve(channel: &Channel, spawner: Option<Pid>) -> io::Result<()> {
    let signals = kernel::child_signals()?;
    loop {
        // Anything else is meant for a command that has ended since.
        let (ToKeeper::Launch(launch), _) = channel.receive()? else { continue };
        match start(&launch) {
            Ok((id, mut streams)) => {
                let attached: Vec<_> = streams.iter().map(AsFd::as_fd).collect();
                channel.send(&Launched::Ok(()), &attached)?;
                // A pipe left open here would hide the harness's closing it.
                let terminal =
                    streams.pop().filter(|_| matches!(launch.streams, Streams::Terminal { .. }));
                drop(streams);
                Running { id, spawner, terminal, status: None }.watch(channel, &signals)?;
            }
            Err(error) => channel.send(&Launched::Err(error.to_string()), &[])?,
        }
    }
}

struct Running {
    id: Pid,
    spawner: Option<Pid>,
    terminal: Option<OwnedFd>,
    status: Option<i32>,
}

impl Running {
    /// Returns once the command and all its descendants have ended.
    fn watch(mut self, channel: &Channel, signals: &OwnedFd) -> io::Result<()> {
        let mut reported = false;
        loop {
            let descendants = descendants::reap(|id, status| self.note(id, status));
            if let Some(status) = self.status.filter(|_| !reported || !descendants) {
                channel.send(&Ended { status, descendants }, &[])?;
                reported = true;
            }
            if !descendants {
                return Ok(());
            }
            if process::getppid() != self.spawner {
                return Err(io::Error::other("the spawner has ended"));
            }
            let mut waits =
                [PollFd::new(signals, PollFlags::IN), PollFd::new(channel, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut waits, None))?;
            if !waits[0].revents().is_empty() {
                rustix::io::read(signals, &mut [0_u8; size_of::<libc::signalfd_siginfo>()])?;
            } else {
                let (order, attached) = channel.receive()?;
                match order {
                    ToKeeper::Ports => {
                        for asker in attached {
                            Channel(asker)
                                .send(&listeners::ports_of(&descendants::all()), &[])
                                .ok();
                        }
                    }
                    ToKeeper::Signal(signal) => self.signal(signal),
                    ToKeeper::KillAll => descendants::kill_all(|id, status| self.note(id, status)),
                    ToKeeper::Launch(_) => return Err(io::Error::other("a command is running")),
                }
            }
        }
    }

    fn note(&mut self, id: Pid, status: i32) {
        if id == self.id {
            self.status.get_or_insert(status);
        }
    }

    fn signal(&self, signal: i32) {
        let Some(signal) = Signal::from_named_raw(signal) else { return };
        if self.status.is_some() {
            // The command's number may be another's by now.
            descendants::signal_all(signal);
            return;
        }
        let foreground = self.terminal.as_ref().and_then(|it| termios::tcgetpgrp(it).ok());
        // A group that has just ended needs no signal.
        let _ = process::kill_process_group(foreground.unwrap_or(self.id), signal);
    }
}

/// Starts the command. Returns the harness's ends of its streams, in the order of [`Streams`].
fn start(launch: &Launch) -> io::Result<(Pid, Vec<OwnedFd>)> {
    let (name, arguments) =
        launch.argv.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    if !launch.cwd.is_dir() {
        return Err(io::Error::other(format!("{} is not a folder", launch.cwd.display())));
    }
    let mut command = Command::new(locate(name, launch)?);
    command.arg0(name).args(arguments).current_dir(&launch.cwd);
    command.envs(launch.env.iter().map(|(name, value)| (name, value)));
    let mut streams = Vec::new();
    match launch.streams {
        Streams::Terminal { rows, columns } => {
            streams.push(attach_terminal(&mut command, rows, columns)?);
        }
        piped => {
            let input =
                if matches!(piped, Streams::Piped) { Stdio::piped() } else { Stdio::null() };
            command.process_group(0).stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        }
    }
    // A child inherits the signal mask, so that is cleared while it starts.
    kernel::block_signals(false);
    let child = command.spawn();
    kernel::block_signals(true);
    let mut child = child?;
    streams.extend(child.stdout.take().map(OwnedFd::from));
    streams.extend(child.stderr.take().map(OwnedFd::from));
    streams.extend(child.stdin.take().map(OwnedFd::from));
    Ok((Pid::from_child(&child), streams))
}

/// Searches the command's own `PATH`. Left to `Command`, that would cost a full `fork`.
fn locate(name: &str, launch: &Launch) -> io::Result<PathBuf> {
    if name.contains('/') {
        return Ok(launch.cwd.join(name));
    }
    let given = launch.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.into());
    let path = given.or_else(|| std::env::var_os("PATH"));
    std::env::split_paths(&path.unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into()))
        .map(|folder| launch.cwd.join(folder).join(name))
        .find(|file| rustix::fs::access(file, Access::EXEC_OK).is_ok() && file.is_file())
        .ok_or_else(|| io::Error::other("it is not on the PATH"))
}

/// The terminal is opened here so that it belongs to the sandbox's own `/dev/pts`.
fn attach_terminal(command: &mut Command, rows: u16, columns: u16) -> io::Result<OwnedFd> {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)
        .map_err(doing("opening a terminal"))?;
    pty::unlockpt(&master)?;
    let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    termios::tcsetwinsize(&master, size)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    command.stdin(device.try_clone()?).stdout(device.try_clone()?).stderr(device);
    // SAFETY: the closure makes two system calls and touches no memory.
    unsafe {
        command.pre_exec(|| {
            process::setsid()?;
            Ok(process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        });
    }
    Ok(master)
}
