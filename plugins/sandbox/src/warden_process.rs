//! The harness's hold on the process of a warden: starts it, and reaps it once it has ended.

use std::io;
use std::sync::OnceLock;

use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::sync::watch;

use crate::environment::Variables;
use crate::helper;
use crate::link::Link;
use crate::wire::Channel;

pub struct WardenProcess {
    pub id: Pid,
    /// Its sender is dropped when the process has been reaped.
    reaping: OnceLock<watch::Receiver<()>>,
}

impl WardenProcess {
    /// Commands inherit these variables. The process ends when the link is closed.
    pub fn start(variables: &Variables) -> io::Result<(Self, Link)> {
        let (id, channel) = helper::promote(variables).map_or_else(|| launch(variables), Ok)?;
        Ok((Self { id, reaping: OnceLock::new() }, Link::new(channel)?))
    }

    pub async fn wait(&self) {
        self.reap().clone().changed().await.ok();
    }

    /// Tokio's pool would keep the harness from exiting while a warden hangs.
    fn reap(&self) -> &watch::Receiver<()> {
        self.reaping.get_or_init(|| {
            let (id, (reaped, reaping)) = (self.id, watch::channel(()));
            let wait = move || {
                rustix::io::retry_on_intr(|| waitpid(Some(id), WaitOptions::empty())).ok();
                drop(reaped);
            };
            if let Err(error) = std::thread::Builder::new().spawn(wait) {
                tracing::warn!(%error, "cannot wait for the sandbox's warden");
            }
            reaping
        })
    }
}

impl Drop for WardenProcess {
    fn drop(&mut self) {
        self.reap();
    }
}

fn launch(variables: &Variables) -> io::Result<(Pid, Channel)> {
    let (ours, theirs) = Channel::pair()?;
    let child = helper::command(helper::WARDEN, theirs).envs(variables).spawn()?;
    dsh_actors::open_files::restore_limit(child.id());
    Ok((Pid::from_child(&child), ours))
}
