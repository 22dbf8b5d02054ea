"""Checkers that ask the user's model for verdicts."""

from troth.measure.judge.cascade import CascadeChecker
from troth.measure.judge.llm import LLMChecker

__all__ = ["CascadeChecker", "LLMChecker"]
