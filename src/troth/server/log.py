"""The server's log. It never holds users' text, tokens or report ids."""

import logging
import traceback

log = logging.getLogger("troth.server")


def log_fault(what: str, error: Exception) -> None:
    """An error that nobody foresaw: its kind and place, without a message that may quote text."""
    where = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    log.error("%s failed with %s:\n%s", what, type(error).__name__, where)
