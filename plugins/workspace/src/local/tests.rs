//! What no run of the binary can be steered to: a crash inside a write, and one way of reading or the other.

use std::fs;

use dsh_actors::seams::{LineWindow, PathAccess, PathRule, Policy};
use dsh_events::SandboxMode;

use super::{at_hand, lines, read, write::*};
use crate::text::SAMPLE;

const OLD: &[u8] = b"the old content, which is longer\n";
const NEW: &[u8] = b"THE NEW CONTENT\n";

/// What a hard-linked file holds once a write in place has been settled, if it held `found`.
fn settled(found: &[u8]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let (path, link, staging) = (root.join("file"), root.join("link"), root.join("staging"));
    fs::write(&path, found).unwrap();
    fs::hard_link(&path, &link).unwrap();
    let hash = blake3::hash(NEW).to_string();
    let staged = staged_name(&path, &hash);
    save(&staging.join(&staged), OLD, NEW).unwrap();
    fs::write(root.join(&staged), &NEW[..4]).unwrap();

    let policy = Policy::unconfined(root.clone());
    Writer { staging: staging.clone() }.settle(&policy, &path, &hash).unwrap();
    assert!(!root.join(&staged).exists() && !staging.join(&staged).exists());
    fs::read(link).unwrap()
}

#[test]
fn a_write_in_place_that_stopped_at_any_byte_is_finished() {
    for written in 0..=NEW.len() {
        assert_eq!(settled(&[&NEW[..written], &OLD[written..]].concat()), NEW, "{written}");
    }
}

#[test]
fn later_work_on_a_half_written_file_is_left_alone() {
    let mended = b"mended by its owner since\n";
    assert_eq!(settled(mended), mended);
}

#[test]
fn any_window_of_a_small_or_large_file_equals_those_lines() {
    let folder = tempfile::tempdir().unwrap();
    let (path, policy) = (folder.path().join("file"), Policy::unconfined(folder.path().into()));
    let mut rng = fastrand::Rng::with_seed(1);
    for (count, ending) in [(0, ""), (1, ""), (50, "\n"), (9000, ""), (9000, "\r\n")] {
        let all: Vec<String> = (0..count).map(|n| format!("{n}{}", "é".repeat(n % 150))).collect();
        fs::write(&path, all.join("\r\n") + ending).unwrap();
        for skipped in (0..20).map(|_| rng.usize(..=count)).chain([count, count + 3]) {
            let first = skipped as u64 + 1;
            let window = LineWindow { first, count: 7, bytes: 1 << 20, line_bytes: 1000 };
            let page =
                lines::page(read::start(&policy, &path, SAMPLE as u64).unwrap(), window).unwrap();
            assert!(page.lines.iter().eq(all.iter().skip(skipped).take(7)), "{count} {first}");
            let is_known = count < 9000 || skipped + 7 >= count;
            assert_eq!(page.total, is_known.then_some(count as u64), "{count} {first}");
        }
    }
}

#[test]
fn text_that_is_cut_at_a_limit_ends_on_a_whole_character() {
    let folder = tempfile::tempdir().unwrap();
    let (path, policy) = (folder.path().join("file"), Policy::unconfined(folder.path().into()));
    fs::write(&path, "\u{feff}a日本").unwrap();
    let file = read::start(&policy, &path, 9).unwrap().text(9).unwrap();
    assert_eq!((&*file.text, file.truncated), ("a日", true));
}

#[test]
fn what_is_at_hand_is_what_the_ordinary_way_gives() {
    let folder = tempfile::tempdir_in("/var/tmp").unwrap();
    let root = folder.path().canonicalize().unwrap();
    let mut policy = Policy::unconfined(root.clone());
    policy.mode = SandboxMode::WorkspaceWrite;
    policy.rules.push(PathRule { path: root.join("secret"), access: PathAccess::Hide });
    fs::create_dir(root.join("in")).unwrap();
    for (name, size) in [("empty", 0), ("in/a", 9000), ("large", 99_000), ("secret", 5), ("a’s", 5)]
    {
        fs::write(root.join(name), "x".repeat(size)).unwrap();
    }
    std::os::unix::fs::symlink("secret", root.join("link")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, root.join("pipe"), 0o600.into()).unwrap();
    let names =
        "empty in in/ in/a in/./a in/a/ in/a/b large secret in/../secret link pipe a's no no/no";
    for path in names.split(' ').map(|name| root.join(name)).chain(["/proc/self/environ".into()]) {
        let (stat, file) = (read::stat(&policy, &path), read::start(&policy, &path, 1));
        if let Some(quick) = at_hand::stat(&policy, &path) {
            let stat = stat.unwrap();
            assert_eq!(quick.path.as_os_str(), stat.path.as_os_str());
            assert!((quick.kind, quick.size) == (stat.kind, stat.size), "{path:?}");
        }
        if let Some(quick) = at_hand::read(&policy, &path) {
            let file = file.unwrap();
            assert_eq!((quick.start, quick.version), (file.start, file.version), "{path:?}");
        }
    }
    policy.rules.push(PathRule { path: root.join("in/a"), access: PathAccess::Hide });
    for refused in
        ["secret", "./secret", ".//secret", "in/../secret", "in//a", "link", "pipe", "large"]
    {
        assert!(at_hand::read(&policy, &root.join(refused)).is_none(), "{refused}");
    }
}
