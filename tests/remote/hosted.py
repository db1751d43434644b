"""A stand-in for a hosted sandbox, on loopback: the API that examples/plugins/hosted-sandbox.ts uses.

Its arguments are the dsh to run and the token that it wants. It prints its port.
"""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DSH, TOKEN = sys.argv[1:]
processes: list[subprocess.Popen[bytes]] = []


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, status: int, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("authorization") != f"Bearer {TOKEN}":
            return self.answer(401)
        if self.path == "/processes":
            argv = [DSH, *json.loads(body)["argv"][1:]]
            processes.append(subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            return self.answer(200, json.dumps({"id": len(processes) - 1}).encode())
        process = processes[int(self.path.split("/")[2])]
        assert process.stdin and process.stdout
        if self.command == "GET":
            self.send_response(200)
            self.send_header("connection", "close")
            self.end_headers()
            while piece := os.read(process.stdout.fileno(), 1 << 16):
                self.wfile.write(piece)
            return None
        process.stdin.write(body)
        process.stdin.flush()
        if self.command == "DELETE":
            process.stdin.close()
        return self.answer(200)

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, format: str, *args: object) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Api)
print(server.server_port, flush=True)
server.serve_forever()
