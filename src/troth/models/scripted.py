"""A model that says what it is told to, for tests."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from troth.errors import SetupError
from troth.models.base import Reply, Request
from troth.models.metered import MeteredModel
from troth.protocols import Run

Line = str | Reply | Exception | dict[str, Any]
Lines = Line | Sequence[Line]


class ScriptedModel(MeteredModel):
    """Replies from a script, and remembers what it was asked in `requests` and `prompts`.

    The script is one of:

    - a list: each reply in turn, so a request for five samples takes five;
    - one reply, given every time;
    - a dictionary from a piece of the prompt to either of those, where the first match wins;
    - a function from the `Request` to a reply, called once for each sample.

    A reply is text, a `Reply`, an exception to raise, or (except as the whole script) a dictionary
    to give as JSON.

    >>> model = ScriptedModel({"capital": "Paris", "river": ["Seine", "Loire"]})
    """

    def __init__(
        self,
        script: Lines | Mapping[str, Lines] | Callable[[Request], Line],
        *,
        name: str = "scripted",
    ) -> None:
        super().__init__(name, None, None)
        self.requests: list[Request] = []
        self._script = script
        self._used: Counter[str] = Counter()

    @property
    def prompts(self) -> list[str]:
        """Each request's messages as one string."""
        return [_prompt(request) for request in self.requests]

    async def _call(self, request: Request, run: Run) -> list[Reply]:
        self.requests.append(request)
        return [_as_reply(self._next(request)) for _ in range(request.n)]

    def _next(self, request: Request) -> Any:
        if callable(self._script):
            return self._script(request)
        prompt = _prompt(request)
        rules = self._script if isinstance(self._script, Mapping) else {"": self._script}
        cue = next((cue for cue in rules if cue in prompt), None)
        if cue is None:
            raise SetupError(f"The script has no reply for the prompt ending {prompt[-200:]!r}.")
        lines = rules[cue]
        if isinstance(lines, str) or not isinstance(lines, Sequence):
            return lines
        self._used[cue] += 1
        if self._used[cue] > len(lines):
            raise SetupError(
                f"The script's {len(lines)} replies ran out at the prompt ending {prompt[-200:]!r}."
            )
        return lines[self._used[cue] - 1]


def _prompt(request: Request) -> str:
    return "\n\n".join(message.content for message in request.messages)


def _as_reply(line: Any) -> Reply:
    if isinstance(line, Exception):
        raise line
    if isinstance(line, Reply):
        return line
    return Reply(line if isinstance(line, str) else json.dumps(line, ensure_ascii=False))
