"""The review pages, and the work behind them and behind `troth review`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastapi import APIRouter

    from troth.server.store import Store


def router(store: "Store", service: Any) -> "APIRouter":
    """Everything under /review."""
    from fastapi import APIRouter

    return APIRouter()
