//! Kills the scenario at every sync and at random moments, and cuts the power under it.
//!
//! `DSH_CRASH_KILLS` and `DSH_CRASH_SEED` are how `scripts/crash-test` makes more of it.

use std::{
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use tempfile::TempPath;

use super::{scenario::Round, *};

const KILLED: i32 = 137;
/// Opening a journal and recording the next intent take fewer syncs than this.
const RECOVERY_SYNCS: u64 = 10;

static SHIM: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let draft: TempPath = tempfile::NamedTempFile::new_in(folder).unwrap().into_temp_path();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/storage/sync_points.c");
    let built = Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&draft).status();
    assert!(built.unwrap().success());
    draft.persist(folder.join("sync_points.so")).unwrap();
    folder.join("sync_points.so")
});

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Plays rounds 1, 2, … on a few threads, each of which stops at its first `false`.
fn rounds(play: impl Fn(u64, &Round, &mut Rng) -> bool + Sync) {
    let (next, seed) = (AtomicU64::new(1), setting("DSH_CRASH_SEED", 1));
    let work = || {
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let (round, mut rng) = (Round::new(), Rng::with_seed(seed << 32 | number));
            let played = thread::scope(|scope| {
                let named = thread::Builder::new().name(format!("seed {seed}, round {number}"));
                named.spawn_scoped(scope, || play(number, &round, &mut rng)).unwrap().join()
            });
            if played.is_err() {
                panic!("the failed round is kept in {}", round.world.root.keep().display());
            } else if matches!(played, Ok(false)) {
                return;
            }
        }
    };
    let threads = thread::available_parallelism().unwrap().get().min(8) + 1;
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
}

pub fn sync_log(world: &World) -> PathBuf {
    world.root.path().join("syncs")
}

fn kill_at_sync(round: &Round, sync: u64) -> Ended {
    round.go_on(|command| run_until_sync(command, &sync_log(&round.world), sync))
}

/// The run is killed as it is about to make that sync, if it gets so far.
pub fn run_until_sync(command: &mut Command, log: &Path, sync: u64) -> Ended {
    command.env("LD_PRELOAD", &*SHIM).env("SYNC_LOG", log);
    Running::start(command.env("KILL_AT_SYNC", sync.to_string())).wait()
}

/// Kills the run at the sync with the round's number, and its recovery too. After each kill
/// `aftermath` has its turn.
fn at_every_sync(aftermath: impl Fn(&Round, &mut Rng, bool) + Sync) {
    let (points, kills) = (AtomicU64::new(0), AtomicU64::new(0));
    rounds(|number, round, rng| {
        let first = kill_at_sync(round, number);
        if first.code != KILLED {
            round.check(first);
            return false;
        }
        aftermath(round, rng, false);
        let second = kill_at_sync(round, number % RECOVERY_SYNCS + 1);
        points.fetch_max(number, Ordering::Relaxed);
        kills.fetch_add(1 + u64::from(second.code == KILLED), Ordering::Relaxed);
        if second.code != KILLED {
            second.ok();
        }
        aftermath(round, rng, true);
        round.finish();
        true
    });
    let (points, kills) = (points.into_inner(), kills.into_inner());
    assert!(points > 25, "only {points} syncs were seen");
    println!("{kills} kills at {points} sync points");
}

#[test]
fn a_run_that_is_killed_at_any_sync_and_again_in_recovery_finishes() {
    at_every_sync(|_, _, _| {});
}

#[test]
fn a_run_finishes_after_a_power_cut_takes_what_was_not_synced() {
    // Some rounds keep their power through the first kill, so two logs have unsynced ends.
    at_every_sync(|round, rng, is_last| {
        if is_last || rng.bool() {
            cut_power(&round.world, rng);
        }
    });
}

/// The second of two commands makes the syncs of these files fail. No request may follow it.
fn run_onto_a_failing_disk(world: &World, files: &str) -> impl Fn(&[&str]) -> Ended {
    let command =
        |text: &str| Reply::call("bash", json!({"command": text, "description": "Write"}));
    let replies = [command("echo 1 > a"), command(&format!("ln -s {files} failing-disk"))];
    let (model, log) = (Model::playing(replies), sync_log(world));
    let run = move |model: &Model, args: &[&str]| {
        run_until_sync(world.command(args).env("DEEPSEEK_BASE_URL", model.url()), &log, 0)
    };
    run(&model, &["headless", "Write"]).fails(1, &["Input/output error", "dsh resume"]);
    assert_eq!(model.requests().len(), 2);
    move |args| run(&model, args)
}

#[test]
fn no_request_is_sent_while_the_journal_is_being_synced() {
    let world = World::new();
    let run = run_onto_a_failing_disk(&world, ".log");
    fs::remove_file(world.workspace.join("failing-disk")).unwrap();
    run(&["resume"]).ok();
}

#[test]
fn no_event_is_stored_that_names_blobs_which_could_not_be_synced() {
    let world = World::new();
    let run = run_onto_a_failing_disk(&world, "packs/shared-");
    let changes = world.dsh(&["changes"]).ok();
    assert!(changes.contains("+++ b/a") && !changes.contains("failing-disk"), "{changes}");
    // The fault cannot stop the run again.
    run(&["resume"]).ok();
    assert!(world.dsh(&["replay"]).ok().contains("a snapshot failed"));
}

/// Cuts each write-ahead log back to any point after its last sync, and loses some of the small
/// files that are never synced.
pub fn cut_power(world: &World, rng: &mut Rng) {
    let log = fs::read_to_string(sync_log(world)).unwrap();
    let syncs = log.lines().filter_map(|line| line.split_once(' '));
    let synced: BTreeMap<_, usize> =
        syncs.map(|(size, path)| (PathBuf::from(path), size.parse().unwrap())).collect();
    for (path, content) in files(&world.home.join("journals")) {
        if path.extension().is_some_and(|kind| kind == "log") {
            let safe = synced.get(&path).copied().unwrap_or(0).min(content.len());
            let kept = if rng.bool() { safe } else { rng.usize(safe..=content.len()) };
            fs::write(&path, &content[..kept]).unwrap();
        } else if !path.parent().unwrap().ends_with("db") && rng.u8(..4) == 0 {
            fs::write(&path, "").unwrap();
        }
    }
}

#[test]
fn a_run_that_is_killed_at_random_moments_finishes() {
    let (wanted, kills) = (setting("DSH_CRASH_KILLS", 150), AtomicU64::new(0));
    let runs = AtomicU64::new(0);
    rounds(|_, round, rng| {
        // The window widens until the run gets through, whatever the machine's speed.
        let mut window = Duration::from_millis(10);
        let last = loop {
            let ended = round.go_on(|command| {
                let (run, began) = (Running::start(command), Instant::now());
                // Not a wait for anything: this picks the moment.
                thread::sleep(window.mul_f64(rng.f64()).saturating_sub(began.elapsed()));
                run.kill()
            });
            if ended.code != KILLED {
                break ended;
            }
            kills.fetch_add(1, Ordering::Relaxed);
            window = window.mul_f64(1.3);
        };
        round.check(last);
        runs.fetch_add(1, Ordering::Relaxed);
        kills.load(Ordering::Relaxed) < wanted
    });
    println!("{} kills at random moments of {} runs", kills.into_inner(), runs.into_inner());
}
