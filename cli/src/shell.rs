//! What every command starts from: the harness, as the command line has set it up.

use std::{io::Write, ops::Deref, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use dsh_actors::{HolderFlags, Misuse, Plugin, Row};
use dsh_bucket::Address;
use dsh_debugger::Home;
use dsh_events::{Machine, SessionId};
use dsh_profiles::{
    Harness,
    profile::{Watched, dump, shipped_profiles},
};
use dsh_snapshots::{Archive, Config};
use dsh_store::{Holder, Tree};

use crate::{args::Launcher, warn};

pub const PATCH: &str = "--patch=";

pub struct Shell {
    harness: Harness,
    pub launcher: Launcher,
}

impl Deref for Shell {
    type Target = Harness;

    fn deref(&self) -> &Harness {
        &self.harness
    }
}

impl Shell {
    pub fn new(launcher: Launcher, own_plugins: Vec<Plugin>) -> Result<Self> {
        let mut harness = Harness::new(own_plugins)?;
        (harness.profile, harness.patches) = (launcher.profile.clone(), launcher.patch.clone());
        let own = harness.profile.iter().filter(|name| shipped_profiles().all(|it| it != *name));
        let patches = harness.patches.iter().map(|it| harness.launch.cwd.join(it));
        harness.launch.flags = (own.map(|name| format!("--profile={name}")))
            .chain(patches.map(|it| format!("{PATCH}{}", it.display())))
            .chain(launcher.flag.iter().map(|it| format!("{}{it}", dsh_userland::FLAG)))
            .collect();
        let store = launcher.store.clone().or_else(|| std::env::var("DSH_STORE").ok());
        if let Some(given) = store.filter(|it| !it.is_empty()) {
            let address = given.parse::<Address>().map_err(Misuse)?;
            harness.launch.flags.push(format!("--store={address}"));
            let unused =
                "--store needs the plugin journal, and a patch has put another in its place";
            ensure!(harness.store().bucket().is_some(), Misuse(unused.into()));
        }
        launcher.remote.clone().map(|machine| harness.machine.set(machine));
        Ok(Self { harness, launcher })
    }

    /// The tree that a `SESSION` argument means. Unless `--remote` says otherwise, whatever is composed next keeps to its machine.
    pub fn session(&self, given: Option<&str>) -> Result<Tree> {
        let tree = dsh_journal::resolve(&self.store(), given, self.place())?;
        self.machine.get_or_init(|| Machine { remote: dsh_journal::machine_of(&tree) });
        Ok(tree)
    }

    /// Whose sessions are meant when none is named: this folder's, or all on the `--remote` machine.
    pub fn place(&self) -> &Path {
        let remote = self.launcher.remote.as_ref().and_then(|machine| machine.remote.as_ref());
        remote.map_or(&self.launch.cwd, Path::new)
    }

    /// Whose sessions a list shows, if not all. The runs in a bucket come from other machines' folders.
    pub fn listed_place(&self, all: bool) -> Option<&Path> {
        (!all && self.launch.store().is_none()).then(|| self.place())
    }

    /// Returns whether one of the `--dump` flags was given.
    pub fn dump_if_asked(&self) -> Result<bool> {
        let Launcher { dump_config, dump_default_config, dump_config_schema, .. } = self.launcher;
        if !(dump_config || dump_default_config || dump_config_schema) {
            return Ok(false);
        }
        let recipe = self.recipe(self.launcher.own_profile.unwrap_or("headless"))?;
        let draft = if dump_config {
            recipe.draft(None, &mut Watched::default())
        } else {
            recipe.defaults(&mut Watched::default())
        };
        let rows = draft?.rows;
        let text = match dump_config_schema {
            true => format!("{:#}\n", dump::schema(&rows, &recipe.catalogue)?),
            false => dump::rows(&rows, &dsh_access::secrets(&self.launch))?,
        };
        std::io::stdout().write_all(text.as_bytes())?;
        if dump_config {
            // The rows come first, as they help to mend whatever is wrong with them.
            self.compose_from(recipe, None)?;
        }
        Ok(true)
    }

    /// The sessions and snapshots, with the limits that a run would have.
    pub fn home(&self) -> Result<Home> {
        let rows = self.compose("headless")?.into_rows();
        let row = rows.into_iter().find(|row| row.plugin.name == dsh_snapshots::PLUGIN);
        let limits: Option<_> =
            serde_json::from_value(row.map(|row| row.config).unwrap_or_default())?;
        Ok(self.home_with(limits.unwrap_or_default()))
    }

    /// Opens the home for a command that takes no snapshot, and so needs no sound configuration.
    pub fn home_to_read(&self) -> Home {
        self.home_with(Config::default())
    }

    fn home_with(&self, limits: Config) -> Home {
        let archive = Archive::new(&self.launch.home, limits).backed_by(&self.store());
        Home { launch: self.launch.clone(), store: self.store(), archive }
    }

    /// Makes the command for another process of this dsh, with the same home, store, profile,
    /// patches and flags.
    pub fn again(&self, command: &str) -> Result<Command> {
        let mut again = Command::new(std::env::current_exe()?);
        again.arg(command).env("DSH_HOME", &self.launch.home);
        // The launch's flags name a profile only if it is the user's own.
        let shipped = self.profile.iter().filter(|name| shipped_profiles().any(|it| it == *name));
        again.args(shipped.map(|name| format!("--profile={name}")));
        // The launch's flags are text, which a path need not be.
        again.args(self.launch.flags.iter().filter(|it| !it.starts_with(PATCH)));
        for patch in &self.patches {
            again.arg("--patch").arg(self.launch.cwd.join(patch));
        }
        Ok(again)
    }

    /// What the tree's latest holder was given and this command was not. There is nothing if this
    /// command has a profile, a patch or a flag of its own.
    pub fn flags_left_out(&self, root: &SessionId) -> Result<Option<HolderFlags>> {
        let own = &self.launch.flags;
        if !own.iter().all(|it| it.starts_with("--store=")) {
            return Ok(None);
        }
        let Some(mut kept) = HolderFlags::of(&self.launch.home, root)? else { return Ok(None) };
        kept.flags.retain(|it| !own.contains(it));
        Ok(Some(kept))
    }

    /// A patch holds for one launch, as it may be meant to fail the run, or be the agent's to write.
    pub fn warn_of_flags_left_out(&self, tree: &Tree) {
        let root = tree.id().split().0;
        let Ok(Some(HolderFlags { mut flags, .. })) = self.flags_left_out(&root) else { return };
        flags.retain(|it| !it.starts_with("--store="));
        if !flags.is_empty() && tree.holder() != Holder::Live {
            let flags = flags.join(" ");
            warn(&format!("session {root} goes on without the flags that it last had: {flags}"));
        }
    }

    pub fn serve_as_worker(&self) -> Result<u8> {
        let catalogue = crate::built_in_plugins();
        let row = |name: &&str| {
            let plugin = catalogue.iter().find(|plugin| plugin.name == *name);
            let plugin = plugin.with_context(|| format!("this dsh has no plugin {name}"))?.clone();
            Ok(Row { id: plugin.name.into(), plugin, config: Default::default() })
        };
        self.boot(dsh_remote::WORKER.iter().map(row).collect::<Result<_>>()?)
    }
}
