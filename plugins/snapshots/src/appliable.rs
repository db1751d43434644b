//! Differences as a patch that `git apply` takes: with modes, links, empty files and binary ones.

use std::{
    collections::HashSet,
    io::Write,
    os::unix::ffi::OsStrExt,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use dsh_store::{BlobStore, Naming};
use flate2::{Compression, write::ZlibEncoder};
use similar::{
    Algorithm, ChangeTag, capture_diff_slices_deadline, group_diff_ops, udiff::UnifiedHunkHeader,
};

use crate::{Archive, Difference, Entry, SecretLines, changes, git::listing as modes};

const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const CONTEXT_LINES: usize = 3;

#[derive(Default)]
pub struct Patch {
    pub bytes: Vec<u8>,
    /// A sentence on each change that it does not carry.
    pub omissions: Vec<String>,
}

/// One side of a change, with git's mode for it.
struct Side {
    mode: u64,
    content: Vec<u8>,
}

/// Which contents a patch may hold as they are. Any other goes in git's binary form.
#[derive(Clone, Copy, PartialEq)]
pub enum Verbatim {
    AnyText,
    Utf8,
}

impl Archive {
    /// `below` is the workspace's [place in its repository](Self::place_in_repository), from whose top git takes the paths.
    pub fn appliable(
        &self,
        differences: &[Difference],
        below: &Path,
        hidden: &SecretLines,
        verbatim: Verbatim,
    ) -> Result<Patch> {
        let (mut patch, secrets) = (Patch::default(), self.lines_of(hidden)?);
        for it in changes(differences) {
            let [old, new] = [self.side(it.before)?, self.side(it.after)?];
            let path = below.join(&it.path);
            let bytes = match (&old, &new) {
                _ if !it.is_restorable() => Err("no snapshot holds it"),
                (None, None) => Err("git has no way to say that of a folder"),
                // A file and a link are never versions of each other.
                (Some(a), Some(b)) if (a.mode ^ b.mode) & modes::KIND != 0 => {
                    let gone = one_file(&path, [old.as_ref(), None], &secrets, verbatim);
                    gone.and_then(|gone| {
                        Ok([gone, one_file(&path, [None, new.as_ref()], &secrets, verbatim)?]
                            .concat())
                    })
                }
                _ => one_file(&path, [old.as_ref(), new.as_ref()], &secrets, verbatim),
            };
            match bytes {
                Ok(bytes) => patch.bytes.extend(bytes),
                Err(why) => patch.omissions.push(format!(
                    "{:?} was {}, and is not in the patch: {why}",
                    it.name(),
                    it.kind()
                )),
            }
        }
        Ok(patch)
    }

    fn side(&self, entry: Option<Entry>) -> Result<Option<Side>> {
        let (mode, blob) = match entry {
            Some(Entry::File { content, mode, .. }) if mode & 0o100 == 0 => (modes::FILE, content),
            Some(Entry::File { content, .. }) => (modes::PROGRAM, content),
            Some(Entry::Link { target }) => (modes::LINK, target),
            _ => return Ok(None),
        };
        Ok(Some(Side { mode, content: self.content(&blob)? }))
    }

    /// The text of each hidden line. Numbers would not do, as a side may be put together from
    /// several stored files.
    fn lines_of(&self, hidden: &SecretLines) -> Result<HashSet<Vec<u8>>> {
        let mut found = HashSet::new();
        for (blob, numbers) in hidden {
            let content = self.content(&BlobStore::hash(blob)?).unwrap_or_default();
            let lines = lines(&content);
            found.extend(
                numbers.iter().filter_map(|number| lines.get(*number)).map(|it| it.to_vec()),
            );
        }
        Ok(found)
    }
}

/// Only a line feed ends a line, as git has it.
fn lines(content: &[u8]) -> Vec<&[u8]> {
    content.split_inclusive(|byte| *byte == b'\n').collect()
}

fn one_file(
    path: &Path,
    sides: [Option<&Side>; 2],
    secrets: &HashSet<Vec<u8>>,
    verbatim: Verbatim,
) -> Result<Vec<u8>, &'static str> {
    const SECRET: &str = "that would show a secret";
    let [a, b] = ["a", "b"].map(|side| quoted(&Path::new(side).join(path)));
    let [old, new] = sides.map(|side| side.map_or(&[][..], |side| &side.content));
    let mut head = format!("diff --git {a} {b}\n");
    head += &match sides.map(|side| side.map(|side| side.mode)) {
        [None, Some(mode)] => format!("new file mode {mode:o}\n"),
        [Some(mode), None] => format!("deleted file mode {mode:o}\n"),
        [Some(old), Some(new)] if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
        _ if old == new => return Err("git keeps no such permissions"),
        _ => String::new(),
    };
    if old == new {
        return Ok(head.into());
    }
    let is_plain = |it: &[u8]| {
        !it.contains(&0) && (verbatim == Verbatim::AnyText || str::from_utf8(it).is_ok())
    };
    let (old_lines, new_lines) = (lines(old), lines(new));
    if !is_plain(old) || !is_plain(new) {
        let id = |side: Option<&Side>| {
            side.map_or("0".repeat(40), |it| format!("{:.40}", Naming::GitBlob.hash(&it.content)))
        };
        head += &format!(
            "index {}..{}\nGIT binary patch\n{}{}",
            id(sides[0]),
            id(sides[1]),
            literal(new),
            literal(old)
        );
        let shows_secret = old_lines.iter().chain(&new_lines).any(|line| secrets.contains(*line));
        return if shows_secret { Err(SECRET) } else { Ok(head.into()) };
    }
    // A tab ends a name that has a space in it.
    let name = |side: Option<&Side>, name: &str| {
        side.map_or("/dev/null".into(), |_| {
            format!("{name}{}", if name.contains(' ') { "\t" } else { "" })
        })
    };
    let mut bytes =
        Vec::from(head + &format!("--- {}\n+++ {}\n", name(sides[0], &a), name(sides[1], &b)));
    let deadline = Instant::now() + Duration::from_secs(1);
    let operations =
        capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, Some(deadline));
    for hunk in group_diff_ops(operations, CONTEXT_LINES) {
        bytes.extend(format!("{}\n", UnifiedHunkHeader::new(&hunk)).bytes());
        for change in hunk.iter().flat_map(|it| it.iter_changes(&old_lines, &new_lines)) {
            let line: &[u8] = change.value();
            if secrets.contains(line) {
                return Err(SECRET);
            }
            bytes.push(match change.tag() {
                ChangeTag::Equal => b' ',
                ChangeTag::Delete => b'-',
                ChangeTag::Insert => b'+',
            });
            bytes.extend(line);
            if !line.ends_with(b"\n") {
                bytes.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    Ok(bytes)
}

/// Quotes a name that is not plain, in the way that git does.
fn quoted(path: &Path) -> String {
    let is_plain = |c: char| !c.is_control() && c != '"' && c != '\\';
    match path.to_str().filter(|text| text.chars().all(is_plain)) {
        Some(text) => text.into(),
        None => {
            let escape = |byte: &u8| match char::from(*byte) {
                c if c.is_ascii() && is_plain(c) => c.to_string(),
                _ => format!("\\{byte:03o}"),
            };
            format!("\"{}\"", path.as_os_str().as_bytes().iter().map(escape).collect::<String>())
        }
    }
}

/// A whole content, deflated, in lines of base 85 that each start with a letter for their length.
fn literal(content: &[u8]) -> String {
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::default());
    // Writing to memory cannot fail.
    let deflated = deflater.write_all(content).and_then(|()| deflater.finish()).unwrap_or_default();
    let mut text = format!("literal {}\n", content.len());
    for line in deflated.chunks(52) {
        text.push(BASE85[9 + line.len()].into());
        for group in line.chunks(4) {
            let number =
                (0..4).fold(0, |sum, n| sum << 8 | usize::from(*group.get(n).unwrap_or(&0)));
            text.extend(
                (0..5).rev().map(|power| char::from(BASE85[number / 85usize.pow(power) % 85])),
            );
        }
        text.push('\n');
    }
    text + "\n"
}
