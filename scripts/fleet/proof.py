"""Runs a sweep on three Ray nodes and MinIO, while nodes are lost, holders freeze and the bucket goes away.

The model is scripted. Each command leaves a line with a witness that no fault touches.
"""

import io
import json
import logging
import random
import re
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from pathlib import Path

import ray
from dsh import Client, DshError, Outcome, Task, sweep
from machines import Machines, send
from minio import Minio, running, wait_until
from rig import Json, arguments, call
from server import results, serving

NODES, COMMANDS = 3, 6
UNKNOWN = "outcome of this call is unknown"


class Trial:
    def __init__(
        self, folder: Path, machines: Machines, minio: Minio, silence: int, seed: int
    ) -> None:
        self.machines, self.minio, self.silence = machines, minio, silence
        self.random, self.lock = random.Random(seed), threading.Lock()
        self.witness = folder / "witness"
        self.witness.mkdir()
        self.client = Client()
        self.tasks: dict[str, Task] = {}
        #: Each fault that is still to come, with how many runs must have started first.
        self.due: list[tuple[int, Callable[[str], bool]]] = []
        self.started: set[str] = set()
        self.busy: set[str] = set()
        self.landed: Counter[str] = Counter()
        self.pool = ThreadPoolExecutor()
        self.faults: list[Future[None]] = []

    def answer(self, request: Json) -> Json:
        name = re.findall(r"task:(\S+?)\.", json.dumps(request["messages"][0]))[0]
        said = results(request)
        step = len(said)
        if step in (1, 2, 3):
            self.consider_fault(name)
        if step < COMMANDS:
            return call(
                "bash",
                command=f"echo {step} >> {self.witness}/{name}; sleep 0.1; echo {step} >> work",
            )
        # A read can be made again, so its outcome is never unknown.
        return call("read", file_path="work") if step == COMMANDS else {"text": name}

    def consider_fault(self, name: str) -> None:
        """Faults of different kinds may overlap."""
        with self.lock:
            self.started.add(name)
            ripe = (
                it
                for it in self.due
                if it[0] <= len(self.started) and it[1].__name__ not in self.busy
            )
            if name not in self.busy and (fault := next(ripe, None)):
                self.busy |= {name, fault[1].__name__}
                self.faults.append(
                    self.pool.submit(self.strike, fault, name, self.random.uniform(0, 0.25))
                )

    def strike(self, fault: tuple[int, Callable[[str], bool]], name: str, delay: float) -> None:
        time.sleep(delay)
        has_landed = fault[1](name)
        with self.lock:
            self.busy -= {name, fault[1].__name__}
            if has_landed:
                self.due.remove(fault)
                self.landed[fault[1].__name__.replace("_", " ")] += 1

    def nodes_lost(self, name: str) -> bool:
        found = self.machines.find(name)
        if found:
            self.machines.replace(found[0])
        return bool(found)

    def holders_frozen(self, name: str) -> bool:
        """A second command takes the run over, and the first is thawed while that is at work."""
        if not (found := self.machines.find(name)):
            return False
        send(found[1], signal.SIGSTOP)

        def thaw(event: Json) -> None:
            if event["type"] == "session":
                send(found[1], signal.SIGCONT)

        disk, variables = self.machines.new_disk()
        other = replace(self.client, env={**self.client.env, **variables})
        try:
            other.run(self.tasks[name].prompt, name=name, cwd=disk / "work", on_event=thaw)
        except DshError as error:
            # An outage can make this holder silent in its turn.
            if "taken it over" not in str(error):
                raise
        finally:
            send(found[1], signal.SIGCONT)
        return True

    def outages(self, _: str) -> bool:
        """In turn the bucket refuses connections, and hangs. It may last longer than a holder may be silent."""
        seconds = self.random.uniform(0.25, 1.5) * self.silence
        if self.landed["outages"] % 2:
            self.minio.process.send_signal(signal.SIGSTOP)
            time.sleep(seconds)
            self.minio.process.send_signal(signal.SIGCONT)
            wait_until("MinIO answers", self.minio.is_ready)
        else:
            self.minio.kill()
            time.sleep(seconds)
            self.minio.start()
        return True

    def check(self, outcome: Outcome, laptop: Client) -> Counter[str]:
        """Judges a run by the witness, and by what a new machine reads from the bucket."""
        name = outcome.task.name
        if not outcome.result or outcome.result.text != name:
            raise SystemExit(f"{name} did not finish: {outcome}")
        laptop.command("replay", name, "--verify")
        events = laptop.events(name)
        messages = (it["data"]["message"] for it in events if it["type"] == "tool/result")
        *commands, work = ("".join(block["text"] for block in it["content"]) for it in messages)
        ran = Counter(map(int, (self.witness / name).read_text().split()))
        known = {step for step, result in enumerate(commands) if UNKNOWN not in result}
        if max(ran.values()) > 1:
            raise SystemExit(f"{name} ran a command twice: {ran}")
        if len(commands) != COMMANDS or not known <= set(ran):
            raise SystemExit(f"{name} has results for {known}, and ran {ran}")
        kept = set(map(int, re.findall(r"^\d+: (\d+)$", work, re.MULTILINE)))
        if "seed" not in work or not known <= kept <= set(ran):
            raise SystemExit(f"{name} lost some of its files: {known} against {work}")
        homes = {it["data"]["home"] for it in events if it["type"] == "workspace/arrival"}
        return Counter(
            {
                "commands run": len(ran),
                "outcomes unknown": COMMANDS - len(known),
                "runs moved": len(homes) > 1,
            }
        )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--faults", type=int, default=10, help="of each kind")
    parser.add_argument("--silence", type=int, default=20, help="seconds before a takeover")
    parser.add_argument("--seed", type=int, default=2027)
    given, began = parser.parse_args(), time.monotonic()
    logging.getLogger("dsh").setLevel(logging.ERROR)
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(
                tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True)
            )
        )
        minio = stack.enter_context(running(folder / "minio"))
        machines = Machines(folder, given.dsh, NODES)
        stack.callback(machines.stop)
        trial = Trial(folder, machines, minio, given.silence, given.seed)
        env = minio.variables() | stack.enter_context(serving(trial.answer))
        (patch := folder / "patch.yml").write_text(
            json.dumps([{"id": "sandbox", "config": {"writable": [str(trial.witness)]}}])
        )
        (seed := folder / "seed").mkdir()
        (seed / "work").write_text("seed\n")
        env["DSH_TAKEOVER_SECONDS"] = str(given.silence)
        trial.client = Client(binary=machines.launcher, env=env, flags=[f"--patch={patch}"])
        trial.tasks = {
            f"run-{n}": Task(f"run-{n}", f"task:run-{n}.", seed) for n in range(given.runs)
        }
        kinds = [trial.nodes_lost, trial.holders_frozen, trial.outages]
        trial.due = [
            (n * given.runs * 4 // 5 // given.faults, kind)
            for n in range(given.faults)
            for kind in kinds
        ]

        ray.init(address=machines.cluster.address, log_to_driver=False, logging_level=logging.ERROR)
        # Ray prints pages about each node that is killed.
        stack.enter_context(redirect_stdout(io.StringIO()))
        tasks = trial.tasks.values()
        outcomes = sweep(tasks, trial.client, cpus=0.5, retries=20, workdir="$DISK/work")
        for fault in trial.faults:
            fault.result()
        laptop = replace(trial.client, env=env | machines.new_disk()[1])
        totals = sum((trial.check(outcome, laptop) for outcome in outcomes), Counter[str]())
        # A holder that ended in an outage counts as alive until it has been silent for long enough.
        wait_until(
            "no run is listed as running",
            lambda: all(it["status"] != "running" for it in laptop.sessions()),
            seconds=given.silence + 5,
        )
        statuses = Counter(it["status"] for it in laptop.sessions())
    print(", ".join(f"{count} {what}" for what, count in (trial.landed + totals).items()))
    if (
        len(trial.landed) < len(kinds)
        or not totals["runs moved"]
        or statuses != {"idle": given.runs}
    ):
        raise SystemExit(f"a kind of fault never struck, or the listing is wrong: {statuses}")
    print(
        f"all {given.runs} runs finished and verify, and no command ran twice, in {time.monotonic() - began:.0f} s"
    )


if __name__ == "__main__":
    main()
