"""From good answers to replies that go wrong at a known token."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from rapidfuzz.distance.Prefix import similarity as shared_start

from troth.draft.decoding.guides import Prefix
from troth.draft.decoding.narrowing import narrowed
from troth.models.hf.decoding import Job, token_spans, write
from troth.models.hf.network import Network
from troth.models.prompts import chat, defused
from troth.report import Source
from troth.sources.evidence import as_text
from troth.training.ripa.rows import Lesson
from troth.training.ripa.swaps import swapped

_TEMPERATURE = 1.4
_TOP_K = 50
_KEPT, _REMOVED = 3, 5  # the least tokens of a good answer on each side of the cut
_FROM_NOTHING = 0.3  # the share that keeps none, to teach how the model's own errors begin
_CONTINUED = 12  # the most tokens that the model adds; the guide must notice early
_UNRELATED_CHARS = 600  # enough to lead the model astray
_SPARE = 64  # tokens, for the words around the sources in a prompt


@dataclass(frozen=True)
class Example:
    """A reply, and its first wrong token. That is None if it is good, or nobody said where."""

    kind: str  # good, shuffle, partial, swap or marked
    ids: Prefix
    turn: int | None = None

    @property
    def good(self) -> bool:
        return self.kind == "good"


def fitted(lesson: Lesson, network: Network) -> Lesson | None:
    """`lesson` with the sources that fit the model beside its answer; None if none do."""

    def size(text: str) -> int:
        return len(_ids(network, defused(text)))

    # Another lesson's answer, of any length up to the same share, is also read after these sources.
    longest = network.window // 4
    room = network.window - _SPARE - size(lesson.question) - longest * network.is_causal
    if not 0 < size(lesson.answer) <= longest:
        return None
    if size(lesson.sources) <= room:
        return lesson
    whole = [Source(id="0", text=lesson.sources)]
    kept = narrowed(whole, lesson.answer, lambda shown: size(as_text(shown)) <= room)
    return replace(lesson, sources=as_text(kept)) if kept else None


def make_examples(
    network: Network, lessons: Sequence[Lesson], pool: Sequence[Lesson], random: Random
) -> list[list[Example]]:
    """For each lesson, the replies to read against its sources. `pool` lends unrelated text."""
    others = [_unrelated(lesson, pool, random) for lesson in lessons]
    made = [_edited(network, *pair, random) for pair in zip(lessons, others, strict=True)]
    jobs = {
        place: _astray(network, lesson, other, random)
        for place, (lesson, other) in enumerate(zip(lessons, others, strict=True))
        if other and not lesson.wrong and len(_ids(network, lesson.answer)) > 1
    }
    written = write(network, list(jobs.values())) if jobs else []
    for place, (reply, _) in zip(jobs, written, strict=True):
        end = () if reply.problem else (network.end_ids[0],)
        ids, good = (*_ids(network, reply.text), *end), made[place][0].ids
        turn = shared_start(ids, good)  # what it says as the good answer does is no error
        if turn < len(ids) - len(end):
            made[place].append(Example("partial", ids, turn))
    return made


def asking(network: Network, sources: str, question: str) -> list[int]:
    """The prompt under which the frozen model writes while a guide is trained."""
    return network.encode(chat(defused(f"{sources}\n\n{question}")))


def _edited(
    network: Network, lesson: Lesson, other: Lesson | None, random: Random
) -> list[Example]:
    def whole(text: str) -> Prefix:
        return (*_ids(network, text), network.end_ids[0])

    ids = whole(lesson.answer)
    if lesson.wrong:
        at = lesson.wrong_from
        return [
            Example("marked", ids, None if at is None else _token_at(network, lesson.answer, at))
        ]
    examples = [Example("good", ids)]
    if other is not None:
        examples.append(Example("shuffle", whole(other.answer), 0))
    swap = swapped(lesson.answer, lesson.sources, other.sources if other else "", random)
    if swap and (changed := whole(swap)) != ids:
        examples.append(Example("swap", changed, shared_start(changed, ids)))
    return examples


def _astray(network: Network, lesson: Lesson, other: Lesson, random: Random) -> Job:
    """Has the model continue the start of a good answer from unrelated sources."""
    ids = _ids(network, lesson.answer)
    cut = (
        random.randint(_KEPT, len(ids) - _REMOVED)
        if len(ids) >= _KEPT + _REMOVED
        else len(ids) // 2
    )
    cut = 0 if random.random() < _FROM_NOTHING else cut
    prompt = asking(network, other.sources[:_UNRELATED_CHARS], lesson.question)
    spare = network.window - network.window // 4 - _CONTINUED - 2
    limit = cut + min(_CONTINUED, len(ids) - cut + 2)
    seed = random.getrandbits(31)
    return Job(prompt[-spare:], limit, _TEMPERATURE, seed, False, 0, None, ids[:cut], _TOP_K)


def _unrelated(lesson: Lesson, pool: Sequence[Lesson], random: Random) -> Lesson | None:
    for other in random.sample(pool, min(len(pool), 50)):
        if other.sources != lesson.sources and other.answer != lesson.answer:
            return other
    return None


def _ids(network: Network, text: str) -> Prefix:
    return tuple(network.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])


def _token_at(network: Network, text: str, offset: int) -> int:
    encoded = network.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    spans = encoded.get("offset_mapping") or token_spans(network.tokenizer, encoded["input_ids"])
    return next((place for place, (_, end) in enumerate(spans) if end > offset), len(spans))
