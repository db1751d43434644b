//! Resolves links with one question to the kernel, where the C library asks about each part of a path.

use std::{
    io,
    path::{Component, Path, PathBuf},
};

use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, openat2},
    io::Errno,
};

/// A path that is its own real path, as far as it exists.
pub enum Direct {
    Present(PathBuf),
    Missing(PathBuf),
}

impl Direct {
    /// `None` if the path may lead through a link or through `..`.
    pub fn of(path: &Path) -> Option<Self> {
        if path.is_relative() || path.components().any(|part| part == Component::ParentDir) {
            return None;
        }
        // Such a descriptor opens nothing, so no device or FIFO notices it.
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(_) => Some(Self::Present(path.components().collect())),
            Err(Errno::NOENT) => Some(Self::Missing(path.components().collect())),
            Err(_) => None,
        }
    }
}

/// As [`Path::canonicalize`].
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    match Direct::of(path) {
        Some(Direct::Present(path)) => Ok(path),
        _ => path.canonicalize(),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_path_through_a_link_passes_for_direct() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        std::fs::create_dir(top.join("folder")).unwrap();
        symlink("folder", top.join("link")).unwrap();
        symlink("nowhere", top.join("dangling")).unwrap();
        for name in ["link", "link/", "link/new", "dangling", "dangling/new", "new/../link"] {
            assert!(Direct::of(&top.join(name)).is_none(), "{name}");
        }
        assert!(matches!(Direct::of(&top.join("folder/new/file")), Some(Direct::Missing(_))));
        for name in ["folder/", "./folder//.", "link", "link/..", "new"] {
            let text = |path: io::Result<PathBuf>| path.ok().map(PathBuf::into_os_string);
            assert_eq!(text(real_path(&top.join(name))), text(top.join(name).canonicalize()));
        }
    }
}
