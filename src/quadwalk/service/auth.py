"""Who may ask: the holder of the API key or, without one, programs on this machine."""

import hashlib
import hmac
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from quadwalk.service import limits

KEY_VARIABLE = "QUADWALK_API_KEY"

# These hold no data. Every other path is guarded, whatever routes are added.
_OPEN_PATHS = {"/", "/docs", "/openapi.json", "/healthz", "/readyz"}
_OPEN_FOLDERS = ("/explorer/", "/swagger/")
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_POLICY = b"default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'"
_PAGE_HEADERS = {
    "/": [(b"content-security-policy", _POLICY)],
    "/docs": [
        (
            b"content-security-policy",
            _POLICY + b"; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'",
        )
    ],
}


def is_loopback(host: str) -> bool:
    """By its spelling alone: a name that resolves to loopback today may be anyone's."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(16)
def _names_loopback(header: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + header.decode("latin-1")).hostname or "")
    except ValueError:
        return False


def _fingerprint(key: bytes) -> bytes:
    """Of one length, so that comparing does not give the key's length away."""
    return hashlib.sha256(key).digest()


class AuthMiddleware:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self._app = app
        self._key = _fingerprint(key.encode()) if key else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                extra = _PAGE_HEADERS.get(scope["path"], ())
                message["headers"] = [*message["headers"], *_HEADERS, *extra]
            await send(message)

        headers = dict(scope["headers"])
        refusal = self._refusal(headers, scope["path"]) or _oversized(headers)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, headers: dict[bytes, bytes], path: str) -> JSONResponse | None:
        is_open = path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)
        if self._key:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            given = token.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
            if is_open or hmac.compare_digest(_fingerprint(given), self._key):
                return None
            return _refuse(401, "Authorization", "send the API key as 'Bearer KEY'")

        # A page can point its own name at 127.0.0.1, and is then of the same origin as we are.
        host = headers.get(b"host", b"")
        if not _names_loopback(host):
            return _refuse(403, "Host", f"only localhost is served unless {KEY_VARIABLE} is set")
        # And any page can send a request whose answer it may not read.
        foreign = headers.get(b"origin") not in (None, b"http://" + host)
        foreign |= headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
        if foreign and not is_open:
            return _refuse(403, "Origin", "pages from other origins may not use this service")
        return None


def _oversized(headers: dict[bytes, bytes]) -> JSONResponse | None:
    """A body of unstated length is counted by FastAPI as it arrives."""
    is_large = int(headers.get(b"content-length", 0)) > limits.BODY
    return _refuse(413, "body", limits.TOO_LARGE) if is_large else None


def _refuse(status: int, field: str, reason: str) -> JSONResponse:
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"detail": f"{field}: {reason}", "field": field}, status, challenge)
