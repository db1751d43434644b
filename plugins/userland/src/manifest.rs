//! A plugin's file, and what it says about itself before it is given anything.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    now,
    seams::{Program, Said, Script},
};
use dsh_events::Event;
use serde::Deserialize;

use crate::{Permissions, link::parse};

const MOST_BYTES: u64 = 2 << 20;
const EXTENSIONS: [&str; 4] = ["ts", "js", "mts", "mjs"];

/// The API, as TypeScript declarations.
pub const DECLARATIONS: &str = include_str!("dsh.d.ts");

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// What errors call it. Its extension says whether it is TypeScript.
    pub file: String,
    pub text: String,
}

impl Source {
    pub fn is_named(path: &Path) -> bool {
        let is_declarations = path.to_string_lossy().ends_with(".d.ts");
        !is_declarations
            && EXTENSIONS.iter().any(|it| path.extension().is_some_and(|ext| ext == *it))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            ensure!(path.metadata()?.is_file(), "it is not a file");
            Self::from_reader(path.display().to_string(), File::open(path)?)
        };
        read().with_context(|| format!("cannot read the plugin {}", path.display()))
    }

    pub fn from_reader(file: String, reader: impl Read) -> Result<Self> {
        Self::new(file, &std::io::read_to_string(reader.take(MOST_BYTES + 1))?)
    }

    pub fn new(file: String, text: &str) -> Result<Self> {
        ensure!(
            text.len() as u64 <= MOST_BYTES,
            "a plugin may have {} MB at most",
            MOST_BYTES >> 20
        );
        Ok(Self { file, text: text.trim_start_matches('\u{feff}').into() })
    }

    pub fn hash(&self) -> String {
        format!("blake3:{}", blake3::hash(self.text.as_bytes()))
    }

    pub fn is_typescript(&self) -> bool {
        self.file.ends_with("ts")
    }

    /// Whether it may stand between the model and the tools. This has to be known of a plugin
    /// that will not even compile, so it goes by the text.
    pub fn may_guard(&self) -> bool {
        self.text.contains("tools/pre-execute")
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
}

impl Manifest {
    /// Lets a script run its module's top level, where it can reach nothing at all.
    pub async fn of(script: &mut dyn Script, source: &Source) -> Result<Self> {
        let file = &source.file;
        let said = loop {
            match script.next().await.with_context(|| file.clone())? {
                Said::Call(call) if call.name == "manifest" => break call.args,
                Said::Failed(error) if error.contains("could not load module") => {
                    bail!("{file}: {error}; a plugin is one file, so bundle what it imports")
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
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    ensure!(
        name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.len() <= 48
            && name.bytes().all(is_plain),
        "the name {name:?} should be a small letter, then up to 47 small letters, digits and hyphens"
    );
    let families = Event::KINDS.iter().filter_map(|kind| kind.split('/').next());
    ensure!(
        families.chain(["import"]).all(|family| family != name),
        "the name {name:?} is that of some of dsh's own events; choose another"
    );
    Ok(())
}
