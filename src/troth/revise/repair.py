"""Repairs only the claims that the checker flags, in the manner of RARR (arXiv:2210.08726).

A flagged claim gets the sources' own number, date or name; failing that, a model's smallest
rewrite; and if it still fails the check, it is removed. Where the checker is wrong, a true
sentence goes, so every edit is recorded with its reason.
"""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from rapidfuzz.distance import LCSseq

from troth.errors import StepError
from troth.models.echo import unfenced
from troth.models.fewshot import Prompt, Prompter, Prompts, with_replacements
from troth.models.load import ModelSpec, load_model
from troth.protocols import Measurer, Row, Run
from troth.report import Claim
from troth.revise.guard import checked
from troth.revise.protect import Protection, leave_for_review
from troth.revise.steps import Edit
from troth.revise.surgery import Place, Surgery
from troth.sources.evidence import DONT_KNOW, Finder, Library, as_text, says_unknown
from troth.sources.load import joined

# Pasting in the evidence would pass any check, so a rewrite may bring only this many new words.
_NEW_WORDS = 10

_BRIDGE = "The Forth Bridge, designed by John Fowler and Benjamin Baker, opened in March 1890."
_ABOUT = {"sources": _BRIDGE, "question": "Tell me about the Forth Bridge."}

PROMPTS = {
    "repair": Prompt(
        "{sources}\n{question}\n{claim}",
        "The claim is part of an answer to the question, and the sources do not support it. "
        "Change as few of its words as you can, so that they do. If that cannot be done, reply "
        f'"{DONT_KNOW}" Reply with the claim alone.',
        (
            (_ABOUT | {"claim": "It is painted every seven years."}, DONT_KNOW),
            (
                _ABOUT | {"claim": "It opened in 1890 and cost two million pounds."},
                "It opened in 1890.",
            ),
            (
                _ABOUT | {"claim": "Its designers were Thomas Telford and Benjamin Baker."},
                "Its designers were John Fowler and Benjamin Baker.",
            ),
        ),
    )
}


class Repair:
    """A `Reviser`. It needs no model, and calls one only for claims that it would else remove."""

    def __init__(
        self,
        checker: Measurer,
        model: ModelSpec | None = None,
        *,
        protection: Protection | None = None,
        system: str | None = None,
        prompts: Prompts | None = None,
        max_tokens: int | None = None,
    ) -> None:
        self._checker = checker
        self._protection = protection or Protection()
        wording = with_replacements(PROMPTS, prompts)
        self._prompter = None
        if model is not None:
            self._prompter = Prompter(load_model(model), wording, max_tokens, system)

    def describe(self) -> dict[str, Any]:
        return {"name": "repair"} | (self._prompter.describe() if self._prompter else {})

    async def revise(self, row: Row, run: Run) -> Row:
        found = await checked(self._checker, row, run)
        flagged = [claim for claim in found.claims if claim.flagged]
        if not flagged:
            if found.verdict in ("unchecked", "scored") and not found.claims:
                run.warn(f"nothing was repaired: {found.reason or 'there are no sources'}")
            return row
        row = replace(row, sources=joined(row.sources, found.sources))
        surgery = Surgery(row.answer or "")
        protected = self._protection.covered(surgery.text, flagged)
        for claim in protected:
            leave_for_review(claim.text, run)
        left = {_place(claim) for claim in protected}
        wrong = {_place(claim): claim for claim in flagged if _place(claim) not in left}

        edits = await self._passing("corrected", _corrections(surgery, wrong), wrong, row, run)
        rest = {place: claim for place, claim in wrong.items() if place not in edits}
        rewrites = await self._rewrites(surgery, rest, row, run)
        edits |= await self._passing("rewritten", rewrites, wrong, row, run)
        changes: dict[Place, str | None] = {}
        for place, claim in wrong.items():
            run.record(edits.get(place) or _edit("removed", claim, "", claim))
            changes[place] = edits[place].after if place in edits else None

        answer = surgery.edited(changes)
        asserting = (_place(claim) for claim in found.claims if claim.verdict != "not_a_claim")
        if all(changes.get(place, "") is None for place in asserting):
            answer = f"{DONT_KNOW} {answer}" if self._protection.matches(answer) else DONT_KNOW
        return replace(row, answer=answer)

    async def _passing(
        self,
        action: Literal["corrected", "rewritten"],
        candidates: Mapping[Place, str],
        wrong: Mapping[Place, Claim],
        row: Row,
        run: Run,
    ) -> dict[Place, Edit]:
        """The candidates that the checker supports, each judged where it would stand."""
        if not candidates:
            return {}
        text, moved = Surgery(row.answer or "").replaced(candidates)
        claims = (await checked(self._checker, replace(row, answer=text), run)).claims
        claims = sorted((one for one in claims if one.verdict != "not_a_claim"), key=_place)
        starts, ends = [one.start for one in claims], [one.end for one in claims]
        edits = {}
        for place, (start, end) in moved.items():
            there = claims[bisect_right(ends, start) : bisect_left(starts, end)]
            if there and all(one.verdict == "supported" for one in there):
                edits[place] = _edit(action, wrong[place], candidates[place], there[0])
        return edits

    async def _rewrites(
        self, surgery: Surgery, wrong: Mapping[Place, Claim], row: Row, run: Run
    ) -> dict[Place, str]:
        prompter = self._prompter
        if prompter is None or not wrong:
            return {}
        # With a run of its own, it also looks through what was retrieved, and warns of nothing.
        finder = Finder(Library(passages=1), row, Run())

        async def rewrite(place: Place, claim: Claim) -> str | None:
            old, question = surgery.words(place), row.question or "(none)"
            if claim.path is not None:
                question += f"\nThe claim is the value of the JSON field {claim.path}."
            sources = "\n\n".join(dict.fromkeys(one.text for one in claim.evidence))
            sources = sources or as_text(await finder.find(f"{question} {old}"))
            values = {"sources": sources, "question": question, "claim": old}
            try:
                new = unfenced(await prompter.text("repair", values, run, prompter.system))
            except StepError as error:
                if (
                    reason := f"rewriting a claim failed, so it was removed: {error}"
                ) not in run.held:
                    run.hold(reason)
                return None
            small = len(new.split()) - LCSseq.similarity(old.split(), new.split()) <= _NEW_WORDS
            repeats = new == old or (
                len(new.split()) > 3 and new not in old and new in surgery.text
            )
            usable = small and not repeats and not says_unknown(new)
            return surgery.rewritten(place, new) if usable else None

        results: Sequence[str | None] = await asyncio.gather(*map(rewrite, wrong, wrong.values()))
        return {place: new for place, new in zip(wrong, results, strict=True) if new}


def _corrections(surgery: Surgery, wrong: Mapping[Place, Claim]) -> dict[Place, str]:
    made = {
        place: surgery.corrected(place, {(c.start, c.end): c.text for c in claim.corrections})
        for place, claim in wrong.items()
        if claim.corrections
    }
    return {place: text for place, text in made.items() if text}


def _edit(
    action: Literal["corrected", "rewritten", "removed"], old: Claim, after: str, judged: Claim
) -> Edit:
    return Edit(
        action=action,
        start=old.start,
        end=old.end,
        before=old.text,
        after=after,
        reason=old.reason,
        evidence=judged.evidence,
    )


def _place(claim: Claim) -> Place:
    return claim.start, claim.end
