"""Servers on loopback that answer at once: any, and a model in the Anthropic Messages protocol."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig import Json, model_at

EVENTS = "text/event-stream"


def events(answer: Json, number: int, input_tokens: int) -> Iterator[Json]:
    usage = {"input_tokens": input_tokens, "output_tokens": 1}
    message = {"id": f"m{number}", "role": "assistant", "model": "m", "content": [], "usage": usage}
    yield {"type": "message_start", "message": {"type": "message", **message}}
    blocks: list[tuple[Json, list[Json]]] = []
    if text := answer.get("text"):
        pieces = [text] if isinstance(text, str) else text
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for place, call in enumerate(answer.get("calls", [])):
        start = {"type": "tool_use", "id": f"c{number}_{place}", "name": call["name"], "input": {}}
        whole = json.dumps(call["arguments"])
        blocks.append((start, [{"type": "input_json_delta", "partial_json": whole}]))
    for index, (start, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": it} for it in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if "calls" in answer else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def stream(answer: Json, number: int = 0, input_tokens: int = 10) -> bytes:
    """An answer that is written as for the row `llm-scripted`. Its text may be a list of chunks."""
    sent = events(answer, number, input_tokens)
    return "".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in sent).encode()


@contextmanager
def listening(respond: Callable[[bytes], tuple[str, bytes]]) -> Iterator[str]:
    """Gives its URL. `respond` turns each request's body into a content type and a body."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            kind, body = respond(self.rfile.read(int(self.headers["content-length"] or 0)))
            self.send_response(200)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def log_message(self, format: str, *args: object) -> None:
            """A benchmark prints its own figures only."""

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def serving(answer: Callable[[Json], Json]) -> Iterator[dict[str, str]]:
    """A model. Gives the variables that point a harness at it. `answer` sees each request."""

    def respond(body: bytes) -> tuple[str, bytes]:
        request = json.loads(body)
        return EVENTS, stream(answer(request), len(request["messages"]))

    with listening(respond) as url:
        yield model_at(url)


def results(request: Json) -> list[str]:
    """The text of each tool's result in a request."""
    blocks = (block for it in request["messages"] for block in it["content"] if isinstance(block, dict))
    contents = (block["content"] for block in blocks if block["type"] == "tool_result")
    return [it if isinstance(it, str) else "".join(part["text"] for part in it) for it in contents]
