#!/usr/bin/env python3
"""What a store adds to a read step and to a shell step, and how long taking over a long run takes."""

import socket
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

from minio import Minio, running
from rig import Json, arguments, call, fresh, model_at
from server import EVENTS, listening, stream

#: What the relay adds to each request, as a bucket in the same region would.
DELAY_MS = 30
SAMPLE = 200
NO_COMPACTION = {"id": "compaction-basic", "disabled": True}


@contextmanager
def distant(port: int, delay_ms: int) -> Iterator[int]:
    """A relay that holds back the first part of each answer. Gives its port."""

    def pump(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError), sink:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while part := source.recv(1 << 16):
                if part.startswith(b"HTTP/1.1 "):
                    time.sleep(delay_ms / 1e3)
                sink.sendall(part)
            sink.shutdown(socket.SHUT_RDWR)

    def accept() -> None:
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]


def step_ms(dsh: Path, variables: dict[str, str], answers: list[Json]) -> float:
    """The mean time from one step to the next, by the journal, without the first tenth."""
    with fresh(dsh) as user:
        user.variables = variables
        for n in range(len(answers)):
            (user.workspace / f"f{n}").write_text(f"line {n}\n")
        user.play(answers)
        starts = [it["time"] for it in user.events() if it["type"] == "step/start"]
    return float(
        statistics.mean(b - a for a, b in pairwise(starts[len(answers) // 10 : len(answers)]))
    )


def writes(count: int) -> list[Json]:
    return [call("bash", command=f"echo {n} > file") for n in range(count)]


def steps(dsh: Path, minio: Minio) -> bool:
    reads = [call("read", file_path=f"f{n}") for n in range(SAMPLE * 10)]
    with distant(minio.port, 0) as near, distant(minio.port, DELAY_MS) as far:
        stores = [{}, minio.variables(near), minio.variables(far)]
        read, shell = (
            [min(step_ms(dsh, store, answers) for _ in range(3)) for store in stores]
            for answers in (reads, writes(SAMPLE))
        )
    print(f"{'':24}{'no store':>10}{'loopback':>10}{f'+{DELAY_MS} ms':>10}")
    for name, row in {"a read step, ms": read, "a shell step, ms": shell}.items():
        print(f"{name:24}" + "".join(f"{it:10.2f}" for it in row))
    trips = [(row[2] - row[1]) / DELAY_MS for row in (read, shell)]
    print(f"round trips waited for: {trips[0]:.2f} in a read step, {trips[1]:.2f} in a shell step")
    return round(trips[0], 1) == 0 and trips[1] < 2.25


def takeover(dsh: Path, minio: Minio, count: int) -> bool:
    """Each step is a command, and so a segment. A new home has taken over when the model is asked."""
    asked: list[float] = []
    times = []

    def respond(_: bytes) -> tuple[str, bytes]:
        asked.append(time.perf_counter())
        return EVENTS, stream({"text": "done"})

    with fresh(dsh) as first:
        first.variables = minio.variables()
        first.time(
            dsh, "headless", "--name=long", *first.script(writes(count), NO_COMPACTION), "Go"
        )
    for _ in range(5):
        with fresh(dsh) as user, listening(respond) as url:
            user.variables = minio.variables() | model_at(url)
            flags = [*user.patch(NO_COMPACTION), "--model=deepseek/deepseek-flash"]
            asked.clear()
            began = time.perf_counter()
            user.time(dsh, "resume", "long", *flags, "Go on")
            times.append((asked[0] - began) * 1e3)
            if (user.workspace / "file").read_text() != f"{count - 1}\n":
                raise SystemExit("the files did not come along")
    median = statistics.median(times)
    print(f"from launch to the first request, after {count} shell steps elsewhere: {median:.0f} ms")
    return median < 1000


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--steps", type=int, default=10_000, help="of the run that is taken over")
    parser.add_argument("--only", choices=["steps", "takeover"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, running(Path(folder)) as minio:
        met = [
            given.only == "takeover" or steps(given.dsh, minio),
            given.only == "steps" or takeover(given.dsh, minio, given.steps),
        ]
    if not all(met):
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main()
