"""A language server that begins to index when it gets a file, and never ends."""

import json
import sys


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message})
    print(f"Content-Length: {len(body)}\r\n\r\n{body}", end="", flush=True)


while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    if message["method"] == "initialize":
        send(id=message["id"], result={"capabilities": {"referencesProvider": True}})
    elif message["method"] == "textDocument/didOpen":
        send(method="$/progress", params={"token": 1, "value": {"kind": "begin", "title": "Indexing"}})
    elif "id" in message:
        send(id=message["id"], result=[])
