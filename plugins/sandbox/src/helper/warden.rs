//! The warden: starts the spawner, does for it what a confined process cannot, and ends every
//! process beneath it when the harness's end of the socket closes, for whatever reason.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process;

use super::network::{Gateway, Inside};
use super::review::Vacancies;
use super::spawner::{self, Spawner, ToSpawner};
use super::{NAME, broker, descendants, kernel, mounts};
use crate::wire::{self, Busy, Channel, Confinement, Enforcement, Ready, Reviewed, ToWarden};

pub fn run(harness: Channel) -> io::Result<()> {
    detach().and_then(|()| serve(harness))
}

/// Signals for the harness's terminal or process group must pass the warden by.
pub fn detach() -> io::Result<()> {
    process::setsid()?;
    kernel::restore_default_signals();
    kernel::block_signals(true);
    Ok(rustix::thread::set_name(NAME)?)
}

pub fn serve(harness: Channel) -> io::Result<()> {
    process::set_child_subreaper(Some(process::getpid()))?;
    let (confinement, mut attached) = harness.receive()?;
    let busy = Busy(attached.pop().ok_or(io::ErrorKind::InvalidData)?);
    let mut warden = match Warden::start(confinement, busy) {
        Ok(warden) => warden,
        Err(error) => return harness.send(&Ready::Err(error.to_string()), &[]),
    };
    let outcome = warden.serve(&harness);
    spawner::stop(warden.spawner.id);
    descendants::kill_all(|_, _| {});
    if let Some(mut guard) = warden.guard
        && guard.busy.get()?
    {
        guard.vacancies.clear_out()?;
    }
    outcome
}

struct Warden {
    spawner: Spawner,
    guard: Option<Guard>,
    /// The slots of [`Ready`].
    for_harness: [Option<OwnedFd>; 3],
}

/// What it takes to keep a confinement true while files come and go.
struct Guard {
    confinement: Confinement,
    enforcement: Enforcement,
    vacancies: Vacancies,
    busy: Busy,
}

impl Warden {
    fn start(confinement: Option<Confinement>, busy: Busy) -> io::Result<Self> {
        let Some(confinement) = confinement else {
            return Ok(Self {
                spawner: Spawner::start(None, false)?,
                guard: None,
                for_harness: Default::default(),
            });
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
        let [overlay, drafts, resolver, notifications] = std::mem::take(&mut spawner.handed);
        let enforcement = spawner.enforcement.take().ok_or(io::ErrorKind::InvalidData)?;
        let enforcement = Enforcement { namespaces, ..enforcement };
        let (mounted, mut gate) = (enforcement.namespaces.is_ok(), None);
        if let Some(notifications) = notifications {
            let (ours, theirs) = Channel::pair()?;
            let inside = match mounted {
                true => Inside::Private(Channel(spawner.channel.0.try_clone()?)),
                false => Inside::Shared,
            };
            let gateway = Gateway::new(ours, inside, confinement.addresses.clone(), resolver)?;
            broker::start(notifications, gateway, confinement.network, &enforcement)?;
            gate = Some(theirs.0);
        }
        let vacancies = Vacancies::survey(&confinement.rules, mounted);
        let guard = Guard { confinement, enforcement, vacancies, busy };
        Ok(Self { spawner, guard: Some(guard), for_harness: [overlay, drafts, gate] })
    }

    /// Returns when the harness or the spawner has gone.
    fn serve(&mut self, harness: &Channel) -> io::Result<()> {
        let handed = std::mem::take(&mut self.for_harness);
        let (present, attached) = wire::present(&handed);
        let enforcement = self.guard.as_ref().map(|guard| guard.enforcement.clone());
        harness.send(&Ready::Ok((enforcement, present)), &attached)?;
        drop(handed);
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
                    self.spawner.channel.send(&ToSpawner::Keeper, &attached)?;
                }
                (ToWarden::Review, Some(guard)) => {
                    let reviewed: Reviewed =
                        guard.review(&self.spawner).map_err(|error| error.to_string());
                    harness.send(&reviewed, &[])?;
                }
                (ToWarden::Review, None) => {}
            }
        }
    }
}

impl Guard {
    fn review(&mut self, spawner: &Spawner) -> io::Result<Vec<String>> {
        let rules = &self.confinement.rules;
        let mounted = self.enforcement.namespaces.is_ok();
        let mut notices = Vec::new();
        if self.busy.get()? {
            notices = self.vacancies.clear_out()?;
            self.vacancies.extend(Vacancies::survey(rules, mounted));
        } else {
            self.vacancies = Vacancies::survey(rules, mounted);
        }
        if mounted {
            mounts::renew(spawner.id, &self.confinement)?;
        }
        Ok(notices)
    }
}
