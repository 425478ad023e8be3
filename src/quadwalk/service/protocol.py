"""Bounds on a request's size and time, which apply before a key can be asked for.

Uvicorn's quick parser holds headers of any size, and its only timer starts after a response.
"""

import asyncio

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
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._stop_timer()
        super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        self._start_timer()
        if self._head is not None:
            self._head += len(data)
        super().data_received(data)
        if (self._head or 0) > limits.HEAD and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers exceed {limits.HEAD:,} bytes.")

    def _start_timer(self) -> None:
        if self._timer is None:
            self._timer = self.loop.call_later(limits.WAIT, self.transport.close)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
