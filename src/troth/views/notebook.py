"""A report in a notebook: a fragment of HTML with no script."""

from troth.report import Report
from troth.views.detail import template


def render_fragment(report: Report) -> str:
    return template("notebook.html").render(report=report)
