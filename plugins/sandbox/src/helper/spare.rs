//! The spare: a copy of the process as it was at its very start, which becomes the first warden.
//!
//! A program as large as this one takes milliseconds to load again, and a megabyte to relocate. A
//! copy shares all that. It must know no secret, because commands can read their keeper's memory.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;

use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{self, Pid};

use super::{NAME, descendants, kernel, spawner, warden};
use crate::wire::Channel;

static SPARE: Mutex<Option<(Pid, Channel)>> = Mutex::new(None);

/// If this fails, the first warden starts as all later ones do.
///
/// # Safety
///
/// The process must have one thread. Nothing may have copied its arguments or variables yet.
pub unsafe fn fork_spare() {
    extern "C" fn at_exit() {
        dismiss_spare();
    }
    // A standard stream that the process was started without must not become one of these sockets.
    let pair = Channel::pair().ok().filter(|(ours, _)| ours.as_raw_fd() > libc::STDERR_FILENO);
    let Some((ours, theirs)) = pair else { return };
    // SAFETY: with one thread no lock is held, and the child never returns.
    let Ok(id) = kernel::checked(unsafe { libc::fork() }) else { return };
    let Some(id) = Pid::from_raw(id as i32) else { kernel::exit_with(stand_by(theirs)) };
    *SPARE.lock() = Some((id, ours));
    // SAFETY: it only notes the handler.
    unsafe { libc::atexit(at_exit) };
}

/// Ends the spare, unless it has become a warden. Left to itself it would end as an orphan, and in
/// many containers nobody reaps those.
pub fn dismiss_spare() {
    if let Some((id, _)) = SPARE.lock().take() {
        spawner::stop(id);
    }
}

/// Makes the spare a warden with these variables, if there is one and it is still alive.
pub fn promote(variables: &[(OsString, OsString)]) -> Option<(Pid, Channel)> {
    let (id, channel) = SPARE.lock().take()?;
    let sent = file_of(variables).and_then(|file| channel.send(&(), &[file.as_fd()]));
    sent.inspect_err(|_| spawner::stop(id)).ok().map(|()| (id, channel))
}

/// An environment can be larger than a message.
fn file_of(variables: &[(OsString, OsString)]) -> io::Result<File> {
    let parts =
        variables.iter().flat_map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes(), b"\0"]);
    let mut file = File::from(memfd_create(c"variables", MemfdFlags::CLOEXEC)?);
    file.write_all(&parts.collect::<Vec<_>>().concat())?;
    file.rewind().map(|()| file)
}

/// Comes to stand as a warden that was started anew would, and then is one.
fn stand_by(harness: Channel) -> io::Result<()> {
    warden::detach()?;
    forget_launch()?;
    kernel::close_from(3, Some(harness.as_raw_fd()))?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    rustix::stdio::dup2_stderr(null)?;
    process::chdir("/")?;

    let mut variables = Vec::new();
    for file in harness.receive::<()>()?.1 {
        File::from(file).read_to_end(&mut variables)?;
    }
    for variable in variables.leak().split_inclusive_mut(|byte| *byte == 0) {
        // SAFETY: there is one thread, and the text ends in a zero and is never freed.
        kernel::checked(unsafe { libc::putenv(variable.as_mut_ptr().cast()) })?;
    }
    warden::serve(harness)
}

/// Overwrites the harness's arguments and variables, which the kernel keeps side by side.
fn forget_launch() -> io::Result<()> {
    let stat = std::fs::read("/proc/self/stat")?;
    let address = |field| descendants::field_of::<usize>(&stat, field).filter(|it| *it != 0);
    let (Some(start), Some(arguments_end), Some(end)) = (address(48), address(49), address(51))
    else {
        return Err(io::ErrorKind::Unsupported.into());
    };
    // SAFETY: the kernel has put these texts on the stack, and only `environ` still leads to them.
    let texts = unsafe {
        libc::clearenv();
        std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(start), end - start)
    };
    texts.fill(0);
    // A process listing shows the arguments, up to the zero that must end them.
    let shown = NAME.count_bytes().min(arguments_end - start - 1);
    texts[..shown].copy_from_slice(&NAME.to_bytes()[..shown]);
    Ok(())
}
