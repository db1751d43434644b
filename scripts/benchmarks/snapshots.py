#!/usr/bin/env python3
"""Times snapshots beside git: snapshots.py DSH [--files N]. Exits with 1 if a target is missed.

A snapshot's cost is what a scripted shell step takes with the row on, less what it takes with it off.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORDS = [
    "fn",
    "let",
    "match",
    "impl",
    "self",
    "state",
    "event",
    "actor",
    "value",
    "error",
    "result",
    "into",
    "from",
    "with",
    "next",
]


def fill(workspace: Path, files: int) -> None:
    """Source-like files of about 2 KB, 25 to a folder, three folders deep."""
    rng = random.Random(1)
    lines = [" ".join(rng.choices(WORDS, k=9)) for _ in range(5000)]
    workspace.mkdir()
    (workspace / ".gitignore").write_text("*.o\n*.log\n/target/\nnode_modules/\n")
    for n in range(files):
        folder = workspace / f"p{n // 2500}" / f"m{n // 250 % 10}" / f"d{n // 25 % 10}"
        folder.mkdir(parents=True, exist_ok=True)
        text = "\n".join(rng.choices(lines, k=rng.randint(5, 75)))
        (folder / f"f{n}.rs").write_text(f"// {n}\n{text}\n")
    os.sync()


def run(command: list[str], workspace: Path, home: Path) -> tuple[float, str]:
    """Milliseconds, and stdout."""
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "DSH_HOME": str(home / ".dsh")}
    start = time.perf_counter()
    done = subprocess.run(
        command, cwd=workspace, env=env, check=True, capture_output=True, text=True
    )
    return (time.perf_counter() - start) * 1e3, done.stdout


def steps(dsh: str, workspace: Path, home: Path, commands: list[str], on: bool) -> list[int]:
    """Milliseconds from each request to the next, by the journal."""
    answers = [{"calls": [{"name": "bash", "arguments": {"command": it}}]} for it in commands]
    models = {"bench": [*answers, {"text": "done"}]}
    patch = home / "patch.yml"
    rows = [
        {"id": "llm-scripted", "disabled": False, "config": {"models": models}},
        {"id": "snapshots", "disabled": not on},
    ]
    patch.write_text(json.dumps(rows))
    run(
        [dsh, "--patch", str(patch), "headless", "--model", "scripted/bench", "go"], workspace, home
    )
    events = [
        json.loads(it) for it in run([dsh, "replay", "--json"], workspace, home)[1].splitlines()
    ]
    changed = sum("changes" in it["data"] for it in events if it["type"] == "workspace/snapshot")
    if changed != sum(on and ">" in it for it in commands):
        raise RuntimeError(f"{changed} snapshots found a change")
    times = [it["time"] for it in events if it["type"] == "llm/request"]
    return [after - before for before, after in itertools.pairwise(times)]


def large(dsh: str, root: Path, files: int) -> bool:
    workspace = root / "large"
    fill(workspace, files)
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid", "-c", "gc.auto=0"]
    run([*git, "init", "-q"], workspace, root)
    add = run([*git, "add", "-A"], workspace, root)[0]
    run([*git, "commit", "-qm", "files"], workspace, root)
    os.sync()
    status = statistics.median(run([*git, "status"], workspace, root)[0] for _ in range(11))

    commands = [f"echo {n} >> p0/m0/d0/f{n}.rs" for n in range(21)]
    first, later = (steps(dsh, workspace, root, commands, on=True) for _ in range(2))
    off = steps(dsh, workspace, root, commands, on=False)
    step = statistics.median(first[1:]) - statistics.median(off[1:])
    print(f"{files} files")
    print(f"  git add -A              {add:8.0f} ms")
    print(
        f"  first step              {first[0] - off[0]:8} ms  {(first[0] - off[0]) / add:.2f}x (at most 1)"
    )
    print(f"  a later session's first {later[0] - off[0]:8} ms")
    print(f"  git status              {status:8.0f} ms")
    print(f"  a step, before and after{step:8.0f} ms  {step / status:.2f}x (at most 1.5)")
    return first[0] - off[0] <= add and step <= 1.5 * status


def small(dsh: str, root: Path) -> bool:
    workspace = root / "small"
    fill(workspace, 20)
    run(["git", "init", "-q"], workspace, root)
    means: dict[bool, list[float]] = {True: [], False: []}
    for on in [True, False] * 10:
        means[on].append(statistics.mean(steps(dsh, workspace, root, ["echo"] * 150, on)[1:]))
    # Other work on the machine adds more than is being measured, so the quietest runs are compared.
    cost = min(means[True]) - min(means[False])
    print(f"20 files\n  a step that changes none{cost:8.2f} ms  (at most 0.3)")
    return cost <= 0.3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dsh", type=Path, help="a release build")
    parser.add_argument("--files", type=int, default=50_000)
    args = parser.parse_args()
    dsh = str(args.dsh.resolve())
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
        met = [small(dsh, Path(root)), large(dsh, Path(root), args.files)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
