//! Real counterparts from PyPI and npm, at pinned versions, installed once into the build's cache.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// A virtual environment with these packages.
pub fn python(pins: &[&str]) -> PathBuf {
    installed(pins, |folder| {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder));
        run(Command::new(folder.join("bin/pip")).args(["install", "-q"]).args(pins));
    })
}

/// A folder whose `node_modules` has these packages.
pub fn npm(pins: &[&str]) -> PathBuf {
    installed(pins, |folder| {
        let flags = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"];
        run(Command::new("npm").args(flags).arg(folder).args(pins));
    })
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

fn installed(pins: &[&str], install: impl FnOnce(&Path)) -> PathBuf {
    let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let caches = variable("XDG_CACHE_HOME").unwrap_or(env::home_dir().unwrap().join(".cache"));
    let peers = variable("DSH_BUILD_CACHE").unwrap_or(caches.join("dsh-build")).join("peers");
    let name = pins.join("+").replace(['/', '@', '='], "-").trim_matches('-').to_owned();
    let (folder, done) = (peers.join(&name), peers.join(&name).join("installed"));
    fs::create_dir_all(&folder).unwrap();
    let lock = fs::File::create(peers.join(name + ".lock")).unwrap();
    lock.lock().unwrap();
    if !done.exists() {
        install(&folder);
        fs::write(done, "").unwrap();
    }
    folder
}
