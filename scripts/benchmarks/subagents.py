#!/usr/bin/env python3
"""Checks that a subagent costs the same in a tree of 1,000 as in a tree of 100."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

FEW, MANY = 100, 1_000
LIMIT = 1.2


def run(dsh: Path, count: int, width: int) -> tuple[float, float, int]:
    """Seconds, peak MiB and journal bytes of a run that starts `count` subagents, `width` a step."""
    task = {"description": "Read", "prompt": "Read the note", "model": "child"}
    waves = [{"calls": [{"name": "subagent", "arguments": task}] * width}] * (count // width)
    read = {"calls": [{"name": "read", "arguments": {"file_path": "note.txt"}}]}
    models: dict[str, Any] = {"parent": [*waves, {"text": "done"}], "child": [read, {"text": "ok"}]}
    rows = [
        {"id": "llm-scripted", "disabled": False, "config": {"models": models}},
        # Each wave is the same calls, which is not what is measured.
        {"id": "repeat-tool-reminder", "disabled": True},
    ]
    with tempfile.TemporaryDirectory() as folder:
        workspace, home, patch = (Path(folder, name) for name in ("workspace", "home", "patch.yml"))
        workspace.mkdir()
        (workspace / "note.txt").write_text("the note\n")
        patch.write_text(json.dumps(rows))
        argv = [str(dsh), "headless", "--patch", str(patch), "--model", "scripted/parent", "Go"]
        env = {"PATH": os.environ["PATH"], "HOME": str(home)}
        began = time.perf_counter()
        with subprocess.Popen(argv, cwd=workspace, env=env, stdout=subprocess.DEVNULL) as child:
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        replay = subprocess.check_output([str(dsh), "replay"], cwd=workspace, env=env, text=True)
        if status or replay.count(" completed · ") != count:
            raise SystemExit("not every subagent completed")
        stored = sum(file.stat().st_size for file in home.glob(".dsh/journals/*/db/*"))
    return seconds, usage.ru_maxrss / 1024, stored


def median(dsh: Path, count: int, width: int, rounds: int) -> list[float]:
    runs = [run(dsh, count, width) for _ in range(rounds)]
    return [statistics.median(figure) for figure in zip(*runs, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dsh", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    dsh, missed = args.dsh.resolve(), False
    bare_seconds, _, bare_bytes = median(dsh, 0, 1, args.rounds)
    print(f"{'':24}{'ms each':>10}{'bytes each':>12}{'peak MiB':>10}")
    for shape, width in (("ten a step", 10), ("all at once", MANY)):
        each: list[float] = []
        for count in (FEW, MANY):
            seconds, peak, stored = median(dsh, count, min(width, count), args.rounds)
            each.append((seconds - bare_seconds) * 1e3 / count)
            size = (stored - bare_bytes) / count
            print(f"{f'{count}, {shape}':24}{each[-1]:10.2f}{size:12.0f}{peak:10.1f}")
        missed |= each[1] > LIMIT * each[0]
        print(f"{'ratio':24}{each[1] / each[0]:10.2f}   limit {LIMIT}")
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
