//! `dsh gc`: frees what no session needs. It removes no session, and is safe beside running ones.

mod needs;

use std::{
    collections::HashSet,
    io::{Write, stdout},
    path::Path,
};

use anyhow::Result;
use dsh_projections::bytes;
use dsh_store::{BlobStore, StoreError, is_settled, paths_in, remove};

use self::needs::Needs;
use crate::{shell::Shell, warn};

#[derive(clap::Args)]
pub struct Gc {
    /// Also empty the package caches and saved output of every workspace where nothing is running
    #[arg(long)]
    caches: bool,
}

impl Gc {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let (home, store) = (&shell.launch.home, shell.store());
        let report =
            |what: &str, freed: u64| writeln!(stdout(), "{:>9}  {what}", bytes(freed as usize));
        report("left by crashes", remove_all(store.leftovers()?)?)?;

        let mut needs = Needs::new(shell.archive()?);
        needs.update(&store)?;
        let sweep = BlobStore::new(home).begin_sweep()?;
        // Asked first: a fork that is finished after this is among the trees that are read next.
        let staging = store.is_staging();
        needs.update(&store)?;
        let unknown: Vec<_> = needs.faults().collect();
        let freed = match sweep {
            Some(sweep) if unknown.is_empty() && !staging => {
                sweep.run(&needs.blobs, &needs.objects.places)?
            }
            _ => 0,
        };
        report("snapshots and images", freed)?;
        report("package caches and saved output", self.empty_workspace_folders(home, &needs)?)?;

        for (id, fault) in &unknown {
            warn(&format!(
                "{fault}\nEvery snapshot is kept, since there is no telling which ones session {id} needs. Fork it if you want it, and remove it with \"dsh rm {id}\"."
            ));
        }
        if staging {
            warn(
                "every snapshot is kept, since a fork or an import is under way; try again after it",
            );
        }
        Ok(u8::from(!unknown.is_empty()))
    }

    fn empty_workspace_folders(&self, home: &Path, needs: &Needs) -> Result<u64> {
        let folders = |running| {
            let workspaces = needs.workspaces(running);
            workspaces.map(|workspace| dsh_sandbox::own_folder(home, workspace)).collect()
        };
        let (kept, named): (HashSet<_>, HashSet<_>) = (folders(self.caches), folders(false));
        // A subagent's copy lies among its parent's saved output, and holds its work.
        let holds_work: HashSet<_> =
            needs.workspaces(false).flat_map(|it| it.ancestors()).collect();
        let in_use: HashSet<_> = needs
            .workspaces(false)
            .filter(|it| it.is_dir())
            .map(|it| dsh_sandbox::own_folder(home, it))
            .collect();
        let all = home.canonicalize().unwrap_or(home.into()).join("sandbox");
        let mut freed = 0;
        for folder in paths_in(&all).into_iter().filter(|folder| !kept.contains(folder)) {
            // The two folders stay, as a session that starts right now may have looked for them.
            let (spill, scratch) = (folder.join("spill"), folder.join("scratch"));
            let homes = folder.join(dsh_sandbox::LAYERS).join(dsh_sandbox::HOME_LAYERS);
            let mut cached = [paths_in(&scratch), paths_in(&homes)].concat();
            // Commands can run without a session, as those of "dsh bisect" do.
            if !self.caches && !cached.iter().all(|path| is_settled(path)) {
                cached.clear();
            }
            let mut saved = paths_in(&spill);
            saved.retain(|path| !holds_work.contains(&**path));
            freed += remove_all(cached)? + remove_all(saved)?;
            if !in_use.contains(&folder) && (named.contains(&folder) || is_settled(&folder)) {
                freed += remove(&folder.join(dsh_sandbox::LAYERS))?;
            }
        }
        Ok(freed)
    }
}

fn remove_all(paths: Vec<std::path::PathBuf>) -> Result<u64, StoreError> {
    paths.iter().map(|path| remove(path)).sum()
}
