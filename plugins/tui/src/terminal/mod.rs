//! The user's terminal: its modes, its keys, and giving it back.

mod screen;

use std::io::{self, IsTerminal, stdin, stdout};

use crossterm::{
    event::{Event, EventStream, KeyCode, KeyEvent, KeyModifiers},
    terminal::{disable_raw_mode, enable_raw_mode},
};
use futures_util::StreamExt;
use parking_lot::Mutex;
pub use screen::{Frame, Screen};

/// Turns on bracketed paste, reports of focus, and the key codes that tell Shift+Enter from Enter.
/// A terminal ignores those that it lacks, so no answer is waited for.
const ENTER: &str = "\x1b[?2004h\x1b[?1004h\x1b[>1u";
const LEAVE: &str = "\x1b[<u\x1b[?1004l\x1b[?2004l\x1b[0m\x1b[?25h";

/// Whether there is a person at a terminal that can move its cursor.
pub fn is_interactive() -> bool {
    stdin().is_terminal()
        && stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// The number of columns and rows. Some consoles report none, and get the usual size.
pub fn size() -> (usize, usize) {
    let known = rustix::termios::tcgetwinsize(stdout()).ok();
    let known = known.filter(|size| size.ws_col > 0 && size.ws_row > 0);
    known.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

/// The line above and under the editor. tmux makes room for a row that it folds by pushing the top
/// of the pane into its history, where no frame can be erased, so there the line is too short to fold.
pub fn rule(width: usize) -> String {
    "─".repeat(if std::env::var_os("TMUX").is_some() { width.min(20) } else { width })
}

/// The letter of a key that is pressed with Ctrl.
pub fn control(key: &KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| key.modifiers.contains(KeyModifiers::CONTROL))
}

/// The character that a key types.
pub fn typed(key: &KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| key.modifiers.difference(KeyModifiers::SHIFT).is_empty())
}

pub fn backs_out(key: &KeyEvent) -> bool {
    key.code == KeyCode::Esc || control(key) == Some('c')
}

/// The terminal, between [`EarlyFrame::show`] and the row's start.
static EARLY: Mutex<Option<Terminal>> = Mutex::new(None);

/// The editor, shown while the configuration is read and its rows start. What is typed meanwhile
/// waits in the terminal. Dropping it restores the terminal, unless the row has taken that over.
pub struct EarlyFrame(());

impl EarlyFrame {
    pub fn show() -> io::Result<Self> {
        let mut terminal = Terminal::take()?;
        terminal.screen.draw(&[], &crate::app::empty_frame(size().0))?;
        *EARLY.lock() = Some(terminal);
        Ok(Self(()))
    }

    /// Call it before writing to the terminal.
    pub fn withdraw() {
        EARLY.lock().take();
    }
}

impl Drop for EarlyFrame {
    fn drop(&mut self) {
        Self::withdraw();
    }
}

/// Dropping it restores the terminal, however the interface ends.
pub struct Terminal {
    pub screen: Screen,
    /// The stream is made when it is first polled, as it starts a thread.
    keys: Option<EventStream>,
}

impl Terminal {
    pub fn take() -> io::Result<Self> {
        if let Some(terminal) = EARLY.lock().take() {
            return Ok(terminal);
        }
        enable_raw_mode()?;
        let terminal = Self { screen: Screen::new(), keys: None };
        screen::write(ENTER).map(|()| terminal)
    }

    pub async fn input(&mut self) -> Option<io::Result<Event>> {
        self.keys.get_or_insert_default().next().await
    }

    /// Leaves the screen and the keys to another program until `work` is done.
    pub async fn lend<T>(&mut self, work: impl Future<Output = T>) -> io::Result<T> {
        self.give_back()?;
        let outcome = work.await;
        enable_raw_mode()?;
        screen::write(ENTER).map(|()| outcome)
    }

    /// After a stop that we did not ask for, the shell has put its own modes back.
    pub fn retake(&mut self) -> io::Result<()> {
        disable_raw_mode()?;
        enable_raw_mode()?;
        screen::write(&[LEAVE, ENTER].concat())
    }

    fn give_back(&mut self) -> io::Result<()> {
        self.keys = None;
        let cleared = self
            .screen
            .withdraw()
            .and(self.screen.entitle(None))
            .and_then(|()| screen::write(LEAVE));
        dsh_actors::stdio::STDOUT.flush_briefly();
        disable_raw_mode().and(cleared)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.give_back().ok();
    }
}
