//! A script stops at its limits and reaches nothing, and the session goes on.

use super::*;

const TIGHT: &str =
    "- {id: code-runtime, config: {computeSeconds: 1, memoryMb: 16, outputMb: 1, maxCalls: 20}}";

#[track_caller]
fn check(source: &str, words: &[&str]) {
    let said = results(&coding(TIGHT), &[source, "return 'alive'"]);
    assert_has(&said[0], words);
    assert_eq!(said[1], "alive");
}

#[test]
fn an_endless_loop_stops_at_the_time_limit() {
    check(
        "console.log('began'); for (;;) try { for (;;); } catch {}",
        &["1 s of computing", "computeSeconds", "began"],
    );
}

#[test]
fn a_memory_bomb_stops_at_the_memory_limit() {
    check(
        "const all = []; for (;;) all.push(new Uint8Array(1e6))",
        &["16 MB of memory", "memoryMb"],
    );
    check(
        "globalThis.all = null; for (;;) all = {all, text: 'x'.repeat(500)}",
        &["16 MB of memory"],
    );
}

#[test]
fn endless_output_calls_and_recursion_stop() {
    check("const line = 'x'.repeat(1e5); for (;;) console.log(line)", &["1 MB of output", "cut"]);
    check("for (;;) await tools.glob({pattern: '*'})", &["20 calls", "maxCalls"]);
    check("const down = () => down() + 1; down()", &["RangeError", "stack"]);
}

#[test]
fn a_script_has_no_way_out_but_its_tools() {
    let source = "return [typeof require, typeof process, typeof fetch, typeof std, typeof os, typeof setTimeout,
        await import('os').then(() => 'imported', () => 'undefined')].filter((it) => it != 'undefined').length";
    assert_eq!(results(&coding(""), &[source]), ["0"]);
}

#[test]
fn the_script_s_process_is_confined_holds_no_key_and_ends_with_the_harness() {
    let world = with_workflow("await agent('task:slow')");
    let model = Model::start(|_| Reply::say("never").then_hang());
    let running = world.start(&model, &RUN);
    model.wait_for_requests(1);
    let fact = |pid: &str, name: &str| {
        std::fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default()
    };
    let is_engine = |pid: &String| {
        fact(pid, "status").contains(&format!("PPid:\t{}\n", running.pid()))
            && fact(pid, "cmdline").contains("--script-engine")
    };
    let mut pids = std::fs::read_dir("/proc")
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    let engine = pids.find(is_engine).unwrap();
    assert_has(&fact(&engine, "status"), &["Seccomp:\t2", "NoNewPrivs:\t1"]);
    assert_eq!(fact(&engine, "environ"), "TZ=UTC0\0");
    running.kill();
    wait_until("the script's process ends", || fact(&engine, "cmdline").is_empty());
}
