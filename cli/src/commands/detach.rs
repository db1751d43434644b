//! `--detach`: a run in a process of its own, which outlives the command and its terminal.

use std::{
    io::{BufRead, BufReader, Read, Write, stderr, stdout},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use anyhow::{Context, Result};

const FLAG: &str = "--detach";
/// This flag takes the place of `--detach` in the new process.
pub const DETACHED: &str = "--detached";

/// Runs this very command again, detached, and prints the session's id.
pub fn run_again() -> Result<u8> {
    let mut words: Vec<_> = std::env::args_os().skip(1).collect();
    let flag = words.iter_mut().find(|word| *word == FLAG).context("--detach takes no value")?;
    *flag = DETACHED.into();
    match start(Command::new(std::env::current_exe()?).args(words))? {
        Ok(id) => Ok(write!(stdout(), "{id}").map(|()| 0)?),
        Err(code) => Ok(code),
    }
}

/// Waits until the run is under way, and returns the line with its id, or its exit code if it has
/// ended instead. What it says meanwhile is passed on.
pub fn start(command: &mut Command) -> Result<Result<String, u8>> {
    // SAFETY: this is one system call, which neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (out, mut errors) =
        child.stdout.take().zip(child.stderr.take()).context("it has no output")?;
    let mut id = String::new();
    BufReader::new(out).read_line(&mut id)?;
    // Something that it has started may keep the pipe open.
    rustix::io::ioctl_fionbio(&errors, true)?;
    let ended = id.is_empty().then(|| child.wait()).transpose()?;
    let mut said = Vec::new();
    errors.read_to_end(&mut said).ok();
    stderr().write_all(&said)?;
    Ok(ended.map_or(Ok(id), |status| Err(status.code().map_or(1, |code| code as u8))))
}
