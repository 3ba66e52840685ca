"""An MCP server with the faults of real ones: tools that are badly described, and a string cut inside an emoji."""

import json
import sys

TOOLS = [
    {"name": "echo", "inputSchema": {"properties": {"count": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}}},
    {"name": "bare"},
    {"description": "It has no name."},
    {"name": "deep", "inputSchema": {"type": "object"}},
]

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "tools": TOOLS}
    if params.get("name") == "deep":
        result = {"content": json.loads("[" * 200 + "]" * 200)}
    elif "name" in params:
        result = {"content": [{"type": "text", "text": json.dumps(params["arguments"]) + " \ud83d"}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
