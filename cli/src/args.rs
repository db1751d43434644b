//! The arguments that several commands share.

use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use anyhow::Result;
use clap::{
    CommandFactory, FromArgMatches,
    builder::{PossibleValuesParser, TypedValueParser},
    error::{ContextKind, ContextValue, ErrorKind},
};
pub use dsh_actors::Misuse;
use dsh_actors::{SessionOptions, seams::Host};
pub use dsh_debugger::EventRef;
use dsh_events::{Machine, ModelSelection, SandboxMode};
use dsh_profiles::profile::{presets::preset, shipped_profiles};
use dsh_projections::nearest;

use crate::{
    commands::{Command, headless::Headless},
    shell::Shell,
};

/// An agent harness whose runs are never lost, and can always be explained, rewound and forked.
#[derive(clap::Parser)]
#[command(name = "dsh", version)]
#[command(
    after_help = "With no command, dsh opens the terminal interface. \"dsh demo\" needs no key. SESSION is an id, a unique prefix of one, or a name; \
left out, it is this folder's newest. EVENT is an event's number, or turn:N for the end of that turn."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub task: Headless,
    #[command(flatten)]
    pub launcher: Launcher,
    /// Serve this machine's files and commands on stdin and stdout, to a dsh with --remote
    #[arg(long, exclusive = true, help_heading = "Configuration")]
    pub worker: bool,
}

impl Args {
    /// Reads `dsh --profile web ...` as `dsh web --profile web ...`, and so for each front end.
    pub fn read() -> Self {
        let mut words: Vec<_> = std::env::args_os().collect();
        let mut command = Self::command();
        let is_command = |word: &OsString| command.find_subcommand(word).is_some();
        if let [_, flag, name, rest @ ..] = &words[..]
            && flag == "--profile"
            && is_command(name)
            && shipped_profiles().any(|profile| profile == name)
            && !rest.iter().any(is_command)
        {
            words.insert(1, name.clone());
        }
        let first = words.get(1).filter(|word| !is_command(word)).cloned().unwrap_or_default();
        let matches = command.try_get_matches_from_mut(words);
        let mut matches = matches.unwrap_or_else(|it| name_command(it, &first, &command).exit());
        let own_profile = shipped_profiles().find(|it| Some(*it) == matches.subcommand_name());
        let args = Self::from_arg_matches_mut(&mut matches);
        let mut args = args.unwrap_or_else(|error| error.format(&mut command).exit());
        args.launcher.own_profile = own_profile;
        args
    }
}

/// Suggests a command after `dsh --resume` or `dsh sesions --all`, where clap would suggest some
/// flag of a task.
fn name_command(mut error: clap::Error, first: &OsStr, dsh: &clap::Command) -> clap::Error {
    let first = first.to_string_lossy();
    let is_refused = error.get(ContextKind::InvalidArg).is_some_and(|it| it.to_string() == first);
    let names = dsh.get_subcommands().map(clap::Command::get_name);
    if error.kind() == ErrorKind::UnknownArgument
        && (is_refused || !first.starts_with('-'))
        && let Some(meant) = nearest(first.trim_start_matches('-'), names)
    {
        for guess in [ContextKind::SuggestedArg, ContextKind::Suggested, ContextKind::Usage] {
            error.remove(guess);
        }
        error.insert(ContextKind::SuggestedSubcommand, ContextValue::String(meant.into()));
    }
    error
}

#[derive(clap::Args)]
#[command(next_help_heading = "Configuration")]
pub struct Launcher {
    /// The profile to boot
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// A file of changes to the profile's rows; later ones win
    #[arg(long, global = true, value_name = "FILE")]
    pub patch: Vec<PathBuf>,
    /// Work on another machine: an ssh host, or a command such as "docker exec -i NAME"; "none" is this one
    #[arg(long, global = true, value_name = "HOST|COMMAND", value_parser = machine)]
    pub remote: Option<Machine>,
    /// A bucket that holds the runs too, such as s3://runs/team [default: $DSH_STORE]
    #[arg(long, global = true, value_name = "URL")]
    pub store: Option<String>,
    /// Set a flag that a plugin has declared; it can be repeated
    #[arg(long, global = true, value_name = "NAME[=VALUE]")]
    pub flag: Vec<String>,
    /// Print the rows that would be mounted, and stop
    #[arg(long, global = true)]
    pub dump_config: bool,
    /// Print the rows of the profile's bundles alone, and stop
    #[arg(long, global = true, conflicts_with = "dump_config")]
    pub dump_default_config: bool,
    /// Print a JSON Schema of patch files, for editors, and stop
    #[arg(long, global = true, conflicts_with_all = ["dump_config", "dump_default_config"])]
    pub dump_config_schema: bool,
    /// The shipped profile that has the command's name.
    #[arg(skip)]
    pub own_profile: Option<&'static str>,
}

// A session keeps each of these until it is given another value. This is no doc comment, because
// clap would show one as the summary of each command that has these flags.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Agent")]
pub struct AgentFlags {
    /// The model [default: deepseek/deepseek-flash]
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<ModelSelection>,
    /// How hard the model thinks: off, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL")]
    effort: Option<dsh_llm::Effort>,
    /// The prompt and tools: standard, code, minimal, creator, or a file in the home's presets/ [default: standard]
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// What commands and file tools may change [default: workspace-write]
    #[arg(long, value_name = "MODE", value_parser = permission_parser())]
    permission: Option<SandboxMode>,
    /// Let commands and web tools reach this host unasked; it can be repeated, and HOST may start with *.
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<Host>,
    /// Let commands and web tools reach every host; =false takes that back
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_network: Option<bool>,
    /// Wait out outages, and go on after a crash when "dsh resume --all" runs; =false takes that back
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    durable: Option<bool>,
    /// The workspace, if it is not this folder or has moved
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    budget: crate::limits::BudgetFlags,
    #[command(flatten)]
    scores: crate::scoring::ScoreFlags,
}

fn machine(command: &str) -> Result<Machine> {
    dsh_remote::words(command)?;
    Ok(Machine { remote: Some(command.trim().to_owned()).filter(|command| command != "none") })
}

pub fn permission_parser() -> impl TypedValueParser<Value = SandboxMode> {
    let named = |name: String| {
        SandboxMode::ALL.into_iter().find(|mode| mode.name() == name).unwrap_or_default()
    };
    PossibleValuesParser::new(SandboxMode::ALL.map(SandboxMode::name)).map(named)
}

impl AgentFlags {
    pub fn options(self, shell: &Shell) -> Result<SessionOptions> {
        Ok(SessionOptions {
            model: self.model.map(|model| model.to_string()),
            effort: self.effort.map(|effort| effort.to_string()),
            preset: self
                .preset
                .map(|it| preset(&it, &shell.launch.home).map(Into::into))
                .transpose()?,
            permission: self.permission,
            allow_network: self.allow_network,
            allow_hosts: self.allow_host,
            limits: self.budget.into(),
            durable: self.durable,
            machine: self.cwd.as_ref().and(shell.launcher.remote.clone()),
            cwd: self.cwd,
            check: self.scores.check(),
            tags: self.scores.tag.into_iter().collect(),
            ..SessionOptions::default()
        })
    }
}

/// Ends the help of each command that takes an event.
pub const EVENT_HELP: &str =
    "EVENT is an event's number, as \"dsh replay\" shows it, or turn:N for the end of that turn.";
