//! Measures a folder without reading more of it than a limit, and copies one.

use std::{fs, io, os::unix::fs::symlink, path::Path};

/// How much more may be taken.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub entries: u64,
    pub bytes: u64,
}

/// All the large ignored files that are copied for a command which cannot be shown them in place.
pub const COPY_ALLOWANCE: Allowance = Allowance { entries: COPIED_ENTRIES, bytes: COPIED_BYTES };
const COPIED_ENTRIES: u64 = 300_000;
const COPIED_BYTES: u64 = 2_000_000_000;

impl Allowance {
    /// Takes all at `path` out of what is left, if it can be listed and fits.
    pub fn take(&mut self, path: &Path) -> bool {
        let mut left = *self;
        let fits = path.symlink_metadata().is_ok_and(|facts| left.covers(path, &facts));
        if fits {
            *self = left;
        }
        fits
    }

    fn covers(&mut self, path: &Path, facts: &fs::Metadata) -> bool {
        let Some(left) = self.entries.checked_sub(1).zip(self.bytes.checked_sub(facts.len()))
        else {
            return false;
        };
        (self.entries, self.bytes) = left;
        // What has gone since it was listed takes no room.
        let fits =
            |it: fs::DirEntry| it.metadata().map_or(true, |facts| self.covers(&it.path(), &facts));
        !facts.is_dir() || fs::read_dir(path).is_ok_and(|entries| entries.flatten().all(fits))
    }
}

/// Files keep their times, so that what was built looks older than the sources just written. One
/// that may not be read is left out.
pub fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    let facts = from.symlink_metadata()?;
    if facts.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if facts.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_all(&from.join(&name), &to.join(name))?;
        }
    } else if facts.is_file() && fs::File::open(from).is_ok() {
        fs::copy(from, to)?;
        fs::File::open(to)?.set_modified(facts.modified()?)?;
    }
    Ok(())
}

/// Makes the folders above `path` in `top`. False if it is a link, or one is on the way.
pub fn make_way(top: &Path, path: &Path) -> bool {
    !path.ancestors().any(|step| top.join(step).is_symlink())
        && top.join(path).parent().is_some_and(|parent| fs::create_dir_all(parent).is_ok())
}
