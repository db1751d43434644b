#!/usr/bin/env python3
"""Rewrites cli/hot-code.ld, which has the linker put the code that every run needs side by side.

It traces everyday runs under valgrind. Give it a release build that was linked by lld with a map:
cargo rustc --release -p dsh --bin dsh -- -C link-arg=-Wl,-Map=$PWD/target/release/dsh.map
"""

import bisect
import itertools
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rig import PROJECT, Json, User, arguments, call, fresh
from server import serving

# A pattern may take in this many bytes that never ran, if that makes it shorter.
SLACK = 2048
SECTION = re.compile(r"^ *(\w+) +\w+ +(\w+) +\d+ +(.*):\((\.text\.[\w.$]+)\)$", re.MULTILINE)
# Instances of a generic function share a name, so the crate that they were made for narrows them down.
CRATE = re.compile(r"-[0-9a-f]{16}(\.\w+-)[0-9a-f]{16}\.[^/]*\.rcgu\.o$")
# What differs from one build to the next.
HASH = re.compile(r"(?<=17h)[0-9a-f]{16}E.*|\.llvm\.\d+$")
TRACER = ["valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", "--dump-line=no"]
TRACER += ["--compress-pos=no", "--compress-strings=no"]


def trace(user: User, answers: list[Json], *args: str) -> set[int]:
    """The addresses in the binary that one command runs."""
    script, log = iter(answers), user.home / "trace"
    with serving(lambda _: next(script, {"text": "Done."})) as model:
        subprocess.run(
            [*TRACER, f"--callgrind-out-file={log}", user.dsh, *args],
            cwd=user.workspace,
            env=user.env() | model,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
    addresses, is_ours = set(), False
    for line in log.read_text().splitlines():
        if line.startswith("ob="):
            # Valgrind names no object for code outside `.text`, as the code that is ordered already is.
            is_ours = line in (f"ob={user.dsh}", "ob=???")
        elif is_ours and line.startswith("0x"):
            addresses.add(int(line.split()[0], 16))
    return addresses


def tiers(user: User) -> Iterator[set[int]]:
    """What any launch needs, then any run, then most runs."""
    yield trace(user, [], "--version")
    (user.workspace / "AGENTS.md").write_text("Be brief.\n")
    yield trace(user, [], "headless", "Hello")
    work = [
        call("write", file_path="a.txt", content="one two three\n" * 20_000),
        call("read", file_path="a.txt"),
        call("edit", file_path="a.txt", old_string="two", new_string="2", replace_all=True),
        call("subagent", description="Look", prompt="Look"),
        {"text": "Seen."},
        call("bash", command="echo one > b.txt"),
    ]
    yield (
        trace(user, work, "headless", "Work")
        | trace(user, [], "resume", "Go on")
        | trace(user, [], "sessions")
        | trace(user, [], "replay")
    )


@dataclass
class Section:
    start: int
    size: int
    # A pattern for the object files that it may come from.
    files: str
    name: str


def read_map(path: Path) -> list[Section]:
    sections = []
    for start, size, file, name in SECTION.findall(path.read_text()):
        files = f"*{crate[1]}*" if (crate := CRATE.search(file)) else "*"
        sections.append(Section(int(start, 16), int(size, 16), files, HASH.sub("", name)))
    return sorted(sections, key=lambda it: it.start)


def prefixes(among: list[Section], hot: set[str]) -> tuple[str, ...]:
    """Few and short prefixes that cover the hot names."""
    among = sorted(among, key=lambda it: it.name)
    names = [it.name for it in among]
    cold = [0, *itertools.accumulate(0 if it.name in hot else it.size for it in among)]

    def waste(prefix: str) -> int:
        return cold[bisect.bisect(names, prefix + "~")] - cold[bisect.bisect_left(names, prefix)]

    def shortest(name: str) -> str:
        cuts = (name[:length] for length in range(len(".text.") + 1, len(name) + 1))
        return next(cut for cut in cuts if waste(cut) <= waste(name) + SLACK)

    found: list[str] = []
    for prefix in sorted(map(shortest, hot)):
        if not (found and prefix.startswith(found[-1])):
            found.append(prefix)
    return tuple(found)


def main() -> None:
    dsh = arguments(__doc__).parse_args().dsh
    left, rules = read_map(Path(f"{dsh}.map")), []
    with fresh(dsh) as user:
        for addresses in tiers(user):
            starts, hot = [it.start for it in left], defaultdict(set)
            for address in addresses:
                section = left[bisect.bisect(starts, address) - 1]
                if section.start <= address < section.start + section.size:
                    hot[section.files].add(section.name)
            for files, names in sorted(hot.items()):
                among = [it for it in left if files in ("*", it.files)]
                found = prefixes(among, names)
                taken = {it.start for it in among if it.name.startswith(found)}
                left = [it for it in left if it.start not in taken]
                rules.append(f"{files}({' '.join(prefix + '*' for prefix in found)})\n")
            print(f"{sum(it.size for it in left) / 1e6:.1f} MB of code is left cold")
    (PROJECT / "cli/hot-code.ld").write_text(
        "/* Made by scripts/benchmarks/order_code.py. A stale pattern does no harm. */\n"
        "SECTIONS { .text.hot : {\n" + "".join(rules) + "} } INSERT BEFORE .text;\n"
    )


if __name__ == "__main__":
    main()
