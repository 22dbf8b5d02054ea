"""Alembic's entry point. `database.migrate` hands it a connection that holds the lock."""

from alembic import context

from troth.server.store.database import VERSION_TABLE
from troth.server.store.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
