"""An MCP server whose one tool reports how the server was started or called.

Run as a program, it speaks on standard input and output.
"""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

TOOL = {"name": "report", "description": "Report", "inputSchema": {"type": "object"}}


def reply_to(request: Any, report: Any) -> str:
    """Empty for a notification."""
    results = {
        "initialize": {
            "protocolVersion": "2024-11-05",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "probe", "version": "1"},
        },
        "tools/list": {"tools": [TOOL]},
        "tools/call": {"content": [{"type": "text", "text": json.dumps(report)}]},
    }
    if "id" not in request:
        return ""
    result = results.get(request["method"], {})
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}) + "\n"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = reply_to(request, {"authorization": self.headers["Authorization"]})
        self.send_response(200 if reply else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())


@contextmanager
def serve_over_http() -> Iterator[str]:
    """Gives its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()


if __name__ == "__main__":
    started = {"arguments": sys.argv[1:], "environment": dict(os.environ)}
    for line in sys.stdin:
        print(reply_to(json.loads(line), started), end="", flush=True)
