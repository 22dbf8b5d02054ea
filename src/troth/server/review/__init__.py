"""The review pages, and the work behind them and behind `troth review`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import APIRouter

    from troth.server.service import Service


def router(service: "Service") -> "APIRouter":
    """Everything under /review. Only the style sheet and the script are open to all."""
    from fastapi import APIRouter

    from troth.server.review import pages, pages_files, pages_profiles, pages_queue

    found = APIRouter(prefix="/review")
    site = pages.Site(service.store, service)
    for module in (pages, pages_queue, pages_profiles, pages_files):
        module.add_routes(found, site)
    return found
