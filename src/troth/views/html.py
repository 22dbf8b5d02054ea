"""The Jinja environment of every page. It escapes each value, and a missing one is an error.

A page extends `base.html`, and fills its blocks `title`, `style`, `body` and `script`. Colours are
the variables in `base.css`, which follow the reader's light or dark setting.
"""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from troth.version import __version__


@cache
def environment() -> Environment:
    found = Environment(
        loader=PackageLoader("troth.views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.globals["version"] = __version__
    return found
