"""Connections that never finish a request are closed, and the others are not."""

import asyncio
from functools import partial

import pytest
from uvicorn import Config
from uvicorn.server import ServerState

from quadwalk.service import limits
from quadwalk.service.protocol import BoundedProtocol

WAIT = 0.3
HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 2\r\n\r\n"


async def slow_app(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    await asyncio.sleep(2 * WAIT)
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


async def reply_to(sent):
    config = Config(slow_app, log_config=None, ws="none")
    protocol = partial(BoundedProtocol, config, ServerState(), {})
    async with await asyncio.get_running_loop().create_server(protocol, "127.0.0.1", 0) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        writer.write(sent)
        try:
            return await asyncio.wait_for(reader.read(), 20)
        finally:
            writer.close()


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(limits, "WAIT", WAIT)


@pytest.mark.parametrize("sent", [b"", b"\r\n", HEAD[:30], HEAD + b"{"])
def test_an_unfinished_request_is_dropped(sent):
    assert asyncio.run(reply_to(sent)) == b""


def test_an_answer_may_take_longer():
    assert asyncio.run(reply_to(HEAD + b"{}")).startswith(b"HTTP/1.1 204")
