"""An MCP server on stdio that misbehaves on request.

Its argument is JSON: `log` is a file for all that it hears, `tools` replaces its usual tools, and
the other keys are switches. What a call does is in the call's arguments.
"""

import json
import os
import sys
import time
from typing import Any

Json = dict[str, Any]

setup: Json = json.loads(sys.argv[1])
tools: list[Json] = setup.get(
    "tools",
    [
        {"name": "look", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
        {"name": "act", "inputSchema": {"type": "object"}},
    ],
)


def log(entry: Json) -> None:
    with open(setup["log"], "a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")


def send(message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(params: Json) -> Json | None:
    wish = params["arguments"]
    if "exit" in wish:
        sys.exit(wish["exit"])
    if "fail" in wish:
        raise LookupError("x" * wish["fail"])
    if "hang" in wish:
        return None
    for _ in range(wish.get("beats", 0)):
        time.sleep(0.25)
        progress = {"progressToken": params["_meta"]["progressToken"], "progress": time.time()}
        send({"method": "notifications/progress", "params": progress})
    for line in wish.get("lines", []):
        print(line, flush=True)
    if "become" in wish:
        tools[:] = [{"name": name, "inputSchema": {}} for name in wish["become"]]
        send({"method": "notifications/tools/list_changed"})
    text = f"{setup.get('label', '')}{params['name']} ran" + "x" * wish.get("pad", 0)
    if "tell" in wish:
        text = json.dumps([sys.argv[2:], dict(os.environ), os.getcwd()])
    result: Json = wish.get("result", {"content": [{"type": "text", "text": text}]})
    return result


def answer(method: str, params: Json) -> Json | None:
    about = {"capabilities": {"tools": {}}, "instructions": setup.get("instructions", "")}
    if method == "initialize":
        if "modern" in setup:
            raise LookupError(method)
        name = {"name": "mock", "version": "1"}
        return {"protocolVersion": "2025-06-18", "serverInfo": name, **about}
    if method == "server/discover":
        cache = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        return {"supportedVersions": ["2026-07-28"], **cache, **about}
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        end = start + setup.get("page", 2)
        more = {"nextCursor": str(end)} if end < len(tools) else {}
        return {"tools": tools[start:end], **more}
    if method == "tools/call":
        return call(params)
    raise LookupError(method)


log({"started": os.getpid()})
if "noisy" in setup:
    print("Welcome to the mock server!\n{not json either", flush=True)
    print("noise " * 200_000, file=sys.stderr, flush=True)
while "after" in setup and not os.path.exists(setup["after"]):
    time.sleep(0.01)
for received in sys.stdin:
    heard = json.loads(received)
    log(heard)
    if "id" in heard and "method" in heard:
        try:
            if (answered := answer(heard["method"], heard.get("params", {}))) is not None:
                send({"id": heard["id"], "result": answered})
        except LookupError as error:
            send({"id": heard["id"], "error": {"code": -32601, "message": f"no {error}"}})
while "stubborn" in setup:
    time.sleep(1)
