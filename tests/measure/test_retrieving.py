import pytest

import troth

FACTS = {"tower": "The tower opened in 1889.", "bridge": "The bridge is 300 metres long."}
BOTH = " ".join(FACTS.values())


def lookup(query):
    return [text for word, text in FACTS.items() if word in query]


def check(answer, index, sources=None, question=None):
    return troth.check(answer, sources, question, checker="fast", index=index)


def test_each_claim_gets_its_own_search_and_evidence():
    report = check(BOTH, lookup)
    texts = {source.id: source.text for source in report.sources}
    assert report.verdict == "supported"
    assert [texts[claim.evidence[0].source] for claim in report.claims] == list(FACTS.values())
    assert [step.query for step in report.steps] == list(FACTS.values())


@pytest.mark.parametrize(
    ("answer", "question"),
    [("The tower is in Paris. It opened in 1889.", None), ("1889", "When did the tower open?")],
)
def test_a_claim_without_a_subject_borrows_one(answer, question):
    assert "tower" in check(answer, lookup, question=question).steps[-1].query


def test_the_rows_own_sources_still_count():
    assert check(BOTH, lambda query: [FACTS["tower"]], FACTS["bridge"]).verdict == "supported"


def test_finding_nothing_is_unsupported():
    report = check("Zeppelins are made of cheese.", lookup)
    assert (report.verdict, report.route, report.failed) == ("unsupported", "reject", False)


@pytest.mark.parametrize(("down", "first"), [("bridge", "supported"), ("The", "unchecked")])
def test_a_failed_search_is_not_no_evidence(down, first):
    def flaky(query):
        if down in query:
            raise TimeoutError("slow")
        return lookup(query)

    report = check(BOTH, flaky)
    assert [claim.verdict for claim in report.claims] == [first, "unchecked"]
    assert (report.verdict, report.code) == ("unchecked", "failed.search")
    assert (report.trust, report.route) == (None, "review")


@pytest.mark.parametrize(("answer", "verdict"), [("I don't know.", "abstained"), ("", "unchecked")])
def test_an_answer_without_claims_needs_no_search(answer, verdict):
    report = check(answer, lookup)
    assert (report.verdict, report.steps) == (verdict, [])
