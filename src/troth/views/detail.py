"""What the page and the notebook need to draw one report."""

from collections.abc import Iterator
from functools import cache

from jinja2 import Template

from troth.io.values import as_text
from troth.report import Evidence, Report, Step
from troth.text.context import context
from troth.views import marks, quotes, wording
from troth.views.html import environment


@cache
def template(name: str) -> Template:
    """A template that may use the macros of `report.html`."""
    helpers = {
        "marks": marks,
        "quotes": quotes,
        "wording": wording,
        "around": around,
        "as_text": as_text,
        "step_fields": step_fields,
    }
    return environment().get_template(name, globals=helpers)


def around(report: Report, evidence: Evidence) -> tuple[str, str]:
    """A few whole words of the source from before and after the evidence."""
    text = next((source.text for source in report.sources if source.id == evidence.source), "")
    if text[evidence.start : evidence.end] != evidence.text:
        return "", ""
    return context(text, evidence.start, evidence.end)


def step_fields(step: Step) -> Iterator[tuple[str, str]]:
    for name, value in step.model_dump(mode="json", serialize_as_any=True).items():
        if name != "kind" and value not in (None, "", [], {}):
            yield name, as_text(value)
