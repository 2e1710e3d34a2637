"""Where the service is, and how to get in."""

import codecs
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import grpc

from grokd.errors import InvalidArgumentError

_SOCKET = re.compile(r"(?:unix:(?://)?|(?=[/.]|~/))(.+)", re.IGNORECASE)
_HOST_PORT = re.compile(r"(?:(https?)://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]):([0-9]{1,5})/?")
_LOOPBACK = re.compile(r"localhost|127(\.(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}|\[::1\]")
_MAX_PORT = 65535


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to connect. A text left empty is read from its variable: `token` from GROKD_TOKEN."""

    address: str = ""
    """A socket's path, or [http:// or https://]HOST:PORT. Default: the user's own service."""
    token: str = field(default="", repr=False)
    token_file: str = ""
    """Holds the token, if `token` is empty."""
    ca_file: str = ""
    """The authorities to trust, as PEM."""
    client_cert: str = ""
    """A PEM file with a certificate to get in by. It needs `client_key`."""
    client_key: str = ""
    retry_seconds: float = 150
    """How long to wait for a service that has gone away. Its turns wait 2 minutes by default."""


@dataclass(frozen=True)
class Endpoint:
    """Settings in gRPC's terms."""

    target: str
    tls: grpc.ChannelCredentials | None
    token: str = field(repr=False)


def resolve(settings: Settings) -> Endpoint:
    token = _token(settings)
    address = _get(settings, "address") or _default_socket()
    if socket := _SOCKET.fullmatch(address):
        path = os.path.abspath(os.path.expanduser(socket[1]))
        return Endpoint(f"unix:{quote(path)}", None, token)

    parts = _HOST_PORT.fullmatch(address.lower())
    if not parts or not 0 < int(parts[3]) <= _MAX_PORT:
        raise _bad("address", f"must be a socket's path or HOST:PORT, and is {address!r}")
    scheme, host, port = parts.groups()
    ca, cert, key = (_read_pem(settings, name) for name in ("ca_file", "client_cert", "client_key"))
    if bool(cert) != bool(key):
        raise _bad("client_cert", "and GROKD_CLIENT_KEY must be set together")
    if scheme == "http" and (ca or cert):
        raise _bad("address", "begins with http://, but a certificate is set; use https://")
    is_plain = scheme == "http" or (not (scheme or ca or cert) and _LOOPBACK.fullmatch(host))
    tls = None if is_plain else grpc.ssl_channel_credentials(ca, key, cert)
    return Endpoint(f"dns:///{host}:{port}", tls, token)


def _token(settings: Settings) -> str:
    token = "" if settings.token_file and not settings.token else _get(settings, "token")
    token = token or (_read(settings, "token_file") or b"").decode(errors="replace").strip()
    if not (token.isascii() and token.isprintable()):
        raise _bad("token", "must be one line of printable ASCII")
    return token


def _default_socket() -> str:
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    return str(
        (state if state.is_absolute() else Path.home() / ".local/state") / "grokd/grokd.sock"
    )


def _get(settings: Settings, name: str) -> str:
    given: str = getattr(settings, name)
    return given.strip() or os.environ.get(f"GROKD_{name.upper()}", "").strip()


def _read(settings: Settings, name: str) -> bytes | None:
    path = os.path.expanduser(_get(settings, name))
    try:
        return Path(path).read_bytes().removeprefix(codecs.BOM_UTF8) if path else None
    except OSError as error:
        raise _bad(name, f"cannot be read: {error}") from None


def _read_pem(settings: Settings, name: str) -> bytes | None:
    pem = _read(settings, name)
    if pem is not None and b"-----BEGIN " not in pem:
        raise _bad(name, "is not a PEM file")
    return pem


def _bad(name: str, problem: str) -> InvalidArgumentError:
    message = f"GROKD_{name.upper()} {problem}"
    return InvalidArgumentError(grpc.StatusCode.INVALID_ARGUMENT, message, "BAD_SETTING")
