"""The sessions that cases work on. A home that takes long to fill is shared by all of one size."""

import subprocess
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from rig import Json, User, call, fresh, model_at
from server import EVENTS, listening, stream
from snapshots import commit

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
    """A session of as many steps as the size, which must stay as it is. Its name is `long`."""

    def fill(user: User) -> None:
        files = trial.inputs.tree(user.workspace, FILES)
        script = user.script(trial.inputs.steps(files, trial.size))
        user.time(user.dsh, "headless", "--name=long", *script, "Go")

    return move_into(trial, "long", fill)


def own_session(trial: Trial, at: str = "turn:1") -> str:
    """A fork of that session, with the default model, to change."""
    fork = ["fork", long_session(trial), "--at", at, "--model", "deepseek/deepseek-flash"]
    return trial.user.time(trial.user.dsh, *fork).stdout.strip()


def attempt(user: User, *arguments: str) -> bytes:
    """What a command prints, whether or not it succeeds."""
    command: list[str | Path] = [user.dsh, *arguments]
    return subprocess.run(command, env=user.env(), capture_output=True, check=False).stdout


def waiting_session(trial: Trial) -> str:
    """Such a fork, running in the background. At each step it waits for an approval."""
    session, user, steps = own_session(trial), trial.user, count()
    wider = {"sandbox_permissions": "danger-full-access", "justification": "To wait"}
    answer = call("bash", command="true", description="Wait", **wider)
    server = listening(lambda _: (EVENTS, stream(answer, next(steps))))
    user.variables |= model_at(trial.stack.enter_context(server))
    user.time(user.dsh, "resume", "--detach", session, "Go on")
    trial.stack.callback(attempt, user, "stop", session)
    if not any(b"To wait" in attempt(user, "approve", session) for _ in range(1000)):
        raise SystemExit("the run never asked")
    return session


def repository(trial: Trial) -> None:
    """Makes the trial's own workspace a repository of as many files as the size, if it is none."""
    if not (trial.user.workspace / ".git").exists():
        trial.inputs.tree(trial.user.workspace, trial.size)
        commit(trial.user)


def change_to_all(trial: Trial) -> Json:
    """A call that adds a new line to each file of that repository."""
    line = trial.inputs.name()
    return call("bash", command=f"git ls-files | while read -r f; do echo {line} >> $f; done")


def changing_session(trial: Trial) -> str:
    """A new session, whose one turn has made that call."""
    repository(trial)
    trial.user.play([change_to_all(trial)])
    return trial.user.newest()


def many_sessions(trial: Trial) -> None:
    """As many short sessions as the size."""

    def fill(user: User) -> None:
        files = trial.inputs.tree(user.workspace, FILES)
        for _ in range(trial.size):
            user.play(trial.inputs.steps(files, trial.inputs.rng.randint(2, 5)))

    move_into(trial, "many", fill)
