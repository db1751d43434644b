//! The start and the end of a text of any length, and a file with the rest.

use std::{
    cmp::Reverse,
    fs::{DirBuilder, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use dsh_actors::new_id;

const SPILL_PREFIX: &str = "shell-";
/// A folder keeps the newest spills that fit in the room of this many full ones.
const SPILLS_KEPT: u64 = 16;

#[derive(Clone)]
pub struct Limits {
    /// The most bytes that the model is shown.
    pub shown: usize,
    /// The most bytes in a spill file.
    pub spilled: usize,
    pub spill_folder: PathBuf,
}

/// The last bytes of a text.
pub struct Tail {
    text: String,
    limit: usize,
}

impl Tail {
    pub fn new(limit: usize) -> Self {
        Self { text: String::new(), limit }
    }

    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        if self.text.len() > 2 * self.limit {
            self.text.drain(..self.text.len() - self.get().len());
        }
    }

    pub fn get(&self) -> &str {
        end(&self.text, self.limit)
    }
}

pub fn end(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

pub struct Excerpt {
    limits: Limits,
    /// All of the text, until it overflows.
    head: String,
    overflow: Option<Overflow>,
}

struct Overflow {
    tail: Tail,
    spill: io::Result<Spill>,
}

struct Spill {
    file: File,
    path: PathBuf,
    room: usize,
    capped: bool,
}

impl Excerpt {
    pub fn new(limits: Limits) -> Self {
        Self { limits, head: String::new(), overflow: None }
    }

    pub fn push(&mut self, text: &str) {
        if let Some(overflow) = &mut self.overflow {
            return overflow.push(text);
        }
        self.head.push_str(text);
        let Limits { shown, spilled, ref spill_folder } = self.limits;
        if self.head.len() > shown {
            // A failure tends to be explained at the end, so the end gets more room.
            let tail = Tail::new(shown - shown / 3);
            let overflow = Overflow { tail, spill: Spill::create(spill_folder, spilled) };
            self.overflow.insert(overflow).push(&self.head);
            self.head.truncate(self.head.floor_char_boundary(shown / 3));
        }
    }

    /// The end of what it holds.
    pub fn latest(&self, bytes: usize) -> &str {
        end(
            self.overflow.as_ref().map_or(self.head.as_str(), |overflow| overflow.tail.get()),
            bytes,
        )
    }

    /// Whether more text can change only the end.
    pub fn is_full(&self) -> bool {
        let spill = self.overflow.as_ref().map(|overflow| &overflow.spill);
        matches!(spill, Some(Ok(Spill { capped: true, .. }) | Err(_)))
    }

    /// What the model is shown. The excerpt then starts afresh.
    pub fn take(&mut self) -> String {
        let head = std::mem::take(&mut self.head);
        let Some(Overflow { tail, spill }) = self.overflow.take() else { return head };
        let rest = match spill {
            Ok(Spill { capped: false, path, .. }) => format!("full output: {}", path.display()),
            Ok(Spill { path, .. }) => {
                format!("its first {} bytes: {}", self.limits.spilled, path.display())
            }
            Err(error) => {
                format!("it could not be saved in {}: {error}", self.limits.spill_folder.display())
            }
        };
        format!("{head}\n[output truncated; {rest}]\n{}", tail.get())
    }
}

impl Overflow {
    fn push(&mut self, text: &str) {
        self.tail.push(text);
        if let Ok(spill) = &mut self.spill
            && let Err(error) = spill.write(text)
        {
            // The disk is probably full, and a file that nobody is told of would keep it so.
            std::fs::remove_file(&spill.path).ok();
            self.spill = Err(error);
        }
    }
}

impl Spill {
    fn create(folder: &Path, room: usize) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        prune(folder, SPILLS_KEPT.saturating_mul(room as u64))?;
        let path = folder.join(format!("{SPILL_PREFIX}{}.txt", new_id()));
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
        Ok(Self { file, path, room, capped: false })
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        let fits = text.floor_char_boundary(self.room);
        self.capped |= fits < text.len();
        self.room = if self.capped { 0 } else { self.room - fits };
        self.file.write_all(&text.as_bytes()[..fits])
    }
}

fn prune(folder: &Path, mut room: u64) -> io::Result<()> {
    let entries = folder.read_dir()?.flatten();
    let mut spills: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(SPILL_PREFIX))
        .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
        .collect();
    spills.sort_by_key(|(facts, _)| Reverse((facts.mtime(), facts.mtime_nsec())));
    for (facts, path) in spills {
        room = room.saturating_sub(facts.len());
        if room == 0 {
            // Another process may have been first.
            std::fs::remove_file(path).ok();
        }
    }
    Ok(())
}
