//! Puts each server that a command starts on the user's loopback too, for as long as it listens.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, epoll, poll};

use super::GLANCE;
use super::relay::{self, Inside, loopback};

#[derive(Default)]
pub struct Published(Mutex<HashMap<u16, Server>>);

struct Server {
    address: SocketAddr,
    /// Holding the command's socket would keep it open. An epoll set forgets it when it is closed.
    sockets: OwnedFd,
}

impl Server {
    fn is_listening(&self) -> bool {
        let facts =
            std::fs::read_to_string(format!("/proc/self/fdinfo/{}", self.sockets.as_raw_fd()));
        facts.is_ok_and(|it| it.contains("tfd:"))
    }
}

impl Published {
    pub fn has(&self, port: u16) -> bool {
        self.0.lock().contains_key(&port)
    }

    /// Returns the port if the user's machine has it in use.
    pub fn add(
        self: &Arc<Self>,
        socket: &OwnedFd,
        inside: &Arc<Inside>,
    ) -> io::Result<Option<u16>> {
        let mut address = SocketAddr::try_from(rustix::net::getsockname(socket)?)?;
        if address.ip().is_unspecified() {
            address.set_ip(loopback(address.is_ipv6()));
        }
        let watch = |sockets: &OwnedFd| {
            epoll::add(sockets, socket, epoll::EventData::new_u64(0), epoll::EventFlags::empty())
        };
        let (port, mut all) = (address.port(), self.0.lock());
        if let Some(server) = all.get_mut(&port) {
            server.address = address;
            watch(&server.sockets)?;
            return Ok(None);
        }
        let sockets = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        watch(&sockets)?;
        let bound = [false, true].map(|is_v6| TcpListener::bind((loopback(is_v6), port)));
        // Both addresses must be free, or "localhost" would lead now to this server and now to the
        // user's.
        let is_taken = bound
            .iter()
            .any(|it| it.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::AddrInUse));
        let outside: Vec<_> = bound.into_iter().flatten().filter(|_| !is_taken).collect();
        outside.iter().try_for_each(|it| it.set_nonblocking(true))?;
        let (published, inside) = (self.clone(), inside.clone());
        relay::spawn(move || published.serve(port, outside, &inside))?;
        all.insert(port, Server { address, sockets });
        Ok(is_taken.then_some(port))
    }

    fn serve(&self, port: u16, outside: Vec<TcpListener>, inside: &Arc<Inside>) {
        loop {
            let mut waits: Vec<_> =
                outside.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
            poll(&mut waits, Some(&GLANCE)).ok();
            let mut all = self.0.lock();
            let Some(address) = all.get(&port).filter(|it| it.is_listening()).map(|it| it.address)
            else {
                // The port is closed under the lock, so that it is free for a server that starts
                // again.
                drop(outside);
                all.remove(&port);
                return;
            };
            drop(all);
            for (far, _) in outside.iter().flat_map(TcpListener::accept) {
                let inside = inside.clone();
                relay::spawn(move || {
                    drop(inside.connect(address).map(|near| relay::join(near, far)))
                })
                .ok();
            }
        }
    }
}
