//! The files that hold all of a result that is too long to show the model.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use dsh_actors::{
    seams::{Policy, SPILL_PREFIX, Spills},
    tool::ToolError,
};

use super::{guard::failed, write::create_private};

pub struct LocalSpills;

impl Spills for LocalSpills {
    fn create(&self, path: &Path, room: u64) -> io::Result<()> {
        path.parent().into_iter().for_each(|folder| prune(folder, room));
        create_private(path).map(drop)
    }

    fn append(&self, path: &Path, text: &str) -> io::Result<()> {
        let file = File::options().append(true).open(path);
        file.and_then(|mut file| file.write_all(text.as_bytes())).inspect_err(|_| {
            // The disk is probably full, and a file that nobody is told of would keep it so.
            fs::remove_file(path).ok();
        })
    }
}

pub fn spill(policy: &Policy, text: &str) -> Result<PathBuf, ToolError> {
    let path = policy.spill.join(format!("{}.txt", dsh_actors::new_id()));
    let written = create_private(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(failed("write", &path))?;
    Ok(path)
}

fn prune(folder: &Path, mut room: u64) {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut spills: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(SPILL_PREFIX))
        .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
        .collect();
    spills.sort_by_key(|(facts, _)| Reverse((facts.mtime(), facts.mtime_nsec())));
    for (facts, path) in spills {
        room = room.saturating_sub(facts.len());
        if room == 0 {
            // Another process may have been first.
            fs::remove_file(path).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_spills_make_room_for_new_ones() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("other"), [0; 9000]).unwrap();
        for number in 0..40 {
            let file = folder.path().join(format!("{SPILL_PREFIX}{number}.txt"));
            LocalSpills.create(&file, 1600).unwrap();
            LocalSpills.append(&file, &"x".repeat(100)).unwrap();
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 17);
        assert!(folder.path().join("other").exists());
    }
}
