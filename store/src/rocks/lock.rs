//! One writer per tree.
//!
//! RocksDB's own lock is lost when any part of the process closes its file, so we hold a `flock`
//! as well. The file holds the writer's process id, and is emptied when the tree is closed in good order.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::FileExt,
    path::Path,
    thread::sleep,
    time::Duration,
};

use dsh_events::SessionId;
use dsh_records::{At, Holder, StoreError};

use crate::files::open_private;

/// A look by another process, or a killed writer's last moments, can hold the lock this briefly.
const PATIENCE: (u32, Duration) = (50, Duration::from_millis(5));

pub struct Lock(File);

impl Lock {
    pub fn take(path: &Path, id: &SessionId) -> Result<Self, StoreError> {
        let lock = Self::take_unsigned(path, id)?;
        // Always the same width, so that it covers a dead writer's id.
        lock.0.write_all_at(format!("{:<10}\n", std::process::id()).as_bytes(), 0).at(path)?;
        Ok(lock)
    }

    /// It writes nothing, so it works on a full disk.
    pub fn take_unsigned(path: &Path, id: &SessionId) -> Result<Self, StoreError> {
        let file = open_private(path)?;
        for _ in 0..PATIENCE.0 {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => sleep(PATIENCE.1),
                Err(TryLockError::Error(error)) => return Err(error).at(path),
            }
        }
        Err(StoreError::Held {
            id: id.clone(),
            pid: fs::read_to_string(path).at(path)?.trim().into(),
        })
    }

    pub fn release_in_order(self) {
        // If this fails the tree looks crashed, which costs the next listing a rebuild.
        self.0.set_len(0).ok();
    }
}

pub fn holder(path: &Path) -> Holder {
    if fs::metadata(path).is_ok_and(|lock| lock.len() == 0) {
        return Holder::Nobody;
    }
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Err(TryLockError::WouldBlock)) => Holder::Live,
        _ => Holder::Dead,
    }
}
