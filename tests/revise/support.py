"""A checker whose verdicts are plain to see, and a model that plays each part of the chain."""

import re

from troth.api.ask import PROMPTS
from troth.models.scripted import ScriptedModel
from troth.protocols import Measurement
from troth.report import Claim, Correction, Evidence, verdict_of
from troth.text.claims import split_claims


class Literal:
    """Supports a claim that a source holds word for word, and corrects one wrong number."""

    def __init__(self):
        self.seen = []

    def describe(self):
        return {"name": "literal"}

    async def measure(self, row, run):
        self.seen.append(row.answer)
        claims = [self._claim(piece, row) for piece in split_claims(row.answer or "")]
        if verdict_of(claims) == "abstained":
            return Measurement("abstained", claims=claims)
        if not row.sources:
            return Measurement("unchecked", reason="no sources", code="cannot_judge.no_sources")
        trust = min(claim.trust for claim in claims if claim.trust is not None)
        return Measurement(verdict_of(claims), trust, claims)

    def _claim(self, piece, row):
        text = row.answer[piece.start : piece.end]
        base = {"start": piece.start, "end": piece.end, "text": text, "path": piece.path}
        if piece.kind != "claim":
            return Claim(**base, verdict="not_a_claim")
        exact, number = re.escape(text.strip('"')), re.search(r"\d+", text)
        for pattern in (exact, re.sub(r"\d+", r"(\\d[\\d,]*)", exact, count=1)):
            for source in row.sources:
                if not (found := re.search(pattern, source.text)):
                    continue
                place = {"start": found.start(), "end": found.end()}
                base["evidence"] = [Evidence(source=source.id, text=found[0], **place)]
                if pattern == exact:
                    return Claim(**base, verdict="supported", trust=0.9)
                start, end = (piece.start + at for at in number.span())
                fix = Correction(start=start, end=end, text=found[1])
                why = f"the source says {found[1]}"
                return Claim(
                    **base, verdict="contradicted", trust=0.05, corrections=[fix], reason=why
                )
        return Claim(**base, verdict="unsupported", trust=0.1)


def part_of(request):
    """The name of the default prompt that a request was made from."""
    system = request.messages[0].content if request.messages[0].role == "system" else ""
    known = (n for n, p in PROMPTS.items() if p.instructions and system.startswith(p.instructions))
    return max(known, key=lambda name: len(PROMPTS[name].instructions), default="draft")


def cast(**parts):
    """A model with a reply, or a function of the last turn, for each prompt (`_` for `-`)."""

    def reply(request):
        line = parts[part_of(request).replace("-", "_")]
        return line(request.messages[-1].content) if callable(line) else line

    return ScriptedModel(reply)


def asked(model, *names):
    """The whole text of each request that was made from one of the named prompts."""
    pairs = zip(model.requests, model.prompts, strict=True)
    return [prompt for request, prompt in pairs if part_of(request) in names]


def steps(report, kind):
    return [step for step in report.steps if step.kind == kind]


QUESTION = "Tell me about the Vell tower."
DRAFT = "The Vell tower opened in 1898. Its architect was Quill."
FIXED = "The Vell tower opened in 1889. Its architect was Quill."
WHEN, WHO = "When did the Vell tower open?", "Who designed the Vell tower?"
PLAN = {"checks": [{"question": WHEN, "claimed": "1898"}, {"question": WHO, "claimed": "Quill"}]}
JOINT = {
    "checks": [{"question": WHEN, "answer": "In 1889."}, {"question": WHO, "answer": "Quill."}]
}


def knows(turn):
    return "In 1889." if WHEN in turn else "Quill."


def verifier(**changes):
    """A model that drafts the wrong year, and gets it right when asked for it alone."""
    both = {"answers": ["In 1889.", "Quill."]}
    parts = {
        "draft": DRAFT,
        "draft_sources": DRAFT,
        "plan": PLAN,
        "joint": JOINT,
        "joint_sources": JOINT,
        "answer": knows,
        "answer_sources": knows,
        "answer_all": both,
        "answer_all_sources": both,
        "cross_check": lambda turn: {"verdict": "conflicts" if WHEN in turn else "agrees"},
        "rewrite": FIXED,
    }
    return cast(**(parts | changes))
