import os
import sys

import anyio
import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import watchkeep
from tests.support.server import running, site

REVISIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}


async def converse(client, revision):
    assert client.protocol_version == revision
    assert len((await client.list_tools()).tools) == 14
    stored = await client.call_tool("remember", {"text": "The export runs late", "about": "source:orders"})
    refused = await client.call_tool("look_up", {"entity": "model:payroll"})
    assert (stored.is_error, refused.is_error) == (False, True)
    assert "there is no entity" in refused.content[0].text
    with pytest.raises(MCPError, match="no tool 'nope'") as unknown:
        await client.call_tool("nope", {})
    assert unknown.value.code == -32602
    return (await client.call_tool("recall", {"query": "export"})).content[0].text


def check(mem, answer):
    assert "runs late (observed" in answer
    assert [(given.way, given.text) for given in mem.ledger.knew("bot").given] == [("mcp", answer)]


@pytest.fixture
def store(new_target):
    path = new_target("sqlite")
    with watchkeep.open(path, embedder=None) as mem:
        mem.graph.put("model:payroll", domain="hr")
        yield path, mem


@pytest.mark.parametrize("mode", REVISIONS)
def test_over_stdio(store, mode):
    path, mem = store
    arguments = ["-m", "watchkeep", "--embedder", "none", "mcp", "--db", path, "--name", "bot", "--domain", "shop"]

    async def talk():
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with Client(server, mode=mode) as client:
            return await converse(client, REVISIONS[mode])

    check(mem, anyio.run(talk))


@pytest.mark.parametrize("mode", REVISIONS)
def test_over_http(store, mode):
    path, mem = store
    token = mem.token.create("bot", role="operator", domains=["shop"]).token

    async def talk(url):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
        ):
            return await converse(client, REVISIONS[mode])

    with site(path) as serving, running(serving.app) as url:
        check(mem, anyio.run(talk, url))
        assert httpx2.post(f"{url}/mcp", json={}).status_code == 401
        for origin, status in {url: 200, "https://other.example": 403, "null": 403, f"{url}0": 403}.items():
            headers = {"Authorization": f"Bearer {token}", "Accept": "application/json", "Origin": origin}
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            assert httpx2.post(f"{url}/mcp", json=ping, headers=headers).status_code == status
