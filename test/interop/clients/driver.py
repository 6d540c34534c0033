"""Runs one Python client: driver.py CLIENT CONFIG. It reads requests and writes answers, a line of JSON each."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack


def outcome(failed, content):
    return {"failed": bool(failed), "text": "\n".join(getattr(block, "text", "") for block in content)}


# Each client connects, and gives the way to list and the way to call.


async def sdk1(stack, server):
    import httpx
    from mcp import ClientSession
    from mcp.client.streamable_http import streamable_http_client

    http = await stack.enter_async_context(httpx.AsyncClient(headers=server["headers"], timeout=None))
    read, write, _ = await stack.enter_async_context(streamable_http_client(server["url"], http_client=http))
    session = await stack.enter_async_context(ClientSession(read, write))
    await session.initialize()

    async def tools():
        return (await session.list_tools()).tools

    async def call(tool, args):
        result = await session.call_tool(tool, args)
        return outcome(result.isError, result.content)

    return tools, call


async def sdk2(stack, server):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    http = await stack.enter_async_context(httpx2.AsyncClient(headers=server["headers"], timeout=None))
    client = await stack.enter_async_context(Client(streamable_http_client(server["url"], http_client=http)))

    async def tools():
        return (await client.list_tools()).tools

    async def call(tool, args):
        result = await client.call_tool(tool, args)
        return outcome(result.is_error, result.content)

    return tools, call


async def fastmcp(stack, server):
    from fastmcp import Client

    client = await stack.enter_async_context(Client({"mcpServers": {"only": server}}))

    async def call(tool, args):
        return outcome(False, (await client.call_tool(tool, args)).content)

    return client.list_tools, call


async def langchain(stack, server):
    from langchain_mcp_adapters.client import MultiServerMCPClient
    from langchain_mcp_adapters.tools import load_mcp_tools

    connection = {"transport": "streamable_http", "url": server["url"], "headers": server["headers"]}
    session = await stack.enter_async_context(MultiServerMCPClient({"only": connection}).session("only"))
    loaded = {}

    async def tools():
        listed = await load_mcp_tools(session)
        loaded.update({tool.name: tool for tool in listed})
        return listed

    async def call(tool, args):
        message = await loaded[tool].ainvoke({"type": "tool_call", "id": "1", "name": tool, "args": args})
        return {"failed": message.status == "error", "text": message.text}

    return tools, call


async def main(connect, servers):
    requests = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(requests), sys.stdin)
    connected = {}
    async with AsyncExitStack() as stack:
        async for line in requests:
            entry, tool, args = json.loads(line)
            if entry not in connected:
                connected[entry] = await connect(stack, servers[entry])
            tools, call = connected[entry]
            if tool is None:
                answer = [listed.name for listed in await tools()]
            else:
                try:
                    answer = await call(tool, args)
                except Exception as error:
                    answer = {"failed": True, "text": str(error)}
            print(json.dumps(answer), flush=True)


clients = {client.__name__: client for client in (sdk1, sdk2, fastmcp, langchain)}
asyncio.run(main(clients[sys.argv[1]], json.loads(sys.argv[2])["mcpServers"]))
