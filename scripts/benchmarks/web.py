#!/usr/bin/env python3
"""Measures the web server: opening a long session, many sessions streaming at once, and idle memory."""

import json
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from replay import EVENTS_PER_STEP, record
from rig import Json, User, arguments, call, fresh, memory_mib

RUNS = 31
STEPS = 10
WORDS_PER_ANSWER = 100
ORIGINAL_IDLE_MIB = 214


@dataclass
class Server:
    pid: int
    address: str
    token: str

    def call(self, name: str, **given: object) -> Any:
        with closing(HTTPConnection(self.address)) as link:
            link.request(
                "POST", f"/api/{name}", json.dumps(given), {"authorization": f"Bearer {self.token}"}
            )
            output = json.load(answer := link.getresponse())
        if answer.status != 200:
            raise SystemExit(f"{name}: {output}")
        return output

    def watch(self, session: str, cursor: Json) -> Iterator[Json]:
        """What a tab is sent. The standard library has no WebSocket client, and this needs little of one."""
        host, port = self.address.split(":")
        with (
            socket.create_connection((host, int(port)), timeout=120) as link,
            link.makefile("rb") as incoming,
        ):
            link.sendall(
                f"GET /api/socket?token={self.token} HTTP/1.1\r\nhost: {self.address}\r\nconnection: upgrade\r\n"
                "upgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n\r\n".encode()
            )
            while incoming.readline().strip():
                pass
            watch = json.dumps({"type": "watch", "session": session, "cursor": cursor}).encode()
            link.sendall(bytes([0x81, 0x80 | len(watch), 0, 0, 0, 0]) + watch)
            while True:
                kind, length = incoming.read(2)
                if length >= 126:
                    length = int.from_bytes(incoming.read(2 if length == 126 else 8), "big")
                payload = incoming.read(length)
                if kind == 0x81:
                    yield json.loads(payload)


@contextmanager
def serving(user: User, *flags: str | Path) -> Iterator[Server]:
    command = [user.dsh, "web", "--port", "0", "--no-open", *flags]
    with subprocess.Popen(
        command, cwd=user.workspace, env=user.env(), stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            url = child.stdout.readline().strip() if child.stdout else ""
            yield Server(child.pid, *url.removeprefix("http://").split("/?token="))
        finally:
            child.terminate()


def open_chat(server: Server, session: str) -> None:
    server.call("session/chat", session=session)


def open_trajectory(server: Server, session: str, end: int) -> None:
    tail = server.call("trajectory/index", session=session, **{"from": max(0, end - 100)})
    server.call("trajectory/rows", session=session, seqs=tail["seqs"][-60:])


def until_status(server: Server, session: str) -> None:
    cursor = server.call("session/chat", session=session)["cursor"]
    next(message for message in server.watch(session, cursor) if message["type"] == "status")


def ms(work: Callable[..., object], *given: object, **named: object) -> float:
    began = time.perf_counter()
    work(*given, **named)
    return (time.perf_counter() - began) * 1e3


def opening(user: User, events: int) -> None:
    sessions = [record(user, count // EVENTS_PER_STEP) for count in (100, events)]
    with serving(user) as server:
        ends = {it["id"]: it["events"] for it in server.call("session/list")}
        print(f"sessions of {' and '.join(str(ends[it]) for it in sessions)} events")
        views: dict[str, Callable[[str], None]] = {
            "chat": lambda it: open_chat(server, it),
            "trajectory": lambda it: open_trajectory(server, it, ends[it]),
        }
        for name, view in views.items():
            small, large = map(
                statistics.median, zip(*([ms(view, it) for it in sessions] for _ in range(RUNS)))
            )
            print(
                f"the {name} opens in {small:.1f} and {large:.1f} ms: {large / small:.2f}x (target 1.5x at most)"
            )
        long = sessions[1]
        print(
            f"in the long one, the figures beside the chat follow in {ms(until_status, server, long):.0f} ms"
        )
        for label, name, given in [
            ("the whole list", "trajectory/index", {}),
            ("a search", "trajectory/index", {"query": "f99"}),
            ("the timeline", "trajectory/timeline", {}),
            ("a zoom of it", "trajectory/timeline", {}),
            ("the chart", "trajectory/chart", {}),
        ]:
            print(f"  {label}: {ms(server.call, name, session=long, **given):.0f} ms")


def follow(server: Server, session: str) -> tuple[int, int, list[float]]:
    """Runs a session under a tab of its own. Gives the events seen, those missed, and each message's delay."""
    server.call("session/send", session=session, id="m", text="Go", create={})
    seen, missed, delays = 0, 0, list[float]()
    for message in server.watch(session, {"next": 0, "time": 0}):
        if message["type"] == "events":
            missed += abs(message["from"] - seen)
            seen = message["cursor"]["next"]
            delays.append(time.time() * 1e3 - message["cursor"]["time"])
        if message["type"] == "status" and message["view"]["status"] == "idle":
            break
    return seen, missed, delays


def streaming(user: User, count: int) -> None:
    (user.workspace / "file").write_text("text\n")
    step = {"text": "word " * WORDS_PER_ANSWER, **call("read", file_path="file")}
    slow = {"id": "llm-scripted", "merge": {"wordDelayMs": 10}}
    with serving(user, *user.script([step] * STEPS, slow)) as server:
        server.call("home/get")
        print(
            f"idle: {memory_mib(server.pid, 'VmRSS'):.1f} MiB (target under {ORIGINAL_IDLE_MIB / 5:.1f})"
        )
        print(
            f"  of which {memory_mib(server.pid, 'RssFile'):.1f} are pages of the binary and its libraries"
        )
        sessions = [f"s{n}" for n in range(count)]
        with ThreadPoolExecutor(count) as tabs:
            runs = list(tabs.map(lambda it: follow(server, it), sessions))
        busy = memory_mib(server.pid, "VmRSS")
    stored = sum(user.time(user.dsh, "replay", it, "--json").stdout.count("\n") for it in sessions)
    missed = stored - sum(run[0] for run in runs) + sum(run[1] for run in runs)
    delays = sorted(delay for run in runs for delay in run[2])
    print(
        f"{count} sessions at once, {stored} events: {missed} missed (target 0), in {busy:.0f} MiB"
    )
    print(
        f"  from the journal to a tab: median {delays[len(delays) // 2]:.0f} ms, 99th percentile {delays[len(delays) * 99 // 100]:.0f} ms"
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--sessions", type=int, default=50)
    given = parser.parse_args()
    with fresh(given.dsh) as user:
        opening(user, given.events)
    with fresh(given.dsh) as user:
        streaming(user, given.sessions)


if __name__ == "__main__":
    main()
