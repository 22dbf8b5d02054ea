"""Lets a streamed answer out sentence by sentence, for as long as each one passes."""

import re
from collections.abc import Awaitable, Callable

from troth.text.sentences import split_sentences

# An item, a cell or a field means what its lead-in, header or key makes of it.
_STRUCTURE = re.compile(
    r"^[ \t>]*(?:[-*+•–#]|\(?\d{1,3}[.)]|[a-z]\))|:\s*\n|[{|]|```|</?think|\A\s*\[", re.MULTILINE
)


class Sentences:
    """After the first that does not pass, or that starts a list, table or JSON, all waits."""

    def __init__(self, allows: Callable[[str], Awaitable[bool]]) -> None:
        self._allows = allows
        self._last = ""  # checked again with the next, whose "it" may refer to it
        self._pending = ""
        self.released = ""
        self.stopped = False

    async def add(self, text: str) -> str:
        """The text that may be sent now."""
        if self.stopped or not text:
            return ""
        self._pending += text
        structure = _STRUCTURE.search(self._pending)
        self.stopped = structure is not None
        # A sentence is known to have ended only once the next has begun.
        spans = split_sentences(self._pending, 0, structure.end() if structure else None)[:-1]
        ready, start = "", 0
        for _, end in spans:
            sentence = self._pending[start:end]
            if sentence.endswith(":") or not await self._allows((self._last + sentence).strip()):
                self.stopped = True
                break
            self._last, ready, start = sentence, ready + sentence, end
        self._pending = self._pending[start:]
        self.released += ready
        return ready
