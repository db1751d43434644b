#!/usr/bin/env python3
"""Times commands, edits, a kill and a resume beside other harnesses in a large real tree.

Then dsh bisects the run and takes it back, which the others cannot do. The model is scripted.
"""

import json
import os
import re
from itertools import islice
from pathlib import Path
from statistics import median

from harnesses import ALL, Harness
from peers import Step, leave_the_network, play, print_table
from rig import User, arguments, fresh
from snapshots import GIT

FILES = 10
BREAKAGE = "broken-by-the-run"


def unpack(user: User, tree: Path) -> None:
    """Makes the workspace a repository that has all of the tree's files committed and packed."""
    user.time("tar", "--extract", "--strip-components=1", "--file", tree)
    # Debian's kernel source has a rule that ignores all of it.
    rules = user.workspace / ".gitignore"
    if rules.exists():
        rules.write_text(re.sub(r"(?m)^/\*$", "", rules.read_text()))
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Files"], ["gc", "-q"]):
        user.time(*GIT, *command)
    os.sync()


def sources(user: User) -> list[tuple[str, str]]:
    """C files from all over the tree, each with a line that it has only once."""

    def unique(file: str) -> str | None:
        text = (user.workspace / file).read_text(errors="replace")
        lines = (line for line in text.splitlines() if line.startswith("#include"))
        return next((line for line in lines if text.count(line) == 1), None)

    files = user.time("git", "ls-files", "*.c").stdout.splitlines()
    spread = files[:: max(1, len(files) // (2 * FILES))]
    chosen = list(islice(((file, line) for file in spread if (line := unique(file))), FILES))
    if len(chosen) < FILES:
        raise SystemExit(f"the tree needs {FILES} C files that include a header")
    return chosen


def go_back(user: User, broken: str) -> dict[str, float]:
    """Checks the answers of dsh's own commands, and returns their times."""
    changes = user.time(user.dsh, "changes")
    bisect = user.time(user.dsh, "bisect", "--json", "--", f"! grep -q {BREAKAGE} {broken}")
    if BREAKAGE not in changes.stdout or broken not in str(json.loads(bisect.stdout)["files"]):
        raise SystemExit(f"dsh did not find the change to {broken}: {bisect.stdout}")
    undo = user.time(user.dsh, "undo", "--yes", "--all")
    if left := user.time("git", "status", "--short").stdout:
        raise SystemExit(f"dsh undo left these changes:\n{left}")
    return {"changes": changes.ms, "bisect": bisect.ms, "undo": undo.ms}


def measure(harness: Harness, files: list[tuple[str, str]]) -> dict[str, float]:
    work = [Step(harness.run("ls"))]
    for n, (file, line) in enumerate(files):
        added = BREAKAGE if n == FILES // 2 else n
        work += [
            Step(harness.run(f"grep -c include {file}")),
            Step(harness.read(file)),
            Step(harness.edit(file, line, f"{line} /* seen */")),
            Step(harness.run(f"echo '/* {added} */' >> {file}")),
        ]
    killed = play(harness, [*work, Step(harness.run("touch started; sleep 5"))], kill_at="started")
    names = " ".join(file for file, _ in files)
    count = harness.run(f"echo edits-$(grep -l '/\\* seen' {names} | wc -l)")
    resumed = play(harness, [Step(count, f"edits-{FILES}")], resume=True)
    return {
        "Launch to first request, ms": killed.launch_ms,
        "The first command, ms": killed.steps_ms[0],
        "A command that changes nothing, ms": median(killed.steps_ms[1::4]),
        "An edit, ms": median(killed.steps_ms[3::4]),
        "A command that writes a file, ms": median(killed.steps_ms[4::4]),
        "Peak memory over those steps, MiB": killed.peak_mib,
        "Resuming after a kill, to first request, ms": resumed.launch_ms,
        "The first command after that, ms": resumed.steps_ms[0],
    }


def main() -> None:
    parser = arguments(__doc__)
    debians = max(Path("/usr/src").glob("linux-source-*.tar.xz"), default=None)
    parser.add_argument(
        "--tree", type=Path, default=debians, required=not debians, help="a tar of one folder of C"
    )
    given = parser.parse_args()
    leave_the_network()
    columns, own = [], {}
    for kind in ALL:
        with fresh(given.dsh) as user:
            unpack(user, given.tree.resolve())
            files = sources(user)
            columns.append(measure(kind(user), files))
            if kind is Harness:
                own = go_back(user, files[FILES // 2][0])
    print_table(columns)
    for name, ms in own.items():
        print(f"dsh {name}: {ms:,.0f} ms")


if __name__ == "__main__":
    main()
