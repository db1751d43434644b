//! Has a release linked so that a launch touches few of its pages.

use std::process::Command;

/// The first glibc that reads packed relocations.
const PACKED_SINCE: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let var = |name| std::env::var(name).unwrap_or_default();
    // Here Rust links with its own lld, which knows all of these.
    if var("PROFILE") != "release" || var("TARGET") != "x86_64-unknown-linux-gnu" {
        return;
    }
    // RocksDB's constructors, which run at each launch, then lie side by side, and so does cold code.
    link_with("-z,keep-text-section-prefix");
    if var("HOST") == var("TARGET") && glibc().is_some_and(|it| it >= PACKED_SINCE) {
        link_with("-z,pack-relative-relocs");
    }
}

fn link_with(option: &str) {
    println!("cargo::rustc-link-arg-bins=-Wl,{option}");
}

fn glibc() -> Option<(u32, u32)> {
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    let mut numbers = str::from_utf8(&said).ok()?.trim().strip_prefix("glibc ")?.split('.');
    numbers.next()?.parse().ok().zip(numbers.next()?.parse().ok())
}
