"""A made-up package named greet, in the form of each registry, as files for a static server."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

HOST = "mirror.test"
URL = f"http://{HOST}"
DEBIANS_MAVEN = Path("/usr/share/maven-repo")


def put(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def tarred(files: dict[str, str], mode: Literal["w:gz", "w:bz2"] = "w:gz") -> bytes:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files: Mapping[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def npm() -> dict[str, str | bytes]:
    about = {"name": "greet", "version": "1.0.0"}
    code = "module.exports = 'hello'"
    tarball = tarred({"package/package.json": json.dumps(about), "package/index.js": code})
    dist = {"tarball": f"{URL}/npm/greet.tgz", "shasum": hashlib.sha1(tarball).hexdigest()}
    versions = {"1.0.0": {**about, "dist": dist}}
    index = {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    return {"greet": json.dumps(index), "greet.tgz": tarball}


def pypi() -> dict[str, str | bytes]:
    about = {
        "METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files = {f"greet-1.0.dist-info/{name}": text for name, text in about.items()}
    files["greet.py"] = "WORD = 'hello'\n"
    record = "greet-1.0.dist-info/RECORD"
    files[record] = "".join(f"{name},,\n" for name in [*files, record])
    name, wheel = "greet-1.0-py3-none-any.whl", zipped(files)
    link = f'<a href="{name}#sha256={hashlib.sha256(wheel).hexdigest()}">{name}</a>'
    return {"greet/index.html": link, f"greet/{name}": wheel}


def conda() -> dict[str, str | bytes]:
    about = {"name": "greet", "version": "1", "build": "0", "build_number": 0, "depends": []}
    about |= {"noarch": "generic", "subdir": "noarch"}
    files = {"info/index.json": json.dumps(about), "info/files": "bin/greet\n"}
    package = tarred({**files, "bin/greet": "#!/bin/sh\necho hello\n"}, "w:bz2")
    about |= {"size": len(package), "sha256": hashlib.sha256(package).hexdigest()}
    about |= {"md5": hashlib.md5(package).hexdigest()}
    index = {"info": {"subdir": "noarch"}, "packages": {"greet-1-0.tar.bz2": about}}
    return {"noarch/repodata.json": json.dumps(index), "noarch/greet-1-0.tar.bz2": package}


def cargo() -> dict[str, str | bytes]:
    manifest = '[package]\nname = "greet"\nversion = "1.0.0"\nedition = "2021"\n'
    code = 'pub const WORD: &str = "hello";'
    crate = tarred({"greet-1.0.0/Cargo.toml": manifest, "greet-1.0.0/src/lib.rs": code})
    checksum = hashlib.sha256(crate).hexdigest()
    entry = {"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    return {
        "config.json": json.dumps({"dl": f"{URL}/cargo/{{crate}}.crate"}),
        "gr/ee/greet": json.dumps(entry),
        "greet.crate": crate,
    }


def go() -> dict[str, str | bytes]:
    module = "example.test/greet"
    files = {"go.mod": f"module {module}\n", "greet.go": 'package greet\nconst Word = "hello"\n'}
    archive = zipped({f"{module}@v1.0.0/{name}": text for name, text in files.items()})
    return {
        f"{module}/@v/list": "v1.0.0\n",
        f"{module}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{module}/@v/v1.0.0.mod": files["go.mod"],
        f"{module}/@v/v1.0.0.zip": archive,
    }


def maven(folder: Path) -> None:
    """Maven downloads its own plugins too. Debian's packages of them serve."""
    put(folder, {"Greet.java": 'public class Greet { public static String word = "hello"; }'})
    subprocess.run(["javac", "--release", "8", "-nowarn", "Greet.java"], cwd=folder, check=True)
    names = "<groupId>made-up</groupId><artifactId>greet</artifactId><version>1</version>"
    pom = f"<project><modelVersion>4.0.0</modelVersion>{names}</project>"
    jar = zipped({"Greet.class": (folder / "Greet.class").read_bytes()})
    put(folder / "made-up/greet/1", {"greet-1.pom": pom, "greet-1.jar": jar})
    for group in DEBIANS_MAVEN.glob("*"):
        (folder / group.name).symlink_to(group)


def stock(mirror: Path) -> None:
    for registry in [npm, pypi, conda, cargo, go]:
        put(mirror / registry.__name__, registry())
    if shutil.which("javac"):
        maven(mirror / "maven")
