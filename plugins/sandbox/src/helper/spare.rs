//! The spare: a copy of the process as it was at its very start, which becomes the first warden.
//!
//! A program as large as this one takes milliseconds to load again, and a megabyte to relocate. A
//! copy shares all that. It must know no secret, because commands can read their keeper's memory.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{self, Pid, WaitOptions};
use rustix::thread::sched_getaffinity;

use super::{NAME, descendants, kernel, spawner, warden};
use crate::environment::Variables;
use crate::wire::Channel;

/// A spare that is not ready within this time has been stopped.
const PATIENCE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

static SPARE: Mutex<Option<(Spare, Channel)>> = Mutex::new(None);

unsafe extern "C" {
    static mut environ: *mut *mut libc::c_char;
}

/// Dropping it ends the process.
struct Spare(Pid);

impl Drop for Spare {
    fn drop(&mut self) {
        // If SIGCHLD is ignored, a dead child's number may be another's by now.
        if matches!(process::waitpid(Some(self.0), WaitOptions::NOHANG), Ok(None)) {
            spawner::stop(self.0);
        }
    }
}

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
    *SPARE.lock() = Some((Spare(id), ours));
    // SAFETY: it only notes the handler.
    unsafe { libc::atexit(at_exit) };
}

/// Ends the spare, unless it has become a warden. Left to itself it would end as an orphan, and in
/// many containers nobody reaps those.
pub fn dismiss_spare() {
    SPARE.lock().take();
}

/// Makes the spare a warden with these variables, if there is one and it is as good as a new process.
pub fn promote(variables: &Variables) -> Option<(Pid, Channel)> {
    let (spare, channel) = SPARE.lock().take()?;
    let answered = poll(&mut [PollFd::new(&channel, PollFlags::IN)], Some(&PATIENCE));
    answered.ok().filter(|count| *count > 0).and_then(|_| channel.receive::<()>().ok())?;
    if allowance(spare.0).ok()? != allowance(process::getpid()).ok()? {
        return None;
    }
    channel.send(&(), &[file_of(variables).ok()?.as_fd()]).ok()?;
    Some((ManuallyDrop::new(spare).0, channel))
}

/// All that a child inherits and that can be set from outside. A supervisor may have put limits on
/// the harness since the fork, and commands must not escape them.
fn allowance(id: Pid) -> io::Result<impl PartialEq> {
    const IOPRIO_WHO_PROCESS: libc::c_int = 1;
    let read = |name| std::fs::read(format!("/proc/{id}/{name}"));
    // SAFETY: these calls take and return only numbers.
    let classes = unsafe {
        let disk = libc::syscall(libc::SYS_ioprio_get, IOPRIO_WHO_PROCESS, id.as_raw_pid());
        (libc::sched_getscheduler(id.as_raw_pid()), disk)
    };
    let share = (process::getpriority_process(Some(id))?, sched_getaffinity(Some(id))?, classes);
    Ok((read("cgroup")?, read("limits")?, read("oom_score_adj")?, share))
}

/// An environment can be larger than a message.
fn file_of(variables: &Variables) -> io::Result<File> {
    let parts =
        variables.iter().flat_map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes(), b"\0"]);
    let mut file = File::from(memfd_create(c"variables", MemfdFlags::CLOEXEC)?);
    file.write_all(&parts.collect::<Vec<_>>().concat())?;
    file.rewind().map(|()| file)
}

/// Takes on the state of a newly started warden, waits for its variables, and then serves as one.
fn stand_by(harness: Channel) -> io::Result<()> {
    warden::detach()?;
    forget_launch()?;
    kernel::close_from(3, Some(harness.as_raw_fd()))?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    rustix::stdio::dup2_stderr(null)?;
    process::chdir("/")?;
    harness.send(&(), &[])?;

    let mut variables = Vec::new();
    for file in harness.receive::<()>()?.1 {
        File::from(file).read_to_end(&mut variables)?;
    }
    let texts = variables.leak().split_inclusive_mut(|byte| *byte == 0);
    let list = Vec::from_iter(texts.map(|it| it.as_mut_ptr().cast()).chain([std::ptr::null_mut()]));
    // SAFETY: there is one thread. The list and each text end in a zero, and none is ever freed.
    unsafe { environ = list.leak().as_mut_ptr() };
    warden::serve(harness)
}

/// Overwrites the harness's arguments and variables, which the kernel keeps side by side.
fn forget_launch() -> io::Result<()> {
    let stat = std::fs::read("/proc/self/stat")?;
    let address = |field| descendants::field_of::<usize>(&stat, field).filter(|it| *it != 0);
    let (start, end) = address(48).zip(address(51)).ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: the kernel has put these texts on the stack, and nothing holds a reference to them.
    let texts = unsafe {
        libc::clearenv();
        std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(start), end - start)
    };
    texts.fill(0);
    // A process listing shows what stands there.
    let shown = NAME.count_bytes().min(texts.len() - 1);
    texts[..shown].copy_from_slice(&NAME.to_bytes()[..shown]);
    Ok(())
}
