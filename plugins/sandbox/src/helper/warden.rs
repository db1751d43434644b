//! The warden: starts the spawner, does for it what a confined process cannot, and ends every
//! process beneath it when the harness's end of the socket closes, for whatever reason.

use std::io;
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process;

use super::review::Vacancies;
use super::spawner::{self, Spawner};
use super::{broker, kernel, mounts, tree};
use crate::wire::{Channel, Confinement, Enforcement, Ready, Reviewed, ToWarden};

pub fn run(harness: Channel) -> io::Result<()> {
    // Signals for the harness's terminal or process group must pass the warden by.
    process::setsid()?;
    kernel::restore_default_signals();
    kernel::block_signals(true);
    process::set_child_subreaper(Some(process::getpid()))?;
    // A process listing would otherwise call it `exe`.
    rustix::thread::set_name(c"dsh-sandbox")?;
    let (confinement, _) = harness.receive()?;
    let mut warden = match Warden::start(confinement) {
        Ok(warden) => warden,
        Err(error) => return harness.send(&Ready::Err(error.to_string()), &[]),
    };
    let outcome = warden.serve(&harness);
    spawner::stop(warden.spawner.id);
    tree::kill_all(|_, _| {});
    if let Some(mut guard) = warden.guard.filter(|guard| guard.busy) {
        guard.vacancies.clear_out()?;
    }
    outcome
}

struct Warden {
    spawner: Spawner,
    guard: Option<Guard>,
}

/// What it takes to keep a confinement true while files come and go.
struct Guard {
    confinement: Confinement,
    enforcement: Enforcement,
    vacancies: Vacancies,
    busy: bool,
}

impl Warden {
    fn start(confinement: Option<Confinement>) -> io::Result<Self> {
        let Some(confinement) = confinement else {
            return Ok(Self { spawner: Spawner::start(None, false)?, guard: None });
        };
        // Only trying tells: some systems grant the namespaces and then refuse every mount.
        let attempt = if confinement.namespaces {
            Spawner::start(Some(&confinement), true).map_err(|error| error.to_string())
        } else {
            Err("turned off in the configuration".to_owned())
        };
        let (mut spawner, namespaces) = match attempt {
            Ok(spawner) => (spawner, Ok(())),
            Err(cause) => (Spawner::start(Some(&confinement), false)?, Err(cause)),
        };
        if let Some(notifications) = spawner.notifications.take() {
            broker::start(notifications, namespaces.is_err() && !confinement.network)?;
        }
        let vacancies = Vacancies::survey(&confinement.rules, namespaces.is_ok());
        let landlock_abi = confinement.landlock_abi;
        let enforcement = Enforcement { landlock_abi, namespaces, sockets: spawner.sockets };
        let guard = Guard { confinement, enforcement, vacancies, busy: false };
        Ok(Self { spawner, guard: Some(guard) })
    }

    /// Returns when the harness or the spawner has gone.
    fn serve(&mut self, harness: &Channel) -> io::Result<()> {
        harness
            .send(&Ready::Ok(self.guard.as_ref().map(|guard| guard.enforcement.clone())), &[])?;
        loop {
            let mut waits =
                [harness, &self.spawner.channel].map(|peer| PollFd::new(peer, PollFlags::IN));
            rustix::io::retry_on_intr(|| poll(&mut waits, None))?;
            if waits[0].revents().is_empty() {
                return Err(io::Error::other("the spawner has ended"));
            }
            let (message, attached) = harness.receive()?;
            match (message, &mut self.guard) {
                (ToWarden::Keeper, _) => {
                    let attached: Vec<_> = attached.iter().map(AsFd::as_fd).collect();
                    self.spawner.channel.send(&true, &attached)?;
                }
                (ToWarden::Busy(busy), Some(guard)) => guard.busy = busy,
                (ToWarden::Review, Some(guard)) => {
                    let reviewed: Reviewed =
                        guard.review(&self.spawner).map_err(|error| error.to_string());
                    harness.send(&reviewed, &[])?;
                }
                (_, None) => {}
            }
        }
    }
}

impl Guard {
    fn review(&mut self, spawner: &Spawner) -> io::Result<Vec<String>> {
        let rules = &self.confinement.rules;
        let mounted = self.enforcement.namespaces.is_ok();
        let mut notices = Vec::new();
        if self.busy {
            notices = self.vacancies.clear_out()?;
            self.vacancies.extend(Vacancies::survey(rules, mounted));
        } else {
            self.vacancies = Vacancies::survey(rules, mounted);
        }
        if mounted {
            mounts::renew(spawner.id, rules)?;
        }
        Ok(notices)
    }
}
