#!/usr/bin/env python3
"""Times replaying, forking and showing the end of a session of 100,000 events."""

import random
import statistics
from pathlib import Path

from rig import WORDS, User, arguments, call, fresh

EVENTS_PER_STEP = 7
FILES = 100
RUNS = 7


def record(user: User, steps: int) -> str:
    """A session of this many reads. Gives its id."""
    words = random.Random(1)
    for n in range(FILES):
        lines = (" ".join(words.choices(WORDS, k=8)) for _ in range(20))
        (user.workspace / f"f{n}").write_text("\n".join(lines))
    reads = (call("read", file_path=f"f{n % FILES}") for n in range(steps))
    user.play(reads)
    return user.newest()


def median(user: User, *command: str | Path) -> float:
    return statistics.median(user.time(*command).ms for _ in range(RUNS))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    given = parser.parse_args()
    with fresh(given.dsh) as user:
        dsh = user.dsh
        small, large = record(user, 10), record(user, given.events // EVENTS_PER_STEP)
        lines = user.time(dsh, "replay", large, "--json").stdout
        (output := user.home / "events.jsonl").write_text(lines)
        events = lines.count("\n")
        replay = median(user, dsh, "replay", large, "--json")
        jq = median(user, "jq", "-c", ".", output)
        # Only a fork at the very end can start from the checkpoint.
        points = (events // 2, events * 9 // 10, events - 1)
        forks = {at: median(user, dsh, "fork", large, "--at", str(at)) for at in points}
        ends = [median(user, dsh, "replay", it, "--last", "20") for it in (small, large)]
    print(f"{events} events, {len(lines) / 1e6:.0f} MB as JSON")
    print(f"replay --json {replay:.0f} ms; jq -c . {jq:.0f} ms: {jq / replay:.1f}x (target 3x)")
    for at, fork in forks.items():
        print(f"fork at {at}, {fork:.0f} ms: {fork / replay:.2f}x that replay (target 1x at most)")
    print(f"last 20: {ends[1]:.1f} ms; in a small session {ends[0]:.1f} ms")


if __name__ == "__main__":
    main()
