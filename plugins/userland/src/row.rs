//! Script plugins as rows: which names and files are theirs, and how such a row starts.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, Result, anyhow, ensure};
use dsh_actors::{
    Context, FoundRow, Kernel, Launch, Loader, Plugin, Scope, Wanted, expand_home, intern,
    seams::{APPROVED_FOLDER, CodeRuntime, ConfiguredKey, KeySource},
};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    Installed, Permissions, Source,
    bundle::Bounds,
    installed::{Allowance, not_installed, row_id},
    instance::{Candidate, FaultyGuard, Loaded, Placement},
    offers::Offer,
    pack,
    standing::Standing,
};

/// How the name of an installed plugin's row starts.
const INSTALLED: &str = "installed:";
/// Where a trusted project keeps its plugins.
pub const PROJECT_FOLDER: &str = ".dsh/plugins";

/// For each row and name, the latest version that started. A bad edit falls back on it.
static LAST_GOOD: Mutex<BTreeMap<(String, &str), Version>> = Mutex::new(BTreeMap::new());

pub struct Scripts;

#[derive(Clone, PartialEq)]
struct Version {
    source: Source,
    consent: Consent,
    config: Value,
}

#[derive(Clone, PartialEq)]
enum Consent {
    Pinned(Permissions),
    /// The user approved this very text when they trusted its project.
    AsAsked,
    /// Naming the file in a row allows what it asks for then. An agent may be able to edit it, so
    /// anything more takes the user's word. The record is in the user's own home, even in a rerun.
    AtFirstUse(PathBuf, Installed),
}

impl Loader for Scripts {
    fn load(&self, wanted: &Wanted, watch: &mut Vec<PathBuf>) -> Result<Option<Plugin>> {
        let installed = Installed::in_home(&wanted.launch.home);
        let (found, guards, approved) = if let Some(name) = wanted.name.strip_prefix(INSTALLED) {
            watch.push(installed.lock_file());
            let pin = installed.pins()?.remove(name).with_context(|| not_installed(name))?;
            if let Some(packed) = &pin.pack {
                let root = installed.pack_folder(name);
                return Ok(Some(pack::plugin(wanted.name, name, root, &pin, &packed.parts)));
            }
            let consent = Consent::Pinned(pin.permissions.clone());
            let source = installed.source(name, &pin).map(|source| (source, consent));
            (source, (!pin.guards).then_some(false), pin.hash)
        } else if Source::is_named(Path::new(wanted.name)) {
            let named = expand_home(wanted.name, wanted.launch.user_home.as_deref());
            let path: PathBuf =
                wanted.launch.cwd.join(wanted.folder).join(named).components().collect();
            watch.extend([path.clone(), installed.allowances_file()]);
            let is_approved = path.starts_with(wanted.launch.home.join(APPROVED_FOLDER))
                && !path.iter().any(|part| part == "..");
            let read = Source::read_within(&path, &Bounds::around(&path));
            let read = read.inspect_err(|_| drop(installed.note_first_use(&path, None)));
            let Allowance { approved_hash: approved, guards, .. } =
                installed.allowance(&path)?.unwrap_or_default();
            let has_run = LAST_GOOD.lock().contains_key(&(wanted.id.into(), intern(wanted.name)));
            let source = match read {
                // A guard that is missing still holds the tools back. On a reload, its old version goes on.
                Err(error) if guards != Some(true) || has_run => return Err(error),
                read => read.map(|(source, bundle)| {
                    watch.extend(bundle.paths);
                    source
                }),
            };
            let consent =
                if is_approved { Consent::AsAsked } else { Consent::AtFirstUse(path, installed) };
            (source.map(|source| (source, consent)), guards, approved.unwrap_or_default())
        } else {
            return Ok(None);
        };
        ensure!(
            wanted.id != "agent-loop",
            "a script's loop runs inside the row agent-loop; leave that as it is, and insert a row for the script"
        );
        let hash = found.as_ref().map(|(source, _)| source.hash()).unwrap_or_default();
        let (name, found) = (intern(wanted.name), found.map_err(|error| format!("{error:#}")));
        let standing = Arc::new(Standing::new(guards));
        let says_guard = standing.stops_tools.clone();
        let start = move |config: Value, cx: &Context| {
            let (source, consent) = found.clone().map_err(|error| anyhow!(error))?;
            start(name, Version { source, consent, config }, standing.clone(), cx)
        };
        let mut plugin = Plugin::new(name, start).injects::<CodeRuntime>();
        plugin.revision = format!("{hash} {approved}");
        plugin.says_guard = says_guard;
        Ok(Some(plugin))
    }

    fn rows(
        &self,
        launch: &Launch,
        project: Option<&Path>,
        watch: &mut Vec<PathBuf>,
    ) -> Result<Vec<FoundRow>> {
        let installed = Installed::in_home(&launch.home);
        watch.push(installed.lock_file());
        let row = |name: String| FoundRow {
            id: row_id(&name),
            name: format!("{INSTALLED}{name}"),
            origin: installed.lock_file(),
        };
        let mut rows: Vec<_> = installed.pins()?.into_keys().map(row).collect();
        if let Some(folder) = project.map(|project| project.join(PROJECT_FOLDER)) {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let mut files: Vec<_> =
                entries.map(|it| it.path()).filter(|it| Source::is_named(it)).collect();
            files.sort();
            rows.extend(files.into_iter().map(|file| FoundRow {
                id: format!("project-{}", file.file_stem().unwrap_or_default().display()),
                name: file.display().to_string(),
                origin: file,
            }));
        }
        Ok(rows)
    }
}

struct Starter {
    scope: Scope,
    kernel: Kernel,
    launch: Arc<Launch>,
    runtime: CodeRuntime,
    standing: Arc<Standing>,
}

fn start(
    name: &'static str,
    version: Version,
    standing: Arc<Standing>,
    cx: &Context,
) -> Result<()> {
    let (scope, kernel, launch) = (cx.scope.clone(), cx.kernel.clone(), cx.launch.clone());
    let starter = Starter { scope, kernel, launch, runtime: cx.inject()?, standing };
    cx.starting(async move {
        let Starter { scope, kernel, .. } = &starter;
        let (key, file) = ((scope.name().to_string(), name), version.source.file.clone());
        let earlier = LAST_GOOD.lock().get(&key).filter(|it| **it != version).cloned();
        let started = match (starter.run(&version).await, earlier) {
            (Ok(()), _) => {
                LAST_GOOD.lock().insert(key, version);
                Ok(())
            }
            (Err(error), Some(earlier)) => {
                kernel.warn(format!("the plugin {} stays as it was: {error:#}", scope.name()));
                starter.run(&earlier).await
            }
            (failed, None) => failed,
        };
        starter.standing.settle(scope, &file);
        if let Err(error) = started {
            kernel.fail(scope, format!("{error:#}"));
        }
    });
    Ok(())
}

impl Starter {
    async fn run(&self, Version { source, consent, config }: &Version) -> Result<()> {
        let candidate = Candidate::start(&self.runtime, source).await;
        if let (Err(_), Consent::AtFirstUse(path, installed)) = (&candidate, consent) {
            installed.note_first_use(path, None).ok();
        }
        let candidate = candidate?;
        let declared = candidate.manifest.guard;
        // An edit that is refused must not be able to say that the plugin is no guard.
        if declared == Some(true) {
            self.standing.learn(true);
        }
        let granted = match consent {
            Consent::Pinned(permissions) => permissions.clone(),
            Consent::AsAsked => candidate.manifest.permissions.clone(),
            Consent::AtFirstUse(path, installed) => {
                self.allowance(path, installed, source, &candidate.manifest.permissions)?
            }
        };
        let keys = granted.keys.clone();
        let named = move || keys.iter().cloned().map(ConfiguredKey::Named).collect();
        self.scope.register(KeySource(Box::new(named)));
        let (kernel, row) = (self.kernel.clone(), self.scope.name().clone());
        let log = Arc::new(move |line| kernel.warn(format!("{row}: {line}")));
        let mut owner = candidate.manifest.name.clone();
        // A plugin that is not installed must not get the store of another by taking its name.
        let place = match consent {
            Consent::Pinned(_) => None,
            Consent::AsAsked => Some(self.launch.cwd.as_os_str()),
            Consent::AtFirstUse(path, _) => Some(path.as_os_str()),
        };
        if let Some(place) = place {
            let hash = blake3::hash(place.as_encoded_bytes());
            owner = format!("{owner}.{}", &hash.to_hex()[..16]);
        }
        let store = Installed::in_home(&self.launch.home).store_file(&owner);
        let placement = Placement {
            root: None,
            config: config.clone(),
            launch: self.launch.clone(),
            log,
            store,
            kernel: Some(self.kernel.clone()),
        };
        if let Some(guards) = candidate.manifest.guards() {
            self.standing.learn(guards);
        }
        let loaded = candidate.set_up(&self.scope, &granted, placement).await;
        if declared.is_none() && loaded.as_ref().is_err_and(|error| error.is::<FaultyGuard>()) {
            self.standing.learn(true);
        }
        let loaded = loaded.with_context(|| source.file.clone())?;
        let guards = declared.unwrap_or_else(|| loaded.offers.iter().any(Offer::judges_calls));
        self.standing.learn(guards);
        if let Consent::AtFirstUse(path, installed) = consent {
            installed.note_guard(path, guards)?;
        }
        self.supervise(loaded)
    }

    fn allowance(
        &self,
        path: &Path,
        installed: &Installed,
        source: &Source,
        asked: &Permissions,
    ) -> Result<Permissions> {
        let shown = path.display();
        if let Some(Allowance { permissions: granted, only_hash, .. }) =
            installed.allowance(path)?
        {
            let more = asked.beyond(&granted).join("; ");
            ensure!(
                more.is_empty(),
                "{shown} now also asks to {more}. If you agree, run \"dsh plugin allow {shown}\""
            );
            let is_edited = only_hash.is_some_and(|hash| hash != source.hash());
            ensure!(
                !is_edited || !asked.exceeds_sandbox() || self.is_kept_from_agents(path),
                "{shown} has changed, reaches beyond the sandbox, and lies where an agent may write. \
                 If the change is yours, run \"dsh plugin allow {shown}\"; --edits allows later ones too"
            );
            return Ok(granted);
        }
        installed.note_first_use(path, Some((source, asked)))?;
        if *asked != Permissions::default() {
            self.kernel.warn(format!("{shown} is new here, and may {}", asked.lines().join("; ")));
        }
        Ok(asked.clone())
    }

    /// The sandbox guards the home, but not where a link in it leads.
    fn is_kept_from_agents(&self, path: &Path) -> bool {
        let home = &self.launch.home;
        let is_guarded = |path: &Path, home: &Path| {
            !path.iter().any(|part| part == "..") && path.starts_with(home)
        };
        let real_home = home.canonicalize().unwrap_or_else(|_| home.clone());
        is_guarded(path, home) && path.canonicalize().is_ok_and(|it| is_guarded(&it, &real_home))
    }

    fn supervise(&self, loaded: Loaded) -> Result<()> {
        loaded.register()?;
        let (scope, instance) = (self.scope.clone(), loaded.instance.clone());
        loaded.instance.link.on_death(move |death| {
            scope.clone().starting(async move {
                instance.last_words().await;
                scope.fault(format!("crashed: {death}"));
            })
        });
        self.scope.defer(async move { drop(loaded) });
        Ok(())
    }
}
