"""The client, on the real binary."""

import json
import urllib.error
import urllib.request
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pytest
from conftest import Scripted
from dsh import Client, DshError, Json, Tool
from dsh.serving import serving
from dsh.tools import Bound
from pydantic import BaseModel
from rig import call
from server import results


class Point(BaseModel):
    x: int
    y: int = 0


def test_functions_are_tools_with_schemas_checked_arguments_and_errors(scripted: Scripted) -> None:
    moved: list[Point] = []
    requests: list[Json] = []

    def move(to: Point, speed: Literal["slow", "fast"] = "slow") -> Point:
        """Moves the robot."""
        moved.append(to)
        return to

    async def look() -> str:
        raise RuntimeError("it is dark")

    script = [
        call("mcp__python__move", to={"x": 3}),
        call("mcp__python__move", to={"x": "far"}),
        call("mcp__python__peek"),
        {"text": "arrived"},
    ]

    def answer(request: Json) -> Json:
        requests.append(request)
        return script[len(results(request))]

    client = replace(scripted(answer), tools=[move, Tool(look, name="peek", read_only=True)])
    result = client.run("Go")
    assert (result.text, moved) == ("arrived", [Point(x=3)])
    [spec] = [it for it in requests[0]["tools"] if it["name"] == "mcp__python__move"]
    assert (spec["description"], spec["input_schema"]["required"]) == ("Moves the robot.", ["to"])
    good, bad, raised = results(requests[-1])
    assert json.loads(good) == {"x": 3, "y": 0} and "integer" in bad and "it is dark" in raised
    calls = [it["data"] for it in client.events(result.session) if it["type"] == "tool/call"]
    assert [calls[0]["effects"], calls[-1]["effects"]] == ["irreversible", "read-only"]


def test_a_named_run_that_is_stopped_goes_on_and_repeats_no_call(scripted: Scripted) -> None:
    paid: list[int] = []

    def pay(amount: int) -> None:
        paid.append(amount)

    def stop(event: Json) -> None:
        if event["type"] == "tool_result":
            raise InterruptedError

    script = [call("mcp__python__pay", amount=5), {"text": "paid"}]
    client = replace(scripted(lambda it: script[len(results(it))]), tools=[pay])
    with pytest.raises(InterruptedError):
        client.run("Pay", name="--bill/1", on_event=stop)
    assert [client.run("Pay", name="--bill/1").text for _ in range(2)] == ["paid", "paid"]
    assert paid == [5]
    assert [(it["name"], it["status"]) for it in client.sessions()] == [("--bill/1", "idle")]


def test_a_session_is_continued_and_forked(scripted: Scripted) -> None:
    task = "--help $(touch x) \u2028 é " + "long " * 40_000
    client = scripted(lambda it: {"text": f"{len(it['messages'])} messages\u2028"})
    first = client.run(task)
    assert client.run("More", session=first.session).text.startswith("3 messages")
    fork = client.fork(first.session, "turn:1", into="copy")
    assert client.run("Other", session=fork).text.startswith("3 messages")
    assert json.dumps(task)[1:-2] in json.dumps(client.events(fork))
    assert first.totals["outputTokens"] == 1 and Path("copy").is_dir()


def test_mistakes_are_named(scripted: Scripted) -> None:
    client = scripted(lambda _: {"text": "done"})
    with pytest.raises(DshError, match="there is no task") as raised:
        client.run(" ")
    assert raised.value.code == 2
    with pytest.raises(FileNotFoundError, match="put dsh on PATH"):
        Client(binary="./no-such-dsh").sessions()
    with pytest.raises(TypeError, match="list of words"):
        client.run("Go", flags="--max-steps 3")
    with pytest.raises(ValueError, match="needs a name"):
        replace(client, tools=[lambda: 1]).run("Go")
    with pytest.raises(ValueError, match="same name"):
        replace(client, tools=[Path.cwd, Path.cwd]).run("Go")


def test_the_tools_answer_nobody_without_the_token() -> None:
    def ping() -> str:
        return "pong"

    with serving([Bound(ping)]) as row, pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(row["insert"][0]["config"]["url"], b"{}")
