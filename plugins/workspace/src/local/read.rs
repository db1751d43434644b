//! Looking at files and folders, and naming the version of a file that was seen.

use std::{
    fs::{File, Metadata},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use dsh_actors::{seams::*, tool::ToolError};
use dsh_events::ToolCode;
use rustix::fs::OFlags;

use super::{
    at_hand,
    guard::{self, failed},
};
pub use crate::text::SMALL;
use crate::text::{check_text, encoding_of};

/// Every read is journaled with its version, so it is kept short.
const VERSION_DIGITS: usize = 10;
const MOST_ENTRIES: usize = 100_000;

/// A small file keeps its version when it is touched or restored. A large one is not read for it.
pub fn version(metadata: &Metadata, content: &[u8]) -> String {
    let hash = if metadata.len() <= SMALL {
        blake3::hash(content)
    } else {
        blake3::hash(format!("{:?}", identity(metadata)).as_bytes())
    };
    hash.to_hex()[..VERSION_DIGITS].into()
}

/// What changes whenever a file is written or replaced.
pub fn identity(file: &Metadata) -> (u64, u64, [i64; 4]) {
    (file.ino(), file.len(), [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()])
}

/// A file of which the start has been read: all of it, if it is small.
pub struct Started {
    pub path: PathBuf,
    pub version: String,
    pub start: Vec<u8>,
    /// This is `None` if `start` is the whole file.
    pub rest: Option<File>,
}

/// Reads more than `wanted` bytes, if the file has them.
pub fn start(policy: &Policy, path: &Path, wanted: u64) -> Result<Started, ToolError> {
    let path = guard::readable(policy, path)?;
    let (file, metadata) = guard::open_regular(&path, OFlags::RDONLY)?;
    at_hand::learn_from(&file, metadata.dev());
    let limit = if metadata.len() <= SMALL { wanted.max(SMALL) } else { wanted }.saturating_add(1);
    let mut start = Vec::with_capacity(limit.min(metadata.len() + 1) as usize);
    (&file).take(limit).read_to_end(&mut start).map_err(failed("read", &path))?;
    let rest = (start.len() as u64 == limit).then_some(file);
    Ok(Started { version: version(&metadata, &start), path, start, rest })
}

impl Started {
    pub fn bytes(self, limit: u64) -> FileBytes {
        let Self { path, version, mut start, .. } = self;
        let truncated = start.len() as u64 > limit;
        start.truncate(limit as usize);
        FileBytes { path, version, bytes: start.into(), truncated }
    }

    pub fn text(self, limit: u64) -> Result<FileText, ToolError> {
        let FileBytes { path, version, bytes, truncated } = self.bytes(limit);
        check_text(&path, &bytes)?;
        let (encoding, body) = encoding_of(&bytes, !truncated);
        let mut decoder = encoding.new_decoder_without_bom_handling();
        let mut text =
            String::with_capacity(decoder.max_utf8_buffer_length(body.len()).unwrap_or(0));
        // A character that the limit has split stays in the decoder.
        _ = decoder.decode_to_string(body, &mut text, !truncated);
        Ok(FileText { path, version, text, truncated })
    }
}

pub fn stat(policy: &Policy, path: &Path) -> Result<Stat, ToolError> {
    let path = guard::readable(policy, path)?;
    let (kind, size) = match path.symlink_metadata() {
        Ok(metadata) => (kind(metadata.file_type()), metadata.len()),
        Err(error) if guard::is_missing(&error) => (FileKind::Missing, 0),
        Err(error) => return Err(failed("inspect", &path)(error)),
    };
    Ok(Stat { path, kind, size })
}

fn kind(file_type: std::fs::FileType) -> FileKind {
    match (file_type.is_file(), file_type.is_dir()) {
        (true, _) => FileKind::File,
        (_, true) => FileKind::Folder,
        _ => FileKind::Special,
    }
}

pub fn list(policy: &Policy, path: &Path, depth: usize) -> Result<Vec<FolderEntry>, ToolError> {
    let root = guard::readable(policy, path)?;
    let mut entries = Vec::new();
    list_into(&mut entries, policy, &root, Path::new(""), depth).map_err(failed("list", &root))?;
    if entries.len() > MOST_ENTRIES {
        let message = format!("{} holds more than {MOST_ENTRIES} entries", root.display());
        return Err(ToolError::new(ToolCode::FS_TOO_LARGE, message));
    }
    entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(entries)
}

fn list_into(
    entries: &mut Vec<FolderEntry>,
    policy: &Policy,
    root: &Path,
    folder: &Path,
    depth: usize,
) -> io::Result<()> {
    for entry in root.join(folder).read_dir()? {
        if entries.len() > MOST_ENTRIES {
            break;
        }
        let entry = entry?;
        let (path, file_type) = (folder.join(entry.file_name()), entry.file_type()?);
        let kind = if file_type.is_symlink() {
            stat(policy, &entry.path()).map(|target| target.kind)
        } else {
            policy.check_read(&entry.path()).map(|()| kind(file_type))
        };
        let Ok(kind) = kind else { continue };
        if file_type.is_dir() && depth > 1 {
            // A folder that cannot be opened is still listed, as empty.
            list_into(entries, policy, root, &path, depth - 1).ok();
        }
        entries.push(FolderEntry { path, kind });
    }
    Ok(())
}
