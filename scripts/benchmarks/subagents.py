#!/usr/bin/env python3
"""Checks that a subagent costs the same in a tree of 1,000 as in a tree of 100."""

import statistics
from pathlib import Path

from rig import arguments, call, fresh

FEW, MANY = 100, 1_000
LIMIT = 1.2


def run(dsh: Path, count: int, width: int) -> tuple[float, float, int]:
    """Millims, peak MiB and journal bytes of a run of `count` subagents, `width` a step."""
    one = call("subagent", description="Read", prompt="Read the note", model="child")
    waves = [{"calls": one["calls"] * width}] * (count // width)
    child = [call("read", file_path="note.txt"), {"text": "ok"}]
    with fresh(dsh) as user:
        (user.workspace / "note.txt").write_text("the note\n")
        # Each wave is the same calls, which is not what is measured.
        timed = user.play(waves, {"id": "repeat-tool-reminder", "disabled": True}, child=child)
        if user.time(dsh, "replay").stdout.count(" completed · ") != count:
            raise SystemExit("not every subagent completed")
        return timed.ms, timed.peak_mib, user.journal_bytes()


def median(dsh: Path, count: int, width: int, rounds: int) -> list[float]:
    runs = [run(dsh, count, width) for _ in range(rounds)]
    return [statistics.median(figure) for figure in zip(*runs, strict=True)]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    dsh, missed = args.dsh, False
    bare_ms, _, bare_bytes = median(dsh, 0, 1, args.rounds)
    print(f"{'':24}{'ms each':>10}{'bytes each':>12}{'peak MiB':>10}")
    for shape, width in (("ten a step", 10), ("all at once", MANY)):
        each: list[float] = []
        for count in (FEW, MANY):
            ms, peak, stored = median(dsh, count, min(width, count), args.rounds)
            each.append((ms - bare_ms) / count)
            size = (stored - bare_bytes) / count
            print(f"{f'{count}, {shape}':24}{each[-1]:10.2f}{size:12.0f}{peak:10.1f}")
        missed |= each[1] > LIMIT * each[0]
        print(f"{'ratio':24}{each[1] / each[0]:10.2f}   limit {LIMIT}")
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
