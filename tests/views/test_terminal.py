import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from tests.views import examples
from troth.report import Claim, Span
from troth.views.marks import answer_pieces, excerpt
from troth.views.safe import safe
from troth.views.summary import Summary, render_summary


def shown(thing, **console):
    out = io.StringIO()
    Console(file=out, width=100, _environ={}, **console).print(thing)
    return out.getvalue()


def summary_of(reports, **options):
    summary = Summary(**options)
    for report in reports:
        summary.add(report)
    return summary


def test_offending_words_are_marked_with_the_evidence_beneath():
    text = shown(examples.contradicted())
    order = ["CONTRADICTED", "in [[1898]].", "the source says 1889", "“The tower opened in 1889.”"]
    places = [text.index(part) for part in order]
    assert places == sorted(places)


def test_a_terminal_gets_colour_in_place_of_brackets():
    text = shown(examples.contradicted(), force_terminal=True, color_system="standard")
    assert "\x1b[1;4;31m1898\x1b[0m" in text


def test_fields_rivals_signals_and_warnings():
    text = shown(examples.scored())
    for part in ('/dose: [["10 mg"]]', '"20 mg" (60%)', "logprob not available", "warning: the"):
        assert part in text


@pytest.mark.parametrize("view", [lambda r: r, lambda r: render_summary(summary_of([r]))])
def test_users_text_cannot_act_on_the_terminal(view):
    text = shown(view(examples.hostile()))
    assert "\x1b" not in text
    assert "\x07" not in text
    assert "[bold]" in text


@given(st.text(st.characters(max_codepoint=0xE000)))
def test_safe_text_keeps_its_length_and_can_be_encoded(text):
    assert len(safe(text).encode().decode()) == len(text)


@given(st.lists(st.tuples(st.integers(-5, 30), st.integers(-5, 30))))
def test_marking_never_changes_the_answer(places):
    answer = "It opened in 1898, we hear."
    spans = [Span(start=start, end=end) for start, end in places]
    claim = Claim(start=0, end=len(answer), text=answer, verdict="unsupported", spans=spans)
    pieces = answer_pieces(examples.report(answer=answer, claims=[claim]))
    assert "".join(piece.text for piece in pieces) == answer


def test_the_excerpt_of_a_long_answer_holds_the_offending_words():
    answer = "All is well " * 100 + "in 1898 " + "and so on " * 100
    claim = examples.claim(answer, answer, "contradicted", 0.1, words="1898")
    pieces = excerpt(examples.report("contradicted", 0.1, answer=answer, claims=[claim]))
    assert [piece.text for piece in pieces if piece.tone] == ["1898"]
    assert sum(len(piece.text) for piece in pieces) < 170


def test_hashed_text_is_not_marked():
    assert "[[" not in shown(examples.contradicted().without_text())


def test_the_summary_counts_and_lists_the_worst_first():
    summary = summary_of(examples.every_kind(), fail_under=0.4)
    assert [report.trust for report in summary.worst] == [0.03, 0.3, 0.4]
    assert summary.under == 3  # two below it, and the unchecked one; not the abstention
    text = shown(render_summary(summary))
    for part in ("6 answers", "in [[1898]]", "unchecked: there are no sources (1 row)"):
        assert part in text
