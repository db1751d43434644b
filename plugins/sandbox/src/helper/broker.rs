//! The broker: where the kernel cannot tell the sandbox's sockets from the host's, it carries out
//! each `listen` and `connect` for the command, and connects only to what a command listens on.
//!
//! It works on its own copies of the socket and the address, so neither can be swapped after
//! they have been judged.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, sockopt};
use rustix::process::{self, Pid, PidfdFlags, PidfdGetfdFlags};

use super::kernel;

/// Whether the warden will be allowed to borrow a command's descriptors. Container runtimes and
/// the stricter Yama settings forbid it.
pub fn is_possible() -> bool {
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    !matches!(yama.trim(), "2" | "3") && borrow(process::getpid(), 0).is_ok()
}

/// Serves `notifications` on threads. If `offline`, TCP is confined as well as Unix sockets.
pub fn start(notifications: OwnedFd, offline: bool) -> io::Result<()> {
    let broker = Arc::new(Broker { notifications, offline, own: Mutex::default() });
    let serve = move || {
        loop {
            match broker.next() {
                Ok(call) => {
                    // A blocking `connect` must not hold up the others.
                    let shared = Arc::clone(&broker);
                    let work = move || shared.answer(&call, shared.carry_out(&call));
                    if let Err(error) = std::thread::Builder::new().spawn(work) {
                        broker.answer(&call, Err(error));
                    }
                }
                // The caller was interrupted or killed first.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {}
                Err(_) => return,
            }
        }
    };
    std::thread::Builder::new().spawn(serve).map(drop)
}

struct Broker {
    notifications: OwnedFd,
    offline: bool,
    own: Mutex<Listeners>,
}

/// What commands have listened on.
#[derive(Default)]
struct Listeners {
    /// Socket files, held open so that their inode numbers are not used again.
    files: Vec<File>,
    abstract_names: HashSet<Vec<u8>>,
    tcp_inodes: HashSet<u64>,
}

impl Broker {
    fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: each caller passes the structure that its request takes.
        let result =
            unsafe { libc::ioctl(self.notifications.as_raw_fd(), request, &raw mut *argument) };
        kernel::checked(result).map(drop)
    }

    fn next(&self) -> io::Result<libc::seccomp_notif> {
        // SAFETY: the structure is all integers, and the kernel wants it zeroed.
        let mut call = unsafe { std::mem::zeroed() };
        self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call).map(|()| call)
    }

    fn answer(&self, call: &libc::seccomp_notif, outcome: io::Result<()>) {
        let error = outcome.err().map_or(0, |error| -error.raw_os_error().unwrap_or(libc::EACCES));
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags: 0 };
        // This fails only if the caller has gone.
        let _ = self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    fn carry_out(&self, call: &libc::seccomp_notif) -> io::Result<()> {
        let caller = Path::new("/proc").join(call.pid.to_string());
        let [descriptor, argument, length, ..] = call.data.args;
        let socket = borrow(process_of(&caller)?, descriptor as i32)?;
        // The thread's number could have passed to another process by now.
        self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id })?;
        let family = sockopt::socket_domain(&socket)?;
        if libc::c_long::from(call.data.nr) == libc::SYS_listen {
            return self.listen(&caller, &socket, family, argument as i32);
        }
        let mut buffer = [0; size_of::<libc::sockaddr_storage>()];
        let address = buffer.get_mut(..length as u32 as usize).ok_or(Errno::INVAL)?;
        File::open(caller.join("mem"))?.read_exact_at(address, argument)?;
        match family {
            AddressFamily::UNIX => return self.connect_unix(&caller, &socket, address),
            AddressFamily::INET | AddressFamily::INET6 if self.offline => {
                self.judge_tcp(address)?
            }
            _ => {}
        }
        kernel::connect_raw(socket.as_fd(), address)
    }

    fn listen(
        &self,
        caller: &Path,
        socket: &OwnedFd,
        family: AddressFamily,
        backlog: i32,
    ) -> io::Result<()> {
        let mut own = self.own();
        let first = !sockopt::socket_acceptconn(socket)?;
        if first && self.offline && family != AddressFamily::UNIX {
            kernel::tie_to_loopback(socket.as_fd())?;
            own.tcp_inodes.insert(fs::fstat(socket)?.st_ino);
        }
        net::listen(socket, backlog)?;
        if first && family == AddressFamily::UNIX {
            let address = SocketAddrUnix::try_from(net::getsockname(socket)?)?;
            own.abstract_names.extend(address.abstract_name().map(<[u8]>::to_vec));
            let file = address.path_bytes().and_then(|path| open_as(caller, path).ok());
            own.files.retain(|file| file.metadata().is_ok_and(|found| found.nlink() > 0));
            own.files.extend(file.filter(|file| leads_to(file, socket).unwrap_or(false)));
        }
        Ok(())
    }

    fn connect_unix(&self, caller: &Path, socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
        let name = address.get(size_of::<libc::sa_family_t>()..).unwrap_or_default();
        if let [0, name @ ..] = name {
            if !self.own().abstract_names.contains(name) {
                return Err(Errno::ACCESS.into());
            }
            return kernel::connect_raw(socket.as_fd(), address);
        }
        let file = open_as(caller, name.split(|byte| *byte == 0).next().unwrap_or_default())?;
        let identity = |file: &File| file.metadata().ok().map(|found| (found.dev(), found.ino()));
        if !self.own().files.iter().any(|own| identity(own) == identity(&file)) {
            return Err(Errno::ACCESS.into());
        }
        Ok(net::connect(socket, &SocketAddrUnix::new(kernel::path_of(&file))?)?)
    }

    /// Fails as the call would in a network namespace that has only loopback.
    fn judge_tcp(&self, address: &[u8]) -> io::Result<()> {
        let address = parse_inet(address).ok_or(Errno::AFNOSUPPORT)?;
        let host = address.ip().to_canonical();
        if !host.is_loopback() && !host.is_unspecified() {
            return Err(Errno::NETUNREACH.into());
        }
        let listeners = tcp_listeners(address.port());
        let own = self.own();
        if listeners.is_empty() || !listeners.iter().all(|inode| own.tcp_inodes.contains(inode)) {
            return Err(Errno::CONNREFUSED.into());
        }
        Ok(())
    }

    fn own(&self) -> MutexGuard<'_, Listeners> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn borrow(process: Pid, descriptor: i32) -> io::Result<OwnedFd> {
    let process = process::pidfd_open(process, PidfdFlags::empty())?;
    Ok(process::pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())?)
}

fn process_of(thread: &Path) -> io::Result<Pid> {
    let status = std::fs::read(thread.join("status"))?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?))
        .ok_or_else(|| Errno::SRCH.into())
}

/// Opens `path` as the calling thread would find it.
fn open_as(caller: &Path, path: &[u8]) -> io::Result<File> {
    let path = Path::new(OsStr::from_bytes(path));
    let seen = match path.strip_prefix("/") {
        Ok(below) => caller.join("root").join(below),
        Err(_) => caller.join("cwd").join(path),
    };
    Ok(fs::open(seen, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Whether `file` is really where `listener` listens: the path may have been turned towards a
/// host socket since `bind`. A peer's credentials are those of the process that called `listen`.
fn leads_to(file: &File, listener: &OwnedFd) -> io::Result<bool> {
    let (kind, flags) = (sockopt::socket_type(listener)?, SocketFlags::CLOEXEC);
    let probe = net::socket_with(AddressFamily::UNIX, kind, flags | SocketFlags::NONBLOCK, None)?;
    net::connect(&probe, &SocketAddrUnix::new(kernel::path_of(file))?)?;
    let ours = sockopt::socket_peercred(&probe)?.pid == process::getpid();
    if ours {
        // The command must not find the probe among its clients.
        net::accept_with(listener, flags)?;
    }
    Ok(ours)
}

fn parse_inet(address: &[u8]) -> Option<SocketAddr> {
    let family = u16::from_ne_bytes(*address.first_chunk()?);
    let port = u16::from_be_bytes(*address.get(2..)?.first_chunk()?);
    let host = match i32::from(family) {
        libc::AF_INET => IpAddr::from(*address.get(4..)?.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*address.get(8..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(host, port))
}

/// The inodes of all the sockets that listen on `port`. The tables begin with the listeners.
fn tcp_listeners(port: u16) -> Vec<u64> {
    let local = format!(":{port:04X}");
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
    let rows = tables.flat_map(|table| {
        let rows = BufReader::new(table).lines().map_while(Result::ok).skip(1);
        rows.take_while(|row| row.split_whitespace().nth(3) == Some("0A"))
    });
    rows.filter(|row| row.split_whitespace().nth(1).is_some_and(|it| it.ends_with(&local)))
        .filter_map(|row| row.split_whitespace().nth(9)?.parse().ok())
        .collect()
}
