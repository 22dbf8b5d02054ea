import itertools
import shutil
from pathlib import Path

import pytest

from tests.support.asking import generate, texts
from tests.support.mock_openai import MockOpenAI, error, mock_openai
from troth.errors import InputError, ModelError, SetupError
from troth.models.base import Reply, Token
from troth.models.cache import CachedModel
from troth.models.load import load_model
from troth.models.scripted import ScriptedModel
from troth.protocols import Budget, Run

__all__ = ["mock_openai"]


def counting():
    numbers = itertools.count()
    return ScriptedModel(lambda request: str(next(numbers)))


def test_a_second_run_is_free_and_the_same(mock_openai, tmp_path):
    mock_openai.queue = [error(400, "temperature is not supported"), ["Ja ☃", "Nein", "Doch"]]
    options = {"n": 3, "temperature": 0.7, "logprobs": True}
    first, second = Run(), Run(Budget(max_calls=0))
    paid = generate(CachedModel(mock_openai.model(), tmp_path), "Private", first, **options)
    free = generate(CachedModel(mock_openai.model(), tmp_path), "Private", second, **options)
    assert free == paid
    assert texts(free) == ["Ja ☃", "Nein", "Doch"]
    assert (first.usage.calls, second.usage.calls, second.usage.cached_calls) == (1, 0, 1)
    assert second.warnings == first.warnings != []
    assert "Private" not in next(tmp_path.rglob("*.json")).read_text()


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"temperature": 1}, ["0", "1"]), ({"temperature": 0}, ["0", "0"]), ({"seed": 1}, ["0", "0"])],
)
def test_samples_drawn_one_at_a_time_stay_different(tmp_path, options, expected):
    model = CachedModel(counting(), tmp_path)
    for run in (Run(), Run()):
        assert [generate(model, run=run, **options)[0].text for _ in range(2)] == expected


def test_every_part_of_a_request_is_in_the_key(tmp_path):
    model = CachedModel(counting(), tmp_path)
    changes = [{}, {"prompt": "Bye"}, {"system": "x"}, {"seed": 1}, {"temperature": 1}, {"n": 2}]
    changes += [{"max_tokens": 3}, {"schema": {"type": "integer"}}, {"logprobs": True}]
    assert len({generate(model, **change)[0].text for change in changes}) == len(changes)


def test_the_same_name_on_two_servers(mock_openai, tmp_path):
    with MockOpenAI("other") as other:
        models = [CachedModel(server.model(), tmp_path) for server in (mock_openai, other)]
        assert [generate(model)[0].text for model in models] == ["ok", "other"]


def test_failures_and_damage_are_asked_again(tmp_path):
    model = CachedModel(ScriptedModel([ModelError("down"), "", "one", "two"]), tmp_path)
    with pytest.raises(ModelError):
        generate(model)
    assert [generate(model)[0].text for _ in range(3)] == ["", "one", "one"]
    next(tmp_path.rglob("*.json")).write_text('{"format": 1, "repl')
    assert [generate(model)[0].text for _ in range(2)] == ["two", "two"]


def test_samples_cut_short_by_the_cap_are_not_kept(tmp_path):
    model = load_model(str.upper, cache=tmp_path)
    assert len(generate(model, run=Run(Budget(max_calls=2)), n=3)) == 2
    assert len(generate(model, n=3)) == 3


def test_a_reply_that_cannot_be_stored_is_still_returned(tmp_path):
    model, run = CachedModel(counting(), tmp_path / "cache"), Run()
    model.folder.rmdir()
    model.folder.touch()
    assert texts(generate(model, run=run)) == ["0"]
    assert "could not be cached" in run.warnings[0]
    with pytest.raises(SetupError, match="needs a folder"):
        CachedModel(counting(), model.folder)


def test_a_nameless_function_is_refused(tmp_path):
    with pytest.raises(InputError, match="Name it"):
        load_model(lambda prompt: "x", cache=tmp_path)


def test_a_cache_of_format_1_is_read(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "reply-cache-1", tmp_path / "cache")
    model = CachedModel(ScriptedModel([]), tmp_path / "cache")
    assert generate(model) == [Reply("Hi", tokens=(Token(0, 2, -0.5, (("Ho", -1.0),)),))]
