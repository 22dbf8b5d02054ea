"""Keeps keys out of the messages that reach errors and reports."""

import os
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|AUTHORIZATION", re.IGNORECASE)
# Servers quote a wrong key with its middle starred out, so an exact match is not enough.
_LOOKS_SECRET = re.compile(
    r"\b(?:sk-|eyJ)[\w*.-]{4,}|[\w-]*\*{4,}[\w-]*|(?<=Bearer )\S+|(?<=://)[^/\s]+(?=@)"
)
_SHORTEST = 6  # anything shorter is a placeholder, and would match ordinary words
_MESSAGE_CHARS = 400


def secrets_in(named: Iterable[tuple[str, object]]) -> list[str]:
    """The values, of headers or variables, whose names say that they are secret."""
    return [
        value.removeprefix("Bearer ").removeprefix("Basic ").strip()
        for name, value in named
        if isinstance(value, str) and _SECRET_NAME.search(name)
    ]


def redacted(message: str, secrets: Iterable[str] = ()) -> str:
    """Someone else's message as one short, printable line without keys."""
    for secret in sorted({*secrets, *secrets_in(os.environ.items())}, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            message = message.replace(secret, "[hidden]")
    shown = _LOOKS_SECRET.sub("[hidden]", message[: 2 * _MESSAGE_CHARS])
    line = " ".join("".join(c if c.isprintable() else " " for c in shown).split())
    return line if len(message) <= _MESSAGE_CHARS else line[:_MESSAGE_CHARS] + "…"


def public_address(url: str) -> str:
    """`url` without a user, password or query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
