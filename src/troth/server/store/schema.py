"""The tables as they are today. A change here needs a migration in `migrations/versions/`.

Times are seconds since 1970. Columns that hold users' text are marked, since expiry and deletion
must reach each of them.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()
_Serial = BigInteger().with_variant(Integer, "sqlite")

items = Table(
    "troth_items",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("origin", Text, nullable=False),
    Column("batch", Text),
    Column("fingerprint", Text),  # of an imported report
    Column("answer_key", Text, nullable=False),
    Column("pipeline", Text, nullable=False),
    Column("profile", Text, nullable=False),
    Column("route", Text, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("rank", Double, nullable=False),  # the lowest is the most doubtful
    Column("state", Text, nullable=False),  # open, decided, or passed without review
    Column("audit", Text),  # fits or certifies
    Column("blind", Boolean, nullable=False),  # an audit whose scores no page has shown
    Column("held", Boolean, nullable=False),
    Column("notify", Boolean, nullable=False),
    Column("has_text", Boolean, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("action", Text),
    Column("blind_action", Text),
    Column("reviewer", Text),
    Column("decided", Double),
    Column("opened_by", Text),
    Column("opened", Double),
    Column("ruling", Text),  # users' text
    Column("blind_ruling", Text),  # users' text
    Column("search", Text),  # users' text
    Column("report", Text, nullable=False),  # users' text
    Index("troth_items_id", "id", unique=True),
    Index("troth_items_fingerprint", "fingerprint", unique=True),
    Index("troth_items_answer", "answer_key"),
    Index("troth_items_queue", "state", "blind", "held", "rank"),
    Index("troth_items_age", "has_text", "created"),
    Index("troth_items_volume", "created", "route"),
    Index("troth_items_audits", "audit", "pipeline"),
    sqlite_autoincrement=True,
)

events = Table(
    "troth_events",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("at", Double, nullable=False),
    Column("reviewer", Text),
    Column("action", Text, nullable=False),
    Column("item", Text),
    Column("profile", Text),
    Column("blind", Boolean, nullable=False),
    Column("ruling", Text),  # users' text
    Index("troth_events_item", "item"),
    sqlite_autoincrement=True,
)

deliveries = Table(
    "troth_deliveries",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("item", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("due", Double),  # none once it is given up
    Column("attempts", Integer, nullable=False),
    Column("problem", Text),
    Index("troth_deliveries_due", "due"),
    Index("troth_deliveries_item", "item"),
    sqlite_autoincrement=True,
)

calibrations = Table(
    "troth_calibrations",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("at", Double, nullable=False),
    Column("reviewer", Text, nullable=False),
    Column("pipeline", Text, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("digest", Text, nullable=False),  # of the labels and terms that it was made from
    Column("last_item", BigInteger, nullable=False),
    Column("profile", Text, nullable=False),
    Column("study", Text, nullable=False),
    UniqueConstraint("pipeline", "attempt", name="troth_calibrations_attempt"),
    sqlite_autoincrement=True,
)

switches = Table(
    "troth_switches",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("at", Double, nullable=False),
    Column("reviewer", Text, nullable=False),
    Column("pipeline", Text, nullable=False),
    Column("follows", BigInteger, nullable=False),  # the pipeline's switch before it, or 0
    Column("calibration", BigInteger),  # none for whatever the server was started with
    UniqueConstraint("pipeline", "follows", name="troth_switches_follows"),
    sqlite_autoincrement=True,
)
