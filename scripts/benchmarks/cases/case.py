"""What a case is, and what it is given to work with."""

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
    # The one in which a script of calls is played.
    session: str = "bench"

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

    def stand_in(self, program: str) -> list[str]:
        """The command of a program that does little but make this much output."""
        script = Path(__file__).with_name("stand_in.py")
        return [sys.executable, "-IS", str(script), program, str(self.size)]


@dataclass(frozen=True)
class Case:
    """Its name starts with the command or the tool. With a usual size of 0, it takes no input."""

    name: str
    usual: int
    unit: str
    time: Growth
    memory: Growth
    measure: Callable[[Trial], Cost]

    @property
    def subject(self) -> str:
        return self.name.split()[0].rstrip(",")
