"""Serves tools to one dsh process, as an MCP server on loopback that needs a random token."""

import hmac
import json
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from dsh.tools import Bound

PROTOCOL = "2025-06-18"
#: dsh gives up on a call that is silent for this long, and a function cannot report progress.
CALL_MS = 24 * 3600 * 1000


def answer(tools: Mapping[str, Bound], method: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """Answers a request with the `result` or the `error` of its response."""
    if method == "initialize":
        about = {"name": "dsh-python", "version": "1"}
        return {
            "result": {
                "protocolVersion": PROTOCOL,
                "capabilities": {"tools": {}},
                "serverInfo": about,
            }
        }
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [tool.listing for tool in tools.values()]}}
    if method == "tools/call" and params.get("name") in tools:
        text, failed = tools[params["name"]].call(params.get("arguments") or {})
        return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}
    return {"error": {"code": -32601, "message": "there is no such method or tool"}}


@contextmanager
def serving(tools: Sequence[Bound]) -> Iterator[dict[str, Any]]:
    """Serves the tools, and gives the row of a patch that makes dsh use them."""
    by_name = {tool.name: tool for tool in tools}
    if len(by_name) < len(tools):
        raise ValueError("two tools have the same name; rename one with Tool(function, name=...)")
    authorization = f"Bearer {secrets.token_hex(24)}"

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            given = self.headers.get("authorization", "")
            if not hmac.compare_digest(given.encode(), authorization.encode()):
                return self.reply(401)
            message = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))))
            if "id" not in message or "method" not in message:
                return self.reply(202)
            outcome = answer(by_name, message["method"], message.get("params") or {})
            self.reply(200, json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}).encode())

        def do_GET(self) -> None:
            self.reply(405)

        def reply(self, status: int, body: bytes = b"") -> None:
            # dsh hangs up on a call that is cancelled.
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Logs nothing, since the journal has every call."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        config = {
            "serverName": "python",
            "transport": "streamable-http",
            "url": f"http://127.0.0.1:{server.server_port}/mcp",
            "headers": {"Authorization": authorization},
            "autoApprove": True,
            "failOnStartupError": True,
            "toolCallTimeoutMs": CALL_MS,
        }
        try:
            yield {"insert": [{"id": "python-tools", "name": "mcp-client", "config": config}]}
        finally:
            server.shutdown()
