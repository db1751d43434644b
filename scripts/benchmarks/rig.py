"""What the benchmarks share: a temporary user, and timed runs with a scripted model."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROJECT = Path(__file__).parents[2]
WORDS = ["let", "value", "return", "self", "match", "error", "state", "session", "index", "buffer"]


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser whose first argument is the binary."""
    parser = argparse.ArgumentParser(description=description)
    built = PROJECT / "target/release/dsh"
    parser.add_argument("dsh", nargs="?", type=lambda path: Path(path).resolve(), default=built)
    return parser


def call(name: str, /, **arguments: object) -> Json:
    """An answer that makes one call."""
    return {"calls": [{"name": name, "arguments": arguments}]}


@dataclass
class Timed:
    ms: float
    peak_mib: float
    stdout: str


@dataclass
class User:
    dsh: Path
    home: Path
    workspace: Path

    def env(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "HOME": str(self.home)}

    def time(self, *command: str | Path) -> Timed:
        """Runs any program in the workspace. It must succeed."""
        with tempfile.TemporaryFile("w+") as out:
            began = time.perf_counter()
            with subprocess.Popen(command, cwd=self.workspace, env=self.env(), stdout=out) as child:
                _, status, usage = os.wait4(child.pid, 0)
            ms = (time.perf_counter() - began) * 1e3
            if status:
                raise SystemExit(f"{command} failed")
            out.seek(0)
            return Timed(ms, usage.ru_maxrss / 1024, out.read())

    def play(self, answers: Iterable[Json], *rows: Json, **others: list[Json]) -> Timed:
        """A run in which the model gives these answers, with these rows patched and other scripts."""
        models = {"bench": [*answers, {"text": "done"}], **others}
        scripted = {"id": "llm-scripted", "disabled": False, "config": {"models": models}}
        patch = self.home / "patch.yml"
        patch.write_text(json.dumps([scripted, *rows]))
        return self.time(self.dsh, "headless", "--patch", patch, "--model", "scripted/bench", "Go")

    def events(self) -> list[Json]:
        """Of the newest session."""
        lines = self.time(self.dsh, "replay", "--json").stdout.splitlines()
        return [json.loads(line) for line in lines]

    def journal_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.home.glob(".dsh/journals/*/db/*"))


@contextmanager
def fresh(dsh: Path) -> Iterator[User]:
    """A user with an empty home and workspace, on a real disk: `/tmp` may be in memory."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
        user = User(dsh, Path(root, "home"), Path(root, "workspace"))
        user.home.mkdir()
        user.workspace.mkdir()
        yield user
