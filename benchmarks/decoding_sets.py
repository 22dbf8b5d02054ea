"""The rows, prompts and overlap metrics of the decoding benchmarks."""

import string
from collections import Counter
from random import Random

from common import read_set
from rapidfuzz.distance import Levenshtein

from troth.models.fewshot import Prompt
from troth.protocols import Row
from troth.report import Source
from troth.text.sentences import split_sentences
from troth.text.words import FUNCTION_KEYS, word_keys
from troth.training.ripa.rows import Lesson

# Under Troth's own prompt, flan-t5-small answers most turns of a chat with "I don't know."
_TEMPLATES = {
    "wow": "Fact: {sources}\n\nSomeone says: {question}\n\n"
    "Write a friendly reply that tells them about the fact.",
    "cnndm": "{sources}\n\n{question}",
}
PROMPTS = {
    name: Prompt(text, unfenced=("sources", "question")) for name, text in _TEMPLATES.items()
}
MAX_TOKENS = {"wow": 32, "cnndm": 64}
_NO_PUNCTUATION = str.maketrans(string.punctuation, " " * len(string.punctuation))
SHARE = 0.85


def cases(data, name, split="dev"):
    """(id, group, lesson) for each row, shuffled so that any first few are a fair sample."""
    rows = read_set(data, name, split)
    Random(0).shuffle(rows)
    if name == "cnndm":
        asked = "Summarize this article."
        return [(r["id"], r["id"], Lesson(asked, r["article"], r["summary"])) for r in rows]
    return [
        (
            r["id"],
            r["id"].rpartition("-")[0],
            Lesson(r["history"][-1], r["knowledge"], r["response"]),
        )
        for r in rows
        if r["history"]
    ]


def good_cases(data, name, split, share=SHARE):
    """Those fit to teach a guide. A wizard often says more than the knowledge does, so a reply
    keeps only the sentences that have this `share` of their content words from it."""
    for case_id, group, lesson in cases(data, name, split):
        if name == "wow":
            known, text = set(word_keys(lesson.sources)), lesson.answer
            sentences = [text[start:end] for start, end in split_sentences(text)]
            kept = " ".join(one for one in sentences if _drawn_from(one, known, share))
            lesson = Lesson(lesson.question, lesson.sources, kept)
        if lesson.answer:
            yield case_id, group, lesson


def _drawn_from(sentence, known, share):
    keys = [key for key in word_keys(sentence) if key not in FUNCTION_KEYS or key in ("i", "my")]
    return len(keys) >= 3 and sum(key in known for key in keys) >= share * len(keys)


def as_row(lesson):
    return Row(sources=(Source(id="0", text=lesson.sources),), question=lesson.question)


def token_f1(reply, other):
    """KF1 where `other` is the knowledge."""
    ours, theirs = _tokens(reply), _tokens(other)
    return 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)


def k_copy(reply, knowledge):
    return Levenshtein.normalized_similarity(reply, knowledge)


def _tokens(text):
    words = text.lower().translate(_NO_PUNCTUATION).split()
    return Counter(word for word in words if word not in ("a", "an", "the"))
