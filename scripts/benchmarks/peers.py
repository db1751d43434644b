#!/usr/bin/env python3
"""Times dsh beside other harnesses in a committed repository, and prints a table in Markdown.

Each gets the same scripted work from a model on loopback, in a network that has nothing else.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from statistics import median

from harnesses import ALL, Harness
from rig import Json, arguments, fresh
from server import EVENTS, listening
from snapshots import fill

REPEATS = 30
# No real model answers sooner, and dsh prepares its first snapshot in this time.
THINKING_S = 1


@dataclass
class Step:
    answer: Json
    proof: str = ""
    """The next request must end with a result that holds this."""


@dataclass
class Played:
    launch_ms: float
    steps_ms: list[float]
    peak_mib: float


def play(
    harness: Harness, steps: list[Step], *, resume: bool = False, kill_at: str | None = None
) -> Played:
    """One run. A step's time is from the model's answer to the next request.

    With `kill_at`, it is killed once its last step has made that file.
    """
    asked: list[float] = []
    answered: list[float] = []
    unproven: list[str] = []

    def respond(body: bytes) -> tuple[str, bytes]:
        arrived = time.perf_counter()
        # A request without tools is no step: DeepSeek Harness asks for the session's title that way.
        if not json.loads(body).get("tools"):
            return EVENTS, harness.encode({"text": "A title"}, 0)
        number = len(asked)
        asked.append(arrived)
        if 0 < number <= len(steps) and steps[number - 1].proof.encode() not in body:
            unproven.append(steps[number - 1].proof)
        if steps and not number:
            time.sleep(THINKING_S)
        answer = steps[number].answer if number < len(steps) else {"text": "All done."}
        encoded = harness.encode(answer, number)
        answered.append(time.perf_counter())
        return EVENTS, encoded

    with listening(respond) as url:
        command = [*harness.command(url, resume=resume), "Do the work"]
        began = time.perf_counter()
        user = harness.user
        peak_mib = user.kill_at(kill_at, *command) if kill_at else user.time(*command).peak_mib
    if unproven or len(asked) != len(steps) + (0 if kill_at else 1):
        raise SystemExit(f"{harness.name} made {len(asked)} requests, and left out {unproven}")
    waits = [(after - before) * 1e3 for before, after in zip(answered, asked[1:], strict=False)]
    return Played((asked[0] - began) * 1e3, waits, peak_mib)


def measure(harness: Harness, files: int, reads: int) -> dict[str, float]:
    def path(n: int) -> str:
        return f"src/p0/m{n // 250 % 10}/d{n // 25 % 10}/f{n}.rs"

    def run(n: int, line: str) -> Step:
        return Step(harness.run(f"{line}; echo ran-$((1000 + {n}))"), f"ran-{1000 + n}")

    def read(n: int) -> Step:
        return Step(harness.read(path(n)), f"// file {n}.")

    fill(harness.user, files, in_git=True, ignored=files)
    launches = [play(harness, []) for _ in range(6)][1:]
    work = [run(n, "true") for n in range(REPEATS)]
    work += [run(REPEATS + n, f"echo {n} >> {path(n)}.new") for n in range(REPEATS)]
    for n in range(REPEATS):
        work += [read(n), Step(harness.edit(path(n), f"// file {n}.", "// edited"))]
    # The last step runs the check that dsh would otherwise ask for.
    work += [Step(harness.run("echo edits-$(grep -rl '^// edited' src/p0 | wc -l)"), f"edits-{REPEATS}")]
    worked = play(harness, work)
    long = play(harness, [read(REPEATS + n) for n in range(reads)])
    return {
        "Launch to first request, ms": median(it.launch_ms for it in launches),
        "The first command, ms": worked.steps_ms[0],
        "A command that changes nothing, ms": median(worked.steps_ms[1:REPEATS]),
        "A command that writes a file, ms": median(worked.steps_ms[REPEATS : 2 * REPEATS]),
        "An edit, ms": median(worked.steps_ms[2 * REPEATS + 1 :: 2]),
        "Peak memory over those steps, MiB": worked.peak_mib,
        f"A read, in the last 50 of {reads}, ms": median(long.steps_ms[-50:]),
        "Resuming those, to first request, ms": play(harness, [], resume=True).launch_ms,
    }


def leave_the_network() -> None:
    """Runs this script again in a network that has only loopback, unless it is in one."""
    if "ON_LOOPBACK" not in os.environ:
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-B", *sys.argv]
        env = os.environ | {"ON_LOOPBACK": "1", "PATH": f"{os.environ['PATH']}:/usr/sbin"}
        sys.exit(subprocess.call(["unshare", "--map-root-user", "--net", *inside], env=env))


def print_table(columns: list[dict[str, float]]) -> None:
    print("| |", " | ".join(kind.name for kind in ALL), "| Lead over the best |")
    print("|---" * (len(ALL) + 2) + "|")
    for label in columns[0]:
        ours, *theirs = row = [column[label] for column in columns]
        cells = (f"{it:,.1f}" if it < 100 else f"{it:,.0f}" for it in row)
        print(f"| {label} |", " | ".join(cells), f"| {min(theirs) / ours:.1f}x |")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--files", type=int, default=30_000, help="in the repository")
    parser.add_argument("--reads", type=int, default=200, help="in the long session")
    given = parser.parse_args()
    leave_the_network()
    columns = []
    for kind in ALL:
        with fresh(given.dsh) as user:
            columns.append(measure(kind(user), given.files, given.reads))
    print_table(columns)


if __name__ == "__main__":
    main()
