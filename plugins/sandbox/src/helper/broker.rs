//! The broker: hears of each `listen` and `connect`. It hands those that cross the sandbox's edge to
//! the gateway. Where the kernel cannot tell the sandbox's sockets from the host's, it carries out
//! the others too, and connects only to what a command listens on.
//!
//! It works on its own copies of the socket and the address, so neither can be swapped after
//! they have been judged.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, sockopt};
use rustix::process::{self, Pid, PidfdFlags, PidfdGetfdFlags};

use super::kernel;
use super::network::{self, Caller, Gateway};
use crate::wire::{Enforcement, Sockets};

/// Whether the warden will be allowed to borrow a command's descriptors. Container runtimes and
/// the stricter Yama settings forbid it.
pub fn is_possible() -> bool {
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    !matches!(yama.trim(), "2" | "3") && borrow(process::getpid(), 0).is_ok()
}

/// Serves `notifications` on threads. `network` is whether all of it may be reached.
pub fn start(
    notifications: OwnedFd,
    gateway: Gateway,
    network: bool,
    enforcement: &Enforcement,
) -> io::Result<()> {
    let (is_shared, is_only_guard) =
        (enforcement.namespaces.is_err(), enforcement.sockets == Sockets::Brokered);
    let broker = Arc::new(Broker {
        notifications,
        gateway,
        offline: !network,
        is_shared,
        is_only_guard,
        own: Mutex::default(),
    });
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
                // From then on the kernel answers at once, so asking again would spin.
                Err(_) if broker.is_deserted() => return,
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
    gateway: Gateway,
    offline: bool,
    /// Whether commands are in the user's own network.
    is_shared: bool,
    /// Whether the kernel would let through what must not pass.
    is_only_guard: bool,
    own: Mutex<Listeners>,
}

enum Step {
    Done,
    LeftToKernel,
}

/// The Unix sockets that commands have listened on.
#[derive(Default)]
struct Listeners {
    /// Socket files, held open so that their inode numbers are not used again.
    files: Vec<File>,
    abstract_names: HashSet<Vec<u8>>,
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

    /// Whether every process under the filter has ended.
    fn is_deserted(&self) -> bool {
        let mut asked = [PollFd::new(&self.notifications, PollFlags::IN)];
        poll(&mut asked, Some(&Timespec::default())).is_ok()
            && asked[0].revents().contains(PollFlags::HUP)
    }

    fn answer(&self, call: &libc::seccomp_notif, outcome: io::Result<Step>) {
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match outcome {
            Ok(Step::Done) => {}
            Ok(Step::LeftToKernel) => {
                response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32
            }
            Err(error) => response.error = -error.raw_os_error().unwrap_or(libc::EACCES),
        }
        // This fails only if the caller has gone.
        let _ = self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    /// Deals with a call that does not cross the sandbox's edge.
    fn within(&self, carry_out: impl FnOnce() -> io::Result<()>) -> io::Result<Step> {
        if self.is_only_guard { carry_out().map(|()| Step::Done) } else { Ok(Step::LeftToKernel) }
    }

    fn carry_out(&self, call: &libc::seccomp_notif) -> io::Result<Step> {
        let process = Path::new("/proc").join(call.pid.to_string());
        let check = || self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id });
        let [descriptor, argument, length, ..] = call.data.args;
        let socket = match process_of(&process).and_then(|it| borrow(it, descriptor as i32)) {
            Ok(socket) => socket,
            Err(error) => return self.within(|| Err(error)),
        };
        // The thread's number could have passed to another process by now.
        check()?;
        let family = sockopt::socket_domain(&socket)?;
        let is_judged =
            self.offline && [AddressFamily::INET, AddressFamily::INET6].contains(&family);
        if libc::c_long::from(call.data.nr) == libc::SYS_listen {
            return match is_judged {
                true => self.listen_tcp(&socket, argument as i32).map(|()| Step::Done),
                false => self.within(|| self.listen(&process, &socket, family, argument as i32)),
            };
        }
        let mut buffer = [0; size_of::<libc::sockaddr_storage>()];
        let address = buffer.get_mut(..length as u32 as usize).ok_or(Errno::INVAL)?;
        if let Err(error) =
            File::open(process.join("mem")).and_then(|it| it.read_exact_at(address, argument))
        {
            return self.within(|| Err(error));
        }
        let caller = Caller { process: &process, is_waiting: &|| check().is_ok() };
        if family == AddressFamily::UNIX {
            let path = address
                .get(size_of::<libc::sa_family_t>()..)
                .and_then(|it| it.split(|byte| *byte == 0).next());
            return match network::ssh_agent().filter(|it| Some(it.as_os_str().as_bytes()) == path) {
                Some(agent) => {
                    self.gateway.connect_to_agent(&caller, &socket, &agent).map(|()| Step::Done)
                }
                None => self.within(|| self.connect_unix(&process, &socket, address)),
            };
        }
        match parse_inet(address).filter(|_| is_judged) {
            Some(to) if self.gateway.connect(&caller, &socket, to)? => Ok(Step::Done),
            None if is_judged && self.is_shared => Err(Errno::AFNOSUPPORT.into()),
            _ => self.within(|| kernel::connect_raw(socket.as_fd(), address)),
        }
    }

    fn listen_tcp(&self, socket: &OwnedFd, backlog: i32) -> io::Result<()> {
        let first = !sockopt::socket_acceptconn(socket)?;
        if first && self.is_shared {
            kernel::tie_to_loopback(socket.as_fd())?;
        }
        net::listen(socket, backlog)?;
        if first { self.gateway.listening(socket) } else { Ok(()) }
    }

    fn listen(
        &self,
        caller: &Path,
        socket: &OwnedFd,
        family: AddressFamily,
        backlog: i32,
    ) -> io::Result<()> {
        let mut own = self.own.lock();
        let first = !sockopt::socket_acceptconn(socket)?;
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
            if !self.own.lock().abstract_names.contains(name) {
                return Err(Errno::ACCESS.into());
            }
            return kernel::connect_raw(socket.as_fd(), address);
        }
        let file = open_as(caller, name.split(|byte| *byte == 0).next().unwrap_or_default())?;
        let identity = |file: &File| file.metadata().ok().map(|found| (found.dev(), found.ino()));
        if !self.own.lock().files.iter().any(|own| identity(own) == identity(&file)) {
            return Err(Errno::ACCESS.into());
        }
        Ok(net::connect(socket, &SocketAddrUnix::new(kernel::path_of(&file))?)?)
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
