"""A real MinIO on loopback, with made-up keys."""

import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rig import PROJECT

KEY_ID, SECRET_KEY = "made-up-key-id", "made-up-secret-0123456789"


def wait_until(what: str, is_so: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.02)


def quiet_port() -> int:
    """A free port below those that connections take, so that none takes it while MinIO is down."""
    for port in range(19_000, 20_000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port from 19000 to 19999 is free")


class Minio:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # A folder of its disk is a bucket.
        (folder / "data/runs").mkdir(parents=True)
        self.port = quiet_port()
        installed = subprocess.check_output([PROJECT / "scripts/install-bucket-servers"], text=True)
        self.program = Path(installed.strip(), "minio")
        self.start()

    def start(self) -> None:
        keys = {"MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET_KEY}
        quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "CI": "true"}
        self.process = subprocess.Popen(
            [self.program, "server", "--quiet", "data", "--address", f"127.0.0.1:{self.port}"],
            cwd=self.folder,
            env={"HOME": str(self.folder), "PATH": os.defpath} | keys | quiet,
            stdout=subprocess.DEVNULL,
        )
        wait_until("MinIO answers", self.is_ready)

    def is_ready(self) -> bool:
        with (
            suppress(OSError),
            urllib.request.urlopen(f"http://127.0.0.1:{self.port}/minio/health/cluster"),
        ):
            return True
        return False

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def variables(self, port: int | None = None) -> dict[str, str]:
        """Those that point dsh at it, or at a relay on this port."""
        return {
            "DSH_STORE": "s3://runs/team",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }


@contextmanager
def running(folder: Path) -> Iterator[Minio]:
    minio = Minio(folder)
    try:
        yield minio
    finally:
        minio.kill()
