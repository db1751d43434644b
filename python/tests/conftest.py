"""A client with a temporary home, and a scripted model on loopback. scripts/test-python runs these."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from dsh import Client, Json
from server import serving

Scripted = Callable[[Callable[[Json], Json]], Client]


@pytest.fixture
def scripted(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Scripted]:
    """Makes a client whose model answers each request with this function."""
    for folder in ["user", "work"]:
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    with ExitStack() as stack:

        def client(answer: Callable[[Json], Json]) -> Client:
            env = {"HOME": str(tmp_path / "user"), **stack.enter_context(serving(answer))}
            return Client(
                binary=os.environ["DSH_BINARY"], home=tmp_path / "home", store="", env=env
            )

        yield client
