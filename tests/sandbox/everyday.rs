//! Ordinary development works inside the sandbox, with a home that does not change.

use std::path::Path;

use super::site::{Site, System, assert_says, everywhere};
use crate::support::bash;

const STANDARD_LIBRARY: &str = r#"
import asyncio, multiprocessing, os, pty, sqlite3, subprocess, tempfile
from multiprocessing import shared_memory

async def echo():
    async def answer(reader, writer):
        writer.write(await reader.readline())
    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    writer.write(b"hi\n")
    return await reader.readline()

if __name__ == "__main__":
    assert asyncio.run(echo()) == b"hi\n"
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]
    with multiprocessing.Manager() as shared:
        assert shared.dict(a=1)["a"] == 1
    shared_memory.SharedMemory(create=True, size=8).unlink()
    with tempfile.TemporaryDirectory() as folder:
        sqlite3.connect(folder + "/a.db").executescript("pragma journal_mode=wal; create table t(a)")
    master, terminal = pty.openpty()
    subprocess.run(["tty"], stdin=terminal, stdout=terminal, check=True)
    assert os.read(master, 99).startswith(b"/dev/pts/")
    os.makedirs("a/b")
    open("a/file", "w").close()
    os.link("a/file", "a/b/link")
    os.rename("a/b", "b")
    print("all works")
"#;

#[test]
fn pythons_standard_library_works() {
    everywhere(|site| {
        site.write("check.py", STANDARD_LIBRARY);
        assert_eq!(
            site.commands(["python3 check.py 2>&1 | cat > /dev/stdout"])[0].trim(),
            "all works"
        );
    });
}

/// A site of the user whose toolchains these are, with and without the mounts.
fn with_toolchains(test: impl Fn(&Site) + Sync) {
    let run = |settings: &str| {
        let mut site = Site::new(System::Native);
        site.patch(&format!("- {{id: subprocess, config: {settings}}}"));
        let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
        site.world.set_env("PATH", &format!("{toolchain}:{}", std::env::var("PATH").unwrap()));
        test(&site);
    };
    std::thread::scope(|threads| {
        threads.spawn(|| run("{}"));
        run("{landlockAbi: 4, namespaces: false}");
    });
}

#[test]
fn cargo_builds_a_crate_with_a_path_dependency_under_the_users_settings() {
    with_toolchains(|site| {
        site.write(site.user.join(".cargo/config.toml"), "[env]\nGREETING = \"from settings\"\n");
        site.write(site.user.join(".cargo/credentials.toml"), "[registry]\ntoken = \"made-up\"\n");
        site.write("app/src/main.rs", "fn main() { println!(env!(\"GREETING\")); part::run() }");
        site.write("app/Cargo.toml", "[package]\nname = \"app\"\nedition = \"2021\"\n[dependencies]\npart.path = \"../part\"\n");
        site.write("part/Cargo.toml", "[package]\nname = \"part\"\nedition = \"2021\"\n");
        site.write("part/src/lib.rs", "pub fn run() {}");
        for flags in [&[][..], &["--allow-network"]] {
            let run = bash("cd app && cargo run -q --offline");
            assert_eq!(site.calls(flags, [run])[0].trim(), "from settings");
        }
    });
}

#[test]
fn npm_installs_with_the_users_registry_setting_and_without_the_token() {
    with_toolchains(|site| {
        let settings =
            "\u{feff}registry=http://127.0.0.1:0/\r\n//127.0.0.1:0/:_authToken=made-up\r\n";
        site.write(site.user.join(".npmrc"), settings);
        site.write("part/package.json", r#"{"name": "part", "version": "1.0.0"}"#);
        site.write("part/index.js", "console.log('installed')");
        site.write("package.json", "{}");
        let [result] = site
            .commands(["npm pack -s ./part && npm install -s --offline ./part-1.0.0.tgz &&
             node -e 'require(\"part\")' && npm config get registry; cat ~/.npmrc"]);
        assert_says(&result, &["installed\nhttp://127.0.0.1:0/"]);
        assert!(!result.contains("made-up"), "{result}");
    });
}

#[test]
fn pip_installs_a_wheel_and_has_a_cache() {
    with_toolchains(|site| {
        site.write("wheel/part.py", "print('installed')");
        let about = "wheel/part-1.dist-info";
        site.write(format!("{about}/METADATA"), "Metadata-Version: 2.1\nName: part\nVersion: 1\n");
        site.write(format!("{about}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
        site.write(format!("{about}/RECORD"), "");
        let [result] = site.commands([
            "cd wheel && python3 -m zipfile -c ../part-1-py3-none-any.whl * && cd .. &&
             python3 -m venv --without-pip --system-site-packages env &&
             env/bin/python -m pip install -q --no-index ./*.whl && env/bin/python -m part &&
             mkdir -p $(env/bin/python -m pip cache dir) && echo cached",
        ]);
        assert_says(&result, &["installed\ncached"]);
    });
}
