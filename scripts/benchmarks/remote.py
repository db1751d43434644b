#!/usr/bin/env python3
"""What a step costs through a worker: on this machine, and across a link with a delay."""

import json
import os
import queue
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

from rig import Json, User, arguments, call, fresh

DELAY_MS = 200
# The steps, and the most round trips that each may take.
STEPS: dict[str, tuple[Json, int]] = {
    "read": (call("read", file_path="notes.txt"), 1),
    "bash": (call("bash", command="true"), 6),
    "bash that changes a file": (call("bash", command="echo more >> log.txt"), 6),
}


def carry(command: list[str]) -> None:
    """Runs the command, with all that it prints held back for one round trip."""
    due: queue.Queue[tuple[float, bytes]] = queue.Queue()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
        assert worker.stdout
        output = worker.stdout.fileno()

        def receive() -> None:
            while chunk := os.read(output, 1 << 16):
                due.put((time.monotonic() + DELAY_MS / 1e3, chunk))
            due.put((0, b""))

        threading.Thread(target=receive).start()
        while (next_up := due.get())[1]:
            time.sleep(max(0, next_up[0] - time.monotonic()))
            sys.stdout.buffer.write(next_up[1])
            sys.stdout.buffer.flush()


def step_ms(user: User, step: Json, count: int, carrier: list[str] | None) -> float:
    """The mean time of the steps after the first, by the journal's clock."""
    command = shlex.join([*(carrier or []), str(user.dsh), "--worker"])
    swap: list[Json] = [
        {"id": "fs", "disabled": True},
        {"id": "subprocess", "disabled": True},
        {"id": "remote", "disabled": False, "config": {"command": command}},
    ]
    user.play([step] * (count + 1), *([] if carrier is None else swap))
    where = [] if carrier is None else ["--remote", command]
    lines = user.time(user.dsh, "replay", "--json", *where).stdout.splitlines()
    starts = [event["time"] for event in map(json.loads, lines) if event["type"] == "step/start"]
    return float(starts[-1] - starts[1]) / count


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--steps", type=int, default=20)
    given = parser.parse_args()
    delayed = [sys.executable, str(Path(__file__).resolve()), "--carry"]
    for name, (step, most) in STEPS.items():
        with fresh(given.dsh) as user:
            (user.workspace / "notes.txt").write_text("a line\n" * 100)
            local, near, far = (step_ms(user, step, given.steps, it) for it in (None, [], delayed))
        print(
            f"{name}: {local:.1f} ms locally, {near:.1f} ms through a worker, "
            f"{(far - near) / DELAY_MS:.1f} round trips (target: {most} at most)"
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--carry"]:
        carry(sys.argv[2:])
    else:
        main()
