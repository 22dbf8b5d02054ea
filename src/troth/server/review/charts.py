"""What the pages need to draw under a content policy that allows no inline style."""

import math
import re
from datetime import date, timedelta

from markupsafe import Markup

from troth.decide.profile import Reference
from troth.decide.study import Study
from troth.views.html import environment

_STYLE_ELEMENT = re.compile(r"<style.*?</style>", re.DOTALL)
_STYLE_ATTRIBUTE = re.compile(r'style="([^"]*)"')


def study_body(study: Study) -> Markup:
    """The calibration report, with its charts' styles as SVG attributes.

    Users' text is escaped in it, so it holds neither of the patterns above.
    """
    body = study.to_html().partition("<main>")[2].rpartition("</main>")[0]
    return Markup(_STYLE_ATTRIBUTE.sub(_attributes, _STYLE_ELEMENT.sub("", body)))


def study_style() -> str:
    page = environment().get_template("calibration.html")
    return "".join(page.blocks["style"](page.new_context())).replace(".troth ", ".troth .study ")


def _attributes(style: re.Match[str]) -> str:
    pairs = (rule.partition(":") for rule in style[1].split(";") if rule.strip())
    rules = {name.strip(): value.strip() for name, _, value in pairs}
    if size := re.search(r"[\d.]+px", rules.pop("font", "")):
        rules["font-size"] = size[0]
    return " ".join(f'{name}="{value}"' for name, value in rules.items())


def round_up(value: float) -> float:
    """The end of an axis: the next round number that halves well."""
    unit = 10 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value)


def day_name(day: int) -> str:
    found = date(1970, 1, 1) + timedelta(day)
    return f"{found.day} {found:%b}"


def percent(share: float) -> str:
    return f"{round(share * 100, 2 if share < 0.01 else 1):g}%"


def curve(spread: Reference) -> str:
    """Points in a square of 100: the share of rows at or under each trust."""
    points = [(0.0, 0.0), *zip(spread.edges, spread.below, strict=True), (1.0, 1.0)]
    return " ".join(f"{min(max(x, 0), 1) * 100:.1f},{(1 - y) * 100:.1f}" for x, y in points)
