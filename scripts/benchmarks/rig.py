"""What the benchmarks share: a temporary user, and timed runs with a scripted model."""

import argparse
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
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


def model_at(url: str) -> dict[str, str]:
    """The variables that point a harness at a server."""
    return {"DEEPSEEK_BASE_URL": url, "DEEPSEEK_API_KEY": "made-up-key-of-a-benchmark"}


def memory_mib(pid: int, figure: str = "VmHWM") -> float:
    """Of a running process: its peak, or another figure of its status."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{figure}:")[1].split()[0]) / 1024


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
    variables: dict[str, str] = field(default_factory=dict)

    def env(self) -> dict[str, str]:
        # Never a hosted service: nothing can listen on port 0.
        own = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        return own | model_at("http://127.0.0.1:0") | self.variables

    def time(self, *command: str | Path) -> Timed:
        """Runs any program in the workspace. It must succeed."""
        with tempfile.TemporaryFile("w+") as out:
            began = time.perf_counter()
            # The peak of a child of this process would count this process's own.
            ended = subprocess.run(
                ["time", "--format", "\n%M", *command],
                cwd=self.workspace,
                env=self.env(),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=subprocess.PIPE,
                text=True,
                check=False,
            )
            ms = (time.perf_counter() - began) * 1e3
            if ended.returncode:
                raise SystemExit(f"{' '.join(map(str, command))} failed: {ended.stderr[-2000:]}")
            out.seek(0)
            return Timed(ms, int(ended.stderr.split()[-1]) / 1024, out.read())

    def kill_at(self, file: str, *command: str | Path) -> float:
        """Runs a program, and kills it once this file is there. Returns its peak memory in MiB."""
        with subprocess.Popen(
            command,
            cwd=self.workspace,
            env=self.env(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as running:
            while not (self.workspace / file).exists():
                if running.poll() is not None:
                    raise SystemExit(f"{command[0]} ended before it made {file}")
                time.sleep(0.02)
            peak_mib = memory_mib(running.pid)
            os.killpg(running.pid, signal.SIGKILL)
        return peak_mib

    def patch(self, *rows: Json) -> list[str | Path]:
        """The flags that apply these rows."""
        file = self.home / "patch.yml"
        file.write_text(json.dumps(rows, ensure_ascii=False))
        return ["--patch", file]

    def script(
        self, answers: Iterable[Json], *rows: Json, **others: list[Json]
    ) -> list[str | Path]:
        """The flags for a model that gives these answers, with these rows and other scripts."""
        # The second is for a run that is reminded to check its change.
        models = {"bench": [*answers, {"text": "done"}, {"text": "done"}], **others}
        scripted = {"id": "llm-scripted", "disabled": False, "config": {"models": models}}
        return [*self.patch(scripted, *rows), "--model", "scripted/bench"]

    def play(self, answers: Iterable[Json], *rows: Json, **others: list[Json]) -> Timed:
        """A headless run of such a script."""
        return self.time(self.dsh, "headless", *self.script(answers, *rows, **others), "Go")

    def newest(self) -> str:
        """The id of the newest session."""
        return str(json.loads(self.time(self.dsh, "sessions", "--json").stdout)[0]["id"])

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
