import troth
from tests.revise.support import Literal, steps
from troth.errors import ModelError
from troth.models.base import Reply
from troth.models.scripted import ScriptedModel
from troth.protocols import Message

RED = "The roof is red."


def draft(reply=RED, question="What colour is the roof?", **options):
    model = ScriptedModel(lambda request: reply)
    return troth.ask(question, model=model, revise="none", checker=Literal(), **options), model


def test_closed_book_it_sends_the_users_words_and_no_others():
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    _, model = draft(question="What is {x}?", system="Be brief.", history=history)
    assert model.requests[0].messages == (
        Message("system", "Be brief."),
        Message("user", "Hi"),
        Message("assistant", "Hello"),
        Message("user", "What is {x}?"),
    )


def test_it_writes_from_sources_and_search_results_together():
    report, model = draft(sources="It has a gate.", index=lambda q: [RED, "B.", "C."], passages=2)
    assert f"<<<SOURCES>>>\nIt has a gate.\n\n{RED}\n\nB.\n<<<END SOURCES>>>" in model.prompts[0]
    assert steps(report, "draft")[0].sources == [source.id for source in report.sources[:3]]
    assert report.route == "accept"


def test_of_long_sources_it_shows_the_closest_parts_and_says_so():
    filler = "Swallows fly south in autumn.\n\n" * 2000
    report, model = draft(sources=f"{filler}{RED}\n\n{filler}", passages=1)
    assert RED in model.prompts[0] and len(model.prompts[0]) < 4000
    assert "--passages" in report.warnings[0]
    assert len(report.sources) == 1 and report.verdict == "supported"


def test_when_a_search_finds_nothing_it_does_not_guess():
    report, model = draft(index=lambda query: [])
    assert (report.answer, report.verdict, model.requests) == ("I don't know.", "abstained", [])


def test_a_failed_search_is_a_failure():
    report, model = draft(index=lambda query: 1 / 0)
    assert (report.code, report.route, model.requests) == ("failed.search", "review", [])


def test_a_failed_call_is_a_failure():
    report, _ = draft(ModelError("down"))
    assert (report.verdict, report.reason) == ("unchecked", "drafting failed: down")


def test_a_draft_that_was_cut_off_is_kept_but_not_accepted():
    report, model = draft(Reply(RED, problem="cut_off"), sources=RED, max_tokens=5)
    assert (report.answer, report.route, model.requests[0].max_tokens) == (RED, "review", 5)
    assert "cut off" in report.warnings[0]
