"""Models behind OpenAI-compatible servers."""

from troth.models.openai.model import OpenAIModel

__all__ = ["OpenAIModel"]
