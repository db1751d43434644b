//! One suite for the `fs` and `subprocess` seams, run on the local rows, on the remote one, and on a script plugin's machine.

/// Makes three tests of each case.
macro_rules! conformance {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            #[test]
            fn locally() {
                super::locally(super::$case);
            }

            #[test]
            fn through_sshd() {
                super::through_sshd(super::$case);
            }

            #[test]
            fn through_a_plugin() {
                super::through_a_plugin(super::$case);
            }
        }
    )*};
}

mod fs;
mod subprocess;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use dsh_actors::{Kernel, Launch, NoConfig, Plugin, Row, block_on, seams::*};
use dsh_events::SandboxMode;

use super::Machine;
use crate::support::{Value, World, json};

/// The local `subprocess` row starts its helpers from the running program, which is this one.
#[used]
#[unsafe(link_section = ".init_array")]
static BECOME_HELPER: extern "C" fn() = {
    extern "C" fn become_helper() {
        dsh_profiles::become_helper_if_asked();
    }
    become_helper
};

struct Seams {
    fs: Fs,
    subprocess: Subprocess,
    /// It may write the workspace, but for `guarded`, and may not read `hidden` there.
    policy: Arc<Policy>,
    /// Where the test finds the workspace's files.
    disk: PathBuf,
}

impl Seams {
    /// As the seams know it.
    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.policy.workspace.join(name)
    }

    fn put(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.disk.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn get(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.disk.join(name)).unwrap()
    }
}

fn locally(case: impl AsyncFnOnce(Seams)) {
    let world = World::new();
    let rows = vec![("fs-local", Value::Null), ("subprocess", Value::Null)];
    run(&world, &world.workspace, rows, case);
}

fn through_sshd(case: impl AsyncFnOnce(Seams)) {
    let world = World::new();
    let machine = Machine::beside(&world);
    run_on(&world, &machine, case);
    let here: Vec<_> =
        world.workspace.read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!((here, machine.logins()), (vec![".git".into()], 1));
}

fn through_a_plugin(case: impl AsyncFnOnce(Seams)) {
    let world = World::new();
    let (_service, dsh) = (super::hosted::serve(&world), world.command(&[]));
    let (home, dsh) = (world.user.display(), dsh.get_program().display());
    // What `plugin:hosted` stands for, but that the running program is not dsh.
    let command = format!("env -i HOME={home} {dsh} plugin carry hosted --worker");
    run(&world, &world.workspace, vec![("remote", json!({"command": command}))], case);
}

fn run_on(world: &World, machine: &Machine, case: impl AsyncFnOnce(Seams)) {
    let command = format!("{}/ssh box", machine.client_programs().display());
    run(world, &machine.disk, vec![("remote", json!({"command": command}))], case);
}

fn run(world: &World, disk: &Path, rows: Vec<(&str, Value)>, case: impl AsyncFnOnce(Seams)) {
    let (workspace, own) = (&world.workspace, world.root.path().join("own"));
    std::fs::create_dir(&own).unwrap();
    let rule = |path: PathBuf, access| PathRule { path, access };
    let rules = vec![
        rule(own.clone(), PathAccess::Write),
        rule(workspace.clone(), PathAccess::Write),
        rule(workspace.join("guarded"), PathAccess::Protect),
        rule(workspace.join("hidden"), PathAccess::Hide),
    ];
    let (mode, workspace, spill) =
        (SandboxMode::WorkspaceWrite, workspace.clone(), workspace.join("spill"));
    let policy = Arc::new(Policy {
        mode,
        network: false,
        hosts: Vec::new(),
        workspace,
        spill,
        scratch: own,
        rules,
        view: None,
    });

    let (started, mut seams) = tokio::sync::mpsc::unbounded_channel();
    let suite = Plugin::new("suite", move |_: NoConfig, cx| {
        started.send((cx.inject()?, cx.inject()?, cx.kernel.clone())).ok();
        Ok(())
    });
    let mut catalogue = dsh::built_in_plugins();
    catalogue.push(suite.injects::<Fs>().injects::<Subprocess>().essential());
    let row = |(name, config): (&str, Value)| {
        let plugin = catalogue.iter().find(|plugin| plugin.name == name).unwrap().clone();
        Row { id: name.into(), plugin, config }
    };
    let rows = rows.into_iter().chain([("suite", Value::Null)]).map(row).collect();
    let (home, user_home) = (world.home.clone(), Some(world.user.clone()));
    let launch = Launch { home, user_home, cwd: world.workspace.clone(), flags: Vec::new() };
    let test = async {
        let (fs, subprocess, kernel): (_, _, Kernel) = seams.recv().await.unwrap();
        let seams = Seams { fs, subprocess, policy, disk: disk.into() };
        seams.put("guarded", "as it was");
        seams.put("hidden/key", "needle");
        tokio::time::timeout(Duration::from_secs(60), case(seams)).await.unwrap();
        kernel.exit(Ok(0));
    };
    let kernel = Kernel::run(rows, launch, |problem| panic!("{problem}"));
    block_on(async { tokio::join!(kernel, test).0 }).unwrap().unwrap();
}

#[test]
fn across_a_drop_a_read_is_sent_again_and_a_write_is_not() {
    let world = World::new();
    let machine = Machine::beside(&world);
    run_on(&world, &machine, async |seams: Seams| {
        let Seams { fs, policy, .. } = &seams;
        fs.stat(policy.clone(), seams.path("")).await.unwrap();
        machine.fall_silent();
        let write = fs.write(policy.clone(), seams.path("new"), None, "lost".into());
        let read = fs.read_text(policy.clone(), seams.path("guarded"), 100);
        // Messages are taken in order, so both have been sent by now.
        fs.cancel_search(0).await.unwrap();
        machine.cut();
        assert_eq!(write.await.unwrap_err().code.as_str(), "TOOL_OUTCOME_UNKNOWN");
        assert_eq!(read.await.unwrap().text, "as it was");
    });
    assert!(!machine.disk.join("new").exists());
}
