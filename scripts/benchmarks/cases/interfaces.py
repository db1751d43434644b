"""The front ends: one answer of many chunks through each, and a long session opened in each.

A time runs from the launch until the end of the answer, or of the session, has been shown.
"""

import time
from collections.abc import Callable

import tui
import web
from rig import memory_mib

from cases.case import RUNS, Case, Cost, Growth, Trial
from cases.client import connected
from cases.homes import FILES, long_session, waiting_session

END = "§end"


def require(holds: object) -> None:
    if not holds:
        raise SystemExit("it did not show all that it should")


def since(began: float, pid: int) -> Cost:
    return Cost((time.perf_counter() - began) * 1e3, memory_mib(pid))


def headless_answer(trial: Trial, *flags: str) -> Cost:
    run = trial.user.time(trial.user.dsh, "headless", *flags, "Go")
    require(END in run.stdout)
    return Cost(run.ms, run.peak_mib)


def headless_steps(trial: Trial) -> Cost:
    files = trial.inputs.tree(trial.user.workspace, FILES)
    run = trial.user.play(trial.inputs.steps(files, trial.size))
    return Cost(run.ms, run.peak_mib)


def terminal(trial: Trial, shown: str, *arguments: str) -> Cost:
    with tui.opened(trial.user, trial.user.dsh, *arguments) as screen:
        screen.until(shown.encode())
        return since(screen.began, screen.pid)


def attach(trial: Trial) -> Cost:
    session = waiting_session(trial)
    return min(terminal(trial, "To wait", "attach", session) for _ in range(RUNS))


def web_answer(trial: Trial) -> Cost:
    began = time.perf_counter()
    with web.serving(trial.user) as server:
        session = trial.inputs.name()
        web.follow(server, session)
        cost = since(began, server.pid)
        require(END in str(server.call("session/chat", session=session)))
        return cost


def web_session(trial: Trial, session: str) -> Cost:
    began = time.perf_counter()
    with web.serving(trial.user) as server:
        require("done" in str(server.call("session/chat", session=session)))
        return since(began, server.pid)


def acp_answer(trial: Trial) -> Cost:
    began = time.perf_counter()
    with connected(trial.user, "acp") as editor:
        session = editor.call("session/new", cwd=str(trial.user.workspace), mcpServers=[])
        prompt = [{"type": "text", "text": "Go"}]
        editor.call("session/prompt", sessionId=session["sessionId"], prompt=prompt)
        require(editor.heard > trial.size)
        return since(began, editor.pid)


def acp_session(trial: Trial, session: str) -> Cost:
    began = time.perf_counter()
    with connected(trial.user, "acp") as editor:
        editor.call("session/load", sessionId=session, cwd=str(trial.user.workspace), mcpServers=[])
        require(editor.heard > trial.size * 100)
        return since(began, editor.pid)


def sdk_answer(trial: Trial) -> Cost:
    began = time.perf_counter()
    with connected(trial.user, "sdk") as script:
        script.prompt(session := trial.inputs.name(), "Go")
        script.call("session/wait", sessionId=session)
        require(script.heard > trial.size)
        return since(began, script.pid)


def sdk_session(trial: Trial, session: str) -> Cost:
    began = time.perf_counter()
    with connected(trial.user, "sdk") as script:
        script.call("session/resume", sessionId=session)
        return since(began, script.pid)


def answering(name: str, run: Callable[[Trial], Cost]) -> Case:
    def measure(trial: Trial) -> Cost:
        trial.say(*trial.inputs.markdown(trial.size), END)
        return min(run(trial) for _ in range(RUNS))

    return Case(f"{name}, an answer", 2000, "chunks", "linear", "linear", measure)


def opening(name: str, needs: Growth, run: Callable[[Trial, str], Cost]) -> Case:
    def measure(trial: Trial) -> Cost:
        session = long_session(trial)
        return min(run(trial, session) for _ in range(RUNS))

    return Case(f"{name}, a session", 200, "steps", needs, needs, measure)


CASES = [
    Case("headless, a run", 100, "steps", "linear", "linear", headless_steps),
    answering("headless", headless_answer),
    answering("headless --json", lambda it: headless_answer(it, "--json")),
    answering("terminal", lambda it: terminal(it, END, "Go")),
    opening("terminal", "linear", lambda it, session: terminal(it, "done", "resume", session)),
    Case("attach", 200, "steps", "linear", "linear", attach),
    answering("web", web_answer),
    opening("web", "constant", web_session),
    answering("acp", acp_answer),
    opening("acp", "linear", acp_session),
    answering("sdk", sdk_answer),
    opening("sdk", "linear", sdk_session),
]
