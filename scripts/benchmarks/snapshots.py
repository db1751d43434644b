#!/usr/bin/env python3
"""Times snapshots beside git. Exits with 1 if a target is missed.

A snapshot's cost is what a scripted shell step takes with the row on, less what it takes with it off.
"""

import itertools
import os
import random
import statistics
import sys

from rig import WORDS, User, arguments, call, fresh

GIT = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid", "-c", "gc.auto=0"]


def fill(user: User, files: int) -> None:
    """Source-like files of about 2 KB, 25 to a folder, three folders deep, in a new repository."""
    rng = random.Random(1)
    lines = [" ".join(rng.choices(WORDS, k=9)) for _ in range(5000)]
    (user.workspace / ".gitignore").write_text("*.o\n*.log\n/target/\nnode_modules/\n")
    for n in range(files):
        folder = user.workspace / f"p{n // 2500}" / f"m{n // 250 % 10}" / f"d{n // 25 % 10}"
        folder.mkdir(parents=True, exist_ok=True)
        text = "\n".join(rng.choices(lines, k=rng.randint(5, 75)))
        (folder / f"f{n}.rs").write_text(f"// {n}\n{text}\n")
    user.time(*GIT, "init", "-q")
    os.sync()


def steps(user: User, commands: list[str], on: bool) -> list[int]:
    """Milliseconds from each request to the next, by the journal."""
    answers = (call("bash", command=it) for it in commands)
    user.play(answers, {"id": "snapshots", "disabled": not on})
    events = user.events()
    changed = sum("changes" in it["data"] for it in events if it["type"] == "workspace/snapshot")
    if changed != sum(on and ">" in it for it in commands):
        raise RuntimeError(f"{changed} snapshots found a change")
    times = [it["time"] for it in events if it["type"] == "llm/request"]
    return [after - before for before, after in itertools.pairwise(times)]


def large(user: User, files: int) -> bool:
    fill(user, files)
    add = user.time(*GIT, "add", "-A").ms
    user.time(*GIT, "commit", "-qm", "files")
    os.sync()
    status = statistics.median(user.time(*GIT, "status").ms for _ in range(11))

    commands = [f"echo {n} >> p0/m0/d0/f{n}.rs" for n in range(21)]
    new, later, off = (steps(user, commands, on) for on in (True, True, False))
    first, step = new[0] - off[0], statistics.median(new[1:]) - statistics.median(off[1:])
    print(f"{files} files")
    print(f"  git add -A              {add:8.0f} ms")
    print(f"  first step              {first:8} ms  {first / add:.2f}x (at most 1)")
    print(f"  a later session's first {later[0] - off[0]:8} ms")
    print(f"  git status              {status:8.0f} ms")
    print(f"  a step, before and after{step:8.0f} ms  {step / status:.2f}x (at most 1.5)")
    return first <= add and step <= 1.5 * status


def small(user: User) -> bool:
    fill(user, 20)
    means: dict[bool, list[float]] = {True: [], False: []}
    for on in [True, False] * 10:
        means[on].append(statistics.mean(steps(user, ["echo"] * 150, on)[1:]))
    # Other work on the machine adds more than is being measured, so the quietest runs are compared.
    cost = min(means[True]) - min(means[False])
    print(f"20 files\n  a step that changes none{cost:8.2f} ms  (at most 0.3)")
    return cost <= 0.3


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    given = parser.parse_args()
    with fresh(given.dsh) as one, fresh(given.dsh) as another:
        return 0 if all([small(one), large(another, given.files)]) else 1


if __name__ == "__main__":
    sys.exit(main())
