"""One exception family. Every message says what was wrong and how to put it right."""

from importlib import import_module
from types import ModuleType


class TrothError(Exception):
    """The base of everything that Troth raises on purpose."""


class InputError(TrothError, ValueError):
    """An argument, a file or a row that cannot be used as given."""


class LimitError(InputError):
    """Input past one of the limits in `troth.limits`."""


class SetupError(TrothError):
    """Something that would fail for every row: a missing model or extra, a wrong key or address."""


class StepError(TrothError):
    """One step failed for one row. A pipeline reports it and goes on with the other rows."""

    code = "failed.step"


class ModelError(StepError):
    """A model gave no usable reply."""

    code = "failed.model"


class RateLimitError(ModelError):
    """The server still refused for rate after the retries."""

    code = "failed.rate_limit"


class ContextOverflowError(ModelError):
    """The prompt does not fit the model's window."""

    code = "failed.context_overflow"


class SearchError(StepError):
    """A search did not run, which is not the same as finding nothing."""

    code = "failed.search"


class BudgetError(StepError):
    """The cap on model calls was reached."""

    code = "failed.budget"


class DeadlineError(StepError):
    """A call or a run took longer than it was allowed."""

    code = "failed.timeout"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra supplies it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise SetupError(
            f"This needs {module}, which comes with the [{extra}] extra. "
            f'In a clone of Troth, run: pip install ".[{extra}]"'
        ) from error
