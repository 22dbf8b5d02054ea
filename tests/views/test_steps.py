import re

from hypothesis import given
from hypothesis import strategies as st

from troth.report import Report, Step
from troth.revise.steps import Revision, Verification
from troth.views.steps import _diff, print_answer, print_step


def test_a_models_words_stay_text(capsys):
    print_step(Verification(question="[red]Who?", answer="\x1b[2Jme"))
    assert "[red]Who? ␛[2Jme" in capsys.readouterr().err


def test_a_kind_of_step_from_another_method_shows_its_fields(capsys):
    print_step(Step(kind="recall", entries=3))
    assert re.search(r"recall +entries: 3", capsys.readouterr().err)


def test_the_diff_runs_from_the_first_draft_to_the_last_answer(capsys):
    texts = ["It is big, old and red.", "It is big, new and red.", "It is big, new and blue."]
    steps = [
        Revision(method="a", before=texts[0], after="Worse.", kept=False),
        Revision(method="b", before=texts[0], after=texts[1], kept=True),
        Revision(method="c", before=texts[1], after=texts[2], kept=True),
    ]
    print_answer(Report(verdict="unchecked", answer=texts[2], steps=steps))
    assert "It is big, [-old-]{+new+} and [-red-]{+blue+}." in capsys.readouterr().out
    print_answer(Report(verdict="unchecked", answer=texts[0], steps=steps[:1]))
    assert "What changed" not in capsys.readouterr().out


@given(st.text("ab 1.\n"), st.text("ab 1.\n"))
def test_a_diff_holds_both_texts_whole(old, new):
    runs = list(_diff(old, new))
    assert "".join(text for sign, text, _ in runs if sign != "+") == old
    assert "".join(text for sign, text, _ in runs if sign != "-") == new
    assert all(new.startswith(text, start) for sign, text, start in runs if sign != "-")
