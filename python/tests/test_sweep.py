"""A sweep on this machine, with no store. scripts/prove-fleet covers clusters."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import Scripted
from dsh import Json, Progress, Task, sweep
from rig import PROJECT, call
from server import results


def test_tasks_run_in_copies_and_a_second_sweep_does_only_the_rest(scripted: Scripted) -> None:
    asked: list[str] = []

    def answer(request: Json) -> Json:
        asked.append(json.dumps(request))
        script = [
            call("bash", command="echo ran >> seed; cat seed"),
            call("mcp__python__double", n=21),
        ]
        said = results(request)
        return script[len(said)] if len(said) < len(script) else {"text": " ".join(said)}

    def double(n: int) -> int:
        return 2 * n

    Path("seed").write_text("seed\n")
    client = replace(scripted(answer), tools=[double])
    tasks = [
        Task("a/1", "Go", workspace="."),
        Task("a1", "Go", workspace=".", flags=["--max-steps=1"]),
        Task("bad", "Go", flags=["--no-such-flag"]),
    ]
    seen: list[Progress] = []
    done, stopped, bad = sweep(tasks, client, retries=1, concurrency=2, progress=seen.append)
    assert done.result and done.result.text.split() == ["seed", "ran", "42"]
    assert "1 step" in str(stopped.error) and "--no-such-flag" in str(bad.error)
    assert (seen[-1].finished, seen[-1].failed, len(asked)) == (3, 2, 4)

    again = sweep([tasks[0], replace(tasks[1], flags=["--max-steps=9"])], client)
    assert [it.result and it.result.text for it in again] == [done.result.text] * 2
    assert (len(asked), Path("seed").read_text()) == (6, "seed\n")
    assert Path("dsh-sweep/a1/seed").read_text() == "seed\nran\n"


def test_mistakes_are_found_before_ray_starts() -> None:
    with pytest.raises(ValueError, match="several have 'a'"):
        sweep([Task("a", "Go"), Task("a", "Go on")])
    with pytest.raises(NotADirectoryError, match="absent"):
        sweep([Task("a", "Go", workspace="absent")])


def test_the_examples_of_the_manual_run(
    scripted: Scripted, monkeypatch: pytest.MonkeyPatch
) -> None:
    client = scripted(lambda _: {"text": "scripted answer"})
    for name, value in client.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(Path(client.binary).parent), prepend=":")
    code = "".join(
        re.findall(r"```py\n(.*?)```", (PROJECT / "docs/python.md").read_text(), re.DOTALL)
    )
    ended = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False
    )
    assert ended.stdout.count("scripted answer") == 3, ended.stderr
