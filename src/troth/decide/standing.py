"""What a threshold is compared with.

Certifying and routing both call `standings`, so the set that is certified at a threshold is
exactly the set that is accepted at it.
"""

import re
from collections.abc import Sequence

import numpy as np

from troth.decide.policy import is_held
from troth.decide.scorer import Floats
from troth.report import Claim, Report

ALWAYS = np.inf
NEVER = -np.inf


def standings(
    items: Sequence[Report | Claim], reports: Sequence[Report], trust: Floats, *, silent: float
) -> Floats:
    """Each item's trust, or `NEVER` where no trust is enough to accept it.

    `reports` holds the report that each item is or belongs to. `silent` is the standing of what
    asserts nothing: `ALWAYS` puts it in every accepted set, where its errors count like any other.
    """
    result = np.where(np.isnan(trust), NEVER, trust)
    for index, (item, report) in enumerate(zip(items, reports, strict=True)):
        if item.flagged or item.verdict == "unchecked" or is_held(report):
            result[index] = NEVER
        elif item.verdict in ("abstained", "not_a_claim"):
            result[index] = silent
    return result


def field_pattern(path: str) -> str:
    """A JSON Pointer with `*` for each list position: `/meds/2/dose` gives `/meds/*/dose`."""
    return re.sub(r"(?<=/)\d+(?=/|$)", "*", path)
