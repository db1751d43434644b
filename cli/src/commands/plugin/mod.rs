//! `dsh plugin`.

mod fetch;
mod list;
mod scaffold;

use std::{
    io::{Write, stderr, stdout},
    path::PathBuf,
};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::block_on;
use dsh_projections::{glimpse, printable};
use dsh_userland::{Installed, Manifest, Origin, Pin, Source, not_installed};
use similar::TextDiff;

use super::ask::confirm;
use crate::{shell::Shell, warn};

#[derive(clap::Subcommand)]
pub enum PluginCommand {
    /// Make a folder with a plugin to start from, and the API's type declarations
    New {
        /// Of the plugin, and of its folder
        name: String,
    },
    /// Show what a plugin asks for, and install a copy of it
    Add {
        /// A file, a folder, or a git URL
        source: String,
        /// The branch, tag or commit [default: the repository's HEAD]
        #[arg(long = "ref", value_name = "REF")]
        reference: Option<String>,
        /// Its path in the folder or the repository [default: plugin.ts or plugin.js]
        #[arg(long, value_name = "PATH")]
        file: Option<String>,
        /// Approve without being asked
        #[arg(long, short)]
        yes: bool,
    },
    /// Show the installed plugins, and every row's state, restarts and error
    List {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Fetch plugins again from where they came
    Update {
        /// The plugins [default: all]
        names: Vec<String>,
        /// Approve wider permissions and changed code without being asked
        #[arg(long, short)]
        yes: bool,
    },
    /// Uninstall plugins. Their events stay in the journals
    Remove {
        /// As "dsh plugin list" names them
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Approve what a file that a row names, and that is not installed, asks for now
    Allow {
        /// The plugin's .ts or .js file
        file: PathBuf,
        /// Also approve its later edits, even an agent's, if they ask for no more
        #[arg(long)]
        edits: bool,
        /// Approve without being asked
        #[arg(long, short)]
        yes: bool,
    },
}

impl PluginCommand {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let installed = Installed::in_home(&shell.launch.home);
        match self {
            Self::New { name } => scaffold::create(&name)?,
            Self::Add { source, reference, file, yes } => {
                let source = Some(fetch::absolute(source, &shell.launch.cwd));
                add(&installed, Origin { source, reference, file, commit: None }, yes)?
            }
            Self::List { json } => return list::show(shell, installed, json),
            Self::Update { names, yes } => return update_all(&installed, names, yes),
            Self::Remove { names } => names.iter().try_for_each(|name| {
                installed.remove(name)?;
                say(&format!("Removed {name}."))
            })?,
            Self::Allow { file, edits, yes } => {
                let file = shell.launch.cwd.join(file);
                let source = Source::read(&file)?;
                let manifest = manifest_of(&source)?;
                approve(&manifest, &source.file, yes)?;
                installed.allow(&file, &source, &manifest.permissions, edits)?;
                say(&format!("Allowed {}.", manifest.name))?
            }
        }
        Ok(0)
    }
}

fn say(text: &str) -> Result<()> {
    Ok(writeln!(stdout(), "{}", printable(text))?)
}

/// Only the module's top level runs, in the engine's confinement, and with no permission.
fn manifest_of(source: &Source) -> Result<Manifest> {
    block_on(async { Manifest::of(&mut *dsh_script::host(source.program()).await?, source).await })?
}

fn approve(manifest: &Manifest, from: &str, yes: bool) -> Result<()> {
    let Manifest { name, description, permissions } = manifest;
    let about = format!("{name}, from {from}\n{}", glimpse(description, 200));
    writeln!(
        stderr(),
        "{}",
        printable(&format!("{}\n{}", about.trim_end(), permissions.describe()))
    )?;
    ensure!(
        yes || confirm()?,
        "{name} was not approved, so nothing has changed; --yes approves it"
    );
    Ok(())
}

fn add(installed: &Installed, mut origin: Origin, yes: bool) -> Result<()> {
    let source = fetch::fetch(&mut origin)?;
    let manifest = manifest_of(&source)?;
    let name = &manifest.name;
    if let Some(other) = installed.pins()?.get(name).filter(|it| it.origin.source != origin.source)
    {
        let from = fetch::describe(&other.origin);
        bail!("another {name} is installed, from {from}; first run \"dsh plugin remove {name}\"");
    }
    approve(&manifest, &fetch::describe(&origin), yes)?;
    installed.add(&source, &manifest, origin)?;
    say(&format!("Installed {name}."))
}

/// One that fails does not hold up the rest.
fn update_all(installed: &Installed, mut names: Vec<String>, yes: bool) -> Result<u8> {
    let (pins, mut code) = (installed.pins()?, 0);
    if names.is_empty() {
        names =
            pins.iter().filter(|it| it.1.origin.source.is_some()).map(|it| it.0.clone()).collect();
    }
    if names.is_empty() {
        say("No plugin is installed from a path or a repository.")?;
    }
    for name in names {
        let pin = pins.get(&name).with_context(|| not_installed(&name));
        if let Err(error) = pin.and_then(|pin| update(installed, &name, pin, yes)) {
            warn(&format!("{name} was not updated: {error:#}"));
            code = 1;
        }
    }
    Ok(code)
}

fn update(installed: &Installed, name: &str, pin: &Pin, yes: bool) -> Result<()> {
    let mut origin = pin.origin.clone();
    let source = fetch::fetch(&mut origin)?;
    if source.hash() == pin.hash && installed.source(name, pin).is_ok() {
        return say(&format!("{name} is up to date."));
    }
    let (manifest, from) = (manifest_of(&source)?, fetch::describe(&origin));
    ensure!(
        manifest.name == name,
        "it now calls itself {}; remove it, and add it again",
        manifest.name
    );
    let more = manifest.permissions.beyond(&pin.permissions);
    if !more.is_empty() {
        warn(&format!("{name} now also asks to {}", more.join("; ")));
        approve(&manifest, &from, yes)?;
    } else if source.hash() != pin.hash && manifest.permissions.exceeds_sandbox() {
        let old = installed.source(name, pin).map(|it| it.text).unwrap_or_default();
        let diff = TextDiff::from_lines(&old, &source.text).unified_diff().to_string();
        warn(&format!("{name} reaches beyond the sandbox, and its code has changed:\n{diff}"));
        approve(&manifest, &from, yes)?;
    }
    installed.add(&source, &manifest, origin)?;
    say(&format!("Updated {name}, from {from}."))
}
