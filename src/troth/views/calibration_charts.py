"""The calibration page's charts, as inline SVG in the page's colours. They hold no user's text."""

import io
import re
from typing import TYPE_CHECKING

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

if TYPE_CHECKING:
    from troth.decide.study import Finding, Quality

# Each stands in for a CSS variable while matplotlib draws, so that charts follow dark mode.
_STAND_INS = {
    name: f"#0101{at:02x}"
    for at, name in enumerate(("ink", "muted", "line", "accent", "good", "bad"), 1)
}
_INK, _MUTED, _LINE, _ACCENT, _GOOD, _BAD = _STAND_INS.values()


def reliability(quality: "Quality", *, calibrated: bool) -> Markup:
    """The share that is right against the score, above the number of rows in each bin."""
    figure = Figure(figsize=(4.8, 4.6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3.4, 1))
    colour, bins = _ACCENT if calibrated else _MUTED, quality.bins
    scores, right = [one.score for one in bins], [one.right for one in bins]
    top.plot((0, 1), (0, 1), "--", color=_MUTED, linewidth=1)
    top.plot(scores, right, color=colour, linewidth=1.2)
    most = max(one.rows for one in bins)
    sizes = [12 + 90 * one.rows / most for one in bins]
    top.scatter(scores, right, sizes, color=colour, zorder=3, clip_on=False)
    top.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), ylabel="Share that is right")
    top.yaxis.set_major_formatter(PercentFormatter(1))
    middles = [(one.low + one.high) / 2 for one in bins]
    bars = bottom.bar(middles, [one.rows for one in bins], 0.09, color=colour, alpha=0.5)
    bottom.bar_label(bars, [f"{one.rows:,}" for one in bins], fontsize=8, color=_INK, padding=1)
    name = "Calibrated trust" if calibrated else "Trust as measured"
    bottom.set(ylim=(0, most * 1.35), yticks=[], ylabel="Rows", xlabel=name)
    top.grid(color=_LINE, linewidth=0.6)
    return _svg(figure, f"Reliability diagram: {name.lower()} against the share that is right")


def error_curve(finding: "Finding") -> Markup:
    """Error among the accepted against the share accepted, with the bound and both thresholds."""
    figure = Figure(figsize=(9.6, 3.6), layout="constrained")
    axes = figure.subplots()
    shares, errors = [one.share for one in finding.curve], [one.error for one in finding.curve]
    marker = "o" if len(shares) < 15 else ""
    axes.plot(shares, errors, marker=marker, color=_ACCENT, label="Error seen", clip_on=False)
    bound = f"Bound, {finding.max_error * 100:g}%"
    axes.axhline(finding.max_error, linestyle="--", color=_MUTED, linewidth=1.2, label=bound)
    if finding.accept is not None:
        axes.axvspan(0, finding.share_accepted, color=_GOOD, alpha=0.1, linewidth=0)
        label = f"Accept at trust {finding.accept:g} or more"
        axes.axvline(finding.share_accepted, color=_GOOD, label=label)
    if rejected := finding.routes["reject"].rows / finding.certifying_rows:
        axes.axvspan(1 - rejected, 1, color=_BAD, alpha=0.1, linewidth=0)
        axes.axvline(1 - rejected, color=_BAD, label=f"Reject under {finding.reject:g}")
    highest = min(1.15 * max(*errors, 1.5 * finding.max_error), 1)
    axes.set(xlim=(0, 1), ylim=(0, highest), ylabel="Wrong among the accepted")
    axes.set_xlabel("Share accepted, most trusted first")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: f"{value * 100:g}%")
    axes.grid(color=_LINE, linewidth=0.6)
    figure.legend(loc="outside upper left", ncols=4, frameon=False, labelcolor=_INK)
    return _svg(figure, "Error among accepted rows against the share accepted")


def _style(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(_LINE)
    axes.tick_params(colors=_MUTED, length=0, labelsize=9)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_color(_INK)


def _svg(figure: Figure, description: str) -> Markup:
    for axes in figure.axes:
        _style(axes)
    drawn = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "troth"}):
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawn, format="svg", transparent=True, metadata=blank)
    svg = drawn.getvalue().partition("<svg")[2]
    for name, stand_in in _STAND_INS.items():
        svg = svg.replace(stand_in, f"var(--{name})")
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)  # these repeat from chart to chart
    return Markup(f'<svg role="img" aria-label="{description}"{svg}')
