"""Keeps a row's model calls as they finish, and gives them back when the row is run again.

Each is sealed by AES-GCM, under a key made from its request. That is stored only as a hash,
so without the input file the ledger gives away no reply, and --no-text can keep calls too.
"""

import hashlib
import json
import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import TypeAdapter

from troth.batch.ledger import Account
from troth.models.base import Reply, Request
from troth.models.receipts import Call, Receipt
from troth.models.slots import Slots
from troth.protocols import Run
from troth.report import Usage

_NONCE_BYTES = 12


@dataclass(frozen=True)
class _Paid:
    """One call's replies, and what it added to the run."""

    replies: list[Reply]
    usage: dict[str, int]
    warnings: list[str]
    held: list[str]


class PaidCalls:
    """The calls of the row at `position`. `slots` is this process's share of --concurrency."""

    def __init__(
        self, account: Account, position: int, kept: dict[str, dict[int, bytes]], slots: Slots
    ) -> None:
        self.account, self.position, self.kept, self.slots = account, position, kept, slots
        self._asked: Counter[bytes] = Counter()

    def receipt(self, model: str, request: Request) -> Receipt:
        given = {name: value for name, value in asdict(request).items() if value is not None}
        key = hashlib.sha256(json.dumps([model, given], sort_keys=True, default=str).encode())
        self._asked[key.digest()] += 1  # a row that asks twice wants two different replies
        return _Receipt(self, key.digest() + str(self._asked[key.digest()]).encode())


class _Receipt(Receipt):
    def __init__(self, row: PaidCalls, secret: bytes) -> None:
        self._row = row
        self._name = hashlib.sha256(b"name" + secret).hexdigest()
        self._cipher = AESGCM(hashlib.sha256(b"key" + secret).digest())
        self._kept: dict[int, bytes] = {}
        for place, sealed in row.kept.get(self._name, {}).items():
            with suppress(InvalidTag, ValueError):  # a damaged call is made again
                nonce, rest = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
                self._kept[place] = self._cipher.decrypt(nonce, rest, None)
        self.places = self._kept

    async def call(self, place: int, make: Call, request: Request, run: Run) -> list[Reply]:
        if place in self._kept:
            paid = _reader().validate_python(json.loads(self._kept[place]))
            _charge(run, paid)
            return paid.replies
        alone, replies = replace(run, usage=Usage(), warnings=[], held=[]), []
        async with self._row.slots:
            try:
                replies = await make(request, alone)
            finally:
                usage = alone.usage.model_dump(exclude={"seconds"})
                paid = _Paid(replies, usage, alone.warnings, alone.held)
                _charge(run, paid)
            nonce = secrets.token_bytes(_NONCE_BYTES)
            sealed = nonce + self._cipher.encrypt(nonce, json.dumps(asdict(paid)).encode(), None)
            self._row.account.keep_call(self._row.position, self._name, place, sealed)
        return replies


def _charge(run: Run, paid: _Paid) -> None:
    for name, count in paid.usage.items():
        setattr(run.usage, name, getattr(run.usage, name) + count)
    for warning in paid.warnings:
        run.warn(warning)
    run.held += paid.held


@cache
def _reader() -> TypeAdapter[_Paid]:
    return TypeAdapter(_Paid)
