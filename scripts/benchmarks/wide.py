#!/usr/bin/env python3
"""Times every command, tool and interface at a tenth of, at, and at ten times its usual size.

It prints a Markdown table, and exits with 1 if a case fails, if a cost grows faster than its job
needs, or if a command or a tool has neither a case nor an exemption.
"""

import random
import re
import sys
from contextlib import ExitStack
from pathlib import Path

from cases import commands, interfaces, review, tools
from cases.case import Case, Cost, Growth, Trial
from cases.inputs import Inputs
from rig import PROJECT, arguments, fresh

GROUPS = {
    "Interfaces": interfaces.CASES,
    "Review": review.CASES,
    "Commands": commands.CASES,
    "Tools": tools.CASES,
}
# A cost may be this many times what its growth predicts, and these many ms and MiB more.
TOLERANCE = 1.5
NOISE = Cost(3, 4)
ATTEMPTS = 3
# These commands and tools have no case, as no input makes them slow.
EXEMPT = {
    # They take no input of any size.
    *("completions", "demo", "working_directory"),
    # They keep or show a few lines that the user or the model wrote.
    *("trust", "memory", "todo_write", "ask_user_question", "exit_plan_mode"),
    *("create_goal", "get_goal", "update_goal", "plugin_save", "preset_save"),
    *("schedule_create", "schedule_list", "schedule_delete"),
    # They list, open, signal or end something whose work another case times.
    *("job_list", "job_kill", "list_agents", "send_message", "interrupt_agent"),
    *("terminal_open", "terminal_list", "terminal_signal", "terminal_close"),
    *("plugin_inspect", "plugin_unload"),
}


def uncovered(dsh: Path) -> list[str]:
    with fresh(dsh) as user:
        listed = user.time(dsh, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    catalogue = (PROJECT / "docs/catalogues/tools.md").read_text()
    wanted = [
        (re.findall(r"^  (?!help )(\S+)", listed, re.MULTILINE), commands.CASES + interfaces.CASES),
        (re.findall(r"^## (\S+)", catalogue, re.MULTILINE), tools.CASES),
    ]
    lacking = (set(names) - EXEMPT - {it.subject for it in cases} for names, cases in wanted)
    return sorted(name for names in lacking for name in names)


def outgrows(growth: Growth, figures: list[float], noise: float) -> bool:
    """The step from the usual size to the largest is ten times the step before it."""
    small, usual, large = figures
    # A smaller step than a tenth cannot be told from noise.
    more = 10 * max(usual / 10, usual - small) if growth == "linear" else 0
    return large > TOLERANCE * (usual + more) + noise


def excesses(case: Case, costs: list[Cost]) -> list[str]:
    time = outgrows(case.time, [it.ms for it in costs], NOISE.ms)
    memory = outgrows(case.memory, [it.mib for it in costs], NOISE.mib)
    return ["time"] * time + ["memory"] * memory


def row(case: Case, usual: int, dsh: Path, seed: int, kept: ExitStack) -> tuple[str, bool]:
    """Its line of the table, and whether it grows as it should."""

    def measure(size: int) -> Cost:
        with fresh(dsh) as user, ExitStack() as stack:
            return case.measure(Trial(user, size, Inputs(seed), stack, kept))

    sizes = [max(1, usual // 10), usual, usual * 10]
    costs = [measure(size) for size in sizes]
    # Other work on the machine only ever adds, so the least of several attempts counts.
    for _ in range(ATTEMPTS - 1):
        if excesses(case, costs):
            again = map(measure, sizes)
            costs = [Cost(*map(min, *pair)) for pair in zip(costs, again, strict=True)]
    times = " / ".join(f"{it.ms:,.{int(it.ms < 10)}f}" for it in costs)
    peaks = " / ".join(f"{it.mib:.0f}" for it in costs)
    needs = ", ".join("n" if it == "linear" else "1" for it in (case.time, case.memory))
    over = " and ".join(excesses(case, costs))
    verdict = f"{needs}; **more {over}**" if over else needs
    return f"| {case.name} | {usual:,} {case.unit} | {times} | {peaks} | {verdict} |", not over


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("names", nargs="*", help="cases, commands, tools or groups; else all")
    parser.add_argument("--seed", type=int, default=random.randrange(10_000))
    parser.add_argument("--scale", type=float, default=1, help="of every usual size")
    given = parser.parse_intermixed_args()
    known = [
        (group, case, {group.lower(), case.subject, case.name})
        for group, cases in GROUPS.items()
        for case in cases
    ]
    if unknown := set(given.names).difference(*(names for _, _, names in known)):
        parser.error(f"no case is named {', '.join(unknown)}")
    problems = [f"{name} has no case" for name in uncovered(given.dsh)]
    print(f"seed {given.seed}", file=sys.stderr)
    print(
        "| Case | Usual size | ms: a tenth / usual / ten times | Peak MiB | Needs: time, memory |"
    )
    print("|---|---|---|---|---|")
    heading = None
    with ExitStack() as kept:
        for group, case, names in known:
            if given.names and names.isdisjoint(given.names):
                continue
            if heading != group:
                print(f"| **{(heading := group)}** | | | | |")
            usual = max(1, round(case.usual * given.scale))
            try:
                line, holds = row(case, usual, given.dsh, given.seed, kept)
            except SystemExit as failure:
                line, holds = f"| {case.name} | | **failed** | | |", True
                problems.append(f"{case.name}: {failure}")
            print(line, flush=True)
            problems += [] if holds else [f"{case.name} grows faster than its job needs"]
    print(*problems, sep="\n", file=sys.stderr)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
