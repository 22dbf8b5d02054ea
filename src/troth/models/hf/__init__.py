"""Hugging Face models that run in this process. They need the [local] extra."""

from troth.models.hf.model import HFModel

__all__ = ["HFModel"]
