"""Uvicorn's HTTP/1.1 protocol, with limits on a request and without protocol upgrades.

Uvicorn's httptools parser accepts headers of any size, starts its only timer after a response, and
drops the body of a request that offers an upgrade, as Java's client does with `Upgrade: h2c`.
"""

import asyncio

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from quadwalk.service import limits


class BoundedProtocol(HttpToolsProtocol):
    _head: int | None = None  # bytes of an unfinished URL and headers, after their first read
    _timer: asyncio.TimerHandle | None = None  # runs until a whole request has arrived

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def on_message_begin(self) -> None:
        self._head = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head = None
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._stop_timer()
            super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._start_timer()
        if self._head is not None:
            self._head += len(data)
        if not self._parse(data):
            self.send_400_response("Invalid HTTP request received.")
        elif (self._head or 0) > limits.HEAD and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers exceed {limits.HEAD:,} bytes.")

    def _parse(self, data: bytes) -> bool:
        """Feed the parser, and return whether the data was valid."""
        while True:
            try:
                self.parser.feed_data(data)
                return True
            except HttpParserError:
                return False
            except HttpParserUpgrade as stop:
                if self.parser.get_method() == b"CONNECT":
                    return False
                # A server may ignore the offer (RFC 9110, 7.8): parse the request again without it.
                data = self._head_without_upgrade() + data[stop.args[0] :]
                self.parser = HttpRequestParser(self)

    def _head_without_upgrade(self) -> bytes:
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        headers = (b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, b"".join(headers))

    def _start_timer(self) -> None:
        if self._timer is None:
            self._timer = self.loop.call_later(limits.WAIT, self.transport.close)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
