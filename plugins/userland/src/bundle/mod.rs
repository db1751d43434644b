//! Gathers the files that a plugin imports. The engine links them, so no text is rewritten and no line moves.

mod resolve;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::Imports;

pub use self::resolve::{entry_of_package, package_of, read_package};

const MOST_BUNDLE_BYTES: u64 = 16 << 20;
const LONGEST_SPECIFIER: usize = 256;
pub const PACKAGES: &str = "node_modules";

/// Where a plugin's imports may come from. Importing must not be a way to read the user's files.
pub struct Bounds {
    /// The plugin's own folder, with links resolved.
    pub root: PathBuf,
    /// Whether all of that folder is the plugin's, so that its JSON files may be imported too.
    pub owns_root: bool,
    /// Folders of packages, to look in after those within the root.
    pub shelves: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Bundle {
    pub imports: Imports,
    /// Where the files are, and where those that are missing would be.
    pub paths: Vec<PathBuf>,
    /// The packages that are named and were not found.
    pub missing: BTreeSet<String>,
}

impl Bounds {
    /// Gives the bounds of a file that is used where it lies. It has the packages that Node would find.
    pub fn around(file: &Path) -> Self {
        let real = file.canonicalize().unwrap_or_else(|_| file.into());
        let root = real.parent().unwrap_or(&real).to_owned();
        let shelves = root.ancestors().map(|it| it.join(PACKAGES)).collect();
        Self { root, owns_root: false, shelves }
    }

    /// What errors call a file, if it is within bounds. `real` has no links in it.
    fn name_of(&self, real: &Path) -> Option<String> {
        let shelved = |(place, shelf): (usize, &PathBuf)| {
            // A link of that name could lead anywhere.
            let shelf = shelf.canonicalize().ok().filter(|it| it.ends_with(PACKAGES))?;
            let below = real.strip_prefix(shelf).ok()?;
            Some((place + 1, Path::new(PACKAGES).join(below)))
        };
        let (place, below) = match real.strip_prefix(&self.root) {
            Ok(below) => (0, below.to_owned()),
            Err(_) => self.shelves.iter().enumerate().find_map(shelved)?,
        };
        let is_packaged = below.iter().any(|part| part == PACKAGES);
        let is_hidden = below.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
        let is_allowed = match below.extension()?.to_str()? {
            "ts" if below.to_str()?.ends_with(".d.ts") => false,
            "js" | "mjs" | "cjs" | "ts" | "mts" => is_packaged || !is_hidden,
            "json" => is_packaged || self.owns_root && !is_hidden,
            _ => false,
        };
        is_allowed.then(|| format!("./{}{}", "../".repeat(place), below.display()))
    }

    /// What cannot be found is left for the engine to refuse, if it is really imported.
    pub fn gather(&self, entry: &Path, text: &str) -> Result<Bundle> {
        let entry = entry.canonicalize().unwrap_or_else(|_| entry.into());
        let (mut bundle, mut bytes) = (Bundle::default(), 0);
        let mut waiting = vec![(String::new(), entry.clone(), specifiers(text))];
        while let Some((name, path, named)) = waiting.pop() {
            let mut links = BTreeMap::new();
            for (specifier, is_required) in named {
                let Some(found) = self.resolve(&path, &specifier, is_required) else {
                    bundle.missing.extend(package_of(&specifier).map(|it| it.0.to_owned()));
                    let is_own = specifier.starts_with("./") && !name.contains(PACKAGES);
                    let endings = ["", ".ts", ".js"].into_iter().filter(|_| is_own);
                    bundle.paths.extend(
                        endings.map(|it| path.with_file_name(format!("{}{it}", &specifier[2..]))),
                    );
                    continue;
                };
                let target =
                    if found == entry { Some(String::new()) } else { self.name_of(&found) };
                let Some(target) = target else { continue };
                if !target.is_empty() && !bundle.imports.files.contains_key(&target) {
                    let unreadable = || format!("cannot read {}", found.display());
                    bytes += found.metadata().with_context(unreadable)?.len();
                    ensure!(
                        bytes <= MOST_BUNDLE_BYTES,
                        "what a plugin imports may have 16 MiB at most"
                    );
                    let text = std::fs::read_to_string(&found).with_context(unreadable)?;
                    bundle.paths.extend((!target.contains(PACKAGES)).then(|| found.clone()));
                    waiting.push((target.clone(), found, specifiers(&text)));
                    let text = text.trim_start_matches('\u{feff}');
                    bundle.imports.files.insert(target.clone(), text.into());
                }
                links.insert(specifier, target);
            }
            bundle.imports.links.extend((!links.is_empty()).then_some((name, links)));
        }
        Ok(bundle)
    }
}

/// Each text in quotes after `from`, `import` or `require`, and whether it was the last. One in a
/// comment is found too, which costs at most a file that is never run.
fn specifiers(text: &str) -> Vec<(String, bool)> {
    let mut found = Vec::new();
    for word in ["require", "from", "import"] {
        for (at, _) in text.match_indices(word) {
            let rest = text[at + word.len()..].trim_start();
            let rest =
                rest.strip_prefix('(').filter(|_| word != "from").unwrap_or(rest).trim_start();
            let Some(quote) = rest.chars().next().filter(|it| "\"'`".contains(*it)) else {
                continue;
            };
            let end = rest.bytes().skip(1).take(LONGEST_SPECIFIER).position(|it| it == quote as u8);
            let named =
                end.map(|end| &rest[1..=end]).filter(|it| !it.is_empty() && !it.contains('\n'));
            found.extend(named.map(|it| (it.to_owned(), word == "require")));
        }
    }
    found
}
