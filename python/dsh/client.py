"""Runs the `dsh` program, and reads what it prints."""

import json
import logging
import os
import shutil
import subprocess
import sysconfig
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import IO, Any

from dsh.serving import serving
from dsh.tools import Bound, Tool

Json = dict[str, Any]
PathLike = str | os.PathLike[str]

#: So many lines of what dsh says on stderr are kept for an error.
KEPT_LINES = 20


class DshError(Exception):
    """dsh has exited with another code than 0. With 2 the request was wrong, and another try will not help."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message or f"dsh exited with {self.code}"


@dataclass(frozen=True)
class Result:
    session: str
    #: The last answer.
    text: str
    #: The token counts of the run and its subagents, as in `dsh headless --json`.
    totals: Json

    @property
    def cost(self) -> float | None:
        """In US dollars, if every request has a known price."""
        cost: float | None = self.totals.get("cost")
        return cost


@dataclass(frozen=True, kw_only=True)
class Client:
    """How to run dsh. It holds no process, so it can be shared between threads and sent to other machines."""

    #: The model is written as PROVIDER/MODEL.
    model: str | None = None
    #: The address of a bucket, such as s3://runs/team.
    store: str | None = None
    tools: Sequence[Tool | Callable[..., Any]] = ()
    #: More flags for each run, such as ["--max-cost", "2"].
    flags: Sequence[str] = ()
    #: These variables are added to this process's environment.
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    home: PathLike | None = None
    #: The program to run, as a path or as a name on PATH.
    binary: PathLike = "dsh"

    def run(
        self,
        task: str,
        *,
        name: str | None = None,
        session: str | None = None,
        cwd: PathLike | None = None,
        setup: str | None = None,
        flags: Sequence[str] = (),
        on_event: Callable[[Json], None] | None = None,
    ) -> Result:
        """Runs a task to its end. With a `name` it is always safe to call again; with a `session` it continues that one.

        `on_event` gets each line of `dsh headless --json`. If it raises, the run stops, and can be resumed.
        """
        given = {
            "name": name,
            "session-id": session,
            "cwd": cwd,
            "setup": setup,
            "model": self.model,
        }
        words = [
            f"--{flag}={os.fspath(value)}" for flag, value in given.items() if value is not None
        ]
        seen: dict[str, Json] = {}
        with ExitStack() as stack:
            if self.tools:
                row = stack.enter_context(serving([Bound(tool) for tool in self.tools]))
                patch = stack.enter_context(tempfile.NamedTemporaryFile("w", suffix=".yml"))
                json.dump([row], patch)
                patch.flush()
                words.append(f"--patch={patch.name}")
            command = ["headless", "--json", *words, *_words(self.flags), *_words(flags), "-"]
            for line in stack.enter_context(closing(self._lines(command, task))):
                event = json.loads(line)
                seen[event["type"]] = event
                if on_event:
                    on_event(event)
        return Result(seen["session"]["sessionId"], seen["final"]["text"], seen["final"]["totals"])

    def sessions(self) -> list[Json]:
        """Lists the sessions of every folder and of the store, the newest first."""
        listed: list[Json] = json.loads(self.command("sessions", "--all", "--json"))
        return listed

    def events(self, session: str) -> list[Json]:
        """Gives all that a session has recorded. `session` is an id or a name."""
        return [json.loads(line) for line in self._lines(["replay", "--json", "--", session])]

    def fork(self, session: str, at: int | str, into: PathLike | None = None) -> str:
        """Gives the id of a new session that ends at this event, or at "turn:N". `into` gets its files."""
        folder = [] if into is None else [f"--into={os.fspath(into)}"]
        return self.command("fork", f"--at={at}", *folder, "--", session).strip()

    def command(self, *words: str) -> str:
        """Runs any command of dsh, and gives what it prints."""
        return "".join(self._lines(words))

    def _lines(self, words: Sequence[str], given: str = "") -> Generator[str, None, None]:
        env = {**os.environ, **self.env}
        for variable, value in {"DSH_HOME": self.home, "DSH_STORE": self.store}.items():
            if value is not None:
                env[variable] = os.fspath(value)
        # The wheel puts the binary among the environment's scripts, which may not be on the PATH.
        folders = [*os.get_exec_path(env), sysconfig.get_path("scripts")]
        binary = shutil.which(os.fspath(self.binary), path=os.pathsep.join(folders))
        if not binary:
            raise FileNotFoundError(
                f"there is no program {self.binary}; put dsh on PATH, or give Client(binary=...)"
            )
        said: deque[str] = deque(maxlen=KEPT_LINES)
        # Through a file, a task of any length needs no thread, and no other user sees it.
        with tempfile.TemporaryFile("w+", encoding="utf-8") as stdin:
            stdin.write(given)
            stdin.seek(0)
            pipe = subprocess.PIPE
            with subprocess.Popen(
                [binary, *words],
                env=env,
                stdin=stdin,
                stdout=pipe,
                stderr=pipe,
                encoding="utf-8",
                errors="replace",
            ) as child:
                listener = threading.Thread(target=_relay, args=(child.stderr, said), daemon=True)
                listener.start()
                try:
                    yield from child.stdout or ()
                    child.wait()
                finally:
                    # A run that is terminated leaves its turn open, so it can be resumed.
                    child.terminate()
                    listener.join()
        if child.returncode:
            raise DshError(child.returncode, "".join(said).strip())


def _words(flags: Sequence[str]) -> Sequence[str]:
    if isinstance(flags, str):
        raise TypeError(f"flags are a list of words, such as {flags.split()!r}")
    return flags


def _relay(stderr: IO[str], said: deque[str]) -> None:
    """Logs each line as it comes, since one may say what the run is waiting for."""
    for line in stderr:
        said.append(line)
        logging.getLogger("dsh").warning(line.rstrip())
