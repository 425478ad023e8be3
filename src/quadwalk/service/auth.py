"""Who may call: the holder of an API key or, without one, programs on this machine."""

import hashlib
import hmac
import os
import re
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from quadwalk.errors import QuadwalkError
from quadwalk.service import limits

KEY_VARIABLE, LIMITED_KEY_VARIABLE = "QUADWALK_API_KEY", "QUADWALK_LIMITED_KEY"

# These hold no data. Every other path is guarded, whatever routes are added.
_OPEN_PATHS = {"/", "/docs", "/openapi.json", "/healthz", "/readyz"}
_OPEN_FOLDERS = ("/explorer/", "/swagger/")
# What the limited key may call. A route that is added later is closed to it until listed here.
_QUERIES = "recommendations|history|profile|explanation|predictions|similar|together|trending|rank"
_LIMITED_ROUTES = re.compile(
    rf"(GET|POST) /v1/((users|items)/.+/)?({_QUERIES})|GET /v1/items|POST /v1/events", re.DOTALL
)
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_POLICY = b"default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'"
_PAGE_HEADERS = {
    "/": [(b"content-security-policy", _POLICY)],
    "/docs": [(b"content-security-policy", _POLICY + b"; style-src 'self' 'unsafe-inline'")],
}


@dataclass(frozen=True)
class ApiKeys:
    full: str = field(repr=False)  # empty if not set
    limited: str = field(repr=False)


def keys_for(host: str) -> ApiKeys:
    """The keys in the environment, if they make it safe to listen on `host`."""
    names = (KEY_VARIABLE, LIMITED_KEY_VARIABLE)
    full, limited = keys = [os.environ.get(name, "").strip() for name in names]
    if not full and not is_loopback(host):
        raise QuadwalkError(
            f"serving on {host or 'every address'} lets other machines in, so it needs an API key: "
            f"set {KEY_VARIABLE} to a long random text"
        )
    if limited and full in ("", limited):
        raise QuadwalkError(f"{LIMITED_KEY_VARIABLE} needs another key in {KEY_VARIABLE}")
    for name, key in zip(names, keys, strict=True):
        if not (key.isascii() and key.isprintable()):
            raise QuadwalkError(f"{name} must be printable ASCII, as it travels in a header")
    return ApiKeys(full, limited)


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
    def __init__(self, app: ASGIApp, keys: ApiKeys) -> None:
        self._app = app
        self._counting = RequestBodyLimitMiddleware(app, limits.BODY)
        self._key = _fingerprint(keys.full.encode()) if keys.full else None
        self._limited_key = _fingerprint(keys.limited.encode()) if keys.limited else b""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                extra = _PAGE_HEADERS.get(scope["path"], ())
                message["headers"] = [*message["headers"], *_HEADERS, *extra]
            await send(message)

        headers = dict(scope["headers"])
        refusal = self._refusal(headers, scope["method"], scope["path"]) or _oversized(headers)
        # Only a body of unstated length needs counting as it arrives.
        app = self._counting if b"transfer-encoding" in headers else self._app
        await (refusal or app)(scope, receive, send_with_headers)

    def _refusal(self, headers: dict[bytes, bytes], method: str, path: str) -> JSONResponse | None:
        is_open = path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)
        if self._key:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            given = token.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
            if is_open or hmac.compare_digest(_fingerprint(given), self._key):
                return None
            if hmac.compare_digest(_fingerprint(given), self._limited_key):
                if _LIMITED_ROUTES.fullmatch(f"{method} {path}"):
                    return None
                return _refuse(403, "Authorization", "this key may only query and post events")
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
    is_large = int(headers.get(b"content-length", 0)) > limits.BODY
    return _refuse(413, "body", limits.TOO_LARGE) if is_large else None


def _refuse(status: int, field: str, reason: str) -> JSONResponse:
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"detail": f"{field}: {reason}", "field": field}, status, challenge)
