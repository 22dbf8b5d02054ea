"""Items, their log, the webhook's outbox, and profiles."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _table(name: str, *rest: sa.schema.SchemaItem, **columns: tuple[type, bool]) -> None:
    op.create_table(
        name,
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(column, kind(), nullable=null) for column, (kind, null) in columns.items()),
        *rest,
        sqlite_autoincrement=True,
    )


def upgrade() -> None:
    text, some_text = (sa.Text, False), (sa.Text, True)
    real, some_real = (sa.Double, False), (sa.Double, True)
    flag, count, number = (sa.Boolean, False), (sa.Integer, False), (sa.BigInteger, False)
    _table(
        "troth_items",
        id=text,
        created=real,
        origin=text,
        batch=some_text,
        fingerprint=some_text,
        answer_key=text,
        pipeline=text,
        profile=text,
        route=text,
        verdict=text,
        rank=real,
        state=text,
        audit=some_text,
        blind=flag,
        held=flag,
        notify=flag,
        has_text=flag,
        revision=count,
        action=some_text,
        blind_action=some_text,
        reviewer=some_text,
        decided=some_real,
        opened_by=some_text,
        opened=some_real,
        ruling=some_text,
        blind_ruling=some_text,
        search=some_text,
        report=text,
    )
    op.create_index("troth_items_id", "troth_items", ["id"], unique=True)
    op.create_index("troth_items_fingerprint", "troth_items", ["fingerprint"], unique=True)
    op.create_index("troth_items_answer", "troth_items", ["answer_key"])
    op.create_index("troth_items_queue", "troth_items", ["state", "blind", "held", "rank"])
    op.create_index("troth_items_age", "troth_items", ["has_text", "created"])
    op.create_index("troth_items_volume", "troth_items", ["created", "route"])
    op.create_index("troth_items_audits", "troth_items", ["audit", "pipeline"])
    _table(
        "troth_events",
        at=real,
        reviewer=some_text,
        action=text,
        item=some_text,
        profile=some_text,
        blind=flag,
        ruling=some_text,
    )
    op.create_index("troth_events_item", "troth_events", ["item"])
    _table(
        "troth_deliveries",
        item=text,
        revision=count,
        due=some_real,
        attempts=count,
        problem=some_text,
    )
    op.create_index("troth_deliveries_due", "troth_deliveries", ["due"])
    op.create_index("troth_deliveries_item", "troth_deliveries", ["item"])
    _table(
        "troth_calibrations",
        sa.UniqueConstraint("pipeline", "attempt", name="troth_calibrations_attempt"),
        at=real,
        reviewer=text,
        pipeline=text,
        attempt=count,
        digest=text,
        last_item=number,
        profile=text,
        study=text,
    )
    _table(
        "troth_switches",
        sa.UniqueConstraint("pipeline", "follows", name="troth_switches_follows"),
        at=real,
        reviewer=text,
        pipeline=text,
        follows=number,
        calibration=(sa.BigInteger, True),
    )
