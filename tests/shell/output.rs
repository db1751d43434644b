//! Output of any amount and kind: what reaches the model, the spill and memory.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use super::*;

/// The file that a truncation marker names.
fn spill(result: &str) -> &Path {
    let marker = result.lines().find(|line| line.starts_with("[output truncated;")).unwrap();
    Path::new(marker.split_once(": ").unwrap().1.trim_end_matches(']'))
}

#[test]
fn the_model_gets_plain_text() {
    let command = r"printf '\e[31mred\e[0m\e]0;title\a\r\n1%%\r2%%\na\0b \xff é'";
    assert_eq!(World::new().play(&[], [bash(command)]), ["red\n1%\n2%\na␀b \u{fffd} é"]);
}

#[test]
fn the_middle_of_long_output_can_be_read_from_a_private_spill() {
    let world = World::new();
    let model = Model::start(|request| match &request.results()[..] {
        [] => bash("seq 100000; seq 100000 >&2"),
        [long] => bash(&format!("seq 100000 | cmp - {} && echo same", spill(long).display())),
        [long, _] => {
            Reply::call("read", json!({"file_path": spill(long), "offset": 50000, "limit": 1}))
        }
        _ => Reply::say("done"),
    });
    world.run(&model, &["headless", "Do the task"]).ok();
    let results = model.requests()[3].results();
    assert!(results[0].starts_with("1\n2\n") && results[0].ends_with("\n100000\n"));
    assert!(results[0].len() < 50_000);
    assert_has(&results[0], &["\n100000\n[stderr]\n1\n2\n"]);
    assert_eq!(results[1], "same\n");
    assert_has(&results[2], &["50000"]);
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let file = spill(&results[0]);
    assert_eq!((mode(file), mode(file.parent().unwrap())), (0o600, 0o700));
}

#[test]
fn half_a_gigabyte_without_a_newline_costs_flat_memory_and_a_capped_spill() {
    let world = World::new();
    let flood = "echo FIRST; head -c 500000000 /dev/zero | tr '\\0' x; echo LAST";
    let pause = |n| bash(&format!("touch at{n}; {}", awaiting(&format!("go{n}"))));
    let model = Model::playing([pause(0), bash(flood), pause(1)]);
    let run = world.start(&model, &["headless", "Do the task"]);
    let [before, after] = [0, 1].map(|n| {
        world.wait_for_file(&format!("at{n}"));
        let status = fs::read_to_string(format!("/proc/{}/status", run.pid())).unwrap();
        world.write(format!("go{n}"), "");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    });
    run.wait().ok();
    assert!(after < before + 32 * 1024, "the peak rose from {before} kB to {after} kB");
    let result = &model.requests()[2].results()[1];
    assert!(result.starts_with("FIRST\nxxx") && result.ends_with("xxxLAST\n"));
    assert!(result.len() < 25_000);
    assert_eq!(fs::metadata(spill(result)).unwrap().len(), 64 << 20);
}

#[test]
fn a_key_reaches_neither_a_command_nor_the_spill_nor_the_journal_nor_the_model() {
    let world = world_with("tool-bash", "{maxSpillBytes: 300000}");
    // Many copies at shifting offsets, so that reads, cuts and the cap all fall inside one.
    let copies: String = (0..20_000).map(|n| format!("{n}{API_KEY}")).collect();
    world.write("fixture", copies);
    let commands = [
        "env",
        "cat fixture",
        "grep --color=always made-up fixture",
        "head -c 28 fixture | dd bs=1 status=none",
    ];
    let results = world.play(&[], commands.map(bash));
    assert_has(&results[0], &["PATH=", &format!("DSH_SESSION_ID={}", world.session())]);
    assert!(!results[0].contains("DEEPSEEK_API_KEY"));
    assert_eq!(results[3], "0[secret removed by dsh]");
    let spills = results[1..3].iter().map(|result| fs::read_to_string(spill(result)).unwrap());
    let journal = json!(of_type(&world.events(), "tool/result")).to_string();
    for text in spills.chain(results[1..3].to_vec()).chain([journal]) {
        assert_has(&text, &["[secret removed by dsh]"]);
        assert!(!text.contains(&API_KEY[..5]) && !text.contains(&API_KEY[18..]));
    }
}
