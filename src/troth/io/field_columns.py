"""The NAME.trust and NAME.route columns that a table of extractions has for each field."""

from typing import Any

from troth.report import Claim, Report, Route
from troth.text.pointers import unescaped

_WORST_FIRST: tuple[Route, ...] = ("reject", "review", "accept")
_ROUTE = ".route"


def judged_columns(name: str, claims: list[Claim]) -> dict[str, Any]:
    """A field has the trust and route of the weakest of its claims."""
    trusts = [claim.trust for claim in claims if claim.trust is not None]
    known = all(claim.verdict != "unchecked" for claim in claims)
    routes = {claim.route for claim in claims}
    return {
        f"{name}.trust": min(trusts) if trusts and known else None,
        name + _ROUTE: next((one for one in _WORST_FIRST if one in routes), "review"),
    }


def rerouted(report: Report) -> Report:
    """A copy whose field columns, if it has any, say what its claims now do."""
    extra = dict(report.extra)
    for name in field_names(report):
        extra |= judged_columns(name, [one for one in report.claims if _concerns(one, name)])
    return report.model_copy(update={"extra": extra})


def without_text(report: Report) -> Report:
    """`Report.without_text`, which takes field columns for the user's own.

    Here routes stay readable, and values go, since a number is part of the answer too.
    """
    hidden = report.without_text()
    for name in field_names(report):
        hidden.extra |= {name: None, name + _ROUTE: report.extra[name + _ROUTE]}
    return hidden


def field_names(report: Report) -> list[str]:
    """The fields that have columns of their own in the report's `extra`."""
    draft = report.provenance.get("draft")
    if report.provenance and not (isinstance(draft, dict) and draft.get("name") == "extract"):
        return []
    return [
        column.removesuffix(_ROUTE)
        for column, value in report.extra.items()
        if column.endswith(_ROUTE) and value in _WORST_FIRST and not column.startswith("input.")
    ]


def _concerns(claim: Claim, name: str) -> bool:
    """Whether the claim is the field, lies inside it, or is the object that holds it."""
    steps = [unescaped(step) for step in (claim.path or "").split("/")]
    place = "".join(f"{step}." for step in steps[1:])
    if name == "value" and place[:1].isdigit():  # the whole answer is a list
        return True
    return claim.path is not None and (place.startswith(f"{name}.") or f"{name}.".startswith(place))
