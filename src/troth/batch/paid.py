"""Keeps a row's model calls as they finish, and gives them back when the row is run again.

Each is stored encrypted, under a key made from its request. The request is stored only as a hash,
so without the input file the ledger gives away no reply, and --no-text can keep calls too.
"""

import hashlib
import json
import secrets
from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import cache

from pydantic import TypeAdapter

from troth.batch.ledger import Account
from troth.models.base import Reply, Request
from troth.models.receipts import Call, Receipt
from troth.models.slots import Slots
from troth.protocols import Run
from troth.report import Usage

_NONCE_BYTES = 16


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
    def __init__(self, row: PaidCalls, key: bytes) -> None:
        self._row, self._key = row, key
        self._name = hashlib.sha256(b"name" + key).hexdigest()
        self.places = self._kept = row.kept.get(self._name, {})

    async def call(self, place: int, make: Call, request: Request, run: Run) -> list[Reply]:
        if place in self._kept:
            paid = _reader().validate_python(json.loads(_unsealed(self._kept[place], self._key)))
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
            sealed = _sealed(json.dumps(asdict(paid)).encode(), self._key)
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


def _sealed(plain: bytes, key: bytes) -> bytes:
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return nonce + _masked(plain, key, nonce)


def _unsealed(sealed: bytes, key: bytes) -> bytes:
    return _masked(sealed[_NONCE_BYTES:], key, sealed[:_NONCE_BYTES])


def _masked(data: bytes, key: bytes, nonce: bytes) -> bytes:
    """SHAKE256 as a stream cipher, which is its own inverse."""
    mask = hashlib.shake_256(nonce + key).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(mask)).to_bytes(len(data))
