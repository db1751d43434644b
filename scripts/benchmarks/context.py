#!/usr/bin/env python3
"""Times what the context rows add to a launch and to a step.

Each case is a whole run with a scripted model, made in turn with the rows on and off. The figure
is the median of the differences.
"""

import re
import statistics

from rig import PROJECT, Json, User, arguments, call, fresh

ROWS = re.findall(r"id: ([\w-]+)", (PROJECT / "profiles/bundles/context.yml").read_text())
STEPS = 200
SKILLS = 50


def added_ms(user: User, answers: list[Json], rounds: int) -> float:
    def run(disabled: bool) -> float:
        return user.play(answers, *({"id": row, "disabled": disabled} for row in ROWS)).ms

    return statistics.median(run(disabled=False) - run(disabled=True) for _ in range(rounds))


def report(user: User, what: str) -> None:
    reads = [call("read", file_path="src/lines.txt", offset=n + 1, limit=1) for n in range(STEPS)]
    commands = [call("bash", command=f"echo {n}") for n in range(STEPS)]
    launch = added_ms(user, [], 100)
    steps = [(added_ms(user, answers, 5) - launch) / STEPS for answers in (reads, commands)]
    print(f"{what:<26}" + "".join(f"{figure:12.2f} ms" for figure in (launch, *steps)), flush=True)


def main() -> None:
    with fresh(arguments(__doc__).parse_args().dsh) as user:
        workspace = user.workspace
        user.time("git", "init", "-q")
        (workspace / "src").mkdir()
        (workspace / "src/lines.txt").write_text("a line\n" * STEPS)
        print(f"{'':<26}{'launch':>15}{'read step':>15}{'command step':>15}")
        report(user, "no such files")
        (workspace / "AGENTS.md").write_text("Keep each function short.\n" * 200)
        for n in range(SKILLS):
            skill = workspace / f".claude/skills/skill-{n}/SKILL.md"
            skill.parent.mkdir(parents=True)
            skill.write_text(f"---\ndescription: Use for job {n}\n---\n" + "Do the job.\n" * 400)
        report(user, f"AGENTS.md and {SKILLS} skills")


if __name__ == "__main__":
    main()
