//! Reads the shipped bundles now, with the parser that reads a user's patches, so that a launch need not.

#![allow(dead_code, reason = "only part of each module is needed here")]

#[path = "src/profile/patch.rs"]
mod patch;
#[path = "src/profile/yaml.rs"]
mod yaml;

use std::{fs, path::Path};

use anyhow::Result;

fn main() -> Result<()> {
    let out = Path::new(&std::env::var("OUT_DIR")?).join("shipped");
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    ship(".", &out, |_, text| Ok(yaml::parse::<yaml::Yaml>(text)?.0.to_string()))?;
    ship("bundles", &out, |name, text| Ok(serde_json::to_string(&patch::parse(name, text)?)?))?;
    ship("presets", &out, |_, text| Ok(text.into()))
}

fn ship(folder: &str, out: &Path, shape: fn(&str, &str) -> Result<String>) -> Result<()> {
    fs::create_dir_all(out)?;
    fs::create_dir_all(out.join(folder))?;
    println!("cargo::rerun-if-changed={}", if folder == "." { "Cargo.toml" } else { folder });
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|ending| ending == "yml") {
            println!("cargo::rerun-if-changed={}", path.display());
            fs::write(
                out.join(&path),
                shape(&path.to_string_lossy(), &fs::read_to_string(&path)?)?,
            )?;
        }
    }
    Ok(())
}
