#!/usr/bin/env python3
"""Compares tries that branch with tries that start afresh, on a scripted model that errs at a known rate.

The model reads some files, and then writes the parts of an answer, each wrongly with a seeded chance.
The figures show what the harness saves under that rule, and say nothing of any real model.
"""

import json
import random
import subprocess
import tempfile

from rig import Json, User, arguments, call, fresh, model_at
from server import EVENTS, listening, stream

READS, PARTS = 4, 4
WHOLE = f'[ "$(cat part* | grep -cx right)" = {PARTS} ]'
# It exits with 125 while the work is unfinished and nothing is wrong yet.
STAGED = f"! grep -qsx wrong part* && {{ {WHOLE} || exit 125; }}"


class Model:
    def __init__(self, error_rate: float) -> None:
        self.error_rate, self.random = error_rate, random.Random()

    def respond(self, body: bytes) -> tuple[str, bytes]:
        messages = json.loads(body)["messages"]
        step = sum(message["role"] == "assistant" for message in messages)
        return EVENTS, stream(self.answer(step), len(messages), len(body) // 4)

    def answer(self, step: int) -> Json:
        if step < READS:
            return call("read", file_path=f"notes{step}")
        if step >= READS + PARTS:
            return {"text": "done"}
        word = "wrong" if self.random.random() < self.error_rate else "right"
        return call("write", file_path=f"part{step - READS}", content=f"{word}\n")


def run(user: User, *flags: str) -> None:
    """In a folder of its own. It exits with 1 if no try passes."""
    with tempfile.TemporaryDirectory(dir=user.workspace) as folder:
        for n in range(READS):
            with open(f"{folder}/notes{n}", "w") as notes:
                notes.writelines(f"Line {line} of the notes on part {n}.\n" for line in range(100))
        command = [str(user.dsh), "headless", "--parallel", "1", *flags, "Write the parts"]
        ended = subprocess.run(
            command, cwd=folder, env=user.env(), capture_output=True, text=True, check=False
        )
        if ended.returncode and "no file was changed" not in ended.stderr:
            raise SystemExit(ended.stderr)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tasks", type=int, default=100)
    parser.add_argument("--tries", type=int, default=4)
    parser.add_argument("--error-rate", type=float, default=0.2)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    tries = ["--attempts", str(args.tries)]
    ways = {
        "1: one try": ["--attempts", "1", "--check", WHOLE],
        "2: independent tries": [*tries, "--fresh", "--check", WHOLE],
        "3: branching, with a check of the whole": [*tries, "--check", WHOLE],
        "4: branching, with a check that exits with 125": [*tries, "--check", STAGED],
    }
    model = Model(args.error_rate)
    with fresh(args.dsh) as user, listening(model.respond) as url:
        user.variables = model_at(url)
        for way, flags in ways.items():
            for task in range(args.tasks):
                # Each way meets the same luck in the same order.
                model.random.seed(f"{args.seed}/{task}")
                run(user, "--tag", f"way={way}", *flags)
        groups = json.loads(user.time(user.dsh, "report", "--by", "way", "--json").stdout)
    chance = (1 - args.error_rate) ** PARTS
    print(f"The model is scripted. One try passes with a chance of {chance:.0%}.")
    for group in groups:
        (low, high), runs = group["interval"], group["runs"]
        print(
            f"{group['group'][3:]}: {group['passed']} of {runs} pass ({low:.0%} to {high:.0%}); "
            f"{group['steps'] / runs:.1f} steps and {group['tokens'] / runs:.0f} tokens a task, "
            f"{group['tokens'] / max(1, group['passed']):.0f} tokens a pass"
        )


if __name__ == "__main__":
    main()
