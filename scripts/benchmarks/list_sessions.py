#!/usr/bin/env python3
"""Times listing 10,000 sessions, and checks with strace that it opens no file of any database."""

import json
import re
import statistics

from rig import arguments, fresh

RUNS = 9


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sessions", type=int, default=10_000)
    args = parser.parse_args()
    with fresh(args.dsh) as user:
        user.play([])
        [first] = user.home.glob(".dsh/journals/*")
        files = [path for path in first.rglob("*") if path.is_file()]
        for n in range(1, args.sessions):
            copy = first.with_name(f"{n:012x}")
            (copy / "db").mkdir(parents=True)
            # A link has the size and the time that the summary was made for.
            for file in files:
                (copy / file.relative_to(first)).hardlink_to(file)

        runs = [user.time(user.dsh, "sessions", "--json") for _ in range(RUNS)]
        trace = user.home / "trace"
        user.time("strace", "-f", "-e", "trace=open,openat", "-o", trace, user.dsh, "sessions")
        opened = len(re.findall(r'/db/[^"]', trace.read_text()))
    listed, median = len(json.loads(runs[0].stdout)), statistics.median(run.ms for run in runs)
    print(f"{listed} sessions listed in {median:.0f} ms; {opened} database files opened")
    raise SystemExit(listed != args.sessions or opened > 0)


if __name__ == "__main__":
    main()
