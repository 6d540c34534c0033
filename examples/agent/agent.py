"""An agent that calls a tool for a person. It gets only the tools that both of them are granted.

    pip install 'mcp>=2,<3'
    export TOOLPLANE_GATEWAY_TOKEN=...           # the person's token
    export CAIPE_AGENT_CONTEXT_HMAC_SECRET=...   # the same as the bridge's
    python agent.py https://gateway.example.com/mcp research-bot wiki__search_pages '{"query": "leave"}'

Without a tool, it lists those that it may call. If the token's OAuth client is in agentClients, leave the secret unset.
"""

import asyncio
import base64
import hashlib
import hmac
import json
import os
import sys
import time

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client


def agent_context(secret: str, agent_id: str) -> dict[str, str]:
    """The two headers that tell the gateway which agent is acting. They last five minutes."""
    now = int(time.time())
    context = json.dumps({"agent_id": agent_id, "iat": now, "exp": now + 300})
    encoded = base64.urlsafe_b64encode(context.encode()).rstrip(b"=")
    signature = hmac.new(secret.strip().encode(), encoded, hashlib.sha256).hexdigest()
    return {"X-CAIPE-Agent-Context": encoded.decode(), "X-CAIPE-Agent-Context-Signature": signature}


class AgentAuth(httpx2.Auth):
    """Signs each request afresh, so that a session can outlive one context."""

    def __init__(self, token: str, agent_id: str, secret: str | None):
        self.token, self.agent_id, self.secret = token, agent_id, secret
        self.refused = False

    def auth_flow(self, request: httpx2.Request):
        request.headers["Authorization"] = f"Bearer {self.token}"
        if self.secret:
            request.headers.update(agent_context(self.secret, self.agent_id))
        response = yield request
        self.refused = response.status_code == 401


async def use_tools(url: str, auth: AgentAuth, tool: str | None, arguments: str) -> int:
    async with (
        httpx2.AsyncClient(auth=auth, timeout=300) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        if tool is None:
            for listed in (await client.list_tools()).tools:
                print(listed.name)
            return 0
        # Give a refusal's text to the model: it says what is missing. A route raises it, and a Toolset returns it.
        try:
            result = await client.call_tool(tool, json.loads(arguments))
        except MCPError as refusal:
            print(refusal)
            return 1
        for block in result.content:
            if block.type == "text":
                print(block.text)
        return 1 if result.is_error else 0


async def main(url: str, agent_id: str, tool: str | None = None, arguments: str = "{}") -> int:
    auth = AgentAuth(os.environ["TOOLPLANE_GATEWAY_TOKEN"], agent_id, os.getenv("CAIPE_AGENT_CONTEXT_HMAC_SECRET"))
    try:
        return await use_tools(url, auth, tool, arguments)
    except Exception:
        if not auth.refused:
            raise
        print("The gateway answered 401. Check TOOLPLANE_GATEWAY_TOKEN, which holds the token alone.", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])) if 3 <= len(sys.argv) <= 5 else __doc__)
