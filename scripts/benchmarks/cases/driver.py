"""Plays a script of calls through `dsh sdk`, and times each step as the model sees it."""

import json
import os
import signal
import threading
import time
from collections.abc import Iterable

from rig import Json, memory_mib, model_at
from server import EVENTS, listening, stream

from cases.case import Cost, Trial
from cases.client import connected


class Model:
    """A request that lacks the results of the script's last answer is a subagent's or a summary's."""

    def __init__(self, script: Iterable[Json]) -> None:
        self.script, self.over = iter(script), threading.Event()
        self.given, self.sent, self.tool = 0, 0.0, ""
        # Each step's first tool, and the ms from its answer to the next request.
        self.times: list[tuple[str, float]] = []
        self.error = ""

    def respond(self, body: bytes) -> tuple[str, bytes]:
        ms = (time.perf_counter() - self.sent) * 1e3
        request = json.loads(body)
        blocks = [it for it in request["messages"][-1]["content"] if isinstance(it, dict)]
        results = [it for it in blocks if it.get("tool_use_id", "").startswith(f"c{self.given}_")]
        if self.given and not results:
            return EVENTS, stream({"text": "Nothing is amiss."})
        self.times.append((self.tool, ms))
        self.error = next((json.dumps(it) for it in results if it.get("is_error")), "")
        answer = None if self.error else next(self.script, None)
        if answer is None:
            self.over.set()
            return EVENTS, stream({"text": "done"})
        self.given, self.tool = self.given + 1, answer["calls"][0]["name"]
        reply = stream(answer, self.given, len(body) // 4)
        self.sent = time.perf_counter()
        return EVENTS, reply


def play(trial: Trial, script: Iterable[Json], *flags: str) -> list[tuple[str, Cost]]:
    """Each step's first tool and its time, with the peak memory of the whole run."""
    model = Model(script)
    with listening(model.respond) as url:
        trial.user.variables |= model_at(url)
        with connected(trial.user, "sdk", *flags) as client:
            client.call("approvals/subscribe")
            client.prompt("bench", "Go")
            # The client answers approvals while the script runs.
            (listener := threading.Thread(target=client.listen)).start()
            is_over = model.over.wait(120)
            peak = memory_mib(client.pid)
            os.kill(client.pid, signal.SIGKILL)
            listener.join()
    if model.error or not is_over:
        raise SystemExit(
            f"step {model.given}, {model.tool}: {model.error[:500] or 'it never ended'}"
        )
    return [(tool, Cost(ms, peak)) for tool, ms in model.times]
