"""Stands in for another program, with N calls or tools: stand_in.py claude|codex|mcp N."""

import json
import sys
from typing import Any

program, count = sys.argv[1], range(int(sys.argv[2]))


def send(**message: object) -> None:
    print(json.dumps(message), flush=True)


def claude() -> None:
    for n in count:
        use = {"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {"command": f"ls {n}"}}
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": f"file {n}\n" * 20}
        send(type="assistant", message={"id": f"m{n}", "content": [use]})
        send(type="user", message={"content": [result]})
    send(type="result", subtype="success", is_error=False, result="done")


def codex_turn() -> None:
    def notify(method: str, **params: object) -> None:
        send(method=method, params={"threadId": "t", **params})

    for n in count:
        item = {"type": "commandExecution", "id": f"t{n}", "command": f"ls {n}"}
        notify("item/started", item=item)
        notify("item/completed", item=item | {"aggregatedOutput": f"file {n}\n" * 20})
    notify("item/completed", item={"type": "agentMessage", "text": "done"})
    notify("turn/completed", turn={"status": "completed"})


def result(request: dict[str, Any]) -> object:
    match program, request["method"]:
        case "codex", _:
            return {"thread": {"id": "t"}}
        case _, "tools/list":
            tool = {"description": "Looks up a record. " * 40, "inputSchema": {"type": "object"}}
            return {"tools": [{"name": f"t{n}", **tool} for n in count]}
        case _, "tools/call":
            return {"content": [{"type": "text", "text": "found"}]}
        case _:
            about = {"serverInfo": {"name": "s", "version": "1"}, "capabilities": {"tools": {}}}
            return {"protocolVersion": "2025-06-18", **about}


if program == "claude":
    claude()
else:
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            send(jsonrpc="2.0", id=request["id"], result=result(request))
        if request["method"] == "turn/start":
            codex_turn()
