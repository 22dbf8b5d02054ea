"""Named prompts with worked examples, which users can replace, and one call that uses them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from string import Formatter
from typing import Any

from troth.errors import InputError, ModelError
from troth.models.base import Model, Request
from troth.models.prompts import FENCE_RULE, fence, fill, read_json
from troth.models.schemas import validate
from troth.protocols import Message, Run


@dataclass(frozen=True)
class Prompt:
    """`template` is the user's turn. Each value is fenced, unless it is named in `unfenced`.

    An example is the values for the template's places, and the reply to imitate. Examples come
    before anything that varies, so a server can reuse its work on them from call to call.
    """

    template: str
    instructions: str = ""
    examples: tuple[tuple[Mapping[str, str], str], ...] = ()
    unfenced: tuple[str, ...] = ()

    @property
    def places(self) -> list[str]:
        return [name for _, name, _, _ in Formatter().parse(self.template) if name]

    def messages(
        self,
        values: Mapping[str, str],
        system: str | None = None,
        history: tuple[Message, ...] = (),
    ) -> tuple[Message, ...]:
        fenced = FENCE_RULE if set(values) - set(self.unfenced) else None
        rules = "\n\n".join(part for part in (self.instructions, fenced, system) if part)
        turns = [Message("system", rules)] if rules else []
        for shown, reply in self.examples:
            turns += [self._turn(shown), Message("assistant", reply)]
        return (*turns, *history, self._turn(values))

    def _turn(self, values: Mapping[str, str]) -> Message:
        filled = {
            name: text if name in self.unfenced else fence(name, text)
            for name, text in values.items()
        }
        return Message("user", fill(self.template, **filled))


Prompts = Mapping[str, str | Prompt]


def with_replacements(defaults: Mapping[str, Prompt], given: Prompts | None) -> dict[str, Prompt]:
    """`defaults`, with those that `given` names replaced.

    A string stands for the whole prompt, instructions and examples too, and needs the same places.
    """
    prompts = dict(defaults)
    for name, default in defaults.items():
        new = (given or {}).get(name, default)
        if isinstance(new, str):
            new = replace(default, template=new, instructions="", examples=())
        if not isinstance(new, Prompt):
            raise InputError(f"The prompt {name!r} must be text, not {type(new).__name__}.")
        try:
            new.messages(dict.fromkeys(default.places, ""))
        except InputError as error:
            raise InputError(f"In the prompt {name!r}: {error}") from None
        prompts[name] = new
    return prompts


@dataclass(frozen=True)
class Prompter:
    """A model with its prompts. Each call asks for the most likely reply.

    `system` is the user's own instructions, for the calls that write words of the answer.
    """

    model: Model
    prompts: Mapping[str, Prompt] = field(repr=False)
    max_tokens: int | None = None
    system: str | None = None

    def describe(self) -> dict[str, Any]:
        wording = repr((sorted(self.prompts.items()), self.system))
        digest = sha256(wording.encode(errors="replace")).hexdigest()
        limit = {} if self.max_tokens is None else {"max_tokens": self.max_tokens}
        return {"model": self.model.name, "prompts": digest[:12], **limit}

    def request(
        self, messages: tuple[Message, ...], schema: dict[str, Any] | None = None
    ) -> Request:
        return Request(messages, temperature=0.0, max_tokens=self.max_tokens, schema=schema)

    async def text(
        self, name: str, values: Mapping[str, str], run: Run, system: str | None = None
    ) -> str:
        request = self.request(self.prompts[name].messages(values, system))
        return (await self.model.generate(request, run))[0].usable_text().strip()

    async def json(
        self, name: str, values: Mapping[str, str], schema: dict[str, Any], run: Run
    ) -> Any:
        request = self.request(self.prompts[name].messages(values), schema)
        reply = (await self.model.generate(request, run))[0]
        value = read_json(reply.text if reply.problem == "off_schema" else reply.usable_text())
        # A bound on a list is there to stop a small model from looping. Callers apply their own.
        if problems := validate(value, _unbounded(schema)):
            raise ModelError(f"the model's reply did not fit its schema at {problems[0][:200]}")
        return value


def object_of(**properties: Any) -> dict[str, Any]:
    """The schema of an object with just these properties, in the form strict servers take."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _unbounded(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    loose = ("maxItems", "minItems", "additionalProperties")
    return {key: _unbounded(inner) for key, inner in schema.items() if key not in loose}
