//! The system calls that the helpers need and no safe wrapper offers.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use rustix::process::Pid;

/// The result of a raw call that returns -1 on failure.
pub fn checked(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

/// Runs `child` in a copy of this process, in new `namespaces`, with only the standard streams
/// and `keep` open. The process must have one thread.
pub fn fork(
    namespaces: libc::c_int,
    keep: BorrowedFd,
    child: impl FnOnce() -> io::Result<()>,
) -> io::Result<Pid> {
    let flags = libc::c_long::from(namespaces | libc::SIGCHLD);
    // SAFETY: with no stack given this is `fork`. With one thread no lock is held across it, and
    // the child exits without returning into frames that own the descriptors it has closed.
    let id = checked(unsafe { libc::syscall(libc::SYS_clone, flags, 0_i64, 0_i64, 0_i64, 0_i64) })?;
    match Pid::from_raw(id as i32) {
        Some(id) => Ok(id),
        None => exit_with(close_from(3, Some(keep.as_raw_fd())).and_then(|()| child())),
    }
}

/// Exits at once: the harness's exit handlers are not a helper's to run.
pub fn exit_with(outcome: io::Result<()>) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(outcome.is_err().into()) }
}

/// Closes every descriptor from `first` on but `keep`. Their owners must never be dropped.
pub fn close_from(first: RawFd, keep: Option<RawFd>) -> io::Result<()> {
    let open: Vec<RawFd> = std::fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in open.into_iter().filter(|open| *open >= first && Some(*open) != keep) {
        // SAFETY: the caller never drops the owners. The listing's own descriptor is closed
        // already, which is harmless.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// Undoes `nohup` and the like, which commands would inherit. SIGPIPE is ignored, as in any Rust
/// program once `main` has begun, and `Command` undoes that.
pub fn restore_default_signals() {
    for signal in 1..32 {
        let action = if signal == libc::SIGPIPE { libc::SIG_IGN } else { libc::SIG_DFL };
        // SAFETY: no handler is installed.
        unsafe { libc::signal(signal, action) };
    }
}

/// Whether the kernel is to discard this process's dead children without a `wait`.
pub fn discard_children(discard: bool) {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGCHLD, if discard { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

/// Blocks or unblocks every signal that can be blocked.
pub fn block_signals(block: bool) {
    let how = if block { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK };
    // SAFETY: `sigfillset` initialises the set.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::sigprocmask(how, &all, std::ptr::null_mut());
    }
}

/// A descriptor that is readable when a child has ended, as long as signals are blocked.
pub fn child_signals() -> io::Result<OwnedFd> {
    // SAFETY: `sigemptyset` initialises the set, and the new descriptor has no other owner.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGCHLD);
        let descriptor = checked(libc::signalfd(-1, &set, libc::SFD_CLOEXEC))?;
        Ok(OwnedFd::from_raw_fd(descriptor as RawFd))
    }
}

/// Makes a mount read-only, and all beneath it.
pub fn make_read_only(mount: BorrowedFd) -> io::Result<()> {
    let attr_set = libc::MOUNT_ATTR_RDONLY;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: the pointers are valid for the call, and the size is the structure's.
    checked(unsafe {
        let (mount, size) = (mount.as_raw_fd(), size_of_val(&change));
        libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), flags, &change, size)
    })
    .map(drop)
}

/// Brings up `lo` in this process's network namespace.
pub fn raise_loopback() -> io::Result<()> {
    use rustix::net::{AddressFamily, SocketType, socket};
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: an `ifreq` is valid when zeroed, and is what this request takes.
    checked(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })
    .map(drop)
}

/// Lets a socket use no interface but `lo`. Undoing this takes a capability.
pub fn tie_to_loopback(socket: BorrowedFd) -> io::Result<()> {
    let (level, option) = (libc::SOL_SOCKET, libc::SO_BINDTODEVICE);
    // SAFETY: the name is two bytes long.
    checked(unsafe {
        libc::setsockopt(socket.as_raw_fd(), level, option, c"lo".as_ptr().cast(), 2)
    })
    .map(drop)
}

/// `connect`, with the address exactly as a command gave it.
pub fn connect_raw(socket: BorrowedFd, address: &[u8]) -> io::Result<()> {
    let length = address.len() as libc::socklen_t;
    // SAFETY: the kernel copies `length` bytes and judges them itself.
    checked(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), length) }).map(drop)
}

/// The path that reaches what `descriptor` has open, whatever has been renamed since.
pub fn path_of(descriptor: &impl AsRawFd) -> std::path::PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}
