"""Who may ask: anyone on this machine, or else only those who have the token."""

import re
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address

from fastapi import HTTPException
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from clustknn.errors import UserError
from clustknn_services.settings import Settings

Gate = Callable[[HTTPConnection], Awaitable[None]]


def listen(settings: Settings) -> socket.socket:
    """The API's socket. A name is judged by the address that it stands for."""
    host, port = settings.api_host, settings.api_port
    try:
        # IPv4 first, so that `localhost` is 127.0.0.1.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if settings.api_token is None and not _is_loopback(str(address[0])):
            raise UserError(f"{host} is not a loopback address, so the API needs CLUSTKNN_API_TOKEN.")
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise UserError(
            f"Cannot serve the API on {host}:{port}: {error.strerror}. Set API_HOST or API_PORT."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def gate(settings: Settings) -> Gate:
    """The dependency that lets a request in or raises."""
    return _local_only if settings.api_token is None else _Token(settings.api_token.get_secret_value())


class _Token(HTTPBearer):
    def __init__(self, token: str) -> None:
        if not re.fullmatch("[!-~]+", token):
            raise UserError("API_TOKEN must be printable ASCII with no spaces, to fit in a header.")
        super().__init__(scheme_name="token", description="CLUSTKNN_API_TOKEN", auto_error=False)
        self._digest = sha256(token.encode()).digest()

    async def __call__(self, request: HTTPConnection) -> None:
        given = await super().__call__(request)
        # Digests are equally long, so the time taken does not even tell the token's length.
        if not given or not compare_digest(sha256(given.credentials.encode()).digest(), self._digest):
            cause = "The token is wrong." if given else "Send the header Authorization: Bearer <token>."
            raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


async def _local_only(request: HTTPConnection) -> None:
    """A web page can point its own name at 127.0.0.1 to read what is served there. The name gives it away."""
    name = re.sub(r":\d*$", "", request.headers.get("host", "localhost")).strip("[]")
    if name.lower() != "localhost" and not _is_loopback(name):
        raise HTTPException(403, "Without a token, the Host header must be localhost or a loopback address.")


def _is_loopback(address: str) -> bool:
    with suppress(ValueError):
        return ip_address(address).is_loopback
    return False
