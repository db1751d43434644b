"""Homes that take long to fill, and so are shared by the cases that need one of that size."""

import subprocess
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from rig import User, fresh, model_at
from server import EVENTS, listening, stream

from cases.case import Trial

FILES = 100
recorded: dict[tuple[str, int], tuple[User, str]] = {}


def move_into(trial: Trial, name: str, fill: Callable[[User], None]) -> str:
    """Gives the trial that home and its workspace. Gives the id of its first newest session."""
    if (name, trial.size) not in recorded:
        user = trial.kept.enter_context(fresh(trial.user.dsh))
        fill(user)
        user.time("sync", "--file-system", user.home)
        recorded[name, trial.size] = user, user.newest()
    user, session = recorded[name, trial.size]
    trial.user = replace(user, variables=trial.user.variables)
    return session


def long_session(trial: Trial) -> str:
    """A session of as many steps as the size, which must stay as it is."""

    def fill(user: User) -> None:
        files = trial.inputs.tree(user.workspace, FILES)
        user.play(trial.inputs.steps(files, trial.size))

    return move_into(trial, "long", fill)


def own_session(trial: Trial, at: str = "turn:1") -> str:
    """A fork of that session, with the default model, to change."""
    fork = ["fork", long_session(trial), "--at", at, "--model", "deepseek/deepseek-flash"]
    return trial.user.time(trial.user.dsh, *fork).stdout.strip()


def waiting_session(trial: Trial) -> str:
    """Such a fork, running in the background. At each step it waits for an approval."""
    session, user, steps = own_session(trial), trial.user, count()
    wider = {"sandbox_permissions": "danger-full-access", "justification": "To wait"}
    call = {"name": "bash", "arguments": {"command": "true", "description": "Wait", **wider}}
    server = listening(lambda _: (EVENTS, stream({"calls": [call]}, next(steps))))
    user.variables |= model_at(trial.stack.enter_context(server))
    user.time(user.dsh, "resume", "--detach", session, "Go on")

    def run(name: str) -> bytes:
        command: list[str | Path] = [user.dsh, name, session]
        return subprocess.run(command, env=user.env(), capture_output=True, check=False).stdout

    trial.stack.callback(run, "stop")
    if not any(b"To wait" in run("approve") for _ in range(1000)):
        raise SystemExit("the run never asked")
    return session


def many_sessions(trial: Trial) -> None:
    """As many short sessions as the size."""

    def fill(user: User) -> None:
        files = trial.inputs.tree(user.workspace, FILES)
        for _ in range(trial.size):
            user.play(trial.inputs.steps(files, trial.inputs.rng.randint(2, 5)))

    move_into(trial, "many", fill)
