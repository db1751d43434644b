//! Folders that only the user can enter, and files that change all at once.

use std::{
    fs::{DirBuilder, File},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

use rustix::fs::{IFlags, ioctl_getflags, ioctl_setflags};
use tempfile::NamedTempFile;

use crate::{At, StoreError};

const LARGEST_SETTINGS: u64 = 1 << 20;

pub fn create_private(folder: &Path) -> Result<(), StoreError> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).at(folder)
}

/// Does what [`create_private`] does, for a folder in which each process makes one of its own.
///
/// It asks ext4 to put those, and the folders beside it, in different parts of the disk. Without its journal, as in
/// many virtual machines, ext4 has to pass over all the lately deleted files of a part to make a new one there.
pub fn create_spread(folder: &Path) -> Result<(), StoreError> {
    if !folder.is_dir() {
        create_private(folder)?;
        for top in folder.ancestors().take(2).flat_map(File::open) {
            // Other file systems know no such flag, and need none.
            ioctl_getflags(&top).and_then(|it| ioctl_setflags(&top, it | IFlags::TOPDIR)).ok();
        }
    }
    Ok(())
}

/// Makes a folder's entries survive a power cut.
pub fn sync_folder(folder: &Path) -> Result<(), StoreError> {
    File::open(folder).and_then(|folder| folder.sync_all()).at(folder)
}

/// Opens a folder that only the user can enter, making it if need be.
pub fn open_or_create(folder: &Path) -> Result<File, StoreError> {
    File::open(folder)
        .or_else(|_| create_private(folder).and_then(|()| File::open(folder).at(folder)))
}

/// Opens a file for writing, as it is. A new one can be read only by the user.
pub fn open_private(path: &Path) -> Result<File, StoreError> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path).at(path)
}

/// Waits until no other process has the folder locked. The lock lasts as long as the file.
pub fn lock(folder: &Path) -> Result<File, StoreError> {
    File::open(folder).and_then(|file| file.lock().map(|()| file)).at(folder)
}

/// The file at `place` appears only once it is whole and synced.
pub fn copy_into(source: &mut File, place: &Path) -> Result<(), StoreError> {
    let mut draft = NamedTempFile::new_in(place.parent().unwrap_or(place)).at(place)?;
    io::copy(source, draft.as_file_mut()).and_then(|_| draft.as_file().sync_data()).at(place)?;
    draft.persist(place).map(drop).map_err(|error| error.error).at(place)
}

#[derive(PartialEq)]
pub enum Keep {
    /// The file must survive a power cut.
    Durable,
    /// The file can be rebuilt.
    Disposable,
}

pub fn replace(folder: &Path, name: &str, content: &[u8], keep: Keep) -> Result<(), StoreError> {
    let path = folder.join(name);
    let mut draft = NamedTempFile::new_in(folder).at(folder)?;
    draft.write_all(content).at(&path)?;
    if keep == Keep::Durable {
        draft.as_file().sync_all().at(&path)?;
    }
    draft.persist(&path).map_err(|error| error.error).at(&path)?;
    if keep == Keep::Durable { sync_folder(folder) } else { Ok(()) }
}

/// Unlike [`replace`], it may show a reader the old end after the new content.
pub fn overwrite(path: &Path, content: &[u8]) -> Result<(), StoreError> {
    let mut file = open_private(path)?;
    file.write_all(content).and_then(|()| file.set_len(content.len() as u64)).at(path)
}

/// The text of a configuration file that the user writes, without its byte order mark.
pub fn read_settings(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_SETTINGS + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_SETTINGS {
        return Err(io::Error::other(format!(
            "it is over {LARGEST_SETTINGS} bytes, the limit for a configuration file"
        )));
    }
    let text = str::from_utf8(&bytes)
        .map_err(|_| io::Error::other("it is not UTF-8 text; save it as that"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// JSON as people write it in settings, without its comments and trailing commas. Each line stays
/// where it was. A text that holds nothing else is an empty object.
pub fn plain_json(text: &str) -> String {
    let mut plain = format!("{}\n", text.trim_start_matches('\u{feff}'));
    match json_strip_comments::strip(&mut plain) {
        // The parser says what is wrong with it.
        Err(_) => text.into(),
        Ok(()) if plain.trim().is_empty() => "{}".into(),
        Ok(()) => plain.trim_end().into(),
    }
}

/// Changes a text file that the user may edit too, or creates it. Processes take turns, a link is
/// followed, and only the user can read the result.
pub fn rewrite<E: From<StoreError>>(
    path: &Path,
    change: impl FnOnce(&str) -> Result<String, E>,
) -> Result<(), E> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(path);
    create_private(folder)?;
    let _turn = lock(folder)?;
    let old = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.at(path)?,
    };
    let new = change(old.trim_start_matches('\u{feff}'))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(replace(folder, &name, new.as_bytes(), Keep::Durable)?)
}
