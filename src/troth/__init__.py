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
    from troth.api.calibrate import calibrate
    from troth.api.check import acheck, check
    from troth.api.extract import aextract, extract
    from troth.api.score import ascore, score
    from troth.errors import TrothError
    from troth.report import Report

__all__ = [
    "Report",
    "TrothError",
    "__version__",
    "aask",
    "acheck",
    "aextract",
    "ascore",
    "ask",
    "calibrate",
    "check",
    "extract",
    "score",
]

_HOMES = {
    "Report": "troth.report",
    "TrothError": "troth.errors",
    "aask": "troth.api.ask",
    "acheck": "troth.api.check",
    "aextract": "troth.api.extract",
    "ascore": "troth.api.score",
    "ask": "troth.api.ask",
    "calibrate": "troth.api.calibrate",
    "check": "troth.api.check",
    "extract": "troth.api.extract",
    "score": "troth.api.score",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'troth' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
