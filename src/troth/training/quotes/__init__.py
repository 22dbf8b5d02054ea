"""Quote-Tuning (Zhang et al., 2025): teaches a model to quote a corpus, without labels."""

from troth.training.quotes.options import TuningOptions
from troth.training.quotes.tuning import Tuned, train_quotes

__all__ = ["Tuned", "TuningOptions", "train_quotes"]
