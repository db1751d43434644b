//! What a copy of a workspace borrows from the original, and how it gets that where nothing can be mounted.

use std::path::{Component, Path, PathBuf};

use dsh_actors::seams::{Loan, PathAccess, Policy, View};
use dsh_projections::bytes;
use dsh_store::{COPY_ALLOWANCE, make_way};

use crate::rules::resolve;

/// This folder, in a workspace's own, holds the working folders of its overlays.
pub const LAYERS: &str = "layers";
/// This mark among the layers says that the loans have been copied.
const COPIED: &str = "copied";

/// Returns `None` for a workspace that is no copy. Each of `lent` comes from the first of
/// `originals` that has anything there.
pub fn view(policy: &Policy, originals: &[PathBuf], lent: &[PathBuf]) -> Option<View> {
    let original = resolve(originals.first()?);
    // The copy cannot be mounted over an original that holds the copy or its scratch folder, as
    // that would hide them.
    let holds_own =
        [&policy.workspace, &policy.scratch].iter().any(|own| own.starts_with(&original));
    let loan = |path: &PathBuf| {
        let has_any = |source: &PathBuf| {
            source.read_dir().map_or(source.is_file(), |mut it| it.next().is_some())
        };
        let mut sources = originals.iter().map(|original| resolve(original).join(path));
        let source = sources.find(has_any).unwrap_or_else(|| original.join(path));
        let hides = policy
            .rules
            .iter()
            .any(|rule| rule.access == PathAccess::Hide && rule.path.starts_with(&source));
        let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)))
            && resolve(&source) == source;
        (is_plain && !hides && policy.check_read(&source).is_ok()).then(|| Loan {
            path: path.clone(),
            source,
            is_shared: false,
        })
    };
    Some(View {
        copy: policy.workspace.clone(),
        loans: lent.iter().filter_map(loan).collect(),
        original: Some(original.clone()).filter(|_| !holds_own),
        layers: policy.scratch.with_file_name(LAYERS),
    })
}

pub fn are_due(view: &View) -> bool {
    !view.loans.is_empty() && !view.layers.join(COPIED).exists()
}

/// The commands that bring the loans into the copy, and a sentence on each that is too large.
/// They are to run in the sandbox, so that no link can make them read what it hides.
pub fn copying(view: &View) -> (Vec<Vec<String>>, Vec<String>) {
    let (mut left, mut commands, mut notices) = (COPY_ALLOWANCE, Vec::new(), Vec::new());
    for Loan { path, source, is_shared } in
        view.loans.iter().filter(|it| make_way(&view.copy, &it.path))
    {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let command: &[&str] = match is_shared {
            true => &["ln", "-sT"],
            false if left.take(source) => &["cp", "-auT", "--reflink=auto"],
            false => {
                let most = bytes(COPY_ALLOWANCE.bytes as usize);
                notices.push(format!(
                    "this copy lacks {}, as no more than {most} can be copied",
                    path.display()
                ));
                continue;
            }
        };
        let paths = [text(source), text(&view.copy.join(path))];
        commands.push(command.iter().map(|word| word.to_string()).chain(paths).collect());
    }
    (commands, notices)
}

/// From then on, a loan that a command removes stays removed.
pub fn mark_copied(view: &View) {
    std::fs::create_dir_all(view.layers.join(COPIED)).ok();
}
