//! `dsh resume --all`. Each run gets a process of its own, so one that crashes takes no other along.

use std::{
    io::{Write, stdout},
    os::unix::process::ExitStatusExt,
    process::{ExitStatus, Stdio},
};

use anyhow::{Context, Result};
use dsh_actors::{block_on, seams::PickedUp};
use dsh_projections::printable;
use futures_util::future::join_all;
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal, setsid};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use crate::{shell::Shell, warn};

/// The signal that has told this process to stop.
type Stop = watch::Receiver<Option<Signal>>;

pub fn run(shell: &Shell) -> Result<u8> {
    // A profile that cannot boot must not use up anybody's tries.
    shell.compose("headless")?;
    let due = dsh_journal::pick_up_all(&shell.store())?;
    if due.is_empty() {
        warn("no durable run was cut off");
    }
    block_on(async {
        let (mut interrupts, mut terminations) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (stopping, stop) = watch::channel(None);
        let mut runs = join_all(due.into_iter().map(|run| see_through(shell, run, stop.clone())));
        let finished = loop {
            tokio::select! {
                _ = interrupts.recv() => stopping.send_replace(Some(Signal::INT)),
                _ = terminations.recv() => stopping.send_replace(Some(Signal::TERM)),
                finished = &mut runs => break finished,
            };
        };
        let signal = stop.borrow().map(|signal| 128 + signal.as_raw() as u8);
        Ok(signal.unwrap_or(finished.contains(&false).into()))
    })?
}

/// Returns whether the run finished.
async fn see_through(shell: &Shell, mut run: PickedUp, mut stop: Stop) -> bool {
    let id = run.session.clone();
    loop {
        if let Some(refusal) = &run.refusal {
            warn(&format!("session {id} is not picked up: {refusal}"));
            return false;
        }
        warn(&format!("picking up session {id} in {}", run.workspace.display()));
        match resume(shell, &run, &mut stop).await {
            Ok(status) if status.signal().is_some() && stop.borrow().is_none() => {
                warn(&format!("session {id} crashed ({status})"));
                let Some(again) = dsh_journal::pick_up(&shell.store(), &id) else { return false };
                run = again;
            }
            Ok(status) => return status.success(),
            Err(error) => run.refusal = Some(format!("{error:#}")),
        }
    }
}

async fn resume(shell: &Shell, run: &PickedUp, stop: &mut Stop) -> Result<ExitStatus> {
    let id = &run.session;
    let mut child = command(shell, run)?.spawn().context("cannot start a process for it")?;
    let pid =
        child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())).context("it has no id")?;
    let mut lines = BufReader::new(child.stderr.take().context("it has no stderr")?).split(b'\n');
    let relay = async {
        while let Ok(Some(line)) = lines.next_segment().await {
            warn(&format!("{id}: {}", String::from_utf8_lossy(&line).trim_start_matches("dsh: ")));
        }
    };
    let wait = async {
        let mut output = std::pin::pin!(child.wait_with_output());
        loop {
            tokio::select! {
                output = &mut output => return output,
                Ok(()) = stop.changed() => {
                    let signal = *stop.borrow();
                    signal.map(|signal| kill_process(pid, signal));
                }
            }
        }
    };
    let output = tokio::join!(wait, relay).0?;
    if output.status.success() {
        let answer = String::from_utf8_lossy(&output.stdout);
        writeln!(stdout(), "{id}: {}", printable(answer.trim_end()))?;
    }
    Ok(output.status)
}

fn command(shell: &Shell, run: &PickedUp) -> Result<Command> {
    let mut command = Command::from(shell.again("resume")?);
    // One on another machine has no folder here.
    command.current_dir(if run.workspace.is_absolute() {
        &run.workspace
    } else {
        &shell.launch.cwd
    });
    command.args(["--", run.session.as_str()]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // The run leaves the terminal, so that it gets each signal once, and no two runs ask the user
    // at a time.
    let detach = || {
        setsid()?;
        Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
    };
    // SAFETY: `detach` makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(detach) };
    Ok(command)
}
