//! The home as confined commands have it: the real one under a layer that takes their writes, or,
//! where that cannot be mounted, a stand-in.

mod news;
mod settings;

use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use dsh_actors::seams::{PathAccess, PathRule, Policy};

pub use self::news::News;
pub use self::settings::{SETTINGS, stamps};
use crate::helper::review::pinned;
use crate::loans::LAYERS;
use crate::rules::resolve;
use crate::wire::{Home, Layer};

/// This folder among a workspace's layers holds those over the home, one for each mode.
pub const HOME_LAYERS: &str = "home";

/// Also returns the lock on the layer's working folder, which no other mount may use meanwhile.
pub fn plan(policy: &Policy, user_home: &Path) -> (Home, Option<File>) {
    let path = resolve(user_home);
    let access = PathRule::governing(&policy.rules, &path).map_or(PathAccess::Read, |it| it.access);
    let claimed = match access == PathAccess::Read && path.parent().is_some() {
        true => claim(policy, &path).map_err(|error| format!("making its folder: {error}")),
        false => Err("the home is itself the workspace, writable or hidden".to_owned()),
    };
    let (layer, lock) = match claimed {
        Ok((layer, lock)) => (Ok(layer), Some(lock)),
        Err(cause) => (Err(cause), None),
    };
    let settings = settings::without_secrets(policy, &path);
    let programs = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .filter(|it| it.to_str().is_some())
        .collect();
    (Home { path, layer, stand_in: policy.scratch.join("home"), settings, programs }, lock)
}

fn claim(policy: &Policy, home: &Path) -> io::Result<(Layer, File)> {
    let layers =
        policy.view.as_ref().map_or(policy.scratch.with_file_name(LAYERS), |it| it.layers.clone());
    // What a read-only session plants must not run in one that can write.
    let folder = layers.join(HOME_LAYERS).join(policy.mode.name());
    dsh_store::create_spread(&folder).map_err(io::Error::other)?;
    let make = |name: &str| {
        let path = folder.join(name);
        DirBuilder::new().recursive(true).mode(0o700).create(&path).map(|()| path)
    };
    let (upper, mut slot) = (make("upper")?, 0);
    drop_outdated(&upper, home, 0);
    drop_outdated(&upper.join(".config"), &home.join(".config"), 2);
    loop {
        let work = make(&format!("work-{slot}"))?;
        let lock = File::open(&work)?;
        match lock.try_lock() {
            Ok(()) => return Ok((Layer { upper, work }, lock)),
            Err(std::fs::TryLockError::WouldBlock) => slot += 1,
            Err(std::fs::TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// A setting that a command has changed in the layer would hide the user's later changes to it.
fn drop_outdated(in_layer: &Path, real: &Path, depth: usize) {
    if in_layer.is_symlink() {
        return;
    }
    for entry in std::fs::read_dir(in_layer).into_iter().flatten().flatten() {
        let (Ok(own), real) = (entry.metadata(), real.join(entry.file_name())) else { continue };
        let changed = |it: &std::fs::Metadata| (it.ctime(), it.ctime_nsec());
        if own.is_dir() && depth > 0 {
            drop_outdated(&entry.path(), &real, depth - 1);
        } else if own.is_file() && real.metadata().is_ok_and(|it| changed(&it) > changed(&own)) {
            pinned(&entry.path(), |file| std::fs::remove_file(file)).ok();
        }
    }
}

/// An overlay remembers what it has looked up. This makes it forget, so that the next command sees
/// what the user, or another sandbox of the workspace, has changed meanwhile.
pub fn refresh(overlay: &OwnedFd) {
    if let Err(error) = rustix::mount::fsconfig_reconfigure(overlay) {
        tracing::warn!(%error, "cannot refresh the layer over the home");
    }
}

/// The variables that lead tools to the stand-in.
pub fn stand_in_variables(home: &Home) -> Vec<(String, PathBuf)> {
    let moved = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.into_string().ok()?;
        let below = Path::new(&value).strip_prefix(&home.path).ok()?;
        let is_folder_of_a_tool =
            name.ends_with("_HOME") && !name.starts_with("DSH_") && below.components().count() <= 2
                || name.to_ascii_uppercase().contains("CACHE");
        is_folder_of_a_tool.then(|| (name, home.stand_in.join(below)))
    });
    // Java takes the home from the user database.
    let mut java = std::env::var_os("JAVA_TOOL_OPTIONS").unwrap_or_default();
    java.push(format!(" -Duser.home=\"{}\"", home.stand_in.display()));
    moved
        .chain([("HOME".into(), home.stand_in.clone()), ("JAVA_TOOL_OPTIONS".into(), java.into())])
        .collect()
}
