//! `dsh rm` and `dsh gc`.

use std::time::SystemTime;

use dsh_store::BlobStore;

use super::*;

const MEGABYTE: usize = 1 << 20;

fn size(folder: &Path) -> usize {
    files(folder).values().map(Vec::len).sum()
}

/// A megabyte that does not compress.
fn noise(seed: u64) -> Vec<u8> {
    let mut noise = vec![0; MEGABYTE];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    noise
}

fn make_old(folder: &Path) {
    for path in files(folder).keys() {
        fs::File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
}

/// The file as of the end of the session's first turn.
fn recall(world: &World, id: &str, name: &str) -> Vec<u8> {
    let into = tempfile::tempdir_in(world.root.path()).unwrap();
    world.dsh(&["fork", id, "--at", "turn:1", "--into", into.path().to_str().unwrap()]).ok();
    fs::read(into.path().join(name)).unwrap()
}

#[test]
fn rm_removes_only_what_is_named_and_nothing_that_runs() {
    let world = World::new();
    let [first, second] = ["one", "two"].map(|task| say_hello(&world, task));
    let fork = world.dsh(&["fork", &first, "--at", "turn:1"]).ok();
    world.dsh(&["rm"]).fails(2, &["SESSION"]);
    world.dsh(&["rm", ""]).fails(1, &["cannot be a session id"]);
    world.dsh(&["rm", ".."]).fails(1, &["cannot be a session id"]);
    world.dsh(&["rm", &first, "slip"]).fails(1, &["no session slip"]);
    world.dsh(&["rm", &format!("{first}.1")]).fails(1, &["subagent"]);
    assert_eq!(world.sessions().len(), 3);

    let model = Model::playing([Reply::say("…").then_hang()]);
    let run = world.start(&model, &["resume", &second, "Go on"]);
    model.wait_for_requests(1);
    let removal = world.dsh(&["rm", &second, &first[..8], &first]);
    removal.fails(1, &[&format!("open in process {}", run.pid())]);
    assert_eq!(removal.stdout, format!("{first}\n"));
    assert_eq!(dsh_store::paths_in(&world.home.join("journals")).len(), 2);
    assert_eq!(world.run(&model, &["resume", fork.trim(), "Go on"]).ok(), "done\n");
}

#[test]
fn gc_frees_the_snapshots_of_removed_sessions_and_keeps_what_others_share() {
    let (world, change) = (World::new(), || bash("date +%N > stamp"));
    let blobs = world.home.join("blobs");
    world.write("shared", noise(1));
    world.write("only", noise(2));
    world.play(&[], [change()]);
    let first = world.session();
    fs::remove_file(world.workspace.join("only")).unwrap();
    world.play(&[], [change()]);
    let second = world.session();
    world.dsh(&["gc"]).ok();
    assert!(size(&blobs) > 2 * MEGABYTE);

    world.dsh(&["rm", &first]).ok();
    assert!(world.dsh(&["gc"]).ok().contains("MB  snapshots"));
    assert!((MEGABYTE..2 * MEGABYTE).contains(&size(&blobs)));
    assert!(recall(&world, &second, "shared") == noise(1));
}

#[test]
fn a_running_session_stores_again_what_gc_took_from_under_it() {
    let world = World::new();
    world.write("file", noise(1));
    world.play(&[], [bash("rm file")]);
    let first = world.session();
    world.write("../kept", noise(1));
    let model = Model::playing([bash(
        "touch started; until [ -e go ]; do sleep 0.01; done; cp ../kept file",
    )]);
    let run = world.start(&model, &["headless", "Bring it back"]);
    world.wait_for_file("started");
    world.dsh(&["rm", &first]).ok();
    world.dsh(&["gc"]).ok();
    assert!(size(&world.home.join("blobs")) < MEGABYTE);
    world.write("go", "");
    run.wait().ok();
    assert!(recall(&world, &world.session(), "file") == noise(1));
}

#[test]
fn gc_keeps_images_that_are_named_or_new_and_all_blobs_beside_a_damaged_session() {
    let world = World::new();
    let pixel =
        b"GIF89a\x01\0\x01\0\x80\0\0\xff\0\0\0\0\0\x2c\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0\x3b";
    world.write("a.gif", pixel);
    world.play(&[], [Reply::call("read_image", json!({"file_path": "a.gif"}))]);
    let (id, blobs) = (world.session(), BlobStore::new(&world.home));
    let old = blobs.put(b"old").unwrap();
    make_old(&world.home.join("blobs"));
    let new = blobs.put(b"new").unwrap();

    let bad = say_hello(&world, "two");
    fs::remove_file(folder(&world, &bad).join("db/CURRENT")).unwrap();
    world.dsh(&["gc"]).fails(1, &[&format!("dsh rm {bad}")]);
    assert!(blobs.get(&old).is_ok());
    world.dsh(&["rm", &bad]).ok();
    world.dsh(&["gc"]).ok();
    assert!(blobs.get(&old).is_err() && blobs.get(&new).is_ok());
    let model = Model::playing([]);
    world.run(&model, &["resume", &id, "Look again"]).ok();
    assert_eq!(model.requests()[0].texts(model::Kind::Image).len(), 1);
}

#[test]
fn gc_removes_what_crashes_left_and_not_what_is_being_made() {
    let world = World::new();
    let store = dsh_store::on_disk(&world.home);
    let _busy = (store.stage(&"busy".into()).unwrap(), store.create(&"new".into()).unwrap());
    drop((store.stage(&"dead".into()).unwrap(), store.create(&"unborn".into()).unwrap()));
    world.write(folder(&world, ".removed-old/db/CURRENT"), "");
    assert!(world.sessions().is_empty());
    world.dsh(&["replay", "unborn"]).fails(1, &["no session unborn"]);
    world.dsh(&["gc"]).ok();
    let mut left = dsh_store::paths_in(&world.home.join("journals"));
    left.sort();
    assert_eq!(left, [folder(&world, ".staged-busy"), folder(&world, "new")]);
}

#[test]
fn caches_go_when_asked_or_with_their_last_session_and_never_under_a_running_one() {
    let world = World::new();
    let fill =
        "mkdir -p ~/.cache/pip && seq 300000 | tee ~/.cache/pip/wheel && chmod a-w ~/.cache/pip";
    let model = Model::playing([bash(fill), Reply::say("…").then_hang()]);
    let run = world.start(&model, &["headless", "Fetch"]);
    model.wait_for_requests(2);
    let held = || size(&world.home.join("sandbox"));
    let full = held();
    assert!(full > 3 * MEGABYTE);
    world.dsh(&["gc", "--caches"]).ok();
    run.kill();
    world.dsh(&["gc"]).ok();
    assert_eq!(held(), full);
    world.dsh(&["rm", &world.session()]).ok();
    world.dsh(&["gc"]).ok();
    assert!((MEGABYTE..full).contains(&held()), "the output goes, and the fresh cache stays");
    world.dsh(&["gc", "--caches"]).ok();
    assert_eq!(held(), 0);
}
