//! The spawner: confines itself once, then forks a keeper whenever the harness needs one.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use serde::{Deserialize, Serialize};

use super::network::RESOLVER;
use super::{doing, keeper, kernel, landlock, mounts, seccomp, stand_in};
use crate::wire::{self, Channel, Confinement, Enforcement};

type Confined = Result<(Option<Enforcement>, [bool; 4]), String>;

/// The home's overlay, the folder of the drafts, the name server's socket, and where the calls
/// arrive that the warden has to decide.
type Handed = [Option<OwnedFd>; 4];

#[derive(Serialize, Deserialize)]
pub enum ToSpawner {
    /// Start a keeper that serves the attached socket.
    Keeper,
    /// Send a new TCP socket over the attached one.
    Socket { is_v6: bool },
}

/// The warden's hold on a spawner.
pub struct Spawner {
    pub id: Pid,
    pub channel: Channel,
    pub enforcement: Option<Enforcement>,
    pub handed: Handed,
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
            let (confined, attached) = channel.receive::<Confined>()?;
            let (enforcement, present) = confined.map_err(io::Error::other)?;
            Ok((enforcement, wire::fill(present, attached)))
        })();
        match ready {
            Ok((enforcement, handed)) => Ok(Self { id, channel, enforcement, handed }),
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
    match confinement.map(|limits| confine(limits, namespaces)).transpose().map(Option::unzip) {
        Ok((enforcement, handed)) => {
            let handed = handed.unwrap_or_default();
            let (present, attached) = wire::present(&handed);
            channel.send(&Confined::Ok((enforcement, present)), &attached)?;
        }
        Err(error) => return channel.send(&Confined::Err(error.to_string()), &[]),
    }
    kernel::discard_children(true);
    loop {
        let (order, attached) = channel.receive()?;
        for peer in attached.into_iter().map(Channel) {
            // If this fails the peer finds the socket closed, and running commands go on.
            let _ = match order {
                ToSpawner::Keeper => kernel::fork(0, peer.as_fd(), || keeper::run(&peer)).map(drop),
                ToSpawner::Socket { is_v6 } => {
                    tcp_socket(is_v6).and_then(|it| peer.send(&(), &[it.as_fd()]))
                }
            };
        }
    }
}

pub fn tcp_socket(is_v6: bool) -> io::Result<OwnedFd> {
    let family = if is_v6 { AddressFamily::INET6 } else { AddressFamily::INET };
    Ok(net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
}

fn confine(confinement: &Confinement, namespaces: bool) -> io::Result<(Enforcement, Handed)> {
    let (mut overlay, mut drafts, mut resolver) = (Err("no namespaces".to_owned()), None, None);
    if namespaces {
        if !confinement.network {
            // A server that takes any free port is published under that number, so the sandbox
            // picks from above the range that the machine's own connections use. A container may refuse.
            std::fs::write("/proc/sys/net/ipv4/ip_local_port_range", "61000 65535").ok();
        }
        overlay = mounts::build(confinement)?;
        drafts = Some(mounts::open(mounts::PRIVATE.as_ref())?);
        if !confinement.network {
            kernel::raise_loopback().map_err(doing("starting the loopback interface"))?;
            resolver = Some(
                std::net::UdpSocket::bind(RESOLVER)
                    .map_err(doing("starting the name server"))?
                    .into(),
            );
        }
    }
    thread::set_no_new_privs(true)?;
    let layered = overlay.as_ref().ok().map(|it| &*it.home);
    landlock::restrict(confinement, namespaces, layered).map_err(doing("applying Landlock"))?;
    drop_capabilities().map_err(doing("dropping capabilities"))?;
    if let Some(home) = confinement.home.as_ref().filter(|_| overlay.is_err()) {
        stand_in::furnish(home, &confinement.rules);
    }
    let (sockets, notifications) =
        seccomp::restrict(confinement, namespaces).map_err(doing("applying seccomp"))?;
    let enforcement = Enforcement {
        landlock_abi: confinement.landlock_abi,
        namespaces: Ok(()),
        home_layer: overlay.as_ref().map(drop).map_err(String::clone),
        sockets,
        broker: notifications.as_ref().map(drop).map_err(|cause| *cause),
    };
    Ok((
        enforcement,
        [overlay.ok().map(|it| it.context), drafts, resolver, notifications.ok().flatten()],
    ))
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
