#!/usr/bin/env python3
"""Times listing 10,000 sessions and reporting on them, and checks with strace that no database is opened."""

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
        user.time(user.dsh, "headless", *user.script([]), "--tag", "a=b", "--check", "true", "Go")
        [first] = user.home.glob(".dsh/journals/*")
        files = [path for path in first.rglob("*") if path.is_file()]
        for n in range(1, args.sessions):
            copy = first.with_name(f"{n:012x}")
            (copy / "db").mkdir(parents=True)
            # A link has the size and the time that the summary was made for.
            for file in files:
                (copy / file.relative_to(first)).hardlink_to(file)

        is_sound = True
        for command in [["sessions", "--json"], ["report", "--by", "a", "--json"]]:
            runs = [user.time(user.dsh, *command) for _ in range(RUNS)]
            trace = user.home / "trace"
            user.time("strace", "-f", "-e", "trace=open,openat", "-o", trace, user.dsh, *command)
            opened = len(re.findall(r'/db/[^"]', trace.read_text()))
            count = sum(entry.get("runs", 1) for entry in json.loads(runs[0].stdout))
            median = statistics.median(run.ms for run in runs)
            print(
                f"dsh {command[0]}: {count} sessions in {median:.0f} ms; {opened} database files opened"
            )
            is_sound &= count == args.sessions and opened == 0
    raise SystemExit(not is_sound)


if __name__ == "__main__":
    main()
