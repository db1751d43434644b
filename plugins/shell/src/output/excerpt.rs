//! The start and the end of a text of any length, and a file with the rest.

use std::{io, path::PathBuf, sync::Arc};

use dsh_actors::{
    new_id,
    seams::{SPILL_PREFIX, Spills},
};

/// A folder keeps the newest spills that fit in the room of this many full ones.
const SPILLS_KEPT: u64 = 16;

#[derive(Clone)]
pub struct Limits {
    /// The most bytes that the model is shown.
    pub shown: usize,
    /// The most bytes in a spill file.
    pub spilled: usize,
    pub spill_folder: PathBuf,
    pub spills: Arc<dyn Spills>,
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
    files: Arc<dyn Spills>,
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
        let shown = self.limits.shown;
        if self.head.len() > shown {
            // A failure tends to be explained at the end, so the end gets more room.
            let tail = Tail::new(shown - shown / 3);
            let overflow = Overflow { tail, spill: Spill::create(&self.limits) };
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
            self.spill = Err(error);
        }
    }
}

impl Spill {
    fn create(Limits { spilled, spill_folder, spills, .. }: &Limits) -> io::Result<Self> {
        let path = spill_folder.join(format!("{SPILL_PREFIX}{}.txt", new_id()));
        spills.create(&path, SPILLS_KEPT.saturating_mul(*spilled as u64))?;
        Ok(Self { files: spills.clone(), path, room: *spilled, capped: false })
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        let fits = text.floor_char_boundary(self.room);
        self.capped |= fits < text.len();
        self.room = if self.capped { 0 } else { self.room - fits };
        if fits == 0 { Ok(()) } else { self.files.append(&self.path, &text[..fits]) }
    }
}
