"""Reports, review decisions and profiles, in SQLite or PostgreSQL.

Every method blocks, and may be called from any thread and from several processes at once. A method
that writes has committed to disk when it returns.
"""

from troth.server.store.lookup import Filters
from troth.server.store.records import (
    ClaimRuling,
    ConflictError,
    Delivery,
    Entry,
    Item,
    Outcome,
    Ruling,
)
from troth.server.store.store import Store

__all__ = [
    "ClaimRuling",
    "ConflictError",
    "Delivery",
    "Entry",
    "Filters",
    "Item",
    "Outcome",
    "Ruling",
    "Store",
]
