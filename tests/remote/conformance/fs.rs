//! What every provider of `fs` must do.

use std::{
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::symlink},
};

use dsh_actors::tool::ToolError;

use super::*;

conformance!(
    a_file_is_read_as_bytes_text_and_lines,
    a_write_needs_the_content_that_it_expects,
    a_write_shows_only_once_it_is_allowed_to,
    a_large_file_goes_both_ways_unchanged,
    links_are_resolved_before_the_policy_applies,
    names_need_not_be_text,
    searches_leave_out_what_is_hidden,
    output_is_spilled_and_folders_are_removed,
);

#[track_caller]
fn code<T>(outcome: Result<T, ToolError>) -> String {
    outcome.err().unwrap().code.to_string()
}

fn search(seams: &Seams, pattern: &str) -> Search {
    let (root, pattern) = (seams.policy.workspace.clone(), pattern.into());
    Search { id: 1, root, pattern, line_bytes: 100, ..Search::default() }
}

async fn a_file_is_read_as_bytes_text_and_lines(seams: Seams) {
    let (Seams { fs, policy, .. }, path) = (&seams, seams.path("é a.txt"));
    seams.put("é a.txt", "\u{feff}one\r\ntwo\r\nthree");
    let stat = fs.stat(policy.clone(), path.clone()).await.unwrap();
    assert_eq!(stat, Stat { path: path.clone(), kind: FileKind::File, size: 18 });
    let start = fs.read(policy.clone(), path.clone(), 4).await.unwrap();
    assert_eq!((&start.bytes[..], start.truncated), (&b"\xef\xbb\xbfo"[..], true));
    let whole = fs.read_text(policy.clone(), path.clone(), 100).await.unwrap();
    assert_eq!((whole.text.as_str(), whole.truncated), ("one\r\ntwo\r\nthree", false));
    let window = LineWindow { first: 2, count: 1, bytes: 100, line_bytes: 100 };
    let page = fs.read_lines(policy.clone(), path, window).await.unwrap();
    assert_eq!(
        (page.lines, page.total, page.version),
        (vec!["two".into()], Some(3), whole.version)
    );
    assert_eq!(code(fs.read(policy.clone(), seams.path("none"), 9).await), "FS_NOT_FOUND");
    assert_eq!(code(fs.read(policy.clone(), seams.path(""), 9).await), "FS_NOT_REGULAR_FILE");
}

async fn a_write_needs_the_content_that_it_expects(seams: Seams) {
    let (Seams { fs, policy, .. }, path) = (&seams, seams.path("new/file"));
    let write = |expected: Option<&str>, content: &'static str| {
        let expected = expected.map(|it| blake3::hash(it.as_bytes()).to_string());
        fs.write(policy.clone(), path.clone(), expected, content.into())
    };
    write(None, "first").await.unwrap();
    assert_eq!(code(write(None, "lost").await), "FS_STALE_VERSION");
    assert_eq!(code(write(Some("other"), "lost").await), "FS_STALE_VERSION");
    let version = write(Some("first"), "second").await.unwrap();
    fs.settle_write(policy.clone(), path.clone(), blake3::hash(b"second").to_string())
        .await
        .unwrap();
    assert_eq!(fs.read(policy.clone(), path, 9).await.unwrap().version, version);
    assert_eq!(seams.get("new/file"), b"second");
}

async fn a_write_shows_only_once_it_is_allowed_to(seams: Seams) {
    let (Seams { fs, policy, .. }, old) = (&seams, blake3::hash(b"old").to_string());
    for name in ["in/plain", "in/linked"] {
        fs.write(policy.clone(), seams.path(name), None, "old".into()).await.unwrap();
    }
    std::fs::hard_link(seams.disk.join("in/linked"), seams.disk.join("link")).unwrap();
    let names = || dsh_store::paths_in(&seams.disk.join("in")).len();
    for (name, expected) in
        [("in/plain", Some(&old)), ("in/linked", Some(&old)), ("in/new/file", None)]
    {
        let write = |ready| {
            fs.write_when(ready, policy.clone(), seams.path(name), expected.cloned(), "new".into())
        };
        let (_, never) = tokio::sync::oneshot::channel();
        assert!(write(never).await.is_err());
        let held = std::fs::read(seams.disk.join(name)).ok();
        assert_eq!((names(), held.as_deref()), (2, expected.map(|_| &b"old"[..])));
        let (allow, ready) = tokio::sync::oneshot::channel();
        let written = write(ready);
        allow.send(()).unwrap();
        written.await.unwrap();
        assert_eq!(seams.get(name), b"new");
    }
}

async fn a_large_file_goes_both_ways_unchanged(seams: Seams) {
    let (Seams { fs, policy, .. }, path) = (&seams, seams.path("large"));
    let mut content = vec![0; 3 << 20];
    fastrand::Rng::with_seed(1).fill(&mut content);
    fs.write(policy.clone(), path.clone(), None, content.clone().into()).await.unwrap();
    assert!(seams.get("large") == content);
    assert!(fs.read(policy.clone(), path, u32::MAX.into()).await.unwrap().bytes == content);
}

async fn links_are_resolved_before_the_policy_applies(seams: Seams) {
    let Seams { fs, policy, disk, .. } = &seams;
    symlink("hidden/key", disk.join("peek")).unwrap();
    symlink("guarded", disk.join("poke")).unwrap();
    let paths = ["poke", "peek", "none"].map(|name| seams.path(name));
    let stats = fs.stat_all(policy.clone(), paths.to_vec()).await.unwrap();
    let [poke, peek, none] = stats.try_into().unwrap();
    assert_eq!(
        (poke.unwrap().path, none.unwrap().kind),
        (seams.path("guarded"), FileKind::Missing)
    );
    assert_eq!(code(peek), "SANDBOX_DENIED");
    let expected = Some(blake3::hash(b"as it was").to_string());
    let written = fs.write(policy.clone(), seams.path("poke"), expected, "changed".into());
    assert_eq!(code(written.await), "SANDBOX_DENIED");
    assert_eq!(seams.get("guarded"), b"as it was");
}

async fn names_need_not_be_text(seams: Seams) {
    let (Seams { fs, policy, .. }, name) = (&seams, Path::new(OsStr::from_bytes(b"caf\xe9.txt")));
    seams.put(Path::new("sub").join(name), "needle");
    let path = seams.path("sub").join(name);
    let listed = fs.list(policy.clone(), seams.path("sub"), 1).await.unwrap();
    assert_eq!(listed, [FolderEntry { path: name.into(), kind: FileKind::File }]);
    assert_eq!(fs.read_text(policy.clone(), path.clone(), 9).await.unwrap().path, path);
    assert_eq!(fs.glob(policy.clone(), search(&seams, "*.txt")).await.unwrap().items, [path]);
}

async fn searches_leave_out_what_is_hidden(seams: Seams) {
    let Seams { fs, policy, .. } = &seams;
    seams.put("src/key", "hay\nneedle\n");
    let found = fs.grep(policy.clone(), search(&seams, "ne+dle")).await.unwrap();
    let lines = vec![MatchedLine { number: 2, text: "needle".into(), lead: 0, is_context: false }];
    assert_eq!(found.items, [FileMatches { path: seams.path("src/key"), lines }]);
    let named = fs.glob(policy.clone(), search(&seams, "key")).await.unwrap();
    assert_eq!(named.items, [seams.path("src/key")]);
    assert_eq!(code(fs.grep(policy.clone(), search(&seams, "(")).await), "SEARCH_INVALID_PATTERN");
    fs.cancel_search(1).await.unwrap();
}

async fn output_is_spilled_and_folders_are_removed(seams: Seams) {
    let Seams { fs, policy, disk, .. } = &seams;
    let whole = fs.spill(policy.clone(), "whole".into()).await.unwrap();
    let (spills, growing) = (fs.spills().await.unwrap(), policy.spill.join(SPILL_PREFIX));
    spills.create(&growing, 100).unwrap();
    ["one ", "two"].iter().for_each(|text| spills.append(&growing, text).unwrap());
    for (path, text) in [(whole, "whole"), (growing, "one two")] {
        assert_eq!(fs.read_text(policy.clone(), path, 9).await.unwrap().text, text);
    }
    assert_eq!(code(fs.remove_folder(policy.clone(), seams.path("")).await), "SANDBOX_DENIED");
    assert_eq!(disk.join("spill").read_dir().unwrap().count(), 2);
    fs.remove_folder(policy.clone(), policy.spill.clone()).await.unwrap();
    assert!(!disk.join("spill").exists());
}
