//! A user on a particular kind of system: older kernels and stricter distributions are imitated.

use std::{
    fs::File,
    ops::Deref,
    os::{fd::AsRawFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::{Ended, Model, Reply, Running, World, bash};

const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    /// This kernel, as whoever runs the tests. All the others are run by an ordinary user.
    Native,
    Unprivileged,
    /// Linux 6.1 with user namespaces.
    Debian12,
    /// Linux 6.8, where user namespaces can be made but nothing can be mounted in them.
    Ubuntu2404,
    /// Linux 5.19 without user namespaces.
    Bare,
    /// No mounts, and no borrowing of descriptors either.
    Container,
}

impl System {
    fn settings(self) -> &'static str {
        match self {
            Self::Native | Self::Unprivileged => "",
            Self::Debian12 => "landlockAbi: 2, ",
            Self::Ubuntu2404 | Self::Container => "landlockAbi: 4, ",
            Self::Bare => "landlockAbi: 2, namespaces: false, ",
        }
    }

    fn refused_calls(self) -> &'static [libc::c_long] {
        match self {
            Self::Ubuntu2404 => &[libc::SYS_mount],
            Self::Container => &[libc::SYS_mount, libc::SYS_pidfd_getfd],
            _ => &[],
        }
    }
}

pub struct Site {
    pub world: World,
    pub system: System,
    /// Where `dsh` is run.
    pub cwd: PathBuf,
}

/// Runs `test` on a fresh site of each kind on which all ordinary work is possible.
pub fn everywhere(test: impl Fn(Site)) {
    use System::*;
    for system in [Native, Unprivileged, Debian12, Ubuntu2404, Bare] {
        println!("on {system:?}");
        test(Site::new(system));
    }
}

impl Site {
    pub fn new(system: System) -> Self {
        // Any user can reach it, and its paths are short enough for sockets.
        let world = World::under(Path::new("/var/tmp"));
        world.write(world.user.join(".gitconfig"), "[user]\nname = T\nemail = t@example.com\n");
        let site = Self { cwd: world.workspace.clone(), world, system };
        site.configure("{}");
        site
    }

    /// Sets the `config` of the row `sandbox`.
    pub fn configure(&self, sandbox: &str) {
        self.configure_with(sandbox, "");
    }

    /// Also adds `fields` to the `config` of the row `subprocess`.
    pub fn configure_with(&self, sandbox: &str, fields: &str) {
        let subprocess = format!("{{{}{fields}}}", self.system.settings());
        self.patch(&format!(
            "- {{id: sandbox, config: {sandbox}}}\n- {{id: subprocess, config: {subprocess}}}\n"
        ));
    }

    /// Whether the mounts are to be had here, found out without asking `dsh`.
    pub fn has_namespaces(&self) -> bool {
        let mut probe = self.program("unshare");
        probe.args(["--user", "--map-root-user", "--pid", "--fork", "--mount-proc", "true"]);
        self.system != System::Bare && self.as_user(&mut probe).output().unwrap().status.success()
    }

    /// Runs a script outside the sandbox, in the workspace.
    #[track_caller]
    pub fn prepare(&self, script: &str) -> String {
        Running::start(self.as_user(self.program("sh").args(["-ec", script]))).wait().ok()
    }

    pub fn launch(&self, model: Option<&Model>, args: &[&str]) -> Running {
        // Another user may not be able to reach the build folder by its path.
        let binary = File::open(env!("CARGO_BIN_EXE_dsh")).unwrap();
        let mut command = self.program(format!("/proc/self/fd/{}", binary.as_raw_fd()));
        command.args(args).current_dir(&self.cwd);
        command.envs(model.map(|model| ("DEEPSEEK_BASE_URL", model.url())));
        Running::start(self.as_user(&mut command))
    }

    pub fn doctor(&self) -> Ended {
        self.launch(None, &["doctor"]).wait()
    }

    pub fn begin(&self, model: &Model, flags: &[&str]) -> Running {
        self.launch(Some(model), &[&["headless"], flags, &["Do the task"]].concat())
    }

    /// Runs a task in which the model makes these calls, and gives their results.
    #[track_caller]
    pub fn calls<const N: usize>(&self, flags: &[&str], calls: [Reply; N]) -> [String; N] {
        let model = Model::playing(calls);
        self.begin(&model, flags).wait().ok();
        model.requests().last().unwrap().results().try_into().unwrap()
    }

    #[track_caller]
    pub fn commands<const N: usize>(&self, commands: [&str; N]) -> [String; N] {
        self.calls(&[], commands.map(bash))
    }

    fn as_user<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if self.system != System::Native && rustix::process::geteuid().is_root() {
            let mut chown = Command::new("chown");
            chown.args(["-hR", &format!("{NOBODY}:{NOBODY}")]).arg(self.root.path());
            assert!(chown.status().unwrap().success());
            command.uid(NOBODY).gid(NOBODY);
        }
        refuse_calls(command, self.system.refused_calls());
        command
    }
}

impl Deref for Site {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

/// Makes `calls` fail with `EPERM`, as a security module or a container runtime does.
fn refuse_calls(command: &mut Command, calls: &[libc::c_long]) {
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut program = vec![step(libc::BPF_LD | libc::BPF_ABS, 0, 0)];
    for call in calls {
        program.push(step(libc::BPF_JMP | libc::BPF_JEQ, *call as u32, 1));
        program.push(step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0));
    }
    program.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let install = move || {
        let filter = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: the program outlives the call.
        match unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        }
    };
    // SAFETY: the closure allocates nothing.
    unsafe { command.pre_exec(install) };
}

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in: {text}");
    }
}
