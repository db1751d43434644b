//! A user with a home and a workspace, all temporary, who runs the real binary.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

use super::{Ended, Model, Reply, Running, wait_until};

pub const API_KEY: &str = "sk-made-up-0123456789abcdef";

pub struct World {
    /// Holds the rest. It is not under `/tmp`, which the sandbox may treat differently.
    pub root: TempDir,
    /// `$HOME`.
    pub user: PathBuf,
    /// `$DSH_HOME`.
    pub home: PathBuf,
    /// A fresh git repository, and the folder that `dsh` is run in.
    pub workspace: PathBuf,
    env: Vec<(String, String)>,
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    pub fn new() -> Self {
        Self::under(Path::new(env!("CARGO_TARGET_TMPDIR")))
    }

    pub fn under(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        let root = TempDir::new_in(folder.canonicalize().unwrap()).unwrap();
        let (user, workspace) = (root.path().join("user"), root.path().join("workspace"));
        let world = Self { home: user.join(".dsh"), root, user, workspace, env: Vec::new() };
        fs::create_dir_all(&world.home).unwrap();
        fs::create_dir(&world.workspace).unwrap();
        assert!(world.program("git").args(["init", "-q"]).status().unwrap().success());
        world
    }

    /// Sets a variable for every later command.
    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    /// Writes a file and its folders. A relative path is in the workspace.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.workspace.join(path).exists()
    }

    #[track_caller]
    pub fn wait_for_file(&self, path: &str) {
        wait_until(&format!("{path} exists"), || self.exists(path));
    }

    /// Replaces the home's patch, which applies to every later command.
    pub fn patch(&self, yaml: &str) {
        self.write(self.home.join("cordis.patch.yml"), yaml);
    }

    /// Any program, in the workspace, with this user's environment and no other.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.workspace).stdin(Stdio::null()).env_clear();
        // `scripts/test` names the folder of a newer git where the machine's is too old.
        let git = std::env::var("DSH_TEST_GIT").map(|it| it + ":").unwrap_or_default();
        command.env("PATH", git + "/usr/local/bin:/usr/bin:/bin").env("LANG", "C.UTF-8");
        command
            .env("HOME", &self.user)
            .env("DSH_HOME", &self.home)
            .env("DEEPSEEK_API_KEY", API_KEY);
        // Never a hosted service: nothing can listen on port 0.
        command.env("DEEPSEEK_BASE_URL", "http://127.0.0.1:0").envs(self.env.iter().cloned());
        command
    }

    /// `dsh` with these arguments, to adjust and then hand to [`Running::start`].
    /// `DSH_TEST_BINARY` names another build to test, such as a release.
    pub fn command(&self, args: &[&str]) -> Command {
        let built = env!("CARGO_BIN_EXE_dsh").into();
        let mut command = self.program(std::env::var_os("DSH_TEST_BINARY").unwrap_or(built));
        command.args(args);
        command
    }

    /// Runs a command that needs no model.
    #[track_caller]
    pub fn dsh(&self, args: &[&str]) -> Ended {
        Running::start(&mut self.command(args)).wait()
    }

    pub fn start(&self, model: &Model, args: &[&str]) -> Running {
        Running::start(self.command(args).env("DEEPSEEK_BASE_URL", model.url()))
    }

    #[track_caller]
    pub fn run(&self, model: &Model, args: &[&str]) -> Ended {
        self.start(model, args).wait()
    }

    /// Runs one task, with these flags, in which the model gives `replies` in turn. Returns the
    /// tools' results as the model last saw them.
    #[track_caller]
    pub fn play(&self, flags: &[&str], replies: impl IntoIterator<Item = Reply>) -> Vec<String> {
        let model = Model::playing(replies);
        self.run(&model, &[&["headless"], flags, &["Do the task"]].concat()).ok();
        model.requests().last().unwrap().results()
    }

    /// This folder's sessions, newest first.
    pub fn sessions(&self) -> Vec<Value> {
        serde_json::from_str(&self.dsh(&["sessions", "--json"]).ok()).unwrap()
    }

    /// The newest session's id.
    pub fn session(&self) -> String {
        self.sessions()[0]["id"].as_str().unwrap().into()
    }

    /// The newest session's events.
    pub fn events(&self) -> Vec<Value> {
        self.events_of(&self.session())
    }

    #[track_caller]
    pub fn events_of(&self, session: &str) -> Vec<Value> {
        self.dsh(&["replay", session, "--json"])
            .ok()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

/// The events of one type.
pub fn of_type<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["type"] == kind).collect()
}
