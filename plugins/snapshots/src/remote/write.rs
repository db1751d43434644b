//! Writes stored files to another machine: sends the blobs that its worker lacks, then the plan.

use std::path::Path;

use anyhow::Result;
use dsh_actors::{
    remote::{Content, Remote},
    seams::WorkspaceCopy,
};
use dsh_store::{BlobStore, Hash};

use super::{Lacks, Materialise, Put, Restore, SIDES, Site};
use crate::{Archive, Difference, Files, listing};

impl Archive {
    pub(crate) fn restore_there(
        &self,
        remote: &Remote,
        folder: &Path,
        differences: &[Difference],
    ) -> Result<Vec<String>> {
        let due = || differences.iter().filter(|it| it.is_restorable());
        self.send(remote, folder, due().filter_map(|it| it.after?.blob()).collect())?;
        let encode = |it: &Difference| {
            let sides = SIDES.into_iter().zip([it.before, it.after]);
            let listing = sides.filter_map(|(name, entry)| Some((name.into(), entry?))).collect();
            Ok((it.path.clone().into(), Content(listing::encode_listing(&listing)?.into())))
        };
        let differences = due().map(encode).collect::<Result<_>>()?;
        Ok(remote.ask_blocking(&Restore { folder: folder.into(), differences })?)
    }

    pub(crate) fn materialise_there(
        &self,
        remote: &Remote,
        Files { tree, whole, head, .. }: &Files,
        source: &Path,
        into: &Path,
    ) -> Result<WorkspaceCopy> {
        let mut blobs = Vec::new();
        self.novel(None, *whole, &mut blobs)?;
        self.send(remote, source, blobs)?;
        let (source, into) = (source.into(), into.into());
        let request = Materialise { tree: *whole, head: head.clone(), source, into };
        let (workspace, notes, left_out) = remote.ask_blocking(&request)?;
        let left_out = left_out.into_iter().map(Into::into).collect();
        Ok(WorkspaceCopy { workspace, tree: BlobStore::id(tree), notes, left_out })
    }

    /// Most of `blobs` may be files that `workspace` has as it is.
    fn send(&self, remote: &Remote, workspace: &Path, mut blobs: Vec<Hash>) -> Result<()> {
        blobs.sort_unstable();
        blobs.dedup();
        let site = Site { workspace: workspace.into(), config: self.config };
        let request = Lacks { site, blobs };
        let mut lacking = remote.ask_blocking(&request)?;
        // A worker cannot have any other blob of this home by asking for it.
        lacking.retain(|blob| request.blobs.binary_search(blob).is_ok());
        let mut due = &lacking[..];
        while !due.is_empty() {
            let contents = self.batch(due)?;
            due = &due[contents.len()..];
            remote.ask_blocking(&Put { contents })?;
        }
        Ok(())
    }
}
