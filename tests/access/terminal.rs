//! `dsh` on a real terminal, with a user at the keys.

use std::{
    fs::File,
    io::{Read, Write},
    process::Child,
};

use crate::support::{Model, World, pty, wait_until};

pub struct Terminal {
    child: Child,
    keys: File,
    screen: Vec<u8>,
    /// How much of the screen the user has looked at.
    seen: usize,
}

impl Terminal {
    pub fn start(world: &World, model: &Model, args: &[&str]) -> Self {
        let mut command = world.command(args);
        command.env("DEEPSEEK_BASE_URL", model.url()).env("NO_COLOR", "1");
        let keys = pty::attach(&mut command);
        Self { child: command.spawn().unwrap(), keys, screen: Vec::new(), seen: 0 }
    }

    pub fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text` to appear, and gives all that has appeared since the last call.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        let mut found = None;
        wait_until(&format!("the screen shows {text:?}"), || {
            let ended = self.has_ended();
            found =
                self.screen[self.seen..].windows(text.len()).position(|at| at == text.as_bytes());
            assert!(found.is_some() || !ended, "dsh ended without showing {text:?}");
            found.is_some()
        });
        let start = self.seen;
        self.seen += found.unwrap() + text.len();
        String::from_utf8_lossy(&self.screen[start..self.seen]).into()
    }

    /// Answers the next approval, and gives what it showed.
    #[track_caller]
    pub fn allow(&mut self, answer: &str) -> String {
        let shown = self.until("Allow? ");
        self.press(&format!("{answer}\r"));
        shown
    }

    /// Checks that `dsh` asks nothing more, and gives its exit code.
    #[track_caller]
    pub fn finish(mut self) -> Option<i32> {
        wait_until("dsh exits", || {
            let ended = self.has_ended();
            assert!(!String::from_utf8_lossy(&self.screen[self.seen..]).contains("Allow? "));
            ended
        });
        self.child.wait().unwrap().code()
    }

    fn has_ended(&mut self) -> bool {
        let ended = self.child.try_wait().unwrap().is_some();
        // It fails once there is nothing more to read, and keeps what it has read.
        self.keys.read_to_end(&mut self.screen).ok();
        ended
    }
}

/// `kill -9`.
impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        if std::thread::panicking() {
            eprintln!("the screen:\n{}", String::from_utf8_lossy(&self.screen));
        }
    }
}
