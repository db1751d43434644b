//! What a user at a terminal sees and presses.

use std::{
    fs::{self, File},
    io::{Read, Write},
    num::NonZeroU16,
    path::Path,
    process::{Child, Command},
    time::{Duration, Instant},
};

use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::support::{Model, World, pty, wait_until};

/// How long a screen stays as it is before `UPDATE_SCREENS=1` records it.
const STILL: Duration = Duration::from_millis(700);

pub struct Screen {
    pub child: Child,
    keys: File,
    parser: vt100::Parser,
    /// All that was written to the terminal.
    pub bytes: Vec<u8>,
}

fn size(columns: u16, rows: u16) -> (NonZeroU16, NonZeroU16) {
    (rows.try_into().unwrap(), columns.try_into().unwrap())
}

/// `dsh` as [`Screen::open`] starts it. The workspace is `~/workspace`, so that screens do not vary.
pub fn dsh(world: &World, model: &Model, args: &[&str]) -> Command {
    let mut command = world.command(args);
    command.env("DEEPSEEK_BASE_URL", model.url()).env("HOME", world.root.path());
    command
}

impl Screen {
    pub fn open(world: &World, model: &Model, args: &[&str]) -> Self {
        Self::start(dsh(world, model, args), 80, 24)
    }

    pub fn start(mut command: Command, columns: u16, rows: u16) -> Self {
        let keys = pty::attach(&mut command);
        tcsetwinsize(&keys, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let (rows, columns) = size(columns, rows);
        let parser = vt100::Parser::new(rows, columns, 10_000);
        Self { child: command.spawn().unwrap(), keys, parser, bytes: Vec::new() }
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.read();
        let (high, wide) = size(columns, rows);
        self.parser.set_size(high, wide);
        tcsetwinsize(
            &self.keys,
            Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 },
        )
        .unwrap();
    }

    /// It waits until the terminal is raw, where nothing is echoed or translated.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        wait_until("dsh takes the keys", || !self.is_cooked());
        self.type_to_another(keys)
    }

    pub fn type_to_another(&mut self, keys: &str) -> &mut Self {
        let mut left = keys.as_bytes();
        wait_until("the keys are taken", || {
            self.read();
            left = &left[self.keys.write(left).unwrap_or(0)..];
            left.is_empty()
        });
        self
    }

    pub fn send(&mut self, text: &str) -> &mut Self {
        self.press(&format!("{text}\r"))
    }

    fn read(&mut self) {
        let seen = self.bytes.len();
        // It fails once there is nothing more to read, and keeps what it has read.
        self.keys.read_to_end(&mut self.bytes).ok();
        self.parser.process(&self.bytes[seen..]);
    }

    pub fn emulated(&mut self) -> &vt100::Screen {
        self.read();
        self.parser.screen()
    }

    /// The rows that are on the screen now.
    pub fn text(&mut self) -> String {
        let rows: Vec<_> = self.emulated().rows(0, u16::MAX).collect();
        rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n").trim_end().into()
    }

    /// The scrollback, and then the screen.
    pub fn all(&mut self) -> String {
        let (visible, mut all) = (self.text(), String::new());
        let screen = self.parser.screen_mut();
        for back in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(back);
            all += screen.rows(0, u16::MAX).next().unwrap().trim_end();
            all.push('\n');
        }
        screen.set_scrollback(0);
        all + &visible
    }

    /// Until it has been shown, whether or not it has scrolled off since.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> &mut Self {
        wait_until(&format!("the screen shows {text:?}"), || {
            let ended = self.child.try_wait().unwrap().is_some();
            let found = self.all().contains(text);
            assert!(found || !ended, "dsh ended without showing {text:?}");
            found
        });
        self
    }

    #[track_caller]
    pub fn until_gone(&mut self, text: &str) -> &mut Self {
        wait_until(&format!("{text:?} leaves the screen"), || !self.text().contains(text));
        self
    }

    /// Until a prompt takes keys.
    #[track_caller]
    pub fn until_asked(&mut self) -> &mut Self {
        self.until("esc to stop")
    }

    /// Until the turn that gives this answer is over.
    #[track_caller]
    pub fn until_said(&mut self, answer: &str) -> &mut Self {
        self.until(answer).until(super::READY)
    }

    /// The cell where `text` starts.
    #[track_caller]
    pub fn cell(&mut self, text: &str) -> vt100::Cell {
        let screen = self.text();
        let found = screen
            .lines()
            .enumerate()
            .find_map(|(row, it)| Some((row, it[..it.find(text)?].chars().count())));
        let (row, column) = found.unwrap();
        self.emulated().cell(row as u16, column as u16).unwrap().clone()
    }

    /// Waits until the scrollback and the screen are as in `screens/NAME.txt`, but for their figures.
    #[track_caller]
    pub fn looks_like(&mut self, name: &str) -> &mut Self {
        let file =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tests/tui/screens/{name}.txt"));
        if std::env::var_os("UPDATE_SCREENS").is_some() {
            let mut last = (self.masked(), Instant::now());
            wait_until("the screen is still", || {
                if self.masked() != last.0 {
                    last = (self.masked(), Instant::now());
                }
                last.1.elapsed() > STILL
            });
            fs::write(&file, last.0).unwrap();
        }
        let expected = fs::read_to_string(file).unwrap();
        wait_until(&format!("the screen is:\n{expected}"), || self.masked() == expected);
        self
    }

    /// Times, counts and ids differ from run to run, and on the full screen so does the padding after them.
    fn masked(&mut self) -> String {
        let is_full = self.emulated().alternate_screen();
        let mask = |word: &str| match word {
            _ if word.len() == 12 && word.chars().all(|c| c.is_ascii_hexdigit()) => "ID".into(),
            _ if word.starts_with(|c| ('⠀'..='⣿').contains(&c)) => "⠋".into(),
            _ => {
                let mut chars: Vec<_> =
                    word.chars().map(|c| if c.is_ascii_digit() { '#' } else { c }).collect();
                chars.dedup_by(|a, b| a == b && *a == '#');
                String::from_iter(chars).replace("#.#", "#")
            }
        };
        let row = |row: &str| {
            // A call says how long it took only on a machine that is slow enough.
            let timed = row
                .rsplit_once("  ")
                .filter(|it| row.starts_with(['●', '✗']) && it.1.ends_with(" s"));
            let row = timed.map_or(row, |(call, _)| call);
            if !is_full && !row.contains('·') && !row.contains("$0") {
                return format!("{row}\n");
            }
            let words = row.split(' ').filter(|word| !(is_full && word.is_empty()));
            words.map(mask).collect::<Vec<_>>().join(" ").replace("# ms", "# s") + "\n"
        };
        self.all().lines().map(row).collect()
    }

    pub fn is_cooked(&self) -> bool {
        tcgetattr(&self.keys).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)
    }

    /// Waits for the exit, checks that the terminal is as a shell expects it, and gives the code.
    #[track_caller]
    pub fn ended(&mut self) -> Option<i32> {
        wait_until("dsh exits", || {
            self.read();
            self.child.try_wait().unwrap().is_some()
        });
        self.assert_restored();
        self.child.wait().unwrap().code()
    }

    #[track_caller]
    pub fn assert_restored(&mut self) {
        let screen = self.emulated();
        assert!(!screen.hide_cursor() && !screen.bracketed_paste() && !screen.alternate_screen());
        assert!(self.is_cooked());
    }

    #[track_caller]
    pub fn quit(&mut self) {
        assert_eq!(self.press("\x04").ended(), Some(0));
    }
}

/// `kill -9`.
impl Drop for Screen {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        if std::thread::panicking() {
            eprintln!("the screen:\n{}", self.all());
        }
    }
}
