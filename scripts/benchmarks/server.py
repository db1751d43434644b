"""A model server on loopback that answers at once, in the Anthropic Messages protocol."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig import Json


def stream(answer: Json, number: int) -> Iterator[Json]:
    """The events of an answer that is written as for the row `llm-scripted`."""
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": f"m{number}", "role": "assistant", "model": "m", "content": [], "usage": usage}
    yield {"type": "message_start", "message": {"type": "message", **message}}
    blocks: list[tuple[Json, Json]] = []
    if "text" in answer:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": answer["text"]}))
    for place, call in enumerate(answer.get("calls", [])):
        start = {"type": "tool_use", "id": f"c{number}_{place}", "name": call["name"], "input": {}}
        whole = json.dumps(call["arguments"])
        blocks.append((start, {"type": "input_json_delta", "partial_json": whole}))
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if "calls" in answer else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


@contextmanager
def serving(answer: Callable[[Json], Json]) -> Iterator[dict[str, str]]:
    """Gives the variables that point a harness at it. `answer` sees each request's body."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            events = stream(answer(request), len(request["messages"]))
            body = "".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in events)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *args: object) -> None:
            """A benchmark prints its own figures only."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            yield {"DEEPSEEK_BASE_URL": url, "DEEPSEEK_API_KEY": "made-up-key-of-a-benchmark"}
        finally:
            server.shutdown()
