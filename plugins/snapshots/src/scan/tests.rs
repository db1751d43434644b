//! A scanner that goes by the kernel's notices must see just what a full scan does.

use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

use fastrand::Rng;

use super::*;
use crate::Config;

const NAMES: [&str; 5] = ["a", "b", "c.log", "out", "é x"];

struct Bench {
    root: tempfile::TempDir,
    archive: Archive,
    scanner: Scanner,
}

impl Bench {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        ["work", "outside"].iter().for_each(|it| fs::create_dir(root.path().join(it)).unwrap());
        let archive = Archive::new(&root.path().join("home"), Config::default());
        let scanner = Scanner::new(&archive, &root.path().join("work"), Purpose::Record);
        Self { root, archive, scanner }
    }

    fn at(&self, path: &str) -> PathBuf {
        self.scanner.workspace.join(path)
    }

    /// As a step does: a glance, and a scan only if that is not enough.
    fn look(&mut self) -> View {
        let glanced = self.scanner.glance().cloned();
        glanced.unwrap_or_else(|| self.scanner.scan().unwrap().0)
    }

    #[track_caller]
    fn check(&mut self, context: &str) {
        let seen = self.look();
        let mut fresh = Scanner::new(&self.archive, &self.scanner.workspace, Purpose::Compare);
        let truth = fresh.scan().unwrap().0;
        let missed = self.archive.compare(Some(seen.whole), truth.whole).unwrap();
        assert_eq!((seen.tree, seen.whole), (truth.tree, truth.whole), "{context}: {missed:?}");
    }

    fn random_path(&self, random: &mut Rng) -> PathBuf {
        let parts = (0..random.usize(1..=3)).map(|_| NAMES[random.usize(..NAMES.len())]);
        self.scanner.workspace.join(parts.collect::<PathBuf>())
    }

    /// Many of these fail, as commands do.
    fn change(&self, random: &mut Rng) -> std::io::Result<()> {
        let (one, other) = (self.random_path(random), self.random_path(random));
        let outside = self.root.path().join("outside").join(NAMES[random.usize(..2)]);
        match random.u8(..16) {
            0..=2 => fs::create_dir_all(one.parent().unwrap()).and_then(|()| append(&one)),
            3 => fs::create_dir_all(one),
            4 => fs::remove_dir_all(&one).or_else(|_| fs::remove_file(&one)),
            5 | 6 => fs::rename(one, other),
            7 => fs::rename(one, outside),
            8 => append(&outside.join("a"))
                .or_else(|_| append(&outside))
                .and(fs::rename(outside, one)),
            9 | 10 => fs::hard_link(one, &other).and_then(|()| append(&other)),
            11 => {
                let passing = self.at("passing");
                fs::hard_link(one, &passing)
                    .and_then(|()| append(&passing).and(fs::remove_file(passing)))
            }
            12 => fs::set_permissions(
                one,
                PermissionsExt::from_mode([0o700, 0o755][random.usize(..2)]),
            ),
            13 => std::os::unix::fs::symlink(format!("/nowhere/{}", random.u8(..)), one),
            14 => {
                let rules = ["*.log\n", "out/\n", "/a\n!b\n", ""][random.usize(..4)];
                fs::write(one.with_file_name(".gitignore"), rules)
            }
            _ => {
                let aside = self.at("aside");
                fs::rename(&one, &aside)?;
                fs::rename(&other, &one).ok();
                fs::rename(&aside, &other).or_else(|_| fs::rename(&aside, &one))
            }
        }
    }
}

fn append(path: &Path) -> std::io::Result<()> {
    fs::File::options().append(true).create(true).open(path)?.write_all(b"more\n")
}

#[test]
fn random_changes_with_renamed_folders_and_hard_links_are_all_seen() {
    for seed in 0..24 {
        let (mut bench, mut random) = (Bench::new(), Rng::with_seed(seed));
        // With all the watches that it wants, with too few, and with none.
        bench.scanner.notices = Notices::with_watches([1000, 1000, 3, 0][seed as usize % 4]);
        // In a large folder, only the files that a notice names are looked at.
        (0..seed % 3 * 20).for_each(|n| append(&bench.at(&format!("more{n}"))).unwrap());
        for round in 0..60 {
            (0..random.usize(1..6)).for_each(|_| drop(bench.change(&mut random)));
            bench.check(&format!("seed {seed}, round {round}"));
        }
    }
}

#[test]
fn a_changed_file_is_dated_as_the_disk_dates_it() {
    let mut dated = 0;
    for seed in 0..12 {
        let (mut bench, mut random) = (Bench::new(), Rng::with_seed(seed));
        (0..seed % 3 * 20).for_each(|n| append(&bench.at(&format!("more{n}"))).unwrap());
        let mut before = bench.look().whole;
        for round in 0..60 {
            (0..random.usize(1..6)).for_each(|_| drop(bench.change(&mut random)));
            let after = bench.look().whole;
            for it in crate::changes(&bench.archive.compare(Some(before), after).unwrap()) {
                let Some(scanned) = bench.scanner.stamp_at(&it.path) else { continue };
                let place = bench.scanner.workspace.join(&it.path);
                let truth = dsh_store::Stamp::of_entry(rustix::fs::CWD, &place);
                assert_eq!(Some(scanned), truth, "seed {seed}, round {round}: {place:?}");
                dated += 1;
            }
            before = after;
        }
    }
    assert!(dated > 100, "only {dated} changes had a stamp");
}

#[test]
fn a_large_folder_that_only_gains_entries_is_seen_whole_without_a_listing() {
    let (mut bench, mut random) = (Bench::new(), Rng::with_seed(1));
    fs::write(bench.at(".gitignore"), "*.log\n").unwrap();
    (0..40).for_each(|n| append(&bench.at(&format!("old{n}"))).unwrap());
    bench.check("at first");
    for round in 0..40 {
        for _ in 0..random.usize(1..5) {
            let name = format!("{}{}", random.u8(..60), ["", ".log"][random.usize(..2)]);
            let new = bench.at(&name);
            match random.u8(..6) {
                0 => fs::create_dir(&new).and_then(|()| append(&new.join("inner"))),
                1 => std::os::unix::fs::symlink("old0", new),
                2 => std::os::unix::net::UnixListener::bind(new).map(drop),
                3 => append(&bench.at(&format!("old{}", random.u8(..40)))),
                _ => fs::write(bench.at(&format!("file{name}")), name),
            }
            .ok();
        }
        // A stamp that is old enough to be trusted is marked so by a listing, and by nothing else.
        if round == 39 {
            append(&bench.at("last")).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        bench.check(&format!("round {round}"));
    }
    assert!(bench.scanner.known.top.listed.is_some_and(|(_, is_trusted)| !is_trusted));
}

#[test]
fn random_work_in_repositories_that_come_move_and_go_is_all_seen() {
    let commands = [
        "git init -q",
        "git init -q --ref-format=reftable",
        "git add -A",
        "git add -A; git commit -qm work",
        "git commit -qm empty --allow-empty; git branch topic/$$",
        "git stash -qu",
        "git checkout -q --detach",
        "git gc -q --prune=now",
        "rm -rf .git",
        "rm -rf .git/refs/heads/topic .git/index",
    ];
    for seed in 0..6 {
        let (mut bench, mut random) = (Bench::new(), Rng::with_seed(seed));
        bench.scanner.notices = Notices::with_watches([1000, 1000, 8][seed as usize % 3]);
        for round in 0..40 {
            (0..random.usize(..4)).for_each(|_| drop(bench.change(&mut random)));
            let (path, command) =
                (bench.random_path(&mut random), random.choice(commands).unwrap());
            let folder = path.ancestors().skip(random.usize(..2)).find(|it| it.is_dir()).unwrap();
            let mut shell = Command::new("sh");
            shell.args(["-c", command]).current_dir(folder).env("EMAIL", "a@example.invalid");
            shell
                .env("GIT_CEILING_DIRECTORIES", bench.root.path())
                .env("GIT_CONFIG_GLOBAL", "/dev/null");
            shell.envs([("GIT_AUTHOR_NAME", "A"), ("GIT_COMMITTER_NAME", "A")]).output().unwrap();
            let mut fresh = Scanner::new(&bench.archive, &bench.scanner.workspace, Purpose::Draft);
            let (seen, truth) = (bench.look(), fresh.scan().unwrap().0);
            let places = [&seen, &truth].map(|view| {
                let all = bench.archive.repositories(view.repositories).unwrap();
                Vec::from_iter(all.into_iter().map(|it| it.place))
            });
            assert_eq!(
                seen, truth,
                "seed {seed}, round {round}, {command} in {folder:?}: {places:?}"
            );
        }
    }
}

#[test]
fn a_burst_that_overflows_the_queue_hides_nothing() {
    let mut bench = Bench::new();
    ["loud", "quiet"].iter().for_each(|it| fs::create_dir(bench.at(it)).unwrap());
    let mut files = ["loud/a", "loud/b"].map(|it| fs::File::create(bench.at(it)).unwrap());
    bench.check("before");
    let queue = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    (0..=queue.trim().parse().unwrap()).for_each(|n: usize| files[n % 2].write_all(b"x").unwrap());
    fs::create_dir(bench.at("quiet/new")).unwrap();
    bench.check("after the burst");
    append(&bench.at("quiet/new/late")).unwrap();
    bench.check("in a folder that was made during it");
}

#[test]
fn only_the_folders_that_changed_are_looked_at() {
    let mut bench = Bench::new();
    for path in ["a/deep/x", "b/y"] {
        fs::create_dir_all(bench.at(path).parent().unwrap()).unwrap();
        append(&bench.at(path)).unwrap();
    }
    bench.look();
    assert!(bench.scanner.glance().is_some());
    append(&bench.at("a/deep/x")).unwrap();
    assert!(bench.scanner.glance().is_none());
    let doubts = &bench.scanner.known.doubts;
    assert!(!doubts.total && doubts.reach(&bench.at("a")) && !doubts.reach(&bench.at("b")));
}

#[test]
fn an_audit_finds_a_write_through_a_link_from_outside() {
    let (mut bench, go_on) = (Bench::new(), AtomicBool::new(false));
    append(&bench.at("a")).unwrap();
    let before = bench.look();
    let link = bench.root.path().join("outside/link");
    fs::hard_link(bench.at("a"), &link).and_then(|()| append(&link)).unwrap();
    assert!(bench.scanner.audit(&go_on));
    assert_ne!(bench.look(), before);
    // From then on the file is known to have another name.
    append(&link).unwrap();
    bench.check("without an audit");
}

#[test]
fn writes_through_a_memory_map_are_seen_once_it_is_closed_and_by_the_next_process_too() {
    // Only the first write to a page moves the file's times.
    let script = "import mmap, sys, time; file = open('d/a', 'r+b'); it = mmap.mmap(file.fileno(), 0); it[0] = 49; \
                  time.sleep(0.1); print(flush=True); sys.stdin.read(); it[0] = 50";
    for meanwhile in ["true", "echo x > passing; rm passing", "ln 0 d/link", "chmod 700 d"] {
        let mut bench = Bench::new();
        fs::create_dir(bench.at("d")).unwrap();
        append(&bench.at("d/a")).unwrap();
        (0..WORTH_CACHING).for_each(|n| append(&bench.at(&n.to_string())).unwrap());
        let mut python = Command::new("python3");
        python.args(["-c", script]).current_dir(bench.at(""));
        let mut writer = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        writer.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        bench.scanner.prepare(Patience::default());
        assert!(writer.wait().unwrap().success());
        Command::new("sh").args(["-c", meanwhile]).current_dir(bench.at("")).status().unwrap();
        // The check's full scan goes by the stat cache, as a later process would.
        bench.check(meanwhile);
        let whole = bench.look().whole;
        let file = bench.archive.entry(whole, "d/a".as_ref()).unwrap().unwrap();
        assert_eq!(bench.archive.content(&file.blob().unwrap()).unwrap(), b"2ore\n", "{meanwhile}");
    }
}

#[test]
fn an_ignored_folder_is_captured_until_it_grows_vast_and_again_once_it_is_made_anew() {
    let mut bench = Bench::new();
    fs::write(bench.at(".gitignore"), "deps\n").unwrap();
    for (files, is_captured) in [(3, true), (2100, false), (2, true)] {
        if is_captured {
            fs::remove_dir_all(bench.at("deps")).ok();
        }
        fs::create_dir_all(bench.at("deps/in")).unwrap();
        (0..files).for_each(|n| append(&bench.at(&format!("deps/in/{n}"))).unwrap());
        bench.check(&format!("{files} files"));
        assert_eq!(bench.scanner.gaps().unwrap().is_empty(), is_captured);
    }
}

#[test]
fn a_scan_that_was_postponed_goes_on_from_where_it_was() {
    let mut bench = Bench::new();
    (0..10).for_each(|n| fs::write(bench.at(&n.to_string()), n.to_string().repeat(100)).unwrap());
    bench.scanner.prepare(Patience { stop: None, most_bytes: Some(250) });
    assert!(bench.scanner.glance().is_none() && bench.scanner.pack.added_bytes() == 300);
    bench.check("after the rest");
    let whole = bench.look().whole;
    for it in bench.archive.compare(None, whole).unwrap() {
        assert_eq!(bench.archive.content(&it.after.unwrap().blob().unwrap()).unwrap().len(), 100);
    }
}
