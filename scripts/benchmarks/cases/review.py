"""Looking over a turn's work and taking it back, in the terminal and through the web API.

A time runs from the request until its answer has been shown. The session is open before that.
"""

import time
from collections.abc import Callable

import tui
import web

from cases.case import RUNS, Case, Cost, Trial
from cases.homes import changing_session, own_session
from cases.interfaces import require, since


def typed(trial: Trial, session: str, command: str, *shown: str) -> Cost:
    """Types a command, and presses Enter before each of the texts that must then be shown."""
    user = trial.user
    with tui.opened(user, user.dsh, "resume", session, *user.script([])[:2]) as screen:
        screen.until(b"done")
        screen.press(command.encode())
        began = time.perf_counter()
        for text in shown:
            screen.write(b"\r")
            screen.until(text.encode())
        return since(began, screen.pid)


def terminal_diff(trial: Trial) -> Cost:
    return typed(trial, changing_session(trial), "/diff", "whole")


def terminal_undo(trial: Trial) -> Cost:
    return typed(trial, changing_session(trial), "/undo", "message?", "Went")


def terminal_context(trial: Trial) -> Cost:
    return typed(trial, own_session(trial), "/context", "definitions")


def web_diff(trial: Trial) -> Cost:
    session = changing_session(trial)
    with web.serving(trial.user) as server:
        began = time.perf_counter()
        require(len(server.call("session/changes", session=session)["files"]) == trial.size)
        return since(began, server.pid)


def web_undo(trial: Trial) -> Cost:
    session = changing_session(trial)
    with web.serving(trial.user) as server:
        began = time.perf_counter()
        [prompt] = server.call("session/prompts", session=session)
        target = {"session": session, "seq": prompt["before"], "keepOthers": True}
        preview = server.call("session/preview-rewind", **target)
        server.call("session/rewind", fingerprint=preview["fingerprint"], **target)
        require(len(preview["changes"]) == trial.size)
        return since(began, server.pid)


def fastest(name: str, size: tuple[int, str], run: Callable[[Trial], Cost]) -> Case:
    return Case(name, *size, "linear", "linear", lambda it: min(run(it) for _ in range(RUNS)))


CHANGED = (50, "changed files")
CASES = [
    fastest("terminal, /diff", CHANGED, terminal_diff),
    fastest("terminal, /undo", CHANGED, terminal_undo),
    fastest("terminal, /context", (200, "steps"), terminal_context),
    fastest("web, a diff", CHANGED, web_diff),
    fastest("web, an undo", CHANGED, web_undo),
]
