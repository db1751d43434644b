//! Snapshots of a workspace on another machine.
//!
//! The worker scans and writes, and keeps nothing past its end. Every blob is brought to this
//! home, so diffs, exports and the search for keys need no link. Only what one side lacks travels.

mod scanner;
mod worker;
mod write;

use std::{ffi::OsString, path::PathBuf};

use anyhow::Result;
use dsh_actors::remote::{Content, Service};
use dsh_events::{GitHead, Millis};
use dsh_store::Hash;
use serde::{Deserialize, Serialize};

pub use self::{scanner::RemoteScanner, worker::plugin};
use crate::{Archive, Config, git::place_in_repository};

/// A message holds no more contents once it has this many bytes of them.
const BATCH_BYTES: usize = 4 << 20;

/// A blob with its name, which whoever takes it checks.
type Named = (Hash, Content);

/// A worker that has just started knows nothing, so each request says which scanner it is for.
#[derive(Clone, Serialize, Deserialize)]
struct Site {
    workspace: PathBuf,
    config: Config,
}

macro_rules! services {
    ($($(#[$doc:meta])* $request:ident = $name:literal { $($field:ident: $type:ty),* } -> $answer:ty, repeatable: $repeatable:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Serialize, Deserialize)]
        struct $request { $($field: $type),* }

        impl Service for $request {
            const NAME: &str = $name;
            const REPEATABLE: bool = $repeatable;
            type Answer = $answer;
        }
    )*};
}

services! {
    /// The tree and the whole one, the git head, and the first of the blobs that the trees `known` do not have.
    Scan = "snapshots/scan" { site: Site, pins: Vec<OsString>, wanted: Vec<OsString>, known: Option<[Hash; 2]> } -> ([Hash; 2], Option<GitHead>, Vec<Named>), repeatable: true;
    Ignores = "snapshots/ignores" { site: Site, path: PathBuf } -> bool, repeatable: true;
    PlaceInRepository = "snapshots/place-in-repository" { workspace: PathBuf } -> PathBuf, repeatable: true;
    WrittenSince = "snapshots/written-since" { site: Site, time: Millis } -> Vec<OsString>, repeatable: true;
    /// The answer has as many of the first of these blobs as fit, and at least one.
    Fetch = "snapshots/fetch" { blobs: Vec<Hash> } -> Vec<Named>, repeatable: false;
    /// The answer has those of these blobs that the worker lacks, even once it has scanned the site.
    Lacks = "snapshots/lacks" { site: Site, blobs: Vec<Hash> } -> Vec<Hash>, repeatable: true;
    Put = "snapshots/put" { contents: Vec<Named> } -> (), repeatable: false;
    /// Each path has a listing with its two sides. The answer is the failures.
    Restore = "snapshots/restore" { folder: PathBuf, differences: Vec<(OsString, Content)> } -> Vec<String>, repeatable: false;
    /// The answer is the copy's workspace, the notes, and what it left out.
    Materialise = "snapshots/materialise" { tree: Hash, head: Option<GitHead>, source: PathBuf, into: PathBuf } -> (PathBuf, Vec<String>, Vec<OsString>), repeatable: false;
}

/// The names of a difference's sides in its listing.
const SIDES: [&str; 2] = ["before", "after"];

impl Archive {
    /// Where a workspace lies in its repository, on the machine that this archive reaches.
    pub fn place_in_repository(&self, workspace: PathBuf) -> Result<PathBuf> {
        match &self.remote {
            Some(remote) => Ok(remote.ask_blocking(&PlaceInRepository { workspace })?),
            None => Ok(place_in_repository(&workspace)),
        }
    }

    /// The contents of as many of the first of `blobs` as one message takes.
    fn batch(&self, blobs: &[Hash]) -> Result<Vec<Named>> {
        let (mut contents, mut bytes) = (Vec::new(), 0);
        for blob in blobs {
            if bytes >= BATCH_BYTES {
                break;
            }
            let content = self.content(blob)?;
            bytes += content.len();
            contents.push((*blob, Content(content.into())));
        }
        Ok(contents)
    }

    /// Adds the blobs that `new` has where `old` has others or none.
    fn novel(&self, old: Option<Hash>, new: Hash, found: &mut Vec<Hash>) -> Result<()> {
        use crate::Entry::Folder;
        found.push(new);
        let old = old.map(|old| self.listing(&old, 0)).transpose()?.unwrap_or_default();
        for (name, entry) in self.listing(&new, 0)? {
            match (old.get(&name), entry) {
                (Some(was), _) if *was == entry => {}
                (Some(&Folder { tree: was, .. }), Folder { tree, .. }) => {
                    self.novel(Some(was), tree, found)?
                }
                (_, Folder { tree, .. }) => self.novel(None, tree, found)?,
                _ => found.extend(entry.blob()),
            }
        }
        Ok(())
    }
}
