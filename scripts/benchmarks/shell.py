#!/usr/bin/env python3
"""Times a sandboxed shell step, and measures what a flood of output costs."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

STEPS = 300
ROUNDS = 5


def run(dsh: Path, commands: list[str]) -> tuple[float, float]:
    """Seconds and peak MiB of a run in which a scripted model gives these commands."""
    answers = [{"calls": [{"name": "bash", "arguments": {"command": c}}]} for c in commands]
    config = {"models": {"bench": [*answers, {"text": "done"}]}}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        workspace, patch = root / "workspace", root / "patch.yml"
        workspace.mkdir()
        patch.write_text(json.dumps([{"id": "llm-scripted", "disabled": False, "config": config}]))
        argv = [str(dsh), "headless", "--patch", str(patch), "--model", "scripted/bench", "Go"]
        env = {"PATH": os.environ["PATH"], "HOME": str(root / "home")}
        began = time.perf_counter()
        with subprocess.Popen(argv, cwd=workspace, env=env, stdout=subprocess.DEVNULL) as child:
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        if status or not (workspace / "ran").exists():
            raise SystemExit("the commands did not run")
    return seconds, usage.ru_maxrss / 1024


def median(dsh: Path, commands: list[str]) -> tuple[float, float]:
    seconds, peaks = zip(*(run(dsh, [*commands, ": >ran"]) for _ in range(ROUNDS)), strict=True)
    return statistics.median(seconds), statistics.median(peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dsh", type=Path)
    dsh = parser.parse_args().dsh.resolve()
    idle, quiet_mib = median(dsh, [])
    steps, _ = median(dsh, [f"echo {n}" for n in range(STEPS)])
    flood, flood_mib = median(dsh, ["yes | head -c 1000000000"])
    print(f"a step that runs echo: {(steps - idle) / STEPS * 1e3:.2f} ms")
    print(f"1 GB of output: {flood - idle:.2f} s, {flood_mib - quiet_mib:.0f} MiB more at peak")


if __name__ == "__main__":
    main()
