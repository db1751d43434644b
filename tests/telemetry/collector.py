"""Takes OTLP over HTTP, decodes it with OpenTelemetry's own Python classes, and prints each span.

The first line is its port. Its arguments are statuses to answer the first requests with.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)

refusals = [int(status) for status in sys.argv[1:]]


def plain(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [plain(item) for item in value.array_value.values]
    return getattr(value, kind)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        status = refusals.pop(0) if refusals else 200
        if self.path != "/v1/traces" or self.headers["content-type"] != "application/x-protobuf":
            status = 404
        if status == 200:
            self.show(ExportTraceServiceRequest.FromString(body))
        self.send_response(status)
        self.end_headers()

    def show(self, request: Any) -> None:
        for source in request.resource_spans:
            for span in (span for scope in source.scope_spans for span in scope.spans):
                attributes = [*source.resource.attributes, *span.attributes]
                shown = {
                    "name": span.name,
                    "kind": span.kind,
                    "trace": span.trace_id.hex(),
                    "id": span.span_id.hex(),
                    "parent": span.parent_span_id.hex(),
                    "start": span.start_time_unix_nano,
                    "end": span.end_time_unix_nano,
                    "status": [span.status.code, span.status.message],
                    "authorization": self.headers["authorization"],
                    **{pair.key: plain(pair.value) for pair in attributes},
                }
                print(json.dumps(shown, ensure_ascii=False), flush=True)


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
