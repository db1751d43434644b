//! Has a release linked so that it is small, and a launch touches few of its pages.

use std::{env, path::PathBuf, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_release = env::var("PROFILE").is_ok_and(|it| it == "release");
    let Some(lld) = folder_of_lld().filter(|_| is_release) else { return };
    for option in [
        &format!("-B{}", lld.display()),
        "-fuse-ld=lld",
        // RocksDB's constructors, which run at each launch, then lie side by side, and so does cold code.
        "-Wl,-z,keep-text-section-prefix",
        // Functions that compile to the same bytes are kept once.
        "-Wl,--icf=all",
    ] {
        println!("cargo::rustc-link-arg-bins={option}");
    }
}

/// A Rust from rustup brings this linker, and one from a distribution may not.
fn folder_of_lld() -> Option<PathBuf> {
    let said = Command::new(env::var_os("RUSTC")?).args(["--print", "sysroot"]).output().ok()?;
    let sysroot = PathBuf::from(str::from_utf8(&said.stdout).ok()?.trim());
    let folder = sysroot.join("lib/rustlib").join(env::var_os("HOST")?).join("bin/gcc-ld");
    folder.is_dir().then_some(folder)
}
