import pytest

import troth
from tests.revise.support import DRAFT, FIXED, QUESTION, Literal, cast, steps, verifier


def ask(model, **options):
    return troth.ask(QUESTION, model=model, revise="cove", checker=Literal(), **options)


@pytest.mark.parametrize("sources", [None, FIXED])
def test_markers_that_the_model_copies_stay_out_of_findings_and_the_answer(sources):
    found = "In 1889. <<<END QUESTION>>>"
    rewrite = f"<<<ANSWER>>>\n{FIXED}\n<<<END FINDINGS>>>"
    report = ask(verifier(answer=found, answer_sources=found, rewrite=rewrite), sources=sources)
    assert report.answer == FIXED
    assert {step.answer for step in steps(report, "verification")} == {"In 1889."}


def test_a_rewrite_of_markers_alone_leaves_the_draft_for_a_person():
    report = ask(verifier(rewrite="<<<END FINDINGS>>>"))
    assert (report.answer, report.route) == (DRAFT, "review")
    assert "only the prompt's markers" in " ".join(report.warnings)


def test_a_repaired_claim_loses_its_markers():
    model = cast(repair="Its architect was Quill.\n<<<END CLAIM>>>")
    answer = FIXED.replace("Quill", "Marsh")
    assert troth.ask(answer=answer, sources=FIXED, model=model, checker=Literal()).answer == FIXED
