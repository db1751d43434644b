//! Opens the store that the command line names, and decides which blobs go to its bucket.
//!
//! The bucket gets what an export with files would have: images, and the files that are not ignored.
//! An export fails on a file that holds a secret or was ignored at first; here that file is left out.
//! It also gets what the run has added to its git repository, by the same rules.

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use dsh_actors::{Launch, seams::Secrets, secret};
use dsh_bucket::{Cargo, Packer, Part};
use dsh_events::{BlobId, DirectoryChange, Event, Record, SessionStart};
use dsh_projections::glimpse;
use dsh_snapshots::{Archive, Entry, Gap, Hash};
use dsh_store::{Append, BlobStore, Naming, Store, StoreError};

use crate::{gc::hashes_in, sharing::format::images};

type Result<T> = std::result::Result<T, StoreError>;

const NAMED_CHARS: usize = 300;

pub fn open_store(launch: &Launch) -> Store {
    let Some(address) = launch.store().and_then(|it| it.parse().ok()) else {
        return dsh_store::on_disk(&launch.home);
    };
    let own = launch.clone();
    dsh_bucket::in_bucket(&launch.home, address, move || {
        let archive = Archive::new(&own.home, Default::default());
        let (workspaces, secrets) = (HashSet::new(), vec![dsh_access::secrets(&own)]);
        Box::new(Blobs {
            launch: own.clone(),
            archive,
            workspaces,
            secrets,
            withheld: HashSet::new(),
            pinned: Vec::new(),
            latest: None,
        })
    })
}

struct Blobs {
    launch: Launch,
    archive: Archive,
    /// These workspaces have been searched for secrets. A running session searches too, but may not
    /// have got that far.
    workspaces: HashSet<PathBuf>,
    secrets: Vec<Secrets>,
    /// The names of the files that the user has been told are left out.
    withheld: HashSet<OsString>,
    /// The ignored files that tools have edited.
    pinned: Vec<String>,
    /// The tree that was packed last.
    latest: Option<Hash>,
}

/// Makes a name that no blob has. The bucket's log records it as withheld, so that later holders
/// too know that the path was ignored at first.
fn mark_of(path: &Path) -> BlobId {
    let text = [b"ignored at first\0".as_slice(), path.as_os_str().as_bytes()].concat();
    BlobStore::id(&Naming::Blake3.hash(&text))
}

fn tell(cargo: &Cargo, why: &str, names: &[OsString]) {
    if !names.is_empty() {
        let names: Vec<_> = names.iter().map(|it| it.to_string_lossy()).collect();
        let names = glimpse(&names.join(", "), NAMED_CHARS);
        cargo.warn(format!("the store gets no copy of files that {why}: {names}"));
    }
}

impl Packer for Blobs {
    fn pack(&mut self, records: &[Append], cargo: &mut Cargo) -> Result<()> {
        let (mut trees, mut loose) = (Vec::new(), Vec::new());
        let mut in_git = Vec::<(BlobId, Vec<BlobId>)>::new();
        self.search_workspaces(records);
        for record in records.iter().filter_map(|it| Record::decode(&it.record).ok()) {
            if hashes_in(&record).next().is_none() {
                continue;
            }
            match record.parse().map(|it| it.event) {
                Ok(Event::Snapshot(snapshot)) => {
                    self.pinned.extend(snapshot.pinned.iter().cloned());
                    let tops = Vec::from_iter(snapshot.parent.into_iter().chain(snapshot.tree));
                    in_git.extend(snapshot.git_work.map(|work| (work, tops.clone())));
                    trees.extend(tops)
                }
                Ok(Event::Plugin(_)) => {
                    loose.extend(hashes_in(&record).map(|it| BlobStore::id(&it)))
                }
                Ok(event) => loose.extend(images(&event).cloned()),
                Err(_) => {}
            }
        }
        let mut files = Vec::new();
        for tree in trees {
            let before = std::mem::replace(&mut self.latest, BlobStore::hash(&tree).ok());
            if !cargo.has_or_copies(&tree)? {
                self.withhold_ignored(before, cargo, &files);
                self.add_listings(&tree, cargo, &mut files)?;
            }
        }
        for blob in loose {
            if !cargo.has_or_copies(&blob)? {
                files.extend(BlobStore::hash(&blob).ok().map(|it| (it, None)));
            }
        }
        let mut names = Vec::new();
        for (file, name) in files {
            if !self.add_file(file, cargo)? {
                names.extend(name.filter(|it| self.withheld.insert(it.clone())));
            }
        }
        tell(cargo, "hold secrets", &names);
        in_git.iter().try_for_each(|(work, tops)| self.add_git_work(work, tops, cargo))
    }

    fn find_secret<'a>(&mut self, records: &'a [Append]) -> Option<&'a Append> {
        self.search_workspaces(records);
        records.iter().find(|it| {
            let text = String::from_utf8_lossy(&it.record);
            self.secrets.iter().any(|secrets| secrets.redact_json(text.to_string()) != text)
        })
    }
}

impl Blobs {
    fn search_workspaces(&mut self, records: &[Append]) {
        let records = records.iter().filter_map(|it| Record::decode(&it.record).ok());
        for record in records.filter(|it| matches!(it.kind, "session/start" | "workspace/move")) {
            if let Ok(
                Event::SessionStart(SessionStart { cwd })
                | Event::WorkspaceMove(DirectoryChange { cwd }),
            ) = record.parse().map(|it| it.event)
                && self.workspaces.insert(cwd.clone())
            {
                self.secrets.push(dsh_access::secrets_of(&self.launch, Vec::new(), Some(&cwd)));
            }
        }
    }

    /// Leaves out what the latest tree has at paths that were ignored at first, unless an earlier
    /// tree has made the same content `due`.
    fn withhold_ignored(
        &mut self,
        before: Option<Hash>,
        cargo: &mut Cargo,
        due: &[(Hash, Option<OsString>)],
    ) {
        let Some((before, after)) = before.zip(self.latest) else { return };
        let (mut found, mut names) = (Vec::new(), Vec::new());
        for change in self.archive.compare(Some(before), after).unwrap_or_default() {
            let Some(blob) = change.after.and_then(Entry::blob) else { continue };
            let mark = mark_of(&change.path);
            if change.was_ignored(&self.pinned) || cargo.has(&mark) {
                cargo.withhold(mark);
                found.push((blob, change.path.into_os_string()));
            }
        }
        if found.is_empty() {
            return;
        }
        let due: HashSet<Hash> = due.iter().map(|it| it.0).collect();
        // An empty file is not withheld, as all other empty files have the same blob.
        for (blob, name) in found.into_iter().filter(|it| !due.contains(&it.0) && !it.0.names(&[]))
        {
            cargo.withhold(BlobStore::id(&blob));
            if self.withheld.insert(name.clone()) {
                names.push(name);
            }
        }
        tell(cargo, "were ignored at first", &names);
    }

    /// A tree that the home lacks adds nothing: a session may have been imported without its files.
    fn add_listings(
        &self,
        top: &BlobId,
        cargo: &mut Cargo,
        files: &mut Vec<(Hash, Option<OsString>)>,
    ) -> Result<()> {
        let mut due = Vec::from_iter(BlobStore::hash(top).ok());
        while let Some(tree) = due.pop() {
            let id = BlobStore::id(&tree);
            let Some(content) =
                (!cargo.has(&id)).then(|| self.archive.content(&tree).ok()).flatten()
            else {
                continue;
            };
            for (name, entry) in self.archive.entries(&tree).into_iter().flatten() {
                let file = entry.blob().filter(|it| !cargo.has(&BlobStore::id(it)));
                if let Some(file) = &file {
                    self.learn_secrets(&name, file);
                }
                files.extend(file.map(|it| (it, Some(name))));
                if let Entry::Folder { tree, .. } = entry {
                    due.push(tree);
                }
            }
            cargo.add(Part::Listing, id, content)?;
        }
        Ok(())
    }

    /// If this is a file such as `.env`, its values are secrets from here on.
    fn learn_secrets(&self, name: &OsStr, file: &Hash) {
        if dsh_access::is_env_file(&name.to_string_lossy()) {
            let content = self.archive.content(file).unwrap_or_default();
            self.secrets[0]
                .extend(dsh_access::secrets_in_env_file(&String::from_utf8_lossy(&content)));
        }
    }

    /// A commit may hold a file that no snapshot has seen, or one that the trees `tops` ignore.
    fn add_git_work(&self, work: &BlobId, tops: &[BlobId], cargo: &mut Cargo) -> Result<()> {
        if cargo.has_or_copies(work)? {
            return Ok(());
        }
        let mut blobs = self.archive.blobs_of_git_work(work, &mut |list| cargo.has(list));
        blobs.retain(|it| !cargo.has(&BlobStore::id(&it.0)));
        for (blob, file) in &blobs {
            let Some((path, was_ignored)) = file else { continue };
            let path = Path::new(path);
            self.learn_secrets(path.file_name().unwrap_or_default(), blob);
            let is_ignored_in = |top: Hash| {
                let mut entries = path.ancestors().map(|it| self.archive.entry(top, it));
                entries.any(|it| matches!(it, Ok(Some(Entry::Uncaptured(Gap::Ignored)))))
            };
            let is_private = *was_ignored
                || cargo.has(&mark_of(path))
                || tops.iter().flat_map(BlobStore::hash).any(is_ignored_in);
            if is_private && !blob.names(&[]) {
                cargo.withhold(BlobStore::id(blob));
            }
        }
        let mut is_whole = true;
        for (blob, _) in blobs {
            is_whole &= self.add_file(blob, cargo)?;
        }
        if !is_whole {
            cargo.warn("the store gets no copy of the git objects that hold secrets, so the commits that need them do not move".into());
        }
        Ok(())
    }

    /// Returns false if the file is left out.
    fn add_file(&self, file: Hash, cargo: &mut Cargo) -> Result<bool> {
        let id = BlobStore::id(&file);
        if cargo.has(&id) {
            return Ok(true);
        }
        let is_clean = |content: &Vec<u8>| {
            let text = String::from_utf8_lossy(content);
            !cargo.holds_secret(&text)
                && !self.secrets.iter().any(|it| it.are_in(&text))
                && secret::in_text(&text).is_empty()
        };
        match self.archive.content(&file).ok().filter(is_clean) {
            Some(content) => cargo.add(Part::Content, id, content).map(|()| true),
            None => {
                cargo.withhold(id);
                Ok(false)
            }
        }
    }
}
