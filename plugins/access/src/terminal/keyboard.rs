//! Reads lines from the terminal without blocking a thread or changing the terminal's modes.

use std::io::{self, ErrorKind, Stdin, Write, stderr, stdin};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::getpgrp,
    termios::{QueueSelector, tcdrain, tcflush, tcgetpgrp},
};
use tokio::io::{Interest, unix::AsyncFd};

pub struct Keyboard(AsyncFd<Stdin>);

impl Keyboard {
    /// Returns `None` in a background job, which the kernel would stop for touching the terminal.
    pub fn open() -> Option<Self> {
        if tcgetpgrp(stdin()).is_ok_and(|foreground| foreground != getpgrp()) {
            return None;
        }
        // SAFETY: descriptor 0 is never closed or replaced.
        unsafe { AsyncFd::register_with_interest(stdin(), Interest::READABLE) }.ok().map(Self)
    }

    pub fn show(&self, text: &str) -> io::Result<()> {
        stderr().write_all(text.as_bytes())
    }

    /// The next line typed after `prompt` has appeared. Whatever was typed before is thrown away.
    pub async fn line_after(&self, prompt: &str) -> io::Result<String> {
        tcdrain(stderr())?;
        tcflush(&self.0, QueueSelector::IFlush)?;
        self.show(prompt)?;
        let mut line = Vec::new();
        while !line.ends_with(b"\n") && !line.ends_with(b"\r") {
            let mut buffer = [0; 4096];
            let read = self.0.async_io(Interest::READABLE, |input| read_ready(input, &mut buffer));
            match read.await? {
                0 => return self.show("\n").and(Err(ErrorKind::UnexpectedEof.into())),
                count => line.extend(&buffer[..count]),
            }
        }
        Ok(String::from_utf8_lossy(&line).into_owned())
    }
}

/// The shell shares this descriptor, so it must not be made non-blocking.
fn read_ready(input: &Stdin, buffer: &mut [u8]) -> io::Result<usize> {
    if poll(&mut [PollFd::new(input, PollFlags::IN)], Some(&Timespec::default()))? == 0 {
        return Err(ErrorKind::WouldBlock.into());
    }
    Ok(rustix::io::read(input, buffer)?)
}
