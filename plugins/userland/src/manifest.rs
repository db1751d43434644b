//! A plugin's file, and what it says about itself before it is given anything.

use std::{fs::File, io::Read, path::Path, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    now,
    seams::{Imports, Program, Said, Script},
};
use dsh_events::Event;
use serde::Deserialize;

use crate::{
    Permissions,
    bundle::{Bounds, Bundle, PACKAGES},
    link::parse,
};

const MOST_BYTES: u64 = 2 << 20;
const EXTENSIONS: [&str; 4] = ["ts", "js", "mts", "mjs"];

/// The API, as TypeScript declarations.
pub const DECLARATIONS: &str = include_str!("dsh.d.ts");

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// What errors call it. Its extension says whether it is TypeScript.
    pub file: String,
    pub text: String,
    pub imports: Arc<Imports>,
}

impl Source {
    pub fn is_named(path: &Path) -> bool {
        let is_declarations = path.to_string_lossy().ends_with(".d.ts");
        !is_declarations
            && EXTENSIONS.iter().any(|it| path.extension().is_some_and(|ext| ext == *it))
    }

    /// Reads a plugin with the files that it imports, from where it lies.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::read_within(path, &Bounds::around(path))?.0)
    }

    pub(crate) fn read_within(path: &Path, bounds: &Bounds) -> Result<(Self, Bundle)> {
        let mut source = Self::read_alone(path)?;
        let is_commonjs =
            ["module.exports", "exports.default"].iter().any(|it| source.text.contains(it))
                && ["export default", " as default"].iter().all(|it| !source.text.contains(it));
        let mut entry = path.to_owned();
        if is_commonjs && !source.is_typescript() {
            // The engine starts from an ES module, so it is given one that stands beside the file.
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            source.text =
                format!("export {{ default }} from {};", serde_json::json!(format!("./{name}")));
            entry.as_mut_os_string().push(".mjs");
        }
        let mut bundle =
            bounds.gather(&entry, &source.text).with_context(|| source.file.clone())?;
        source.imports = std::mem::take(&mut bundle.imports).into();
        Ok((source, bundle))
    }

    pub(crate) fn read_alone(path: &Path) -> Result<Self> {
        let read = || {
            ensure!(path.metadata()?.is_file(), "it is not a file");
            let text = std::io::read_to_string(File::open(path)?.take(MOST_BYTES + 1))?;
            Self::new(path.display().to_string(), &text)
        };
        read().with_context(|| format!("cannot read the plugin {}", path.display()))
    }

    pub fn new(file: String, text: &str) -> Result<Self> {
        ensure!(
            text.len() as u64 <= MOST_BYTES,
            "a plugin may have {} MB at most",
            MOST_BYTES >> 20
        );
        Ok(Self { file, text: text.trim_start_matches('\u{feff}').into(), imports: Arc::default() })
    }

    pub fn hash(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.text.as_bytes());
        if *self.imports != Imports::default() {
            hasher.update(serde_json::json!(*self.imports).to_string().as_bytes());
        }
        format!("blake3:{}", hasher.finalize())
    }

    /// The text of its own files, and a line for each file of a package.
    pub fn own_code(&self) -> String {
        let shown = |(name, text): (&String, &String)| match name.contains(PACKAGES) {
            true => format!("\n// {name}: {}", &blake3::hash(text.as_bytes()).to_hex()[..12]),
            false => format!("\n// {name}\n{text}"),
        };
        self.imports.files.iter().map(shown).fold(self.text.clone(), |whole, more| whole + &more)
    }

    pub fn is_typescript(&self) -> bool {
        self.file.ends_with("ts")
    }

    pub fn program(&self) -> Program {
        Program {
            name: self.file.clone(),
            source: self.text.clone(),
            typescript: self.is_typescript(),
            prelude: include_str!("prelude.js").into(),
            input: Default::default(),
            seed: String::new(),
            time: now(),
            imports: Imports::clone(&self.imports),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub permissions: Permissions,
    /// Whether no tool may run while it cannot. Left out, that is so if it hooks `tools/pre-execute`.
    pub guard: Option<bool>,
}

impl Manifest {
    /// Whether it is a guard, if that is clear before its `setup`. It cannot hook a call without `conversation`.
    pub fn guards(&self) -> Option<bool> {
        self.guard.or((!self.permissions.conversation).then_some(false))
    }

    /// Lets a script run its module's top level, where it can reach nothing at all.
    pub async fn of(script: &mut dyn Script, source: &Source) -> Result<Self> {
        let file = &source.file;
        let said = loop {
            match script.next().await.with_context(|| file.clone())? {
                Said::Call(call) if call.name == "manifest" => break call.args,
                Said::Failed(error) if error.contains("could not load module") => {
                    bail!(
                        "{file}: {error}; a plugin imports files of its own folder, and packages that are in its package.json and need nothing of Node"
                    )
                }
                Said::Failed(error) if error.contains(file) => bail!("{error}"),
                Said::Failed(error) => bail!("{file}: {error}"),
                Said::Print(_) | Said::Note(..) => {}
                _ => {
                    bail!("{file}: it uses a timer or the network as it loads; do that in setup()")
                }
            }
        };
        let checked = parse::<Self>(said).and_then(|manifest| {
            check_name(&manifest.name)?;
            manifest.permissions.check()?;
            Ok(manifest)
        });
        checked.with_context(|| format!("{file}: its default export is wrong"))
    }
}

/// A name is also a folder, and the start of the plugin's own kinds of event.
pub fn check_name(name: &str) -> Result<()> {
    check_shape(name)?;
    let families = Event::KINDS.iter().filter_map(|kind| kind.split('/').next());
    ensure!(
        families.chain(["import"]).all(|family| family != name),
        "the name {name:?} is that of some of dsh's own events; choose another"
    );
    Ok(())
}

pub fn check_shape(name: &str) -> Result<()> {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    ensure!(
        name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.len() <= 48
            && name.bytes().all(is_plain),
        "the name {name:?} should be a small letter, then up to 47 small letters, digits and hyphens"
    );
    Ok(())
}
