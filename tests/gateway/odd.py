"""An MCP server that is written without the SDK, so that it can send what real servers do and the SDK would not.

    odd.py [stdio | http PORT | sse PORT] [QUIRK...]

Over HTTP it prints its port. If the variable CALLS names a file, each call and cancellation is noted there.
"""

import json
import os
import queue
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

QUIRKS = set(sys.argv[1:])
SESSION = os.urandom(8).hex()
ANY = {"type": "object"}
TOOLS = {
    name: {"name": name, "description": f"Does {name}.", "inputSchema": ANY}
    for name in ("echo", "say", "sleep", "pid", "die", "define", "large", "cut", "secret")
}
TOOLS["say"]["outputSchema"] = {"type": "object", "required": ["id"]} if "misfit" in QUIRKS else None
TOOLS["say"] = {key: value for key, value in TOOLS["say"].items() if value}
ODD = [
    {"name": "bare", "inputSchema": {}},
    {"name": "查询", "inputSchema": ANY},
    {"name": "删除", "inputSchema": ANY},
    {"name": "broken", "inputSchema": {"type": "object", "required": True}},
    {"name": "x" * 300, "inputSchema": ANY},
]


def note(words):
    if "CALLS" in os.environ:
        with open(os.environ["CALLS"], "a") as file:
            print(words, file=file)


def text(words):
    return {"content": [{"type": "text", "text": str(words)}]}


def call(params, send):
    name, given = params["name"], params.get("arguments", {})
    note(name)
    if name == "say":
        return given["result"]
    if name == "sleep":
        for step in (1, 2) if (token := params.get("_meta", {}).get("progressToken")) is not None else ():
            send({"method": "notifications/progress", "params": {"progressToken": token, "progress": step, "total": 2}})
        while not os.path.exists(given["until"]):
            time.sleep(0.02)
    if name == "die":
        os._exit(1)
    if name == "define":
        TOOLS[given["name"]] = given
        send({"method": "notifications/tools/list_changed"})
    if name == "large":
        return text("x" * given["size"])
    return text({"pid": os.getpid(), "cut": "half \ud83d, whole 😀 \\ud83d"}.get(name) or json.dumps(given))


def result_of(method, params, send):
    about = {"capabilities": {"tools": {"listChanged": True}}, "instructions": "Be brief."}
    if "modern" in QUIRKS:
        if method == "server/discover":
            return about | {"supportedVersions": ["2026-07-28"]}
    elif method == "initialize":
        while "silent" in QUIRKS and not os.path.exists("wake"):
            time.sleep(0.02)
        return about | {"protocolVersion": "2025-06-18", "serverInfo": {"name": "odd", "version": "1"}}
    if method == "tools/list" and "odd" in QUIRKS:
        pages = {None: (list(TOOLS.values()), ""), "": (ODD, "again"), "again": (ODD[:1], "again")}
        return dict(zip(("tools", "nextCursor"), pages[params.get("cursor")], strict=True))
    if method == "tools/list":
        return {"tools": list(TOOLS.values())}
    return call(params, send) if method == "tools/call" else None


def answer(message, write):
    def send(fields):
        write(json.dumps({"jsonrpc": "2.0", **fields}))

    if message.get("method") == "notifications/cancelled":
        note("cancelled")
    if "id" not in message:
        return
    if (result := result_of(message["method"], message.get("params") or {}, send)) is None:
        return send({"id": message["id"], "error": {"code": -32601, "message": "Method not found"}})
    modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if "modern" in QUIRKS else {}
    send({"id": message["id"], "result": result | modern})


class Handler(BaseHTTPRequestHandler):
    events = queue.Queue()

    def begin(self, status):
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Mcp-Session-Id", SESSION)
        self.end_headers()

    def event(self, data, kind="message"):
        self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())

    def do_GET(self):
        if "sse" not in QUIRKS:
            return self.begin(405)
        self.begin(200)
        Handler.events = events = queue.Queue()
        self.event("/messages", "endpoint")
        while True:
            self.event(events.get())

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "sse" in QUIRKS:
            threading.Thread(target=answer, args=(message, self.events.put), daemon=True).start()
            return self.begin(202)
        if self.headers.get("Mcp-Session-Id", SESSION) != SESSION:
            return self.begin(404)
        self.begin(200 if "id" in message else 202)
        answer(message, self.event)

    def log_message(self, *_):
        pass


if QUIRKS & {"http", "sse"}:
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
lock = threading.Lock()


def write_line(line):
    with lock:
        print(line, flush=True)


print("odd is starting", flush=True)
for line in sys.stdin:
    threading.Thread(target=answer, args=(json.loads(line), write_line), daemon=True).start()
