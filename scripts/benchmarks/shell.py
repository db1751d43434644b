#!/usr/bin/env python3
"""Times a sandboxed shell step, and measures what a flood of output costs."""

import statistics
from pathlib import Path

from rig import arguments, call, fresh

STEPS = 300
ROUNDS = 5


def run(dsh: Path, commands: list[str]) -> tuple[float, float]:
    """Seconds and peak MiB of a run in which a scripted model gives these commands."""
    with fresh(dsh) as user:
        timed = user.play(call("bash", command=command) for command in commands)
        if not (user.workspace / "ran").exists():
            raise SystemExit("the commands did not run")
    return timed.ms / 1e3, timed.peak_mib


def median(dsh: Path, commands: list[str]) -> tuple[float, float]:
    seconds, peaks = zip(*(run(dsh, [*commands, ": >ran"]) for _ in range(ROUNDS)), strict=True)
    return statistics.median(seconds), statistics.median(peaks)


def main() -> None:
    dsh = arguments(__doc__).parse_args().dsh
    idle, quiet_mib = median(dsh, [])
    steps, _ = median(dsh, [f"echo {n}" for n in range(STEPS)])
    flood, flood_mib = median(dsh, ["yes | head -c 1000000000"])
    print(f"a step that runs echo: {(steps - idle) / STEPS * 1e3:.2f} ms")
    print(f"1 GB of output: {flood - idle:.2f} s, {flood_mib - quiet_mib:.0f} MiB more at peak")


if __name__ == "__main__":
    main()
