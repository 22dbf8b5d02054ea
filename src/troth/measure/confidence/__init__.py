"""Confidence in an answer, and in each of its fields, when there may be no source to check."""

from troth.measure.confidence.agreement import agreement
from troth.measure.confidence.measurer import Confidence
from troth.measure.confidence.options import SIGNALS

__all__ = ["SIGNALS", "Confidence", "agreement"]
