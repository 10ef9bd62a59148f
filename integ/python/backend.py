"""Usage: backend.py PORT

An MCP server on Python's official SDK, with sessions, behind mcpproxy. BACKEND_KEY is
the proxy's key.
"""

import os
import sys
from typing import Any

import jwt
from mcp.server.fastmcp import Context, FastMCP

port = int(sys.argv[1])
server = FastMCP("backend", host="127.0.0.1", port=port, streamable_http_path="/")


@server.tool()
def whoami(ctx: Context[Any, Any, Any]) -> dict[str, str]:
    """Says who is calling, and at which tenant's endpoint."""
    request = ctx.request_context.request
    assert request is not None
    assertion = request.headers["authorization"].removeprefix("Bearer ")
    caller = jwt.decode(
        assertion, os.environ["BACKEND_KEY"], ["HS256"], audience=f"http://127.0.0.1:{port}/"
    )
    return {"user": caller["sub"], "tenant": caller["tenant"], "agent": caller["agent"]}


server.run("streamable-http")
