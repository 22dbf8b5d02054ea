"""Troth makes a language model's answers safe to act on.

>>> import troth
>>> troth.check("It opened in 1898.", "The tower opened in 1889.", checker="fast").verdict
'contradicted'

Names load on first use, so that importing the package costs almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from troth.version import __version__

if TYPE_CHECKING:
    from troth.api.ask import aask, ask
    from troth.api.batches import BatchMapper
    from troth.api.calibrate import calibrate
    from troth.api.check import acheck, check
    from troth.api.extract import aextract, extract
    from troth.api.memory import Memory
    from troth.api.quote import aquote, quote
    from troth.api.score import ascore, score
    from troth.errors import TrothError
    from troth.report import Report

__all__ = [
    "BatchMapper",
    "Memory",
    "Report",
    "TrothError",
    "__version__",
    "aask",
    "acheck",
    "aextract",
    "aquote",
    "ascore",
    "ask",
    "calibrate",
    "check",
    "extract",
    "quote",
    "score",
]

_HOMES = {
    "BatchMapper": "troth.api.batches",
    "Memory": "troth.api.memory",
    "Report": "troth.report",
    "TrothError": "troth.errors",
    "aask": "troth.api.ask",
    "acheck": "troth.api.check",
    "aextract": "troth.api.extract",
    "aquote": "troth.api.quote",
    "ascore": "troth.api.score",
    "ask": "troth.api.ask",
    "calibrate": "troth.api.calibrate",
    "check": "troth.api.check",
    "extract": "troth.api.extract",
    "quote": "troth.api.quote",
    "score": "troth.api.score",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'troth' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
