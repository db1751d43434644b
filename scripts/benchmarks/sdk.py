#!/usr/bin/env python3
"""Times a turn through the original's Python SDK, on this binary and on the original's runtime.

The model answers at once, from loopback. Without --python, the SDK is installed from PyPI first.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from rig import Json, arguments, call, fresh
from server import serving

SDK = "deepseek-harness-sdk==0.2.1rc2"
TARGET = 1 / 5

# It runs under the Python that has the SDK, and prints the milliseconds of each part.
SCRIPT = """
import json, sys, time
from deepseek_harness import DeepSeekHarness

def timed(task):
    began = time.perf_counter()
    assert session.run(task).final_response == "done"
    return (time.perf_counter() - began) * 1e3

binary, turns = sys.argv[1] or None, range(int(sys.argv[2]))
began = time.perf_counter()
with DeepSeekHarness(dsh_bin=binary) as harness:
    session = harness.start_session()
    timed("Say it")
    first = (time.perf_counter() - began) * 1e3
    plain, reading = zip(*[(timed("Say it"), timed("Read it")) for _ in turns])
print(json.dumps({"a turn": plain, "a turn that reads a file": reading, "launch and one turn": [first]}))
"""


def answer(request: Json) -> Json:
    last = json.dumps(request["messages"][-1])
    if "tool_result" in last and "the content" not in last:
        raise SystemExit(f"the file was not read: {last}")
    return call("read", file_path="a.txt") if "Read it" in last else {"text": "done"}


def run(python: Path, dsh: Path, *, original: bool, turns: int) -> dict[str, list[float]]:
    with fresh(dsh) as user, serving(answer) as model:
        (user.workspace / "a.txt").write_text("the content\n")
        own = {"DSH_HOME": str(user.home / ".dsh"), "DSH_TELEMETRY_DISABLED": "1"}
        command = [str(python), "-c", SCRIPT, "" if original else str(dsh), str(turns)]
        printed = subprocess.check_output(command, cwd=user.workspace, env=user.env() | model | own)
    times: dict[str, list[float]] = json.loads(printed)
    return times


def install(folder: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", SDK], check=True)
    return folder / "bin/python"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--python", type=Path, help="an interpreter that has the SDK")
    parser.add_argument("--turns", type=int, default=25, help="of each kind, in one session")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        python = given.python.absolute() if given.python else install(Path(folder))
        rounds = [
            [run(python, given.dsh, original=it, turns=given.turns) for it in (False, True)]
            for _ in range(given.rounds)
        ]
    for name in rounds[0][0]:
        ours, theirs = (
            statistics.median(ms for pair in rounds for ms in pair[side][name]) for side in (0, 1)
        )
        print(
            f"{name}: {ours:.1f} ms, and {theirs:.1f} ms on the original: "
            f"{ours / theirs:.3f} of it (target: at most {TARGET})"
        )


if __name__ == "__main__":
    main()
