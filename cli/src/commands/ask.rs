//! What a command asks of the user, on stdin.

use std::io::{BufRead, IsTerminal, Read, Write, stderr, stdin};

use anyhow::{Context, Result};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

const LONGEST_INPUT: u64 = 64 << 10;

pub fn confirm() -> Result<bool> {
    Ok(choose("[y/N]")? == Some('y'))
}

/// Asks, and returns the answer's first letter if it is "yes" or "all", whole or by that letter.
pub fn choose(choices: &str) -> Result<Option<char>> {
    write!(stderr(), "Go ahead? {choices} {}", if stdin().is_terminal() { "" } else { "\n" })?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    let answer = answer.trim().to_lowercase();
    Ok(answer.chars().next().filter(|_| ["y", "yes", "a", "all"].contains(&&*answer)))
}

/// Reads all that is piped in, or one line that is typed and not shown.
pub fn read_key(name: &str) -> Result<String> {
    let (mut input, mut key) = (stdin().lock().take(LONGEST_INPUT), String::new());
    let read = if stdin().is_terminal() {
        let usual = tcgetattr(stdin())?;
        let mut unseen = usual.clone();
        unseen.local_modes.remove(LocalModes::ECHO);
        unseen.local_modes.insert(LocalModes::ECHONL);
        tcsetattr(stdin(), OptionalActions::Now, &unseen)?;
        let asked = write!(stderr(), "Paste your {name}; it is not shown: ");
        let read = asked.and_then(|()| input.read_line(&mut key));
        tcsetattr(stdin(), OptionalActions::Now, &usual)?;
        read
    } else {
        input.read_to_string(&mut key)
    };
    read.context("cannot read the key from stdin")?;
    Ok(key.trim_start_matches('\u{feff}').into())
}
