"""Recognises and calls LangChain's runnables, without importing LangChain."""

import asyncio
import sys
from functools import partial
from typing import Any, Protocol

from troth.blocking import background_loop
from troth.models.slots import in_thread


class Runnable(Protocol):
    def invoke(self, input: Any, /) -> Any: ...

    def ainvoke(self, input: Any, /) -> Any: ...


def is_runnable(value: object) -> bool:
    """Whoever holds a runnable has imported LangChain already."""
    module = sys.modules.get("langchain_core.runnables.base")
    return isinstance(value, getattr(module, "Runnable", ()))


async def invoke(runnable: Any, given: Any) -> Any:
    """`invoke` for a blocking caller, and `ainvoke` for an async one.

    Many stores are set up for only one of the two, and an async client must not be used on both
    the application's event loop and Troth's.
    """
    only_async = hasattr(runnable, "afunc") and not hasattr(runnable, "func")
    if asyncio.get_running_loop() is background_loop() and not only_async:
        try:
            return await in_thread(partial(runnable.invoke, given))
        except NotImplementedError:
            pass
    return await runnable.ainvoke(given)


def innermost(runnable: Any) -> Any:
    """What `bind`, `with_retry`, `with_fallbacks` and `configurable_fields` were called on."""
    for wrapper in ("bound", "runnable", "default"):
        if wrapper in declared(runnable) and is_runnable(inner := getattr(runnable, wrapper)):
            return innermost(inner)
    return runnable


def declared(runnable: Any) -> dict[str, Any]:
    """A runnable's own settings. Wrappers pass `getattr` on to what they wrap, so it misleads."""
    return getattr(type(runnable), "model_fields", {})


def own_name(runnable: Any) -> str:
    """Its class, or the name that it was given."""
    return str(innermost(runnable).get_name())
