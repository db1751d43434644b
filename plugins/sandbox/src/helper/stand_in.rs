//! Where the home cannot have a layer, furnishes a folder to stand in for it: links to the user's
//! files, settings and programs, and room for every tool to fill a cache of its own.
//!
//! This runs confined, because commands can have left anything in that folder.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use dsh_actors::seams::PathRule;

use super::users_own::is_installation;
use crate::wire::Home;

/// A folder with more entries than this is a cache.
const MOST_LINKS: usize = 256;

/// Failures are ignored: what cannot be made is either there from last time, or stays missing.
pub fn furnish(home: &Home, rules: &[PathRule]) {
    fs::create_dir_all(&home.stand_in).ok();
    let has_rule = |path: &Path| rules.iter().any(|rule| rule.path == path);
    for setting in &home.settings {
        let place = home.stand_in.join(&setting.name);
        place.parent().map(fs::create_dir_all);
        fs::remove_file(&place).ok();
        fs::write(place, &setting.text).ok();
    }
    for entry in entries(&home.path) {
        let (real, place) = (entry.path(), home.stand_in.join(entry.file_name()));
        // A folder that is not linked starts empty, so a tool must be known to own it.
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !(is_hidden || is_installation(&real))
            || has_rule(&real)
            || !real.is_dir()
            || real.is_symlink()
        {
            symlink(real, place).ok();
            continue;
        }
        fs::create_dir(&place).ok();
        let is_settings = real.ends_with(".config");
        for inner in entries(&real).filter(|_| !real.ends_with(".cache")) {
            let (real, place) = (inner.path(), place.join(inner.file_name()));
            if place.symlink_metadata().is_err()
                && (is_settings || has_rule(&real) || is_setting(&real) || holds_programs(&real))
            {
                symlink(real, place).ok();
            }
        }
    }
}

/// Any other file beside a cache, such as a database or a lock, must be the stand-in's own.
fn is_setting(file: &Path) -> bool {
    let ends = ["toml", "yml", "yaml", "xml", "ini", "conf", "cfg", "gradle", "sh"];
    file.extension().is_some_and(|it| ends.iter().any(|end| it == *end))
        || file.file_stem().is_some_and(|it| it == "config" || it == "settings")
}

/// Whether the folder is like `.cargo/bin`, `.local/lib` or `.rustup/toolchains`.
fn holds_programs(folder: &Path) -> bool {
    let first = || entries(folder).map(|it| it.path()).find(|it| it.is_dir());
    ["bin", "lib"].iter().any(|name| folder.ends_with(name))
        || folder.join("bin").is_dir()
        || first().is_some_and(|it| it.join("bin").is_dir())
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_LINKS)
}
