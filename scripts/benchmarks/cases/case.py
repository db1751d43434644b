"""What a case is, and what it is given to work with."""

import json
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from rig import User, model_at
from server import EVENTS, listening, stream

from cases.inputs import Inputs

Growth = Literal["constant", "linear"]
# How often something that can be repeated is timed. The fastest counts.
RUNS = 3


class Cost(NamedTuple):
    ms: float
    mib: float


@dataclass
class Trial:
    """One case at one size. `stack` is unwound after it, and `kept` after the last of all."""

    user: User
    size: int
    inputs: Inputs
    stack: ExitStack
    kept: ExitStack

    def write(self, name: str | Path, content: str | bytes) -> str:
        """Writes a file, by default in the workspace. Gives its name."""
        path = self.user.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(name)

    def serve(self, kind: str, body: bytes) -> str:
        """The URL of a server that gives this to every request."""
        return self.stack.enter_context(listening(lambda _: (kind, body)))

    def say(self, *chunks: str) -> None:
        """From now on, this is the default model's every answer."""
        self.user.variables |= model_at(self.serve(EVENTS, stream({"text": chunks})))

    def add_mcp_server(self, tools: int) -> None:
        """It is called `many`, and its tools `t0`, `t1` and so on."""
        program, *arguments = stand_in("mcp", tools)
        servers = {"mcpServers": {"many": {"command": program, "args": arguments}}}
        self.write(self.user.home / ".dsh/mcp.json", json.dumps(servers))


def stand_in(program: str, count: int) -> list[str]:
    """The command of a program that does little but make this many calls, or list as many tools."""
    script = Path(__file__).with_name("stand_in.py")
    return [sys.executable, "-IS", str(script), program, str(count)]


@dataclass(frozen=True)
class Case:
    """Its name starts with the command or the tool."""

    name: str
    usual: int
    unit: str
    time: Growth
    memory: Growth
    measure: Callable[[Trial], Cost]

    @property
    def subject(self) -> str:
        return self.name.split()[0].rstrip(",")
