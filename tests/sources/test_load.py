import pytest

from troth.blocking import wait_for
from troth.errors import InputError, SearchError
from troth.protocols import Run, Source
from troth.sources.load import as_retriever, joined


def search(place, query="q", limit=5, run=None):
    return wait_for(as_retriever(place).search(query, limit, run or Run()))


def broken(query):
    raise ConnectionError("down")


async def waiting(query):
    return [{"id": "a", "text": "First."}, "Second."]


def yielding(query):
    yield from ("First.", "Second.")


@pytest.mark.parametrize("function", [lambda query: ["First.", "Second."], waiting, yielding])
def test_any_kind_of_function_is_a_source(function):
    assert [source.text for source in search(function)] == ["First.", "Second."]
    assert len(search(function, limit=1)) == 1


def test_passages_of_different_searches_get_different_ids():
    assert search(lambda q: [q], "one")[0].id != search(lambda q: [q], "two")[0].id


@pytest.mark.parametrize("function", [broken, lambda query: None, lambda query: [object()]])
def test_a_function_that_fails_is_not_an_empty_result(function):
    with pytest.raises(SearchError):
        search(function)


def test_something_else_with_a_search_method_is_refused():
    class Store:
        def search(self, query, kind): ...

    with pytest.raises(InputError, match="function from a query"):
        as_retriever(Store())


def test_several_places_take_turns():
    found = search([lambda q: ["a", "b", "c"], lambda q: ["x", "a"]], limit=3)
    assert [source.text for source in found] == ["a", "x", "b"]


def test_one_failed_place_holds_the_answer_or_fails_the_search():
    run = Run()
    assert len(search([broken, lambda q: ["a"]], run=run)) == 1
    assert "down" in run.held[0]
    with pytest.raises(SearchError):
        search([broken, lambda q: []])


def test_joining_drops_repeats_and_keeps_ids_apart():
    known = [Source(id="a", text="one")]
    both = joined(known, [Source(id="b", text="one"), Source(id="a", text="two")])
    assert [source.text for source in both] == ["one", "two"]
    assert both[0].id == "a" != both[1].id
