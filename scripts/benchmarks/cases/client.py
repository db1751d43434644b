"""A client of `dsh acp` and `dsh sdk`, which agrees to whatever it is asked."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rig import Json, User


class Client:
    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        assert child.stdin and child.stdout
        self.pid, self.input, self.output = child.pid, child.stdin, child.stdout
        # Of the notifications, which are not parsed: that would be timed too.
        self.heard = 0

    def send(self, **frame: object) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", **frame}).encode() + b"\n")
        self.input.flush()

    def listen(self) -> Json | None:
        """Until the next response, or the end of the output."""
        for line in self.output:
            if b'"session.' in line[:50] or b'"session/update"' in line[:50]:
                self.heard += len(line)
                continue
            frame: Json = json.loads(line) if line.endswith(b"\n") else {}
            if "method" not in frame:
                return frame
            if "id" in frame:
                self.send(id=frame["id"], result=consent(frame["params"]))
        return None

    def call(self, method: str, **params: object) -> Any:
        self.send(id="own", method=method, params=params)
        response = self.listen() or {}
        if "result" not in response:
            raise SystemExit(f"{method}: {response.get('error', 'dsh ended')}")
        return response["result"]

    def prompt(self, session: str, task: str) -> None:
        """In the SDK's protocol."""
        blocks = [{"type": "text", "text": task}]
        self.call("session/prompt", sessionId=session, contentBlocks=blocks)


def consent(asked: Json) -> Json:
    if "questions" not in asked:
        return {"outcome": "allowed-once"}
    first = [{"id": it["id"], "selected": [it["options"][0]["label"]]} for it in asked["questions"]]
    return {"answers": first}


@contextmanager
def connected(user: User, protocol: str, *flags: str | Path) -> Iterator[Client]:
    command, pipe = [user.dsh, protocol, *flags], subprocess.PIPE
    greetings: dict[str, Json] = {
        "acp": {"protocolVersion": 1, "clientCapabilities": {}},
        "sdk": {"cwd": str(user.workspace), "provider": "deepseek", "model": "deepseek-flash"},
    }
    with subprocess.Popen(
        command, cwd=user.workspace, env=user.env(), stdin=pipe, stdout=pipe
    ) as child:
        try:
            client = Client(child)
            client.call("initialize", **greetings[protocol])
            yield client
        finally:
            child.kill()
