#!/usr/bin/env python3
"""Times what the context rows add to a launch and to a step.

Each case is a whole run with a scripted model, made in turn with the rows on and off. The figure
is the median of the differences.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).parents[2]
ROWS = re.findall(r"id: ([\w-]+)", (PROJECT / "profiles/bundles/context.yml").read_text())
STEPS = 200
SKILLS = 50


def reads(n: int) -> dict[str, object]:
    return {"name": "read", "arguments": {"file_path": "src/lines.txt", "offset": n + 1, "limit": 1}}


def commands(n: int) -> dict[str, object]:
    return {"name": "bash", "arguments": {"command": f"echo {n}", "description": "Print"}}


def added_ms(dsh: Path, workspace: Path, calls: list[dict[str, object]], rounds: int) -> float:
    script = [*({"calls": [call]} for call in calls), {"text": "done"}]
    model = {"id": "llm-scripted", "disabled": False, "config": {"models": {"bench": script}}}
    with tempfile.TemporaryDirectory(dir=workspace.parent) as home:
        on, off = Path(home, "on.yml"), Path(home, "off.yml")
        on.write_text(json.dumps([model, *({"id": row, "disabled": False} for row in ROWS)]))
        off.write_text(json.dumps([model, *({"id": row, "disabled": True} for row in ROWS)]))
        env = {"PATH": os.environ["PATH"], "HOME": home, "DSH_HOME": f"{home}/.dsh"}

        def run(patch: Path) -> float:
            command = [dsh, "headless", "--patch", patch, "--model", "scripted/bench", "Go"]
            started = time.perf_counter()
            subprocess.run(command, cwd=workspace, env=env, check=True, stdout=subprocess.DEVNULL)
            return (time.perf_counter() - started) * 1e3

        return statistics.median(run(on) - run(off) for _ in range(rounds))


def report(dsh: Path, workspace: Path, what: str) -> None:
    launch = added_ms(dsh, workspace, [], 100)
    figures = [launch]
    for step in (reads, commands):
        figures.append((added_ms(dsh, workspace, [step(n) for n in range(STEPS)], 5) - launch) / STEPS)
    print(f"{what:<26}" + "".join(f"{figure:12.2f} ms" for figure in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dsh", type=Path, default=PROJECT / "target/release/dsh")
    dsh = parser.parse_args().dsh.resolve()
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder, "workspace")
        subprocess.run(["git", "init", "-q", workspace], check=True)
        (workspace / "src").mkdir()
        (workspace / "src/lines.txt").write_text("a line\n" * STEPS)
        print(f"{'':<26}{'launch':>15}{'read step':>15}{'command step':>15}")
        report(dsh, workspace, "no such files")
        (workspace / "AGENTS.md").write_text("Keep each function short.\n" * 200)
        for n in range(SKILLS):
            skill = workspace / f".claude/skills/skill-{n}/SKILL.md"
            skill.parent.mkdir(parents=True)
            skill.write_text(f"---\ndescription: Use for job {n}\n---\n" + "Do the job.\n" * 400)
        report(dsh, workspace, f"AGENTS.md and {SKILLS} skills")


if __name__ == "__main__":
    main()
