"""The server's log. It never holds users' text, tokens or report ids."""

import logging

log = logging.getLogger("troth.server")
