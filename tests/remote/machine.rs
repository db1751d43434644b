//! Another machine: an sshd on loopback, whose logins have a mount namespace of their own.
//!
//! There the workspace's path leads to other files than here, and the user's local home is empty.
//! The test accepts each connection and hands it to `sshd -i`, so it can also spoil the network.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use parking_lot::Mutex;

use crate::support::{World, wait_until};

pub struct Machine {
    folder: PathBuf,
    /// What lies at the workspace's path there.
    pub disk: PathBuf,
    /// `$HOME` there.
    pub home: PathBuf,
    port: u16,
    network: Arc<Network>,
}

#[derive(Default)]
struct Network {
    refusing: AtomicBool,
    ended: AtomicBool,
    logins: Mutex<Vec<Login>>,
}

struct Login {
    socket: TcpStream,
    sshd: Child,
    /// Nothing more gets through, not even that either end has closed.
    silent: Arc<AtomicBool>,
}

fn script(path: &Path, text: &str) {
    // By another process: one that this process forks meanwhile would keep the file busy.
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#;
    assert!(Command::new("sh").args(["-c", write]).arg(path).arg(text).status().unwrap().success());
    fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

impl Machine {
    pub fn beside(world: &World) -> Self {
        let folder = world.root.path().join("machine");
        for name in ["disk", "home", "bin", "client"] {
            fs::create_dir_all(folder.join(name)).unwrap();
        }
        symlink(env!("CARGO_BIN_EXE_dsh"), folder.join("bin/dsh")).unwrap();
        let mut keygen = world.program("ssh-keygen");
        keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(folder.join("key"));
        assert!(keygen.status().unwrap().success());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, at) = (listener.local_addr().unwrap().port(), folder.display());
        let (workspace, user) = (world.workspace.display(), world.user.display());
        let key = fs::read_to_string(folder.join("key.pub")).unwrap();
        let configs = [
            ("known_hosts", format!("box {key}")),
            (
                "sshd_config",
                format!(
                    "HostKey {at}/key\nAuthorizedKeysFile {at}/key.pub\nStrictModes no\nUsePAM no\n\
                 PermitUserRC no\nSetEnv HOME={at}/home\nForceCommand unshare -Urm {at}/login\n"
                ),
            ),
            (
                "ssh_config",
                format!(
                    "HostName 127.0.0.1\nPort {port}\nHostKeyAlias box\nUserKnownHostsFile {at}/known_hosts\n\
                 IdentityFile {at}/key\nIdentityAgent none\nKexAlgorithms curve25519-sha256\n"
                ),
            ),
        ];
        configs.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
        script(
            &folder.join("client/ssh"),
            &format!(r#"exec /usr/bin/ssh -F {at}/ssh_config "$@""#),
        );
        script(
            &folder.join("login"),
            &format!(
                "set -e; mount --bind {at}/disk {workspace}; mount -t tmpfs none {user}; cd\n\
             [ ! -f .profile ] || . ./.profile\n\
             PATH={at}/bin:/usr/bin:/bin exec sh -c \"$SSH_ORIGINAL_COMMAND\""
            ),
        );
        let network = Arc::<Network>::default();
        let (shared, config) = (network.clone(), folder.join("sshd_config"));
        thread::spawn(move || {
            for socket in listener.incoming().take_while(|_| !shared.ended.load(SeqCst)) {
                if !shared.refusing.load(SeqCst) {
                    let mut logins = shared.logins.lock();
                    logins.push(Login::start(socket.unwrap(), &config));
                }
            }
        });
        Self { disk: folder.join("disk"), home: folder.join("home"), folder, port, network }
    }

    /// Holds an `ssh` that knows the machine as `box`.
    pub fn client_programs(&self) -> PathBuf {
        self.folder.join("client")
    }

    /// Puts a shell script in the place of its `dsh`.
    pub fn replace_dsh(&self, text: &str) {
        fs::remove_file(self.folder.join("bin/dsh")).unwrap();
        script(&self.folder.join("bin/dsh"), text);
    }

    /// A relative path is in the workspace.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.disk.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.disk.join(path)).unwrap()
    }

    /// Waits until a command such as `flock NAME sleep 600` is running there, or has ended.
    #[track_caller]
    pub fn wait_for_lock(&self, name: &str, held: bool) {
        wait_until(&format!("{name} is held: {held}"), || is_held(&self.disk.join(name)) == held);
    }

    pub fn logins(&self) -> usize {
        self.network.logins.lock().len()
    }

    /// Closes every connection.
    pub fn cut(&self) {
        for login in self.network.logins.lock().iter() {
            login.socket.shutdown(Shutdown::Both).ok();
        }
    }

    /// Every connection so far stays open, and carries nothing.
    pub fn fall_silent(&self) {
        self.network.logins.lock().iter().for_each(|login| login.silent.store(true, SeqCst));
    }

    pub fn refuse_logins(&self, refusing: bool) {
        self.network.refusing.store(refusing, SeqCst);
    }
}

pub fn is_held(lock: &Path) -> bool {
    File::open(lock).is_ok_and(|file| file.try_lock().is_err())
}

impl Login {
    fn start(socket: TcpStream, config: &Path) -> Self {
        // Root's sshd needs a folder in /run, which it gets in a mount namespace.
        let as_root = r#"mount -t tmpfs none /run && mkdir /run/sshd && exec "$@""#;
        let prefix = ["unshare", "-m", "sh", "-c", as_root, "-"];
        let mut command = Command::new("env");
        command.args(prefix.iter().filter(|_| rustix::process::geteuid().is_root()));
        command.args(["/usr/sbin/sshd", "-i", "-f"]).arg(config);
        command.arg("-E").arg(config.with_file_name("sshd.log"));
        let mut sshd = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        socket.set_nodelay(true).unwrap();
        let [input, output] = [(); 2].map(|()| socket.try_clone().unwrap());
        let silent = Arc::<AtomicBool>::default();
        let (mut stdin, stdout) = (sshd.stdin.take().unwrap(), sshd.stdout.take().unwrap());
        let is_silent = silent.clone();
        thread::spawn(move || {
            relay(input, &mut stdin, &is_silent);
            while is_silent.load(SeqCst) {
                thread::park_timeout(std::time::Duration::from_millis(20));
            }
        });
        let is_silent = silent.clone();
        thread::spawn(move || {
            relay(stdout, &output, &is_silent);
            if !is_silent.load(SeqCst) {
                output.shutdown(Shutdown::Both).ok();
            }
        });
        Self { socket, sshd, silent }
    }
}

fn relay(mut from: impl Read, mut to: impl Write, silent: &AtomicBool) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if !silent.load(SeqCst) && to.write_all(&buffer[..count]).is_err() {
            return;
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.network.ended.store(true, SeqCst);
        TcpStream::connect(("127.0.0.1", self.port)).ok();
        self.cut();
        for login in self.network.logins.lock().iter_mut() {
            login.silent.store(false, SeqCst);
            login.sshd.wait().ok();
        }
        if thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.folder.join("sshd.log")).unwrap_or_default());
        }
    }
}
