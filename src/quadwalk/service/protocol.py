"""Uvicorn's quick HTTP parser holds headers of any size, before a key can be asked for."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from quadwalk.service import limits


class BoundedProtocol(HttpToolsProtocol):
    _head: int | None = None  # bytes of an unfinished URL and headers, after their first read

    def on_message_begin(self) -> None:
        self._head = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        if self._head is not None:
            self._head += len(data)
        super().data_received(data)
        if (self._head or 0) > limits.HEAD and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers exceed {limits.HEAD:,} bytes.")
