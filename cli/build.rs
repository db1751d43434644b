//! Has a release linked so that it is small, and a launch touches few of its pages.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let var = |name| std::env::var(name).unwrap_or_default();
    // Here Rust links with its own lld, which knows both of these.
    if var("PROFILE") == "release" && var("TARGET") == "x86_64-unknown-linux-gnu" {
        // RocksDB's constructors, which run at each launch, then lie side by side, and so does cold code.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,keep-text-section-prefix");
        // Functions that compile to the same bytes are kept once.
        println!("cargo::rustc-link-arg-bins=-Wl,--icf=all");
    }
}
