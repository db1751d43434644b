//! `dsh worktree`: the copies that sessions with `--worktree` work in.

use std::io::{Write, stdout};

use anyhow::{Result, bail};
use dsh_debugger::Home;
use dsh_projections::{Listing, printable};

use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Worktree {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List this folder's worktrees, with how many changed files each has yet to bring back
    List {
        /// List those of every folder
        #[arg(long)]
        all: bool,
    },
    /// Merge a worktree's changes into its folder; if one conflicts, the folder is left alone
    Apply {
        #[command(flatten)]
        which: Which,
        /// Also if that drops uncommitted work, or a session is at work in the folder
        #[arg(long)]
        force: bool,
    },
    /// Delete a worktree; its sessions go on in the folder itself
    Remove {
        #[command(flatten)]
        which: Which,
        /// Also if it has changes or commits that the folder lacks; they are lost
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
struct Which {
    /// A session that works in it, or the worktree's name [default: this folder's only worktree]
    session: Option<String>,
}

impl Worktree {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let home = shell.home()?;
        let said = match self.action.unwrap_or(Action::List { all: false }) {
            Action::List { all } => list(shell, &home, all)?,
            Action::Apply { which, force } => {
                let live = dsh_journal::list_live(&home.store)?;
                which.find(shell, &home)?.apply(&home.archive, &live, force)?
            }
            Action::Remove { which, force } => remove(&home, &which.find(shell, &home)?, force)?,
        };
        writeln!(stdout(), "{}", printable(&said))?;
        Ok(0)
    }
}

fn is_here(worktree: &dsh_snapshots::Worktree, shell: &Shell) -> bool {
    [&worktree.original, &worktree.workspace].contains(&&shell.launch.cwd)
}

/// Lists the sessions that work in it, the newest first.
fn sessions_in(home: &Home, worktree: &dsh_snapshots::Worktree) -> Result<Vec<Listing>> {
    let mut sessions = dsh_journal::list(&home.store, Some(&worktree.workspace))?;
    sessions.retain(|it| it.worktree.is_some());
    Ok(sessions)
}

impl Which {
    /// Finds the worktree, and fails while a session is open in it.
    fn find(self, shell: &Shell, home: &Home) -> Result<dsh_snapshots::Worktree> {
        let mut fitting = home.archive.worktrees()?;
        fitting.retain(|it| self.session.as_ref().map_or(is_here(it, shell), |a| *a == it.name()));
        let worktree = match (&fitting[..], &self.session) {
            ([only], _) => only.clone(),
            (_, Some(given)) => {
                let tree = shell.session(Some(given))?;
                let state = dsh_journal::load(&tree, &tree.read()?)?;
                home.archive.worktree_at(&state.settings.workspace)?
            }
            ([], None) => {
                bail!("this folder has no worktree; \"dsh --worktree\" starts a session in one")
            }
            (many, None) => {
                bail!(
                    "this folder has {} worktrees; name one from \"dsh worktree list\"",
                    many.len()
                )
            }
        };
        worktree.require_alone(&dsh_journal::list_live(&home.store)?, None)?;
        Ok(worktree)
    }
}

fn list(shell: &Shell, home: &Home, all: bool) -> Result<String> {
    let mut lines = Vec::new();
    for worktree in home.archive.worktrees()?.iter().filter(|it| all || is_here(it, shell)) {
        let newest = sessions_in(home, worktree)?.into_iter().next();
        let (id, title) =
            newest.map(|it| (it.id.to_string(), it.outline.title)).unwrap_or_default();
        let (name, pending) = (worktree.name(), worktree.pending(&home.archive)?.len());
        lines.push(format!("{name:8}  {id:12}  {pending:7}  {title}"));
        lines.push(format!("{:8}  {}", "", worktree.workspace.display()));
    }
    Ok(match lines.is_empty() {
        true => "There is no worktree here. \"dsh --worktree\" starts a session in one.".into(),
        false => format!("NAME      SESSION       CHANGED  TITLE\n{}", lines.join("\n")),
    })
}

fn remove(home: &Home, worktree: &dsh_snapshots::Worktree, force: bool) -> Result<String> {
    let mut said = vec![worktree.remove(&home.archive, force)?.said];
    said.extend(home.leave_worktree(&worktree.workspace, None)?);
    Ok(said.join("\n"))
}
