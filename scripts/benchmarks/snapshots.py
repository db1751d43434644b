#!/usr/bin/env python3
"""Times steps in workspaces of several sizes, with git and without. Exits with 1 if one grows with the size.

Each workspace lies beside an ignored node_modules of 30,000 files.
"""

import itertools
import os
import random
import statistics
import sys

from rig import WORDS, Json, User, arguments, call, fresh

GIT = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid", "-c", "gc.auto=0"]
STEPS = 100
# A step in the largest workspace may take this many times that in the smallest, plus a millisecond.
GROWTH = 1.25


def commit(user: User) -> None:
    """Makes the workspace a repository. With a threshold, git writes one pack and no loose objects."""
    add = ["-c", "core.bigFileThreshold=1", "-c", "pack.compression=1", "add", "-A"]
    for command in (["init", "-q"], add, ["commit", "-qm", "Files"], ["repack", "-dq"]):
        user.time(*GIT, *command)


def fill(user: User, files: int, in_git: bool, ignored: int = 30_000) -> None:
    """Source-like files of about 2 KB, 25 to a folder, three folders deep."""
    rng = random.Random(1)
    lines = [" ".join(rng.choices(WORDS, k=9)) for _ in range(5000)]
    (user.workspace / ".gitignore").write_text("*.o\n*.log\n/target/\nnode_modules/\n")
    for top, count in (("src", files), ("node_modules", ignored)):
        for n in range(count):
            folder = user.workspace / top / f"p{n // 2500}/m{n // 250 % 10}/d{n // 25 % 10}"
            folder.mkdir(parents=True, exist_ok=True)
            text = "\n".join(rng.choices(lines, k=rng.randint(5, 75)))
            (folder / f"f{n}.rs").write_text(f"// file {n}.\n{text}\n")
    if in_git:
        commit(user)
    os.sync()


def gaps(user: User, answers: list[Json], changes: int) -> tuple[list[int], float]:
    """Milliseconds from each request to the next, by the journal, and the run's peak memory."""
    peak = user.play(answers).peak_mib
    events = user.events()
    found = sum("changes" in it["data"] for it in events if it["type"] == "workspace/snapshot")
    if found != changes:
        raise RuntimeError(f"{found} snapshots found a change")
    times = [it["time"] for it in events if it["type"] == "llm/request"]
    return [after - before for before, after in itertools.pairwise(times)], peak


def typical(times: list[int]) -> float:
    """The journal has whole milliseconds, so this is the mean of all but the slowest tenth."""
    return statistics.mean(sorted(times)[: len(times) * 9 // 10])


def measure(user: User, files: int, in_git: bool) -> tuple[float, float]:
    fill(user, files, in_git)
    idle = [call("bash", command="echo")] * STEPS
    writing = [call("bash", command=f"echo {n} >> src/p0/m0/d0/f1.rs") for n in range(STEPS)]
    first, peak = gaps(user, idle + writing, STEPS)
    later, _ = gaps(user, idle[:1], 0)
    sizes = (path.stat() for path in (user.home / ".dsh/blobs").rglob("*") if path.is_file())
    stored = sum(it.st_size for it in sizes if it.st_nlink == 1) / 2**20
    steps = typical(first[1:STEPS]), typical(first[STEPS:])
    print(
        f"{files:7} {'git' if in_git else 'plain':5} {steps[0]:9.1f} {steps[1]:9.1f}"
        f" {first[0]:9} {later[0]:9} {peak:9.0f} {stored:10.1f}",
        flush=True,
    )
    return steps


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[300, 30_000, 300_000])
    given = parser.parse_args()
    print("  files         idle ms  write ms  first ms  later ms  peak MiB stored MiB")
    is_flat = True
    for in_git in (True, False):
        rows = []
        for files in given.files:
            with fresh(given.dsh) as user:
                rows.append(measure(user, files, in_git))
        pairs = zip(rows[0], rows[-1], strict=True)
        is_flat &= all(large <= small * GROWTH + 1 for small, large in pairs)
    return 0 if is_flat else 1


if __name__ == "__main__":
    sys.exit(main())
