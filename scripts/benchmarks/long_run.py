#!/usr/bin/env python3
"""Checks that a 10,000-step run with compaction costs at its end what it cost at step 1,000."""

import json
import os
import random
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rig import WORDS, Json, User, arguments, call, fresh, memory_mib, model_at
from server import EVENTS, stream

SHORT, LONG = 1_000, 10_000
WINDOW = 64_000
# Several compactions' worth, so that the place in the cycle does not matter.
SAMPLE = 800
RESUMES = 9


class Run:
    """One `dsh` process, and the model's end of its connection."""

    def __init__(self, child: subprocess.Popen[bytes], connection: socket.socket, began: float):
        self.child, self.connection, self.stream = child, connection, connection.makefile("rb")
        self.since = began
        self.waited = 0.0
        self.summaries = 0
        self.body = b""

    def next_step(self) -> float:
        """Answers any requests for a summary. Gives the milliseconds that dsh took in all."""
        self.waited = 0.0
        while True:
            headers = iter(lambda: self.stream.readline().strip().lower(), b"")
            lengths = [line[15:] for line in headers if line.startswith(b"content-length:")]
            if not lengths:
                raise SystemExit("dsh hung up")
            self.body = self.stream.read(int(lengths[0]))
            self.waited += (time.perf_counter() - self.since) * 1e3
            if len(self.body) > WINDOW * 4:
                raise SystemExit("a request did not fit the window")
            if b'"tools":[' in self.body:
                return self.waited
            self.summaries += 1
            self.say("Files were read, and more remain (event 12). " * 60)

    def say(self, text: str) -> None:
        self.send({"text": text})

    def step(self, n: int) -> float:
        """Has it read another file."""
        self.send(call("read", file_path=f"f{n}"), n)
        waited = self.next_step()
        if f"mark-{n}.".encode() not in self.body:
            raise SystemExit(f"step {n} did not read its file")
        return waited

    def send(self, answer: Json, number: int = 0) -> None:
        body = stream(answer, number, len(self.body) // 4)
        head = f"HTTP/1.1 200 OK\r\ncontent-type: {EVENTS}\r\ncontent-length: {len(body)}\r\n\r\n"
        self.since = time.perf_counter()
        self.connection.sendall(head.encode() + body)

    def finish(self) -> None:
        self.say("done")
        if self.child.wait():
            raise SystemExit("dsh failed")


@contextmanager
def start(user: User, *args: str) -> Iterator[Run]:
    """The process is killed if it has not finished."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        env = user.env() | model_at(f"http://127.0.0.1:{server.getsockname()[1]}")
        began, quiet = time.perf_counter(), subprocess.DEVNULL
        child = subprocess.Popen(
            [user.dsh, *args], cwd=user.workspace, env=env, stdin=quiet, stdout=quiet
        )
        try:
            with server.accept()[0] as connection:
                yield Run(child, connection, began)
        finally:
            child.kill()
            child.wait()


def resume_ms(user: User, *message: str) -> float:
    """From launch to the first request. Without a message, it is killed there."""
    with start(user, "resume", *message) as run:
        waited = run.next_step()
        if message:
            run.finish()
    return waited


def measure(users: list[User]) -> dict[str, list[float]]:
    """Each figure for the short run and the long. They take turns, so other load falls on both."""
    patch = [{"id": "llm-deepseek", "config": {"contextWindow": WINDOW}}]
    for user in users:
        (user.home / ".dsh").mkdir()
        (user.home / ".dsh/cordis.patch.yml").write_text(json.dumps(patch))
    lengths, task = (SHORT, LONG), ("headless", "Read the files")
    with start(users[0], *task) as short, start(users[1], *task) as long:
        runs = list(zip((short, long), lengths))
        for run, steps in runs:
            run.next_step()
            for n in range(steps - SAMPLE):
                run.step(n)
        turns = [[run.step(steps - SAMPLE + n) for run, steps in runs] for n in range(SAMPLE)]
        figures = {
            "median step, ms": [statistics.median(times) for times in zip(*turns)],
            "mean step, ms": [statistics.mean(times) for times in zip(*turns)],
            "peak memory, MiB": [memory_mib(run.child.pid) for run in (short, long)],
        }
    print(f"{short.summaries} and {long.summaries} summaries")

    def resumes(*message: str) -> list[float]:
        rounds = [[resume_ms(user, *message) for user in users] for _ in range(RESUMES)]
        return [statistics.median(times) for times in zip(*rounds)]

    figures["resume after kill -9, ms"] = resumes()
    figures["resume, ms"] = resumes("Go on")
    figures["journal per step, bytes"] = [u.journal_bytes() / n for u, n in zip(users, lengths)]
    return figures


def main() -> None:
    dsh, rng = arguments(__doc__).parse_args().dsh, random.Random(1)
    with fresh(dsh) as first, fresh(dsh) as second:
        workspace = second.workspace = first.workspace
        for n in range(LONG):
            lines = (" ".join(rng.choices(WORDS, k=9)) + f" {rng.random():.6f}" for _ in range(8))
            (workspace / f"f{n}").write_text(f"mark-{n}.\n" + "\n".join(lines) + "\n")
        # Or writing these files back would slow the first steps' syncs.
        os.sync()
        figures = measure([first, second])
    print(f"{'':26}{SHORT:>10}{LONG:>10}   ratio  limit")
    missed = False
    for name, (short, long) in figures.items():
        ratio, limit = long / short, 2 if "resume" in name else 1.2
        missed |= ratio > limit
        print(f"{name:26}{short:10.2f}{long:10.2f}{ratio:8.2f}{limit:7.1f}")
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
