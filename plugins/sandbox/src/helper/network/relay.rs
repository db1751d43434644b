//! Carries bytes between a socket in the sandbox's network and one in the user's.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{self, SocketFlags, sockopt};

use crate::helper::spawner::{ToSpawner, tcp_socket};
use crate::wire::Channel;

/// The network that commands are in.
pub enum Inside {
    /// A namespace, in which only the spawner can make sockets.
    Private(Channel),
    /// The user's own network.
    Shared,
}

impl Inside {
    fn socket(&self, is_v6: bool) -> io::Result<OwnedFd> {
        let Self::Private(spawner) = self else { return tcp_socket(is_v6) };
        let (ours, theirs) = Channel::pair()?;
        spawner.send(&ToSpawner::Socket { is_v6 }, &[theirs.as_fd()])?;
        drop(theirs);
        ours.receive::<()>()?.1.pop().ok_or_else(|| Errno::MFILE.into())
    }

    pub fn connect(&self, to: SocketAddr) -> io::Result<TcpStream> {
        let socket = self.socket(to.is_ipv6())?;
        net::connect(&socket, &to)?;
        Ok(socket.into())
    }

    /// Connects a command's `socket` to the warden instead of to `meant`, and gives the other end to `serve`.
    pub fn take(
        &self,
        socket: &OwnedFd,
        meant: SocketAddr,
        serve: impl FnOnce(TcpStream) + Send + 'static,
    ) -> io::Result<bool> {
        let is_v6 = meant.ip().to_canonical().is_ipv6();
        let listener = self.socket(is_v6)?;
        net::bind(&listener, &SocketAddr::new(loopback(is_v6), 0))?;
        net::listen(&listener, 8)?;
        sockopt::set_socket_timeout(
            &listener,
            sockopt::Timeout::Recv,
            Some(Duration::from_secs(5)),
        )?;
        let mut own = SocketAddr::try_from(net::getsockname(&listener)?)?;
        if meant.is_ipv6() && !is_v6 {
            own.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
        }
        let outcome = net::connect(socket, &own);
        if !matches!(outcome, Ok(()) | Err(Errno::INPROGRESS)) {
            outcome?;
        }
        let port = SocketAddr::try_from(net::getsockname(socket)?)?.port();
        let near = TcpStream::from(net::accept_with(&listener, SocketFlags::CLOEXEC)?);
        // Anyone on the machine could have got in first.
        if near.peer_addr()?.port() != port {
            return Err(Errno::CONNRESET.into());
        }
        near.set_read_timeout(None)?;
        spawn(move || serve(near))?;
        Ok(outcome.map(|()| true)?)
    }
}

pub fn loopback(is_v6: bool) -> IpAddr {
    if is_v6 { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() }
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().spawn(work).map(drop)
}

/// Copies bytes both ways. Each side may finish sending before the other does.
pub fn join(one: TcpStream, other: TcpStream) {
    let pour = |mut from: &TcpStream, mut to: &TcpStream| {
        to.set_nodelay(true).ok();
        let how =
            if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
        to.shutdown(how).ok();
    };
    let ends = Arc::new((one, other));
    let shared = ends.clone();
    if spawn(move || pour(&shared.0, &shared.1)).is_ok() {
        pour(&ends.1, &ends.0);
    }
}
