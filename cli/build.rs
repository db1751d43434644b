//! Makes a launch quick: turns the shipped profiles and bundles into JSON, which it reads far faster
//! than YAML, and has the code that it runs linked side by side.

use std::{error::Error, fs, path::Path};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use serde_saphyr::{Spanned, from_str, from_str_with_options, options};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
struct Lines {
    insert: Option<Vec<Spanned<IgnoredAny>>>,
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=../profiles");
    if std::env::var("PROFILE")? == "release" {
        println!("cargo::rerun-if-changed=hot-code.ld");
        let script = Path::new(&std::env::var("CARGO_MANIFEST_DIR")?).join("hot-code.ld");
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
        // Relocating the binary would take a third of the time to its first output.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    let out = Path::new(&std::env::var("OUT_DIR")?).join("profiles");
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    convert(Path::new("../profiles"), &out, |_, whole| Ok(whole))?;
    convert(Path::new("../profiles/bundles"), &out.join("bundles"), patches)
}

fn convert(from: &Path, to: &Path, shape: fn(&str, Value) -> Result<Value>) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let (entry, options) = (entry?, options! { reject_unsupported_tags: true });
        if entry.path().extension().is_some_and(|ending| ending == "yml") {
            let text = fs::read_to_string(entry.path())?;
            let whole = from_str_with_options(&text, options)
                .map_err(|error| format!("{}: {error}", entry.path().display()))?;
            fs::write(to.join(entry.file_name()), shape(&text, whole)?.to_string())?;
        }
    }
    Ok(())
}

/// Each patch with its line, as `profile::patch::parse` would give them.
fn patches(text: &str, whole: Value) -> Result<Value> {
    let mut patches = Vec::new();
    for (place, lines) in from_str::<Vec<Spanned<Lines>>>(text)?.into_iter().enumerate() {
        let entry = &whole[place];
        match lines.value.insert {
            None => patches.push(json!([lines.referenced.line(), {"Change": entry}])),
            Some(rows) => patches.extend(rows.iter().enumerate().map(|(place, row)| {
                let insertion = json!({"group": entry["id"], "row": entry["insert"][place]});
                json!([row.referenced.line(), {"Insert": insertion}])
            })),
        }
    }
    Ok(patches.into())
}
