//! The seccomp layer: refuses the system calls that would get around the other two, and stands
//! in for the rights that an older Landlock lacks.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libc::{c_int, c_long, sock_filter};

use super::{broker, kernel, network};
use crate::wire::{Confinement, NoBroker, Sockets};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xC000_00B7;
#[cfg(target_arch = "riscv64")]
const ARCHITECTURE: u32 = 0xC000_00F3;
/// Marks the x32 numbering of system calls.
const FOREIGN_CALLS: u32 = 0x4000_0000;
const SOCKET_TYPE: u32 = 0xF;

/// The first Landlock ABIs that confine `truncate`, and Unix sockets in the file system.
const ABI_TRUNCATE: i32 = 3;
pub const ABI_UNIX_SOCKETS: i32 = 9;

/// A test of the low half of an argument: `argument & mask == value`, or its opposite.
#[derive(Clone, Copy)]
struct Test {
    argument: u32,
    mask: u32,
    value: u32,
    equal: bool,
}

impl Test {
    fn is(argument: u32, value: c_int) -> Self {
        Self { argument, mask: u32::MAX, value: value.cast_unsigned(), equal: true }
    }

    fn is_not(argument: u32, value: c_int) -> Self {
        Self { equal: false, ..Self::is(argument, value) }
    }

    fn has(argument: u32, flag: c_int) -> Self {
        Self::is(argument, flag).within(flag.cast_unsigned())
    }

    fn within(self, mask: u32) -> Self {
        Self { mask, ..self }
    }
}

/// Installs the filter. Returns the descriptor for the warden's broker, if it has any work.
pub fn restrict(
    confinement: &Confinement,
    namespaces: bool,
) -> io::Result<(Sockets, Result<Option<OwnedFd>, NoBroker>)> {
    let open_unix = confinement.landlock_abi < ABI_UNIX_SOCKETS;
    let open_network = !namespaces && !confinement.network;
    let mut filter = Filter::new();
    filter.refuse_ways_around();
    if !namespaces && confinement.landlock_abi < ABI_TRUNCATE {
        filter.refuse_truncation();
    }
    let is_needed = open_unix || open_network;
    let sockets = |otherwise| if is_needed { otherwise } else { Sockets::Kernel };
    if !is_needed && confinement.network && network::ssh_agent().is_none() {
        return filter.install(0).map(|_| (Sockets::Kernel, Ok(None)));
    }
    let cause = match broker::is_possible()
        .then(|| filter.clone().install_brokered(open_unix, open_network))
    {
        Some(Ok(notifications)) => {
            return Ok((sockets(Sockets::Brokered), Ok(Some(notifications))));
        }
        Some(Err(error)) if error.raw_os_error() == Some(libc::EBUSY) => NoBroker::Taken,
        _ => NoBroker::Forbidden,
    };
    if open_unix {
        filter.refuse(libc::SYS_socket, &[Test::is(0, libc::AF_UNIX)], libc::EACCES);
    }
    for family in [libc::AF_INET, libc::AF_INET6].into_iter().filter(|_| open_network) {
        filter.refuse(libc::SYS_socket, &[Test::is(0, family)], libc::ENETUNREACH);
    }
    filter.install(0).map(|_| (sockets(Sockets::Refused), Err(cause)))
}

/// A classic BPF program in which the first matching rule decides, and the rest is allowed.
#[derive(Clone)]
struct Filter(Vec<sock_filter>);

impl Filter {
    fn new() -> Self {
        let unknown = verdict(failure(libc::ENOSYS));
        let mut program = vec![load(4), jump(libc::BPF_JEQ, ARCHITECTURE, 1, 0), unknown];
        program.extend([load(0), jump(libc::BPF_JGE, FOREIGN_CALLS, 0, 1), unknown]);
        Self(program)
    }

    fn refuse_ways_around(&mut self) {
        // Programs fall back from these when told that the kernel has none.
        for call in [libc::SYS_io_uring_setup, libc::SYS_io_uring_enter] {
            self.refuse(call, &[], libc::ENOSYS);
        }
        let keyring = [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
        let mounts = [libc::SYS_open_tree, libc::SYS_mount_setattr, libc::SYS_fsopen];
        for call in keyring.into_iter().chain(mounts).chain([libc::SYS_bpf]) {
            self.refuse(call, &[], libc::EPERM);
        }
        // These requests could type into a terminal that is not the command's own.
        for request in [libc::TIOCSTI, libc::TIOCLINUX] {
            self.refuse(libc::SYS_ioctl, &[Test::is(1, request as c_int)], libc::EPERM);
        }
        // Other families, such as vsock, belong to no network namespace.
        let known = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
        let unknown = known.map(|family| Test::is_not(0, family));
        self.refuse(libc::SYS_socket, &unknown, libc::EAFNOSUPPORT);
    }

    /// Truncating through a descriptor that is open for writing stays possible.
    fn refuse_truncation(&mut self) {
        let flags = (libc::O_ACCMODE | libc::O_TRUNC).cast_unsigned();
        #[cfg(target_arch = "x86_64")]
        let opens = [(libc::SYS_openat, 2), (libc::SYS_open, 1)];
        #[cfg(not(target_arch = "x86_64"))]
        let opens = [(libc::SYS_openat, 2)];
        for (call, argument) in opens {
            for unwritable in [libc::O_RDONLY, libc::O_ACCMODE] {
                let test = Test::is(argument, unwritable | libc::O_TRUNC).within(flags);
                self.refuse(call, &[test], libc::EACCES);
            }
        }
        self.refuse(libc::SYS_truncate, &[], libc::EACCES);
        self.refuse(libc::SYS_openat2, &[], libc::ENOSYS);
    }

    /// Hands `connect` and `listen` to the broker, and refuses what could send without them.
    fn install_brokered(mut self, open_unix: bool, open_network: bool) -> io::Result<OwnedFd> {
        let not_stream = Test::is_not(1, libc::SOCK_STREAM).within(SOCKET_TYPE);
        if open_unix {
            let not_packets = Test::is_not(1, libc::SOCK_SEQPACKET).within(SOCKET_TYPE);
            let datagrams = [Test::is(0, libc::AF_UNIX), not_stream, not_packets];
            self.refuse(libc::SYS_socket, &datagrams, libc::EACCES);
        }
        if open_network {
            for family in [libc::AF_INET, libc::AF_INET6].map(|family| Test::is(0, family)) {
                self.refuse(libc::SYS_socket, &[family, not_stream], libc::ENETUNREACH);
                let not_tcp = [family, Test::is_not(2, 0), Test::is_not(2, libc::IPPROTO_TCP)];
                self.refuse(libc::SYS_socket, &not_tcp, libc::EPROTONOSUPPORT);
            }
            for (call, flags) in
                [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
            {
                self.refuse(call, &[Test::has(flags, libc::MSG_FASTOPEN)], libc::EOPNOTSUPP);
            }
        }
        for call in [libc::SYS_connect, libc::SYS_listen] {
            self.rule(call, &[], libc::SECCOMP_RET_USER_NOTIF);
        }
        // Without the second flag (Linux 5.19) a signal can make a command repeat a call.
        let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let descriptor = self
            .clone()
            .install(listen | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
            .or_else(|_| self.install(listen))?;
        // SAFETY: the kernel has just made the descriptor.
        Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
    }

    fn refuse(&mut self, call: c_long, tests: &[Test], error: c_int) {
        self.rule(call, tests, failure(error));
    }

    /// `call` gets `action` if all of `tests` hold.
    fn rule(&mut self, call: c_long, tests: &[Test], action: u32) {
        let rest = |tests_left: usize| (tests_left * 3 + 1) as u8;
        self.0.extend([load(0), jump(libc::BPF_JEQ, call as u32, 0, rest(tests.len()))]);
        for (index, test) in tests.iter().enumerate() {
            let skip = rest(tests.len() - index - 1);
            let (if_equal, otherwise) = if test.equal { (0, skip) } else { (skip, 0) };
            self.0.extend([
                load(16 + 8 * test.argument),
                statement(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, test.mask),
                jump(libc::BPF_JEQ, test.value, if_equal, otherwise),
            ]);
        }
        self.0.push(verdict(action));
    }

    fn install(mut self, flags: libc::c_ulong) -> io::Result<RawFd> {
        self.0.push(verdict(libc::SECCOMP_RET_ALLOW));
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_mut_ptr() };
        // Older kernels would otherwise slow every command with a speculation barrier.
        let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the program outlives the call, which copies it.
        let result = unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        };
        Ok(kernel::checked(result)? as RawFd)
    }
}

fn failure(error: c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | error.cast_unsigned()
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

/// Loads a word of `seccomp_data`: the call at 0, the architecture at 4, the arguments from 16.
fn load(offset: u32) -> sock_filter {
    statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset)
}

fn jump(comparison: u32, value: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..statement(libc::BPF_JMP | comparison | libc::BPF_K, value) }
}

fn verdict(action: u32) -> sock_filter {
    statement(libc::BPF_RET | libc::BPF_K, action)
}
