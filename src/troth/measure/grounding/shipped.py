"""The weights that come with Troth, and which of them a name stands for on this machine."""

from functools import cache
from pathlib import Path

from troth.errors import SetupError
from troth.measure.grounding.network import Network
from troth.models.encoders import BASE, SMALL, converted, is_converted, own_copy
from troth.models.hub import cache_dir

NAMES = ("full", "small", "fast")


@cache
def shipped(name: str) -> Network:
    return Network.load(Path(__file__).with_name("weights") / name)


def at_hand(name: str) -> str:
    """A machine that was set up to work offline with only the small encoder goes on using it."""
    if name != "full" or own_copy(BASE):
        return name
    if own_copy(SMALL):
        return "small"
    return "full" if is_converted(BASE) else _after_download(cache_dir())


@cache
def _after_download(folder: Path) -> str:
    """Tried once for each cache folder, so that an offline machine does not wait at every check."""
    try:
        converted(BASE)
    except SetupError:
        if not is_converted(SMALL):
            raise
        return "small"
    return "full"
