//! The file tools, driven by a scripted model and checked on the disk.

mod edit;
mod editor;
mod encodings;
pub mod formats;
mod guards;
pub mod image;
mod patch;
mod read;
mod recovery;
mod search;
mod seen;

use std::fs;

use crate::support::*;

fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call("edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

fn grep(pattern: &str) -> Reply {
    Reply::call("grep", json!({"pattern": pattern}))
}

fn glob(pattern: &str) -> Reply {
    Reply::call("glob", json!({"pattern": pattern}))
}

fn bytes(world: &World, path: &str) -> Vec<u8> {
    fs::read(world.workspace.join(path)).unwrap()
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

/// One text as different editors save it, each with a name for its file.
fn forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    vec![
        ("clean.txt", text.into()),
        ("with spaces/déjà vu.txt", text.into()),
        ("bom.txt", format!("\u{feff}{text}").into()),
        ("crlf.txt", crlf.clone().into()),
        ("bom-crlf.txt", marked.clone().into()),
        ("latin-1.txt", crlf.chars().map(|c| u8::try_from(c).unwrap()).collect()),
        ("utf-16le.txt", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("utf-16be.txt", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ]
}
