"""Stands in for a recorded program: replay.py RECORDING ARGUMENTS...

It fails unless it is given the very arguments and messages that the real one was.
"""

import json
import os
import sys


def expect(got: object, recorded: object) -> None:
    if got != recorded:
        sys.exit(f"got {got}, but scripts/check-external-agents recorded {recorded}")


with open(sys.argv[1], encoding="utf-8") as recording:
    for line in recording:
        [(kind, value)] = json.loads(line.replace("$WORKSPACE", os.getcwd())).items()
        if kind == "arguments":
            expect(sys.argv[2:], value)
        elif kind == "input":
            expect(sys.stdin.read(), value)
        elif kind == "to":
            message = json.loads(sys.stdin.readline())
            message.get("params", {}).pop("clientInfo", None)
            expect(message, value)
        else:
            print(json.dumps(value), flush=True)
sys.stdin.read()
