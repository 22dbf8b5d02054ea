"""What the operator chose. Nothing here can be changed by a request."""

import base64
import ipaddress
import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from troth import limits
from troth.errors import InputError
from troth.io.layout import Layout

if TYPE_CHECKING:
    from troth.measure.checkers import CheckerSpec
    from troth.models.load import ModelSpec

ON_DOUBT = ("annotate", "repair", "block", "hold")
PASSABLE = ("tool-calls", "small-talk", "no-sources")
BLOCK_MESSAGE = "I can't give you a reliable answer to that."
HOLD_MESSAGE = "A person is checking this answer before it is sent to you."

_TOKEN_CHARS = 16
_NEW_SECRET = "Make one with: openssl rand -base64 24"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The flags of `troth serve`, and its secrets. `docs/server.md` describes each."""

    host: str = "127.0.0.1"
    port: int = 8000
    allow_hosts: Sequence[str] = ()
    client_tokens: Sequence[str] = field(default=(), repr=False)
    reviewer_tokens: Mapping[str, str] = field(default_factory=dict, repr=False)  # by name

    data: Path = Path("troth-data")
    db: str | None = field(default=None, repr=False)
    audit: float = 0.05  # the share of all traffic that is queued as an audit
    keep_days: float | None = None
    no_text: bool = False

    checker: "CheckerSpec" = "full"
    model: "ModelSpec | None" = None
    index: Any = None
    profile: Path | None = None
    signals: Sequence[str] | None = None
    samples: int | None = None
    asking: Mapping[str, Any] = field(default_factory=dict)  # more fields of `Asking`
    source_roles: Collection[str] | None = None  # None: each route's own default
    max_calls: int | None = None  # for one request

    upstream: str | None = field(default=None, repr=False)
    upstream_key: str | None = field(default=None, repr=False)
    on_doubt: str = "annotate"
    passes: Collection[str] = PASSABLE
    by_sentence: bool = False
    full_report: bool = False
    block_message: str = BLOCK_MESSAGE
    hold_message: str = HOLD_MESSAGE
    webhook: str | None = field(default=None, repr=False)
    webhook_secret: str | None = field(default=None, repr=False)

    deadline: float = 60.0
    max_body: int = limits.REQUEST_BYTES
    max_requests: int = limits.REQUESTS_AT_ONCE

    def __post_init__(self) -> None:
        Layout(roles=self.source_roles or ())  # which refuses a role that is no source
        self._require_numbers()
        self._require_tokens()
        self._require_proxy()
        self._require_webhook()

    @property
    def tokens(self) -> tuple[str, ...]:
        """Of both kinds. Once there is one, every caller needs one."""
        return (*self.client_tokens, *self.reviewer_tokens.values())

    def _require_numbers(self) -> None:
        sizes = {
            "--deadline": self.deadline,
            "--keep-days": self.keep_days,
            "--max-body": self.max_body,
            "--max-requests": self.max_requests,
        }
        for flag, size in sizes.items():
            if size is not None and not 0 < size < math.inf:
                none = " To keep no text, use --no-text." if flag == "--keep-days" else ""
                raise InputError(f"{flag} must be more than 0, not {size:g}.{none}")
        if not 0 <= self.audit <= 1:
            raise InputError(f"--audit is a share from 0 to 1, not {self.audit:g}.")

    def _require_tokens(self) -> None:
        for token in self.tokens:
            if len(token) < _TOKEN_CHARS or not _fits_a_header(token):
                raise InputError(
                    f"A token needs {_TOKEN_CHARS} or more ASCII characters and no spaces. "
                    + _NEW_SECRET
                )
        if len(set(self.tokens)) < len(self.tokens):
            raise InputError("One token is given twice; each client and reviewer needs their own.")
        for name in self.allow_hosts:
            if not name or set(name) & set("/:*@ "):
                raise InputError(f"--allow-host takes a name like troth.example.com, not {name!r}.")
        named = [name for name in (self.host, *self.allow_hosts) if not is_loopback(name)]
        if named and not self.tokens:
            raise InputError(
                f"{named[0]!r} lets other machines reach this server, so it needs tokens. Set "
                "TROTH_CLIENT_TOKENS=TOKEN,... and TROTH_REVIEWER_TOKENS=NAME=TOKEN,... "
                + _NEW_SECRET
            )

    def _require_proxy(self) -> None:
        if self.on_doubt not in ON_DOUBT:
            raise InputError(f"--on-doubt is one of {', '.join(ON_DOUBT)}, not {self.on_doubt!r}.")
        if unknown := sorted(set(self.passes) - set(PASSABLE)):
            raise InputError(f"--pass takes {', '.join(PASSABLE)} or none, not {unknown[0]!r}.")
        if self.upstream is not None:
            _require_address(self.upstream, "--upstream", "http://localhost:8080/v1")
            address = urlsplit(self.upstream)
            if is_loopback(address.hostname or "") and address.port == self.port:
                raise InputError("--upstream is on Troth's own port; give another --port.")
        elif self.on_doubt != "annotate" or self.by_sentence or self.full_report:
            raise InputError("--on-doubt, --by-sentence and --full-report need --upstream URL.")
        if self.upstream_key is not None and not _fits_a_header(self.upstream_key):
            raise InputError("TROTH_UPSTREAM_KEY has a character that no key has; copy it again.")
        if self.upstream_key in self.tokens:
            raise InputError("TROTH_UPSTREAM_KEY is also a token, and tokens never go upstream.")
        if self.by_sentence and self.on_doubt == "annotate":
            raise InputError("--by-sentence goes with --on-doubt repair, block or hold.")
        if self.on_doubt == "hold" and self.no_text:
            raise InputError("--on-doubt hold keeps the answer for a reviewer; drop --no-text.")

    def _require_webhook(self) -> None:
        if self.webhook is None:
            return
        _require_address(self.webhook, "--webhook", "https://example.com/hooks/troth")
        encoded = (self.webhook_secret or "").removeprefix("whsec_")
        try:
            key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        except ValueError:
            key = b""
        if len(key) < _TOKEN_CHARS:
            raise InputError(
                f"--webhook needs TROTH_WEBHOOK_SECRET: {_TOKEN_CHARS} or more bytes in base64. "
                + _NEW_SECRET
            )


def secrets_from(environment: Mapping[str, str] = os.environ) -> dict[str, Any]:
    """The fields of `Settings` that are no flags, since every user can read a command line."""

    def listed(name: str) -> list[str]:
        entries = environment.get(name, "").replace("\n", ",").split(",")
        return [entry.strip() for entry in entries if entry.strip()]

    reviewers: dict[str, str] = {}
    for entry in listed("TROTH_REVIEWER_TOKENS"):
        name, _, token = (part.strip() for part in entry.partition("="))
        if not name or not token.strip("="):
            raise InputError("TROTH_REVIEWER_TOKENS takes NAME=TOKEN, with commas between them.")
        if name in reviewers:
            raise InputError(f"TROTH_REVIEWER_TOKENS names {name!r} twice.")
        reviewers[name] = token
    return {
        "client_tokens": listed("TROTH_CLIENT_TOKENS"),
        "reviewer_tokens": reviewers,
        "upstream_key": environment.get("TROTH_UPSTREAM_KEY", "").strip() or None,
        "webhook_secret": environment.get("TROTH_WEBHOOK_SECRET", "").strip() or None,
    }


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _fits_a_header(secret: str) -> bool:
    return secret.isascii() and secret.isprintable() and " " not in secret


def _require_address(address: str, flag: str, example: str) -> None:
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not address.isprintable():
        raise InputError(f"{flag} must look like {example}.")
