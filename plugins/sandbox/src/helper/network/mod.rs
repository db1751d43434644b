//! The way out of the sandbox's network, and in. Each TCP connection to somewhere else is put to
//! the harness by host and port. If it may go ahead, the warden makes it and relays the bytes, so
//! no program has to know of a proxy.

pub mod listeners;
mod names;
mod published;
mod relay;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dsh_actors::seams::{Host, SSH_AGENT, is_local_address};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{self, SocketAddrUnix, SocketType, sockopt};

use self::listeners::Listeners;
use self::names::Names;
pub use self::names::RESOLVER;
use self::published::Published;
pub use self::relay::Inside;
use super::kernel;
use crate::wire::{Channel, ToGate};

const CONNECT_PATIENCE: Duration = Duration::from_secs(15);
/// How often something that sends no signal is looked at.
const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// A thread of a command that waits in a system call.
pub struct Caller<'a> {
    /// Its folder in `/proc`.
    pub process: &'a Path,
    pub is_waiting: &'a dyn Fn() -> bool,
}

pub struct Gateway {
    harness: Channel,
    inside: Arc<Inside>,
    /// The host names that the user has mapped, each to an `ADDRESS` or an `ADDRESS:PORT`.
    addresses: BTreeMap<String, String>,
    names: Arc<Names>,
    listeners: Listeners,
    published: Arc<Published>,
}

/// The socket of the user's SSH agent.
pub fn ssh_agent() -> Option<PathBuf> {
    std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from).filter(|it| it.is_absolute())
}

impl Gateway {
    pub fn new(
        harness: Channel,
        inside: Inside,
        addresses: BTreeMap<String, String>,
        resolver: Option<OwnedFd>,
    ) -> io::Result<Self> {
        let names = Arc::new(Names::default());
        if let Some(socket) = resolver {
            let names = names.clone();
            relay::spawn(move || names.serve_datagrams(&socket.into()))?;
        }
        let (listeners, published) = Default::default();
        Ok(Self { harness, inside: Arc::new(inside), addresses, names, listeners, published })
    }

    /// Call it when a command has begun to listen on a TCP socket.
    pub fn listening(&self, socket: &OwnedFd) -> io::Result<()> {
        if let Inside::Shared = *self.inside {
            return self.listeners.add_own(socket);
        }
        if let Some(port) = self.published.add(socket, &self.inside)? {
            let notice = format!(
                "port {port} is taken on the user's machine, so only commands reach this server; the user can reach one on another port"
            );
            self.harness.send(&ToGate::Tell(notice), &[])?;
        }
        Ok(())
    }

    /// Returns `false` if the connection stays within the sandbox, and is still to be made.
    pub fn connect(&self, caller: &Caller, socket: &OwnedFd, to: SocketAddr) -> io::Result<bool> {
        let (address, port) = (to.ip().to_canonical(), to.port());
        let is_private = matches!(*self.inside, Inside::Private(_));
        if sockopt::socket_type(socket)? != SocketType::STREAM {
            // The mount on resolv.conf is lost when the system replaces that file.
            let is_lookup = port == RESOLVER.port() && to.is_ipv4();
            return Ok(is_lookup && net::connect(socket, &RESOLVER).is_ok());
        }
        if net::getpeername(socket).is_ok() {
            return Err(Errno::ISCONN.into());
        }
        if port == RESOLVER.port() && !is_private {
            let names = self.names.clone();
            return self.inside.take(socket, to, move |stream| names.serve_stream(stream));
        }
        let far = if address.is_loopback() || address.is_unspecified() {
            if self.published.has(port) {
                return Ok(false);
            }
            let listening = listeners::on(port);
            if listening.is_empty() && !is_private {
                return Err(Errno::CONNREFUSED.into());
            } else if listening.is_empty() || self.listeners.are_own(&listening) {
                return Ok(false);
            }
            let is_agents = self.listeners.are_the_sessions(&listening, caller.process);
            if !is_agents && !self.ask(caller, Host::new("localhost", Some(port)))? {
                return Err(Errno::CONNREFUSED.into());
            }
            TcpStream::connect_timeout(&(address, port).into(), CONNECT_PATIENCE)?
        } else {
            let name = self.names.name_of(address).unwrap_or_else(|| address.to_string());
            if !self.ask(caller, Host::new(&name, Some(port)))? {
                // This error is chosen because package managers give up on it soon, while they
                // retry others for minutes.
                return Err(Errno::HOSTUNREACH.into());
            }
            self.dial(&name, port).map_err(|error| {
                let notice = format!("{name}:{port} is allowed, but cannot be reached: {error}");
                self.harness.send(&ToGate::Tell(notice), &[]).ok();
                io::Error::from_raw_os_error(error.raw_os_error().unwrap_or(libc::EHOSTUNREACH))
            })?
        };
        self.inside.take(socket, to, move |near| relay::join(near, far))
    }

    pub fn connect_to_agent(
        &self,
        caller: &Caller,
        socket: &OwnedFd,
        path: &Path,
    ) -> io::Result<()> {
        const LIST_KEYS: [u8; 5] = [0, 0, 0, 1, 11];
        const KEYS: u8 = 12;
        let file = File::options().read(true).custom_flags(libc::O_PATH).open(path)?;
        if !self.ask(caller, Host::new(SSH_AGENT, None))? {
            return Err(Errno::CONNREFUSED.into());
        }
        // The socket often lies in /tmp, where a command could turn its path towards another.
        let (mut probe, mut answer) = (UnixStream::connect(kernel::path_of(&file))?, [0; 5]);
        probe.set_read_timeout(Some(CONNECT_PATIENCE))?;
        probe.write_all(&LIST_KEYS)?;
        probe.read_exact(&mut answer)?;
        if answer[4] != KEYS {
            return Err(Errno::CONNREFUSED.into());
        }
        Ok(net::connect(socket, &SocketAddrUnix::new(kernel::path_of(&file))?)?)
    }

    fn ask(&self, caller: &Caller, host: Host) -> io::Result<bool> {
        let (ours, theirs) = Channel::pair()?;
        let session = listeners::session_of(caller.process);
        self.harness.send(&ToGate::Reach { host, session }, &[theirs.as_fd()])?;
        drop(theirs);
        while poll(&mut [PollFd::new(&ours, PollFlags::IN)], Some(&GLANCE))? == 0 {
            if !(caller.is_waiting)() {
                return Ok(false);
            }
        }
        Ok(ours.receive()?.0)
    }

    /// Only now is the name looked up, since a lookup can carry data too.
    fn dial(&self, name: &str, port: u16) -> io::Result<TcpStream> {
        let addresses: Vec<SocketAddr> = match (self.addresses.get(name), name.parse::<IpAddr>()) {
            (Some(mapped), _) => {
                let bare = || mapped.parse().map(|address| SocketAddr::new(address, port));
                let wrong =
                    |_| io::Error::other(format!("{mapped:?} in the row subprocess is no address"));
                vec![mapped.parse().or_else(|_| bare()).map_err(wrong)?]
            }
            (None, Ok(address)) => vec![(address, port).into()],
            // Whoever owns a name chooses its addresses, so those that lead to this machine are
            // left out.
            (None, Err(_)) => {
                (name, port).to_socket_addrs()?.filter(|it| !is_local_address(it.ip())).collect()
            }
        };
        let mut outcome = Err(io::Error::other("it leads to this machine or its link"));
        for address in addresses {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_PATIENCE));
        }
        outcome
    }
}
