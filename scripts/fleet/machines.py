"""A Ray cluster on loopback whose nodes each have a disk, and what can be done to them."""

import itertools
import os
import shutil
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray.cluster_utils import Cluster

#: Notes each process on its node's disk, so that a fault can be aimed at it.
LAUNCHER = '#!/bin/sh\n: > "$DISK/pids/$$"\nexec "$REAL_DSH" "$@"\n'
OBJECT_STORE_BYTES = 80 << 20


class Machines:
    def __init__(self, folder: Path, dsh: Path, count: int) -> None:
        self.folder, self.launcher = folder, folder / "dsh"
        self.launcher.write_text(LAUNCHER)
        self.launcher.chmod(0o755)
        os.environ["REAL_DSH"] = str(dsh)
        self.numbers, self.lock = itertools.count(), threading.Lock()
        # The head only schedules: Ray does not outlive it.
        head = {
            "num_cpus": 0,
            "include_dashboard": False,
            "object_store_memory": OBJECT_STORE_BYTES,
        }
        self.cluster: Any = Cluster(
            initialize_head=True, head_node_args=head, shutdown_at_exit=False
        )
        self.nodes: dict[Path, Any] = {}
        for _ in range(count):
            self.add()

    def new_disk(self) -> tuple[Path, dict[str, str]]:
        """With the variables that put all of a process's files on it."""
        disk = self.folder / f"disk-{next(self.numbers)}"
        for part in ["pids", "work"]:
            (disk / part).mkdir(parents=True)
        return disk, {"DISK": str(disk), "DSH_HOME": str(disk / "home")}

    def add(self) -> None:
        with self.lock:
            disk, variables = self.new_disk()
            # A node's workers have the environment that it was started in.
            os.environ.update(variables)
            self.nodes[disk] = self.cluster.add_node(
                num_cpus=1, object_store_memory=OBJECT_STORE_BYTES
            )

    def processes(self, disk: Path) -> dict[int, list[str]]:
        """The dsh processes that the node has started and that still run, with their arguments."""
        found = {}
        with suppress(FileNotFoundError):
            for note in (disk / "pids").iterdir():
                with suppress(OSError):
                    if f"DISK={disk}\0".encode() in Path(f"/proc/{note.name}/environ").read_bytes():
                        found[int(note.name)] = (
                            Path(f"/proc/{note.name}/cmdline").read_text().split("\0")
                        )
        return found

    def find(self, name: str) -> tuple[Path, int] | None:
        """The disk and the process of a run."""
        for disk in list(self.nodes):
            for pid, words in self.processes(disk).items():
                if f"--name={name}" in words:
                    return disk, pid
        return None

    def replace(self, disk: Path) -> None:
        """Kills a node with all that runs there, deletes its disk, and starts another."""
        node = self.nodes.pop(disk)

        def kill_runs() -> None:
            for pid in self.processes(disk):
                send(pid, signal.SIGKILL)

        kill_runs()
        with self.lock:
            self.cluster.remove_node(node, allow_graceful=False)
        kill_runs()
        shutil.rmtree(disk, ignore_errors=True)
        self.add()

    def stop(self) -> None:
        ray.shutdown()
        self.cluster.shutdown()


def send(pid: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)
