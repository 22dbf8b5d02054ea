"""From the options of `ask` to the stage that writes the first answer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from troth.draft import memory, plain, quote
from troth.errors import InputError
from troth.models.base import Model
from troth.models.fewshot import Prompts
from troth.protocols import Drafter, Measurer
from troth.sources.evidence import Library

if TYPE_CHECKING:
    from troth.draft.decoding import DecodingOptions

PROMPTS = {**plain.PROMPTS, **quote.PROMPTS, **memory.PROMPTS}

_GUIDED = ("kcts", "kwd", "fudge", "nado", "cad")
_NAMES = ("plain", "quote", "memory", *_GUIDED)

# Each option that only some drafts use, those drafts, and how a message names the option.
_GOES_WITH = (
    ("candidates", ("quote",), "--candidates"),
    ("guide", _GUIDED, "--guide"),
    ("decoding", _GUIDED, "An option for decoding"),
)


@dataclass(frozen=True, kw_only=True)
class Drafting:
    draft: str | Drafter | None = None
    candidates: int | None = None
    guide: Any = None
    decoding: "DecodingOptions | None" = None
    memory: Any = None
    examples: int | None = None
    retrieval: str | None = None
    system: str | None = None
    prompts: Prompts | None = None
    max_tokens: int | None = None

    def wording(self) -> dict[str, Any]:
        """What every stage that writes words of the answer is given."""
        return {"system": self.system, "prompts": self.prompts, "max_tokens": self.max_tokens}

    def drafter(self, model: Model | None, library: Library, checker: Measurer) -> Drafter | None:
        """None when there is no model to draft with."""
        draft = self.draft if isinstance(self.draft, Drafter) else self._name()
        self._require_used(draft)
        if model is None:
            return None if isinstance(draft, str) else draft
        if draft == "plain" and self.memory is not None:
            draft = "memory"
        inner = self._named(draft, model, library, checker) if isinstance(draft, str) else draft
        if self.memory is None:
            return inner
        chosen: dict[str, Any] = {"examples": self.examples, "retrieval": self.retrieval}
        return memory.MemoryDraft(
            model, self.memory, inner=inner, library=library, **chosen, **self.wording()
        )

    def _name(self) -> str:
        name = "plain" if self.draft is None else self.draft
        if not isinstance(name, str) or name.lower() not in _NAMES:
            raise InputError(f"{name!r} is no way to draft. Choose from {', '.join(_NAMES)}.")
        return name.lower()

    def _require_used(self, draft: str | Drafter) -> None:
        for option, drafts, named in _GOES_WITH:
            if getattr(self, option) is not None and draft not in drafts:
                raise InputError(f"{named} goes with --draft {' or '.join(drafts)}.")
        if self.memory is None and (draft == "memory" or self.examples or self.retrieval):
            raise InputError("Examples come from a memory: add --memory DIR, or memory=.")

    def _named(
        self, name: str, model: Model, library: Library, checker: Measurer
    ) -> Drafter | None:
        shared = {"library": library, **self.wording()}
        if name == "quote":
            return quote.QuoteDraft(model, checker=checker, candidates=self.candidates, **shared)
        if name in _GUIDED:
            from troth.draft.decoding import GuidedDraft

            return GuidedDraft(model, name, guide=self.guide, options=self.decoding, **shared)
        return plain.PlainDraft(model, **shared) if name == "plain" else None
