"""Runs many named tasks as Ray tasks. Ray schedules and retries; a name makes each try safe."""

import hashlib
import io
import logging
import os
import re
import shutil
import sys
import tarfile
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dsh.client import Client, DshError, PathLike, Result
from dsh.tools import Bound

USAGE_ERROR = 2
#: Without a store, the runs' folders stay in this one.
KEPT_IN = "dsh-sweep"


@dataclass(frozen=True)
class Task:
    #: The name must be unique in the store, or in the home if there is no store.
    name: str
    prompt: str
    #: A folder of this machine. The run works in a copy of it, and else in an empty folder.
    workspace: PathLike | None = None
    #: This command is run at the start and after each move. It needs a store.
    setup: str | None = None
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome:
    """How a task ended: with either a result or an error."""

    task: Task
    result: Result | None = None
    error: str | None = None


@dataclass(frozen=True)
class Progress:
    latest: Outcome
    #: How many tasks have ended, including those that failed.
    finished: int
    failed: int
    total: int


class TryAgain(Exception):
    """Has Ray run the task again, which goes on where this try stopped."""


def print_progress(progress: Progress) -> None:
    outcome = progress.latest
    end = "done" if outcome.error is None else f"failed: {outcome.error}"
    print(f"[{progress.finished}/{progress.total}] {outcome.task.name} {end}", file=sys.stderr)


def sweep(
    tasks: Iterable[Task],
    client: Client | None = None,
    *,
    address: str | None = None,
    concurrency: int | None = None,
    cpus: float = 0.25,
    retries: int = 5,
    workdir: PathLike | None = None,
    progress: Callable[[Progress], None] | None = print_progress,
) -> list[Outcome]:
    """Runs every task, and gives their outcomes in order. Called again, it runs only what is unfinished.

    `address` is that of a Ray cluster. Without it, the sweep uses the one that this process is
    connected to, or else starts Ray on this machine. Each run reserves `cpus` of a node. The runs'
    folders are made in `workdir`, whose variables are those of the node.
    """
    try:
        import ray
    except ImportError as error:
        raise ImportError(
            "a sweep needs Ray; install this package with its extra, [ray]"
        ) from error

    tasks, client = list(tasks), client or Client()
    store = (
        client.store if client.store is not None else {**os.environ, **client.env}.get("DSH_STORE")
    )
    client = replace(client, store=store or "")
    _check(tasks, client, concurrency)
    with ExitStack() as stack:
        if address and ray.is_initialized():
            raise ValueError("this process is connected to Ray already; leave the address out")
        if not ray.is_initialized():
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            local: dict[str, Any] = {"address": "local", "include_dashboard": False}
            ray.init(**({"address": address} if address else local), logging_level=logging.WARNING)
            stack.callback(ray.shutdown)
        if not client.store and sum(node["Alive"] for node in ray.nodes()) > 1:  # type: ignore[no-untyped-call]
            raise ValueError(
                "on several machines a sweep needs Client(store=...), or a task that is tried again would start afresh"
            )
        folders = {task.workspace for task in tasks if task.workspace is not None}
        files = {folder: ray.put(_packed(folder)) for folder in folders}
        attempt: Any = ray.remote(_attempt).options(
            num_cpus=cpus, max_retries=retries, retry_exceptions=[TryAgain]
        )
        shared, waiting = ray.put(client), list(enumerate(tasks))[::-1]
        running: dict[Any, int] = {}
        outcomes: dict[int, Outcome] = {}
        failed = 0

        @stack.callback
        def stop_the_rest() -> None:
            for reference in running:
                ray.cancel(reference)

        while waiting or running:
            while waiting and len(running) < (concurrency or len(tasks)):
                place, task = waiting.pop()
                own = None if task.workspace is None else files[task.workspace]
                running[attempt.remote(shared, task, own, workdir)] = place
            [ended], _ = ray.wait(list(running))
            place = running.pop(ended)
            try:
                outcomes[place] = Outcome(tasks[place], result=ray.get(ended))
            except ray.exceptions.RayError as error:
                outcomes[place] = Outcome(tasks[place], error=str(getattr(error, "cause", error)))
                failed += 1
            if progress:
                progress(Progress(outcomes[place], len(outcomes), failed, len(tasks)))
        return [outcomes[place] for place in range(len(tasks))]


def _check(tasks: Sequence[Task], client: Client, concurrency: int | None) -> None:
    """Refuses at once what would fail on every node."""
    if twice := [name for name, count in Counter(it.name for it in tasks).items() if count > 1]:
        raise ValueError(f"each task needs a name of its own, and several have {twice[0]!r}")
    if concurrency is not None and concurrency < 1:
        raise ValueError("concurrency must be at least 1")
    for task in tasks:
        if task.workspace is not None and not os.path.isdir(task.workspace):
            raise NotADirectoryError(
                f"the workspace of {task.name!r}, {task.workspace}, is not a folder"
            )
    for tool in client.tools:
        Bound(tool)


def _packed(folder: PathLike) -> bytes:
    def without_sweeps(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if Path(entry.name).name == KEPT_IN else entry

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.add(os.path.realpath(folder), arcname=".", filter=without_sweeps)
    return buffer.getvalue()


def _attempt(client: Client, task: Task, files: bytes | None, workdir: PathLike | None) -> Result:
    with _folder(task.name, files, workdir, is_kept=not client.store) as cwd:
        try:
            return client.run(
                task.prompt, name=task.name, cwd=cwd, setup=task.setup, flags=task.flags
            )
        except DshError as error:
            if error.code == USAGE_ERROR:
                raise
            raise TryAgain(str(error)) from None


@contextmanager
def _folder(
    name: str, files: bytes | None, workdir: PathLike | None, is_kept: bool
) -> Iterator[Path]:
    """With a store, each try has a new folder, which dsh brings up to date. Without, there is one, and it stays."""
    default = KEPT_IN if is_kept else tempfile.gettempdir()
    parent = Path(os.path.expandvars(workdir or default)).expanduser().absolute()
    parent.mkdir(parents=True, exist_ok=True)
    plain = re.sub(r"[^A-Za-z0-9_-]", "", name)[:100]
    own = parent / (
        name if plain == name else f"{plain}.{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    )
    fresh = Path(tempfile.mkdtemp(prefix=f"{own.name}.try-", dir=parent))
    try:
        if files and not (is_kept and own.exists()):
            with tarfile.open(fileobj=io.BytesIO(files)) as archive:
                # The sweep made this archive itself. The Python of Debian 12 has no filters.
                archive.extraction_filter = getattr(tarfile, "tar_filter", None)
                archive.extractall(fresh)
        if is_kept and not own.exists():
            fresh.rename(own)
        yield own if is_kept else fresh
    finally:
        shutil.rmtree(fresh, ignore_errors=True)
