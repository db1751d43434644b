//! The spawner: confines itself once, then forks a keeper whenever the harness needs one.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::{doing, keeper, kernel, landlock, mounts, seccomp};
use crate::wire::{Channel, Confinement, Sockets};

type Confined = Result<Sockets, String>;

/// The warden's hold on a spawner.
pub struct Spawner {
    pub id: Pid,
    pub channel: Channel,
    pub sockets: Sockets,
    /// Where the calls arrive that the warden has to decide.
    pub notifications: Option<OwnedFd>,
}

impl Spawner {
    pub fn start(confinement: Option<&Confinement>, namespaces: bool) -> io::Result<Self> {
        let mut flags = 0;
        if let Some(confinement) = confinement.filter(|_| namespaces) {
            flags = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID;
            flags |= libc::CLONE_NEWIPC | if confinement.network { 0 } else { libc::CLONE_NEWNET };
        }
        let (channel, theirs) = Channel::pair()?;
        let id = kernel::fork(flags, theirs.as_fd(), || run(&theirs, confinement, namespaces))
            .map_err(doing(if namespaces { "creating namespaces" } else { "forking" }))?;
        drop(theirs);
        let ready = (|| {
            if namespaces {
                map_ids(id).map_err(doing("mapping user ids"))?;
            }
            channel.send(&true, &[])?;
            let (confined, mut attached) = channel.receive::<Confined>()?;
            Ok((confined.map_err(io::Error::other)?, attached.pop()))
        })();
        match ready {
            Ok((sockets, notifications)) => Ok(Self { id, channel, sockets, notifications }),
            Err(error) => {
                stop(id);
                Err(error)
            }
        }
    }
}

/// With a PID namespace, this also ends every process in it.
pub fn stop(id: Pid) {
    // Both fail only if the spawner is gone already.
    let _ = process::kill_process(id, Signal::KILL);
    let _ = process::waitpid(Some(id), WaitOptions::empty());
}

/// Everyone is the same user inside as outside. Root keeps all the ids that it has, so that it
/// can still work in a folder that another user owns.
fn map_ids(spawner: Pid) -> io::Result<()> {
    let write = |file: &str, text: &str| std::fs::write(format!("/proc/{spawner}/{file}"), text);
    let (user, group) = (process::geteuid(), process::getegid());
    let map_all = |file: &str| {
        let own = std::fs::read_to_string(format!("/proc/self/{file}"))?;
        let ranges = own.lines().filter_map(|line| {
            let mut fields = line.split_whitespace();
            Some(format!("{0} {0} {1}\n", fields.next()?, fields.nth(1)?))
        });
        write(file, &ranges.collect::<String>())
    };
    if !user.is_root() || map_all("uid_map").is_err() {
        write("uid_map", &format!("{0} {0} 1", user.as_raw()))?;
    }
    if !user.is_root() || map_all("gid_map").is_err() {
        write("setgroups", "deny")?;
        write("gid_map", &format!("{0} {0} 1", group.as_raw()))?;
    }
    Ok(())
}

fn run(channel: &Channel, confinement: Option<&Confinement>, namespaces: bool) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    channel.receive::<bool>()?;
    match confinement.map_or(Ok((Sockets::Kernel, None)), |limits| confine(limits, namespaces)) {
        Ok((sockets, notifications)) => {
            let attached = notifications.as_ref().map(AsFd::as_fd);
            channel.send(&Confined::Ok(sockets), attached.as_slice())?;
        }
        Err(error) => return channel.send(&Confined::Err(error.to_string()), &[]),
    }
    kernel::discard_children(true);
    loop {
        for harness in channel.receive::<bool>()?.1.into_iter().map(Channel) {
            // If this fails the harness finds the socket closed, and running commands go on.
            let _ = kernel::fork(0, harness.as_fd(), || keeper::run(&harness));
        }
    }
}

fn confine(confinement: &Confinement, namespaces: bool) -> io::Result<(Sockets, Option<OwnedFd>)> {
    if namespaces {
        mounts::build(&confinement.rules, confinement.view.as_ref())?;
        if !confinement.network {
            kernel::raise_loopback().map_err(doing("starting the loopback interface"))?;
        }
    }
    thread::set_no_new_privs(true)?;
    landlock::restrict(confinement, namespaces).map_err(doing("applying Landlock"))?;
    drop_capabilities().map_err(doing("dropping capabilities"))?;
    seccomp::restrict(confinement, namespaces).map_err(doing("applying seccomp"))
}

/// Root keeps what ordinary work with files and processes takes. With no new privileges, nothing
/// that is dropped here can come back.
fn drop_capabilities() -> io::Result<()> {
    let mut kept = CapabilitySet::empty();
    if process::geteuid().is_root() {
        kept = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
        kept |= CapabilitySet::FSETID | CapabilitySet::KILL | CapabilitySet::NET_BIND_SERVICE;
        kept |= CapabilitySet::SETUID | CapabilitySet::SETGID;
        kept &= thread::capabilities(None)?.permitted;
    }
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(thread::set_capabilities(None, sets)?)
}
