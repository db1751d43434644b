//! Frees what no session needs. It removes no session, and is safe beside running ones.

mod needs;

use std::{collections::HashSet, io, path::Path};

use anyhow::Result;
use dsh_snapshots::Archive;
use dsh_store::{BlobStore, StoreError, is_settled, paths_in, remove};

use self::needs::Needs;
pub use self::needs::hashes_in;
use crate::{Home, warn};

impl Home {
    /// With `caches`, those of every idle workspace go too. Returns whether it could tell what every session needs.
    pub fn collect_garbage(
        &self,
        caches: bool,
        report: impl Fn(&str, u64) -> io::Result<()>,
    ) -> Result<bool> {
        // The snapshots are on the disk, where other sessions than those of the configured store may need them.
        let (home, store) = (&self.launch.home, dsh_store::on_disk(&self.launch.home));
        let stores = [self.store.at_home(), store.clone()];
        dsh_actors::forget_dead_holders(home, |root| stores.iter().any(|it| it.tree(root).is_ok()));
        report("left by crashes", remove_all(store.leftovers()?)?)?;

        let mut needs = Needs::new(Archive::new(home, Default::default()));
        needs.update(&stores)?;
        report("worktrees with no session and no change", self.remove_worktrees(&needs)?)?;
        let sweep = BlobStore::new(home).begin_sweep()?;
        // This is asked before the trees are read again, so a fork that is finished meanwhile is
        // among them.
        let staging = stores.iter().any(|store| store.is_staging());
        needs.update(&stores)?;
        let unknown: Vec<_> = needs.faults().collect();
        let freed = match sweep {
            Some(sweep) if unknown.is_empty() && !staging => {
                sweep.run(&needs.blobs, &needs.objects.places)?
            }
            _ => 0,
        };
        report("snapshots and images", freed)?;
        report(
            "package caches and saved output",
            Self::empty_workspace_folders(home, &needs, caches)?,
        )?;

        if let Some(bucket) = self.store.bucket() {
            report(&format!("left by crashes in {}", bucket.address()), bucket.collect_garbage()?)?;
        }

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
        Ok(unknown.is_empty())
    }

    fn remove_worktrees(&self, needs: &Needs) -> Result<u64> {
        let named: HashSet<_> = needs.workspaces(false).collect();
        let mut unused = self.archive.worktrees()?;
        unused.retain(|it| {
            !named.contains(&it.workspace) && !it.is_fresh() && needs.faults().next().is_none()
        });
        // A worktree that has changes refuses to be removed.
        Ok(unused
            .iter()
            .filter_map(|it| it.remove(&self.archive, false).ok())
            .map(|it| it.freed)
            .sum())
    }

    fn empty_workspace_folders(home: &Path, needs: &Needs, caches: bool) -> Result<u64> {
        let folders = |running| {
            let workspaces = needs.workspaces(running);
            workspaces.map(|workspace| dsh_sandbox::own_folder(home, workspace)).collect()
        };
        let (kept, named): (HashSet<_>, HashSet<_>) = (folders(caches), folders(false));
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
            if !caches && !cached.iter().all(|path| is_settled(path)) {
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
