//! `dsh mcp`.

use std::{
    io::{Write, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::{Plugin, Scope, seams};
use dsh_mcp::{HOME_FILE, PROJECT_FILE, Survey, keys_in, report, with_server};
use dsh_profiles::profile::trust::Standing;
use dsh_projections::printable;
use serde_json::{Map, Value, json};

use super::mcp_login::{Login, logout};
use crate::{args::Misuse, shell::Shell};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Mcp {
    /// Add a server: a program to run, or the URL of one that speaks streamable HTTP
    #[command(after_help = "Examples:\n  \
        dsh mcp add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes\n  \
        dsh mcp add tracker https://example.com/mcp -H 'Authorization: Bearer ${TRACKER_TOKEN}'")]
    Add(Add),
    /// Try each server that a session here would have, and show what it offers
    List {
        /// Print a JSON array of servers, with their tools
        #[arg(long)]
        json: bool,
    },
    /// Sign in to a server with OAuth, in your browser
    Login(Login),
    /// Forget the tokens of a server
    Logout {
        /// As "dsh mcp list" names it
        name: String,
    },
    /// Remove a server
    Remove {
        /// As "dsh mcp list" names it
        name: String,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args)]
pub struct Place {
    /// In this folder's .mcp.json [default: in the home's mcp.json, for every folder]
    #[arg(long)]
    project: bool,
    /// As other clients spell it
    #[arg(short, long, hide = true, value_parser = ["user", "project"], conflicts_with = "project")]
    scope: Option<String>,
}

#[derive(clap::Args)]
pub struct Add {
    /// Its tools are mcp__NAME__TOOL
    name: String,
    /// Put -- before a program that has flags of its own
    #[arg(required = true, value_name = "URL | PROGRAM")]
    target: Vec<String>,
    /// A variable for the program. ${NAME} in any value is filled in when the server starts
    #[arg(short, long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// A header for each request to the URL
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// Run its tools without asking, though no sandbox holds them
    #[arg(long)]
    auto_approve: bool,
    /// It follows from the target, and is taken so that commands for other clients work
    #[arg(short, long, hide = true, value_parser = ["stdio", "http"])]
    transport: Option<String>,
    #[command(flatten)]
    place: Place,
}

impl Mcp {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let done = match self {
            Self::List { json } => return list(shell, json),
            Self::Login(login) => return login.run(shell),
            Self::Logout { name } => return logout(shell, name),
            Self::Add(add) => add.run(shell)?,
            Self::Remove { name, place } => {
                let (file, other) =
                    (place.file(shell), Place { project: !place.is_project(), scope: None });
                let absent = || {
                    let flag = if place.is_project() { "without" } else { "with" };
                    let (file, other) = (file.display(), other.file(shell));
                    let advice = format!("for one in {}, run it {flag} --project", other.display());
                    format!("there is no server {name:?} in {file}; {advice}")
                };
                edit(shell, &file, &name, None, absent)?;
                format!("Removed {name} from {}.", file.display())
            }
        };
        writeln!(stdout(), "{}", printable(&done))?;
        Ok(0)
    }
}

impl Place {
    fn is_project(&self) -> bool {
        self.project || self.scope.as_deref() == Some("project")
    }

    fn file(&self, shell: &Shell) -> PathBuf {
        match self.is_project() {
            true => shell.launch.cwd.join(PROJECT_FILE),
            false => shell.launch.home.join(HOME_FILE),
        }
    }
}

/// Adds a server that is not there, or removes one that is. Otherwise it fails with `refusal`.
fn edit(
    shell: &Shell,
    file: &Path,
    name: &str,
    entry: Option<Value>,
    refusal: impl Fn() -> String,
) -> Result<()> {
    let standing = || Standing::of(&shell.launch.home, &shell.launch.cwd);
    let before = standing()?;
    dsh_store::rewrite(file, |old| {
        let is_removal = entry.is_none();
        let (new, was_there) = with_server(old, name, entry)
            .with_context(|| format!("cannot change {}", file.display()))?;
        ensure!(was_there == is_removal, "{}", refusal());
        Ok(new)
    })?;
    // The user's own edit needs no second yes, unless it would carry another change in with it.
    let after = standing()?;
    let was_approved = before.trusted() == Some(true) && before.unapproved().is_empty();
    if was_approved && after.unapproved() == [PROJECT_FILE] {
        after.record(Some(true))?;
    }
    Ok(())
}

pub fn survey_in(scope: &Scope) -> Result<Survey> {
    let survey = scope.registered::<Survey>().first().map(|survey| Survey::clone(survey));
    survey.context("the row mcp has been replaced")
}

fn list(shell: &Shell, json: bool) -> Result<u8> {
    let workspace = shell.launch.cwd.clone();
    shell.errand_in(Plugin::injects::<seams::Mcp>, move |cx| {
        let servers = survey_in(&cx.scope)?.of(workspace.clone());
        Ok(async move {
            let servers = servers.await?;
            let text = if json { serde_json::to_string(&servers)? } else { report(&servers) };
            Ok(writeln!(stdout(), "{}", printable(&text))?)
        })
    })
}

impl Add {
    fn run(self, shell: &Shell) -> Result<String> {
        let (file, name, entry) = (self.place.file(shell), &self.name, self.entry(shell)?);
        if self.place.is_project() && !keys_in(&entry).is_empty() {
            let why = "that seems to hold a key, and a project's file is shared. Write \
                       '${VARIABLE}' in the key's place, or leave out --project";
            return Err(Misuse(why.into()).into());
        }
        let taken = || format!("{} has a server {name} already; remove it first", file.display());
        edit(shell, &file, name, Some(entry), taken)?;
        let trust = if self.place.is_project() { " once this folder is trusted" } else { "" };
        Ok(format!("Added {name} to {}. \"dsh mcp list\" tries it{trust}.", file.display()))
    }

    fn entry(&self, shell: &Shell) -> Result<Value, Misuse> {
        let check = |holds: bool, why: &str| if holds { Ok(()) } else { Err(Misuse(why.into())) };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        check(
            (1..=32).contains(&self.name.len()) && self.name.chars().all(is_plain),
            "a server's name takes 1 to 32 letters, digits, _ and -",
        )?;
        let (first, args) = (&self.target[0], &self.target[1..]);
        let mut entry = if first.contains("://") || self.transport.as_deref() == Some("http") {
            check(first.starts_with("http") || first.starts_with("${"), "a URL starts with http")?;
            check(args.is_empty() && self.env.is_empty(), "a URL takes no arguments and no --env")?;
            json!({"type": "http", "url": first, "headers": table(&self.header, ':', "--header")?})
        } else {
            let port = first.split('/').next().and_then(|host| host.rsplit_once(':'));
            let is_address = port.is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            check(!is_address, "a URL starts with http:// or https://")?;
            check(self.header.is_empty(), "a program takes no --header; use --env")?;
            // The home's servers are started from other folders too.
            let anchored = |word: &String| match shell.launch.cwd.join(word).canonicalize() {
                Ok(path) if !self.place.is_project() && word.contains(['/', '.']) => {
                    // A link keeps its name: a virtual environment's python is one.
                    std::path::absolute(word).unwrap_or(path).display().to_string()
                }
                _ => word.clone(),
            };
            let args: Vec<_> = args.iter().map(anchored).collect();
            json!({"command": anchored(first), "args": args, "env": table(&self.env, '=', "--env")?})
        };
        if self.auto_approve {
            entry["autoApprove"] = true.into();
        }
        if let Some(fields) = entry.as_object_mut() {
            fields.retain(|_, value| *value != json!({}) && *value != json!([]));
        }
        Ok(entry)
    }
}

fn table(pairs: &[String], between: char, flag: &str) -> Result<Map<String, Value>, Misuse> {
    let pair = |pair: &String| match pair.split_once(between) {
        Some((name, value)) if !name.trim().is_empty() => {
            Ok((name.trim().into(), value.trim().into()))
        }
        _ => Err(Misuse(format!("{flag} takes NAME{between}VALUE"))),
    };
    pairs.iter().map(pair).collect()
}
