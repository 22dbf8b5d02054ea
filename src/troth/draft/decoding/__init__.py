"""Keeps a local model to its sources as it writes. Importing this loads no torch."""

from troth.draft.decoding.drafter import GuidedDraft
from troth.draft.decoding.options import METHODS, DecodingOptions
from troth.draft.decoding.processor import GuideProcessor

__all__ = ["METHODS", "DecodingOptions", "GuideProcessor", "GuidedDraft"]
