//! Has the binary rebuilt when a file that it embeds is added or changed.

fn main() {
    println!("cargo::rerun-if-changed=../profiles");
}
