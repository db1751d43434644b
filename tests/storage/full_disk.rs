//! A real file system of a few megabytes as the home, which is then filled.

use std::{io::Write, sync::Arc};

use super::*;

/// A tmpfs in namespaces of its own, so that making it needs no root.
struct SmallDisk {
    world: World,
    keeper: Running,
}

impl SmallDisk {
    fn new() -> Self {
        let (world, script) = (
            World::new(),
            "mount -t tmpfs -o size=4m disk \"$DSH_HOME\" && echo ready && exec sleep 600",
        );
        let keeper = Running::start(world.program("unshare").args(["-Urm", "sh", "-c", script]));
        wait_until("the disk is mounted", || !(keeper.stdout() + &keeper.stderr()).is_empty());
        assert_eq!(keeper.stderr(), "");
        Self { world, keeper }
    }

    fn filler(&self) -> PathBuf {
        format!("/proc/{}/root{}/filler", self.keeper.pid(), self.world.home.display()).into()
    }

    fn run(&self, model: &Model, args: &[&str]) -> Ended {
        let mut command = self.world.program("nsenter");
        command.args(["-U", "-m", "--preserve-credentials", "-t", &self.keeper.pid().to_string()]);
        command.args(["env", "-C"]).arg(&self.world.workspace).arg(env!("CARGO_BIN_EXE_dsh"));
        Running::start(command.args(args).env("DEEPSEEK_BASE_URL", model.url())).wait()
    }
}

/// Leaves this many pages free.
fn fill(filler: &Path, pages: u64) {
    let mut file = fs::File::options().append(true).create(true).open(filler).unwrap();
    while file.write_all(&[1; 4096]).is_ok() {}
    file.set_len(file.metadata().unwrap().len() - pages * 4096).unwrap();
}

/// Its answers are larger than the slack in any file's last page.
fn counter(before_answer: impl Fn(usize) + Send + Sync + 'static) -> Model {
    Model::start(move |request| {
        let step = request.results().len();
        before_answer(step);
        match step {
            0..4 => bash(&format!("echo {step} >> count")).with_text("word".repeat(2000)),
            _ => Reply::say("done"),
        }
    })
}

#[test]
fn a_full_disk_stops_the_run_before_its_next_effect_and_it_goes_on_once_there_is_room() {
    let (disk, once) = (SmallDisk::new(), Arc::new(std::sync::Once::new()));
    let filler = disk.filler();
    let model = counter(move |step| {
        if step == 2 {
            once.call_once(|| fill(&filler, 0));
        }
    });
    disk.run(&model, &["headless", "Count"]).fails(1, &["no space left", "dsh gc", "dsh resume"]);
    assert_eq!((&*disk.world.read("count"), model.requests().len()), ("0\n1\n", 3));

    fill(&disk.filler(), 0);
    assert!(disk.run(&model, &["sessions"]).ok().contains("interrupted"));
    assert!(disk.run(&model, &["replay"]).ok().contains("echo 1"));
    disk.run(&model, &["gc"]).ok();
    for writes in [&["resume"][..], &["headless", "Another"], &["fork", "--at", "3"]] {
        fill(&disk.filler(), 0);
        disk.run(&model, writes).fails(1, &["no space left"]);
    }
    fill(&disk.filler(), 0);
    let doctor = disk.run(&model, &["doctor"]);
    assert!(doctor.code == 1 && doctor.stdout.contains("No space left"), "{doctor:?}");
    assert_eq!(model.requests().len(), 3);

    fs::remove_file(disk.filler()).unwrap();
    assert_eq!(disk.run(&model, &["resume"]).ok(), "done\n");
    assert_eq!(disk.world.read("count"), "0\n1\n2\n3\n");
    let listed: Vec<Value> =
        serde_json::from_str(&disk.run(&model, &["sessions", "--json"]).ok()).unwrap();
    assert_eq!(listed.len(), 1);

    fill(&disk.filler(), 0);
    disk.run(&model, &["rm", listed[0]["id"].as_str().unwrap()]).ok();
    assert_eq!(disk.run(&model, &["sessions", "--json"]).ok(), "[]\n");
}

#[test]
fn a_run_that_is_given_room_a_little_at_a_time_finishes_with_each_effect_once() {
    let (disk, model, mut stops) = (SmallDisk::new(), counter(drop), 0);
    let answer = loop {
        fill(&disk.filler(), stops);
        let args: &[&str] = match disk.run(&model, &["sessions", "--json"]).ok().as_str() {
            "[]\n" => &["headless", "Count"],
            listed if listed.contains("\"error\"") => panic!("{listed}"),
            _ => &["resume"],
        };
        let ended = disk.run(&model, args);
        if ended.code == 0 {
            break ended.stdout;
        }
        ended.fails(1, &["no space left"]);
        stops += 1;
    };
    assert!(answer == "done\n" && stops > 5, "{stops}: {answer}");
    let (count, results) = (disk.world.read("count"), model.requests().pop().unwrap().results());
    assert!(count.lines().is_sorted_by(|a, b| a < b), "{count}");
    for (step, result) in results.iter().enumerate() {
        assert!(count.contains(&step.to_string()) || result.starts_with("Error"), "{result}");
    }
    disk.run(&model, &["replay", "--verify"]).ok();
}
