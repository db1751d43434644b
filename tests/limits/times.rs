//! The limits of time that no setting changes. The tests move the clock of `dsh`, and do not wait.

use std::{
    fs::File,
    net::TcpListener,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use super::*;
use crate::userland::{module, running};

/// A plugin's handler that makes the file `begun`, and never answers.
const HANG: &str =
    "async (ctx) => { await ctx.files.write('begun', ''); await new Promise(() => {}) }";

/// A headless run with `clock.c` preloaded.
struct Hurried {
    run: Running,
    ahead: PathBuf,
}

impl Hurried {
    fn start(world: &World, url: &str, task: &str) -> Self {
        let [library, ahead] = ["clock.so", "ahead"].map(|name| world.root.path().join(name));
        let mut compile = world.program("cc");
        compile.args(["-shared", "-fPIC", &format!("-DAHEAD={ahead:?}"), "-o"]).arg(&library);
        Running::start(compile.arg(repository().join("tests/limits/clock.c"))).wait().ok();
        let mut command = world.command(&["headless", task]);
        // `LD_PRELOAD` has no way to write a path with a space, which the checkout's may have.
        let preloaded = Path::new("..").join(library.file_name().unwrap());
        command.env("LD_PRELOAD", preloaded).env("DEEPSEEK_BASE_URL", url);
        Self { run: Running::start(&mut command), ahead }
    }

    /// Moves the clock to a second past this limit.
    fn pass(self, ms: usize) -> Running {
        File::create(&self.ahead).unwrap().set_len(ms as u64 / 1000 + 1).unwrap();
        self.run
    }
}

#[test]
fn a_connection_that_is_never_made_is_given_up() {
    let (world, deaf) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    world.patch("- {id: llm-retry, config: {maxRetries: 0}}");
    deaf.set_nonblocking(true).unwrap();
    // The handshake of TLS is part of making the connection.
    let dsh = Hurried::start(&world, &format!("https://{}", deaf.local_addr().unwrap()), "Go");
    let mut connection = None;
    wait_until("dsh connects", || {
        connection = deaf.accept().ok();
        connection.is_some()
    });
    dsh.pass(limit("Making a connection")).wait().fails(1, &["cannot reach", "timed out"]);
}

#[test]
fn a_command_that_gives_no_key_is_given_up() {
    let mut world = World::new();
    world.set_env("DEEPSEEK_API_KEY", "");
    // It prints more than a pipe holds, so it makes the file only once dsh is waiting for it.
    let command = ["sh", "-c", "head -c 2000000 /dev/zero; touch begun; exec sleep 600"];
    world.patch(&json!([{"id": "llm-deepseek", "config": {"apiKeyCommand": command}}]).to_string());
    let dsh = Hurried::start(&world, "http://127.0.0.1:0", "Go");
    world.wait_for_file("begun");
    dsh.pass(limit("`apiKeyCommand`")).wait().fails(1, &["no token", "over a minute"]);
}

#[test]
fn a_slow_search_is_stopped() {
    let world = World::new();
    world.write("slow/a", "x");
    // The search reads this for its rules, and so stands still until the pipe is closed.
    let rules = world.workspace.join("slow/.ignore");
    Running::start(world.program("mkfifo").arg(&rules)).wait().ok();
    let model = Model::playing([Reply::call("grep", json!({"pattern": "x"}))]);
    let (dsh, mut pipe) = (Hurried::start(&world, &model.url(), "Go"), None);
    wait_until("the search opens the pipe", || {
        pipe = File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&rules).ok();
        pipe.is_some()
    });
    let run = dsh.pass(limit("A search's time"));
    drop(pipe);
    run.wait().ok();
    assert_has(&model.requests().pop().unwrap().results()[0], &["took more than 30s"]);
}

#[test]
fn a_listener_a_setup_or_a_panel_that_never_answers_is_stopped() {
    let cases = [
        (format!("dsh.hook('agent/wake', {HANG})"), "Go", 0),
        ("console.error('begun'); await new Promise(() => {})".into(), "Go", 0),
        (format!("dsh.panel({{ title: 'Slow', press() {{}}, render: {HANG} }})"), "/panel", 1),
    ];
    let cases: Vec<_> = cases
        .into_iter()
        .zip(["A plugin's listener", "A plugin's `setup`", "Drawing a plugin's panel"].map(limit))
        .collect();
    check_each(&cases, |((setup, task, code), ms)| {
        let world = running(&module("conversation: true, write: ['.']", setup));
        let model = Model::playing([]);
        let dsh = Hurried::start(&world, &model.url(), task);
        wait_until("it has begun", || {
            world.exists("begun") || dsh.run.stderr().contains("it: begun")
        });
        dsh.pass(*ms).wait().fails(*code, &[&format!("demo gave no answer in {} s", ms / 1000)]);
    });
}
