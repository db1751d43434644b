//! Our archives and the original's logs, through `dsh import`.

use super::*;
use crate::{protocols::import_cases::SAMPLE, storage::files};
use dsh_events::Member;

/// A refusal stores nothing. What is accepted opens, verifies, and can be passed on.
fn check(world: &World, path: &Path) -> bool {
    for stored in ["journals", "blobs"] {
        fs::remove_dir_all(world.home.join(stored)).ok();
    }
    let imported = world.dsh(&["import", path.to_str().unwrap()]);
    let (is_whole, store) = (is_accepted(&imported), dsh_store::on_disk(&world.home));
    let trees = store.trees().unwrap();
    assert_eq!(trees.len(), imported.stdout.lines().count(), "it stored what it did not print");
    for tree in trees {
        let id = tree.id().as_str();
        let verified = world.dsh(&["replay", id, "--verify"]);
        // That is how a changed message is meant to show.
        let is_changed = verified.stderr.contains("but the events before it give");
        assert!(is_accepted(&verified) || is_changed, "it does not verify: {}", verified.stderr);
        let root = tree.read().unwrap();
        for member in Member::subagents_through(root.last_member().unwrap()) {
            let loaded = dsh_journal::load(&tree, &root.relative(member).unwrap());
            loaded.unwrap_or_else(|error| panic!("a subagent does not open: {error:#}"));
        }
        let archive = world.workspace.join("again.dsh");
        let again = archive.to_str().unwrap();
        for command in [&["replay", id][..], &["export", id, "-o", again], &["import", again]] {
            let ended = world.dsh(command);
            assert!(is_accepted(&ended), "{} fails: {}", command[0], ended.stderr);
        }
        fs::remove_file(archive).unwrap();
    }
    is_whole
}

#[test]
fn an_archive_is_refused_whole_or_opens() {
    let (world, golden) = (World::new(), repository().join(GOLDEN));
    for (path, content) in files(&golden) {
        world.write(world.home.join(path.strip_prefix(&golden).unwrap()), content);
    }
    let unpacked = |id: &Value| {
        let id = id.as_str().unwrap();
        let file = world.dsh(&["export", id, "--files"]).ok();
        zstd::decode_all(&fs::read(world.workspace.join(file.trim())).unwrap()[..]).unwrap()
    };
    let sessions: Vec<Value> =
        serde_json::from_str(&world.dsh(&["sessions", "--all", "--json"]).ok()).unwrap();
    let mutator = Mutator::of_lines(sessions.iter().map(|it| unpacked(&it["id"])).collect());
    fuzz(
        "archives",
        100,
        |rng| mutator.case(rng),
        move |lines| check(&world, &world.write("case.dsh", zstd::encode_all(lines, 1).unwrap())),
    );
}

#[test]
fn a_log_of_the_original_is_refused_whole_or_opens() {
    let text = |log: &[Value]| log.iter().flat_map(|it| format!("{it}\n").into_bytes()).collect();
    let logs: [Vec<u8>; 2] = [text(&SAMPLE.root), text(&SAMPLE.kid)];
    let mutator = Mutator::of_lines(logs.clone().into());
    // A log is cut at a gap in its numbers, which would hide most changes to its order.
    let numbered = regex::bytes::Regex::new(r#"(?m)^(\{"type":"[^"\n]*","seq":)\d+"#).unwrap();
    assert_eq!(numbered.find_iter(&logs[0]).count(), SAMPLE.root.len() - 1);
    let make = |rng: &mut Rng| {
        let (log, mut seqs) = (mutator.case(rng), 0..);
        let renumber = |found: &regex::bytes::Captures| {
            [&found[1], seqs.next().unwrap().to_string().as_bytes()].concat()
        };
        if rng.u8(..4) == 0 { log } else { numbered.replace_all(&log, renumber).into() }
    };
    let world = World::new();
    world.write(world.home.join(&SAMPLE.image.0), &SAMPLE.image.1);
    fuzz("logs", 30, make, move |log| {
        // A log is trusted more in the home's own folder.
        let folder = world.home.join(["sessions", "elsewhere"][log.len() % 2]);
        let [root, kid] = &logs;
        let is_root = log.starts_with(&root[..root.iter().position(|it| *it == b'\n').unwrap()]);
        world.write(folder.join("p/a/session.v4.jsonl"), if is_root { kid } else { root });
        world.write(folder.join("p/b/session.v4.jsonl"), log);
        check(&world, &folder)
    });
}
