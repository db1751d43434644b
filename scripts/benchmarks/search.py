#!/usr/bin/env python3
"""Times `grep` and `glob` against ripgrep on 50,000 files, and `read` on a small and a 1 GB file.

A tool's time is taken from the journal of a real run with a scripted model; ripgrep's is its
process's. It exits with 1 if any ratio is over 1.2.
"""

import os
import random
import shutil
import statistics
import sys
from pathlib import Path

from rig import WORDS, Json, User, arguments, call, fresh

FILES = 50_000
ROUNDS = 5
READS = 1000
MOST = 1.2

# A tool, its arguments, and the arguments with which ripgrep finds the same.
SEARCHES: list[tuple[str, dict[str, str], list[str]]] = [
    ("grep", {"pattern": "rare_needle"}, ["-n", "rare_needle"]),
    ("grep", {"pattern": r"fn \w+_7\d\("}, ["-n", r"fn \w+_7\d\("]),
    ("grep", {"pattern": "^fn ", "include": "*.rs"}, ["-n", "-g", "*.rs", "^fn "]),
    ("glob", {"pattern": "*_77.*"}, ["--files", "-g", "*_77.*"]),
    ("glob", {"pattern": "*.rs"}, ["--files", "--sortr=modified", "-g", "*.rs"]),
]


def make_tree(workspace: Path) -> None:
    rng = random.Random(1)
    lines = [" ".join(rng.choices(WORDS, k=8)) + "\n" for _ in range(1000)]
    for n in range(FILES):
        folder = workspace / f"crate{n // 1000}" / f"module{n // 20 % 50}"
        folder.mkdir(parents=True, exist_ok=True)
        body = f"fn item_{n % 1000}() {{\n" + "".join(rng.choices(lines, k=60))
        name = f"file_{n % 1000}.{rng.choice(['rs', 'py', 'ts', 'md'])}"
        (folder / name).write_text(body + ("rare_needle\n" if n % 2500 == 0 else ""))
    (workspace / ".gitignore").write_text("target/\n*.log\n")


def make_texts(workspace: Path) -> None:
    line = " ".join(WORDS) + "\n"
    (workspace / "small.log").write_text(line * 500)
    with (workspace / "huge.log").open("w") as huge:
        for _ in range(1000):
            huge.write(line * (1_000_000 // len(line) + 1))


def tool_times(user: User, answers: list[Json]) -> list[int]:
    """The milliseconds from each call's start to its result."""
    user.play(answers)
    events = user.events()
    starts = [event for event in events if event["type"] == "tool/call"]
    results = [event for event in events if event["type"] == "tool/result"]
    for result in results:
        text = result["data"]["message"]["content"][0]["text"]
        if "error" in result["data"] or text.startswith("No "):
            sys.exit(f"a call found nothing: {text}")
    return [result["time"] - start["time"] for start, result in zip(starts, results, strict=True)]


def report(what: str, ours: float, theirs: float) -> bool:
    print(f"{what:<44} {ours:8.2f} ms {theirs:8.2f} ms {ours / theirs:6.2f}x", flush=True)
    return ours <= MOST * theirs


def main() -> int:
    dsh = arguments(__doc__).parse_args().dsh
    if not shutil.which("rg"):
        sys.exit("this benchmark compares with ripgrep; install it (apt install ripgrep)")
    with fresh(dsh) as user:
        make_tree(user.workspace)
        user.time("git", "init", "-q")
        os.sync()
        print(f"{'':<44} {'dsh':>11} {'ripgrep':>11}")
        held = []
        for tool, given, same in SEARCHES:
            ripgrep = ["rg", "--no-config", "--hidden", "-g", "!.git", *same, "."]
            # Taking turns spreads any other load evenly over both.
            rounds = [
                (tool_times(user, [call(tool, **given)])[0], user.time(*ripgrep).ms)
                for _ in range(ROUNDS)
            ]
            ours, theirs = map(statistics.median, zip(*rounds))
            held.append(report(" ".join([tool, *given.values()]), ours, theirs))

        make_texts(user.workspace)
        os.sync()
        reads = [call("read", file_path=name, limit=200) for name in ("huge.log", "small.log")]
        # The journal counts whole milliseconds, so only a mean over many reads says anything.
        times = tool_times(user, reads * READS)
        huge, small = statistics.mean(times[0::2]), statistics.mean(times[1::2])
        print(f"{'':<44} {'1 GB':>11} {'30 KB':>11}")
        held.append(report("read, the first 200 lines", huge, small))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
