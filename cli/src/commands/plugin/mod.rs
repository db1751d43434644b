//! `dsh plugin`.

mod install;
mod list;
mod scaffold;
mod test;

use std::{
    io::{Write, stderr, stdin, stdout},
    os::fd::{AsFd, BorrowedFd},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use dsh_actors::{block_on, seams::PluginCard};
use dsh_events::Machine;
use dsh_projections::{glimpse, printable};
use dsh_userland::{Installed, Manifest, Origin, Permissions, Source};

use super::ask::confirm;
use crate::shell::Shell;

#[derive(clap::Subcommand)]
pub enum PluginCommand {
    /// Make a folder with a plugin to start from, and the API's type declarations
    New {
        /// Of the plugin, and of its folder
        name: String,
    },
    /// Show what a plugin asks for, and install a copy of it
    Add {
        /// A file, a folder, a git URL, npm:NAME[@VERSION] or a .tgz; a Claude Code plugin or marketplace too
        source: String,
        /// The branch, tag or commit [default: the repository's HEAD]
        #[arg(long = "ref", value_name = "REF")]
        reference: Option<String>,
        /// Its path in the folder or the repository [default: plugin.ts or plugin.js]
        #[arg(long, value_name = "PATH")]
        file: Option<String>,
        /// Which of a marketplace's plugins [default: each, in turn]
        #[arg(long, value_name = "NAME")]
        plugin: Option<String>,
        /// Approve without being asked
        #[arg(long, short)]
        yes: bool,
    },
    /// Run a plugin's tests against a scripted model and a scripted user, with no key
    Test {
        /// The plugin's file or folder. The tests of NAME.ts are in NAME.test.yml
        #[arg(default_value = ".")]
        plugins: Vec<PathBuf>,
        /// Approve a plugin that reaches beyond the sandbox without being asked
        #[arg(long, short)]
        yes: bool,
    },
    /// Carry the link of "--remote plugin:MACHINE" on stdin and stdout
    #[command(hide = true)]
    Carry {
        /// As its plugin names it
        machine: String,
        /// The link ends at a worker
        #[arg(long, required = true)]
        worker: bool,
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
            Self::Add { source, reference, file, plugin, yes } => {
                let origin =
                    Origin { reference, file, plugin, ..Origin::given(&source, &shell.launch) };
                return install::add_all(&installed, origin.fetch(&shell.launch)?, yes);
            }
            Self::Test { plugins, yes } => return test::run(&plugins, yes),
            Self::Carry { machine, .. } => return carry(shell, machine),
            Self::List { json } => return list::show(shell, installed, json),
            Self::Update { names, yes } => {
                return install::update_all(shell, &installed, names, yes);
            }
            Self::Remove { names } => names.iter().try_for_each(|name| {
                installed.remove(name)?;
                say(&format!("Removed {name}."))
            })?,
            Self::Allow { file, edits, yes } => {
                let file = shell.launch.cwd.join(file);
                let source = Source::read(&file)?;
                let manifest = manifest_of(&source)?;
                let Manifest { name, description, permissions, .. } = manifest.clone();
                let (from, hash, may) = (source.file.clone(), source.hash(), permissions.lines());
                approve(&PluginCard { name, description, from, hash, may }, yes)?;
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

fn carry(shell: &Shell, machine: String) -> Result<u8> {
    // This process is the way to the machine, so its own rows stay here.
    shell.machine.get_or_init(|| Machine { remote: None });
    shell.errand_in(
        |plugin| plugin,
        move |cx| {
            let (scope, machine) = (cx.scope.clone(), machine.clone());
            let open = |fd: BorrowedFd| {
                fd.try_clone_to_owned().map(|fd| tokio::fs::File::from_std(fd.into()))
            };
            let (input, output) = (open(stdin().as_fd())?, open(stdout().as_fd())?);
            Ok(async move { dsh_userland::carry(&scope, &machine, input, output).await })
        },
    )
}

fn approve(PluginCard { name, description, from, may, .. }: &PluginCard, yes: bool) -> Result<()> {
    let about = format!("{name}, from {from}\n{}", glimpse(description, 200));
    writeln!(
        stderr(),
        "{}",
        printable(&format!("{}\n{}", about.trim_end(), Permissions::listed(may)))
    )?;
    ensure!(
        yes || confirm()?,
        "{name} was not approved, so nothing has changed; --yes approves it"
    );
    Ok(())
}
