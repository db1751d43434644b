//! MinIO and Garage on loopback, and a gate in front of one that can cut it off.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use super::*;

const KEY_ID: &str = "GK0123456789abcdef01234567";
pub const SECRET_KEY: &str = "5eed5eed0123456789abcdef0123456789abcdef0123456789abcdef01234567";

pub struct Fleet {
    _server: Running,
    host: World,
    port: u16,
    pub gate: Gate,
}

fn program(name: &str) -> PathBuf {
    let output =
        Command::new(repository().join("scripts/install-bucket-servers")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Path::new(str::from_utf8(&output.stdout).unwrap().trim()).join(name)
}

/// A port below those that the kernel hands out, so that nothing is given it before its server
/// listens. A socket named after the port keeps other tests from it, in any process, until this
/// process ends.
fn free_port() -> u16 {
    static CLAIMS: Mutex<Vec<UnixDatagram>> = Mutex::new(Vec::new());
    let claim = |port: u16| {
        let name = SocketAddr::from_abstract_name(format!("dsh-test-port-{port}")).unwrap();
        let claim = UnixDatagram::bind_addr(&name).ok()?;
        TcpListener::bind(("127.0.0.1", port)).is_ok().then_some((port, claim))
    };
    let (port, claim) = (20_000..21_000).find_map(claim).expect("no port from 20000 on is free");
    CLAIMS.lock().unwrap().push(claim);
    port
}

impl Fleet {
    pub fn on_minio() -> Self {
        let (host, port) = (World::new(), free_port());
        let mut minio = host.program(program("minio"));
        minio.args(["server", "--quiet", "data", "--address", &format!("127.0.0.1:{port}")]);
        minio.envs([("MINIO_ROOT_USER", KEY_ID), ("MINIO_ROOT_PASSWORD", SECRET_KEY)]);
        minio.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("CI", "true")]);
        let fleet = Self { _server: Running::start(&mut minio), host, port, gate: Gate::to(port) };
        wait_until("MinIO has made the bucket", || fleet.request("PUT", "").is_some());
        fleet
    }

    pub fn on_garage() -> Self {
        let (host, [port, rpc]) = (World::new(), [free_port(), free_port()]);
        let config = format!(
            "metadata_dir = 'meta'\ndata_dir = 'data'\nreplication_factor = 1\nrpc_secret = '{SECRET_KEY}'\n\
             rpc_bind_addr = '127.0.0.1:{rpc}'\nrpc_public_addr = '127.0.0.1:{rpc}'\n\
             [s3_api]\ns3_region = 'us-east-1'\napi_bind_addr = '127.0.0.1:{port}'\n"
        );
        let (garage, config) = (program("garage"), host.write("garage.toml", config));
        let start = |args: &str| {
            Running::start(host.program(&garage).arg("-c").arg(&config).args(args.split(' ')))
        };
        let server = start("server");
        wait_until("Garage answers", || start("status").wait().code == 0);
        let node = start("node id --quiet").wait().ok();
        for args in [
            &format!("layout assign -z here -c 1G {}", &node[..16]),
            "layout apply --version 1",
            &format!("key import --yes {KEY_ID} {SECRET_KEY}"),
            "bucket create runs",
            &format!("bucket allow --read --write runs --key {KEY_ID}"),
        ] {
            start(args).wait().ok();
        }
        Self { _server: server, host, port, gate: Gate::to(port) }
    }

    /// With an empty folder, and the store in its environment.
    pub fn machine(&self) -> World {
        let mut world = World::new();
        fs::remove_dir_all(world.workspace.join(".git")).unwrap();
        world.set_env("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{}", self.gate.port));
        world.set_env("AWS_ACCESS_KEY_ID", KEY_ID);
        world.set_env("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
        world.set_env("DSH_STORE", "s3://runs/team");
        world.set_env("DSH_TAKEOVER_SECONDS", "3");
        world
    }

    /// Of the bucket itself, past the gate.
    pub fn request(&self, method: &str, path: &str) -> Option<Vec<u8>> {
        self.send(method, path, &[])
    }

    pub fn put(&self, key: &str) {
        self.send("PUT", &format!("/{key}"), &["--data-binary", "not of dsh"]).unwrap();
    }

    fn send(&self, method: &str, path: &str, options: &[&str]) -> Option<Vec<u8>> {
        let mut curl = self.host.program("curl");
        curl.args(options);
        curl.args(["-sf", "-X", method, "--aws-sigv4", "aws:amz:us-east-1:s3"]);
        curl.args([
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            "--user",
            &format!("{KEY_ID}:{SECRET_KEY}"),
        ]);
        let output =
            curl.arg(format!("http://127.0.0.1:{}/runs{path}", self.port)).output().unwrap();
        output.status.success().then_some(output.stdout)
    }

    pub fn keys(&self) -> Vec<String> {
        let listing = String::from_utf8(self.request("GET", "").unwrap()).unwrap();
        listing.split("<Key>").skip(1).map(|it| it.split_once('<').unwrap().0.into()).collect()
    }

    /// All that the bucket holds, uncompressed.
    pub fn text(&self) -> String {
        let object = |key: String| {
            let stored = self.request("GET", &format!("/{key}")).unwrap();
            String::from_utf8_lossy(&zstd::decode_all(&stored[..]).unwrap_or(stored)).into_owned()
        };
        self.keys().into_iter().map(object).collect()
    }
}

pub struct Gate {
    port: u16,
    state: Arc<Mutex<Traffic>>,
}

#[derive(Default)]
struct Traffic {
    is_shut: bool,
    /// The next request that starts so, and is for such a key, is passed on, and its answer is not.
    swallows: Option<(&'static str, &'static str)>,
    /// Each request whose first line starts so is cut off before the server has it.
    refuses: Option<&'static str>,
    lines: Vec<String>,
}

impl Gate {
    fn to(server: u16) -> Self {
        let (listener, state) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Traffic>>::default());
        let (port, shared) = (listener.local_addr().unwrap().port(), state.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || relay(client, server, &state).ok());
            }
        });
        Self { port, state }
    }

    pub fn shut(&self, is_shut: bool) {
        self.state.lock().unwrap().is_shut = is_shut;
    }

    pub fn refuse(&self, start: Option<&'static str>) {
        self.state.lock().unwrap().refuses = start;
    }

    pub fn lose_the_answer_to(&self, method: &'static str, key: &'static str) {
        self.state.lock().unwrap().swallows = Some((method, key));
    }

    /// The first line of each request since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().lines)
    }
}

fn relay(mut client: TcpStream, server: u16, state: &Mutex<Traffic>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", server))?;
    let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
    [&client, &server].iter().try_for_each(|it| it.set_nodelay(true))?;
    let is_muted = Arc::new(Mutex::new(false));
    let muted = is_muted.clone();
    thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(count @ 1..) = answers.read(&mut buffer) {
            if *muted.lock().unwrap() || back.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        back.shutdown(Shutdown::Both).ok();
    });
    let mut buffer = [0; 1 << 16];
    while let Ok(count @ 1..) = client.read(&mut buffer) {
        let mut traffic = state.lock().unwrap();
        if traffic.is_shut {
            break;
        }
        let text = String::from_utf8_lossy(&buffer[..count]);
        if let Some(line) = text.lines().next().filter(|it| it.ends_with(" HTTP/1.1")) {
            let is_it =
                |(method, key): &mut (&str, &str)| line.starts_with(*method) && line.contains(*key);
            *is_muted.lock().unwrap() = traffic.swallows.take_if(is_it).is_some();
            traffic.lines.push(line.into());
            if traffic.refuses.is_some_and(|start| line.starts_with(start)) {
                break;
            }
        }
        drop(traffic);
        server.write_all(&buffer[..count])?;
    }
    server.shutdown(Shutdown::Both)
}
