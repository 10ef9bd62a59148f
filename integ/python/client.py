"""Usage: client.py URL SECONDS

Python's MCP client logs in and calls whoami, and calls it again after SECONDS. It
prints the URL to log in at, reads the URL that the login ended at, and prints both
answers as JSON.
"""

import asyncio
import json
import sys
from urllib.parse import parse_qs, urlparse

import httpx
from mcp import ClientSession
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthToken
from pydantic import AnyUrl


class Memory:
    """Keeps the registration and the tokens."""

    tokens: OAuthToken | None = None
    registration: OAuthClientInformationFull | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self.registration

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.registration = client_info


async def show_login(url: str) -> None:
    print(url, flush=True)


async def read_answer() -> tuple[str, str | None]:
    answer = parse_qs(urlparse(await asyncio.to_thread(input)).query)
    return answer["code"][0], answer["state"][0]


async def main(endpoint: str, seconds: float) -> None:
    metadata = OAuthClientMetadata(redirect_uris=[AnyUrl("http://127.0.0.1/callback")])
    login = OAuthClientProvider(endpoint, metadata, Memory(), show_login, read_answer)
    async with (
        httpx.AsyncClient(auth=login, timeout=60, trust_env=False) as http,
        streamable_http_client(endpoint, http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        before = await session.call_tool("whoami", {})
        await asyncio.sleep(seconds)
        after = await session.call_tool("whoami", {})
        print(json.dumps([before.structuredContent, after.structuredContent]), flush=True)


asyncio.run(main(sys.argv[1], float(sys.argv[2])))
